#include "engine/input/feed.h"
#include "engine/precision/edited_model.h"
#include "engine/precision/simulation.h"
#include "engine/runtime/executor.h"
#include "engine/runtime/shape_inference.h"
#include "engine/tensors/error_sums.h"
#include "model/formats/read_model.h"
#include "model/formats/write_model.h"
#include "model/graph/model_format.h"
#include "model/tensor/convert.h"
#include "tests/support/model_builder.h"
#include "tests/support/onnx_bytes.h"
#include "tests/support/paths.h"

#include <gmock/gmock.h>

namespace layerscope::test {
namespace {

using testing::HasSubstr;

class SaveModel : public testing::Test {
protected:
    Model savedAndRead(const Model& model, std::int64_t largestInside = 1 << 30) const
    {
        const Path path = m_folder / plainFileName(model.format);
        saveModel(model, path, largestInside);
        return readModel(path);
    }

    static Tensors outputsOf(const Model& model)
    {
        Tensors inputs;
        for (const int input : model.main().inputs)
            inputs.push_back(noiseFor(model.main().tensors[input], 1));
        const Tensors values = runModel(std::make_shared<const Model>(model), inputs);
        Tensors outputs;
        for (const int output : model.main().outputs)
            outputs.push_back(values[output]);
        return outputs;
    }

    static std::vector<std::string> notesOf(const Model& model)
    {
        std::vector<std::string> notes = model.hints.labels;
        for (const Property& property : model.properties)
            notes.push_back(property.name + ": " + property.value);
        for (const Signature& signature : model.signatures)
            notes.push_back(fmt::format("{} {} {}", signature.key, signature.graph, signature.outputs.at(0).index));
        return notes;
    }

    ScratchFolder m_folder;
};

TEST_F(SaveModel, KeepsOutputsSignaturesAndMetadata)
{
    writeFile(m_folder / "branches.onnx", onnx_bytes::nestedBranches());
    writeFile(m_folder / "calls.onnx", onnx_bytes::twoCalls());
    for (const Path& path : {samplePath("shapes_int8.tflite"), samplePath("shapes_qdq.onnx"),
                             m_folder / "branches.onnx", m_folder / "calls.onnx"}) {
        const Model model = readModel(path);
        const Model again = savedAndRead(model);
        EXPECT_EQ(outputsOf(again), outputsOf(model)) << path;
        EXPECT_EQ(notesOf(again), notesOf(model)) << path;
    }
}

TEST_F(SaveModel, KeepsPackedFiles)
{
    SKIP_WITHOUT_CORPUS();
    const Model model = readModel(corpusPath("tflite/ssd-mobilenet-uint8/model.tflite"));
    EXPECT_EQ(notesOf(savedAndRead(model)), notesOf(model));
}

TEST_F(SaveModel, PutsLargeWeightsBesideTheModel)
{
    const Model model = readModel(samplePath("shapes_float.onnx"));
    const Model again = savedAndRead(model, 1000);
    EXPECT_GT(fileSize(m_folder / "model.onnx.data"), 4 * again.fileSize);
    EXPECT_EQ(outputsOf(again), outputsOf(model));
}

TEST_F(SaveModel, WritesChangedScalesAndWeights)
{
    for (const char* name : {"shapes_int8.tflite", "shapes_qdq.onnx"}) {
        Model model = readModel(samplePath(name));
        std::vector<TensorInfo>& tensors = model.graphs[0].tensors;
        TensorInfo& weights = *std::ranges::find_if(tensors, [](const TensorInfo& tensor) {
            return tensor.constant && tensor.quantization && tensor.shape->size() == 4;
        });
        TensorInfo& computed = *std::ranges::find_if(tensors, [](const TensorInfo& tensor) {
            return tensor.producer != noIndex && !tensor.constant && tensor.quantization;
        });
        weights.constant = Constant(noiseFor(weights, 2));
        weights.quantization = perTensorQuantization(0.125F, 0);
        computed.quantization = perTensorQuantization(0.25F, 3);

        const Model again = savedAndRead(model);
        const auto reread = [&](const TensorInfo& tensor) {
            return again.main().tensors[findTensor(again.main(), tensor.name)];
        };
        EXPECT_EQ(reread(weights).constant.value(), weights.constant.value()) << name;
        EXPECT_EQ(*reread(weights).quantization, *weights.quantization) << name;
        EXPECT_EQ(*reread(computed).quantization, *computed.quantization) << name;
    }
}

TEST_F(SaveModel, SpellsOutEmulatedNodes)
{
    const std::pair<const char*, const char*> changes[] = {
        {"shapes_float.tflite", "int8"},  {"shapes_float.tflite", "int16"}, {"shapes_float.tflite", "float16"},
        {"shapes_int8.tflite", ""},       {"shapes_float.onnx", "int8"},    {"shapes_float.onnx", "int16"},
        {"shapes_float.onnx", "float16"}, {"shapes_qdq.onnx", ""}};
    for (const auto& [name, scheme] : changes) {
        SCOPED_TRACE(fmt::format("{} {}", name, scheme));
        Model model = readModel(samplePath(name));
        inferShapes(model);
        const TensorInfo& input = model.main().tensors[model.main().inputs[0]];
        const Tensor noise = noiseFor(input, 1).withQuantization(input.quantization);
        const InputSet inputs{{"noise"}, [&](std::size_t) { return Sample{"noise", {noise}, {realValues(noise)}}; }};
        const Edits shipped = asShipped(model, {});
        const Edits edits = *scheme != 0 ? simulate(shipped, parseScheme(scheme), inputs, {}) : inFloat(shipped);
        const ModelPtr edited = editedModel(edits);
        const auto written = std::make_shared<const Model>(savedAndRead(*edited));

        // The last layer before the softmax, as that may hide an error.
        const auto valueIn = [&](const ModelPtr& run, const Tensors& given) {
            const auto kindOf = [](const Node& node) { return node.facts.kind; };
            return realValues(
                runModel(run, given)[std::ranges::find(run->main().nodes, OpKind::Softmax, kindOf)->input(0)]);
        };
        // TFLite's kernels for 8-bit weights round otherwise than the emulation. Elsewhere a code of 16 bits may be
        // off.
        const bool hasIntegerKernels = model.format->declaresTensors && std::string_view(scheme) == "int8";
        EXPECT_GT(errorBetween(valueIn(edited, edits.inputsFor(inputs.load(0))), valueIn(written, {noise})).sqnrDb(),
                  hasIntegerKernels ? 30 : 80);
        const Node& first =
            *std::ranges::find(written->main().nodes, true, [](const Node& node) { return node.facts.isProduct(); });
        EXPECT_EQ(isInteger(written->main().tensors[first.output()].type), hasIntegerKernels);
    }
}

TEST_F(SaveModel, RefusesANodeThatNoFileCanHold)
{
    Model model = readModel(samplePath("shapes_int8.tflite"));
    model.graphs[0].nodes[0].op = "ABS";
    EXPECT_THAT(refusalOf([&] { savedAndRead(model); }), HasSubstr("node #0"));
}

} // namespace
} // namespace layerscope::test
