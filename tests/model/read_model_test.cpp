#include "model/base/error.h"
#include "model/graph/model_file.h"
#include "model/read_model.h"
#include "tests/support/paths.h"

#include <gmock/gmock.h>

namespace layerscope::test {
namespace {

void decodeEveryConstant(const Model& model)
{
    for (const Graph& graph : model.graphs) {
        for (const TensorInfo& tensor : graph.tensors) {
            if (!tensor.constant || tensor.type == ElementType::String)
                continue;
            ASSERT_EQ(tensor.constantValue().spec(), tensor.spec()) << tensor.name;
        }
    }
}

TEST(ReadModel, OpensEveryCorpusModel)
{
    SKIP_WITHOUT_CORPUS();
    int opened = 0;
    for (const auto& entry : std::filesystem::recursive_directory_iterator(corpusPath())) {
        if (entry.path().extension() != ".tflite" && entry.path().extension() != ".onnx")
            continue;
        const Result<void> result = attempt([&] { decodeEveryConstant(readModel(entry.path())); });
        EXPECT_TRUE(result) << entry.path() << ": " << result.error().message();
        ++opened;
    }
    EXPECT_GT(opened, 50);
}

} // namespace
} // namespace layerscope::test
