#include "engine/runtime/executor.h"
#include "model/files/npy.h"
#include "model/files/zip_archive.h"
#include "model/formats/read_model.h"
#include "model/tensor/convert.h"
#include "tests/support/paths.h"

#include <gmock/gmock.h>

#include <fstream>

namespace layerscope::test {
namespace {

std::vector<double> numbersOf(const Tensor& tensor)
{
    const bool isComplex = tensor.type() == ElementType::Complex64;
    return toDoubles(isComplex ? tensor.reinterpreted({ElementType::Float32, {tensor.count(), 2}}) : tensor);
}

void expectSame(const Tensor& actual, const Tensor& expected)
{
    ASSERT_EQ(nameOf(actual.type()), nameOf(expected.type()));
    ASSERT_EQ(actual.shape(), expected.shape());
    if (actual == expected)
        return;
    ASSERT_FALSE(isInteger(expected.type()) || expected.type() == ElementType::Bool) << "the integers differ";
    const std::vector<double> ours = numbersOf(actual);
    const std::vector<double> theirs = numbersOf(expected);
    double peak = 0;
    for (const double value : theirs)
        peak = std::max(peak, std::abs(value));
    for (std::size_t i = 0; i < ours.size(); ++i)
        ASSERT_NEAR(ours[i], theirs[i], 1e-5 * peak) << "element " << i;
}

void checkCase(const Path& folder)
{
    const auto model = std::make_shared<const Model>(readModel(folder / "model.tflite"));
    Tensors inputs;
    for (std::size_t k = 0; k < model->main().inputs.size(); ++k)
        inputs.push_back(readNpy(folder / fmt::format("input_{}.npy", k)));
    const Tensors values = runModel(model, inputs);
    ZipReader expected(folder / "expected.npz");
    ASSERT_FALSE(expected.names().empty());
    for (const std::string& name : expected.names())
        expectSame(values.at(std::stoi(name.substr(1))), parseNpy(expected.read(name)));
}

TEST(TfLiteCases, AllMatchTheReferenceKernels)
{
    const ScratchFolder scratch;
    ZipReader archive(sourcePath("tests/data/tflite_op_cases.zip"));
    for (const std::string& name : archive.names()) {
        makeFolder((scratch / name).parent_path());
        std::ofstream(scratch / name, std::ios::binary) << archive.read(name);
    }
    int cases = 0;
    for (const auto& entry : std::filesystem::directory_iterator(scratch.path())) {
        SCOPED_TRACE(entry.path().filename().string());
        EXPECT_NO_THROW(checkCase(entry.path()));
        ++cases;
    }
    EXPECT_EQ(cases, 699);
}

} // namespace
} // namespace layerscope::test
