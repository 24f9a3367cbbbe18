#include "engine/explain/explanation.h"

#include "engine/runtime/executor.h"
#include "model/files/npy.h"
#include "model/formats/onnx/format.h"
#include "model/formats/read_model.h"
#include "model/formats/tflite/format.h"
#include "tests/engine/draws.h"
#include "tests/support/model_builder.h"
#include "tests/support/paths.h"

#include <gmock/gmock.h>

#include <set>

namespace layerscope::test {
namespace {

using enum ElementType;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr Arithmetic everyDeviation{Rounding::Single, true, true};

struct Finished {
    ModelPtr model;
    Arithmetic arithmetic;
    Tensors values;

    Finished(ModelPtr run, const Tensors& inputs, Arithmetic chosen = {})
        : model(std::move(run)), arithmetic(chosen), values(runModel(model, inputs, {chosen}))
    {
    }

    Explanation explain(int tensor, std::int64_t element) const
    {
        const auto valueOf = [this](int index) {
            return values[index] ? values[index] : model->main().tensors[index].constantValue();
        };
        return explainValue(*model, {0, tensor}, element, valueOf, arithmetic);
    }

    /// Tries random elements of each tensor that can be explained, and returns the operators that made those.
    std::set<std::string> checkArrivals(int tries) const
    {
        Draws draw(1);
        std::set<std::string> explained;
        for (const Node& node : model->main().nodes) {
            const int tensor = node.outputs.front();
            for (int i = 0; i < tries && values[tensor].count() > 0; ++i) {
                const Result<Explanation> result =
                    attempt([&] { return explain(tensor, draw.between(0, values[tensor].count() - 1)); });
                if (!result)
                    break;
                EXPECT_TRUE(result->arrives()) << model->path << ", " << node.op << ": " << verdictText(*result);
                explained.insert(node.op);
            }
        }
        return explained;
    }
};

std::vector<std::string> stepsOf(const Explanation& explanation)
{
    std::vector<std::string> lines;
    for (const ExplainedStep& step : explanation.steps)
        lines.push_back(fmt::format("{} = {}", step.name, exactText(step.value)));
    return lines;
}

/// A 1×3 kernel over a 1×2 image, padded.
Finished smallConvolution()
{
    ModelBuilder builder(&tfLiteFormat);
    const Tensor input = Tensor::of<std::int8_t>({1, 1, 2, 1}, {13, 103}, perTensorQuantization(0.5, 3));
    const std::vector<int> inputs{
        builder.input(input.spec()),
        builder.constant(Tensor::of<std::int8_t>({1, 1, 3, 1}, {90, 2, 1}, perTensorQuantization(0.75, 0))),
        builder.constant(Tensor::of<std::int32_t>({1}, {-5}))};
    builder.node("CONV_2D", inputs, {builder.tensor(Int8, perTensorQuantization(2, -10))},
                 {{"stride_h", 1}, {"stride_w", 1}});
    return {builder.build(), {input}};
}

TEST(Explanation, ShowsTheWindowAndEachRounding)
{
    const Explanation explanation = smallConvolution().explain(3, 0);
    EXPECT_THAT(stepsOf(explanation), ElementsAre("Sum of 3 products = 120", "Add the bias = 115",
                                                  "Multiplier = 0.1875", "Multiply and round = 86",
                                                  "Shift and round = 22", "Add the zero point = 12", "Clamp = 12"));
    EXPECT_EQ(explanation.steps[1].working, "120 − 5");
    EXPECT_EQ(explanation.steps[4].working, "86 ÷ 2^2 = 21.5000, halves away from zero");
    ASSERT_EQ(explanation.products.size(), 3);
    EXPECT_EQ(elementText(explanation.inputShape, explanation.products[0].input.element), "padding");
    EXPECT_EQ(elementText(explanation.inputShape, explanation.products[2].input.element), "[0, 0, 1, 0]");
    EXPECT_EQ(explanation.products[1].product, 20);
    EXPECT_EQ(storedText(explanation), "12, which stands for 44");
}

TEST(Explanation, MarksAClampThatBites)
{
    const Explanation explanation = smallConvolution().explain(3, 1);
    EXPECT_TRUE(explanation.steps.back().clips);
    EXPECT_EQ(explanation.steps.back().working, "195 is outside -128 to 127");
}

TEST(Explanation, SaysSoWhenTheStoredValueIsAnother)
{
    Finished run = smallConvolution();
    run.values[3] = Tensor::zeros(run.values[3].spec());
    EXPECT_THAT(verdictText(run.explain(3, 0)), HasSubstr("The steps give 12, not the stored 0"));
}

TEST(Explanation, RefusesWhatItCannotExplain)
{
    Finished run = smallConvolution();
    EXPECT_THAT(refusalOf([&] { run.explain(0, 0); }), HasSubstr("is not computed"));
    EXPECT_THAT(refusalOf([&] { run.explain(3, 2); }), HasSubstr("has 2 elements, and no element 2"));
    run.values[0] = {};
    EXPECT_THAT(refusalOf([&] { run.explain(3, 0); }), HasSubstr("has no value yet"));
}

TEST(Explanation, ReadsAPositionOrAnIndex)
{
    EXPECT_EQ(parseElement({2, 3}, "[1, 2]"), 5);
    EXPECT_EQ(parseElement({2, 3}, "4"), 4);
    for (const char* text : {"6", "2,0", "0,0,0", "-1", "x"})
        EXPECT_NE(refusalOf([&] { parseElement({2, 3}, text); }), "") << text;
}

TEST(Explanation, ArrivesThroughoutTheSamplesInEveryArithmetic)
{
    const std::map<std::string, std::set<std::string>> expected{
        {"shapes_int8.tflite", {"ADD", "CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED"}},
        {"shapes_float.tflite", {"ADD", "CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED"}},
        {"shapes_float.onnx", {"Add", "Conv"}},
        {"shapes_qdq.onnx", {"Add", "Conv", "DequantizeLinear", "QuantizeLinear"}}};
    for (const auto& [name, operators] : expected) {
        const auto model = std::make_shared<const Model>(readModel(samplePath(name)));
        const TensorSpec input = model->main().tensors[model->main().inputs.front()].spec();
        Draws draw(7);
        for (const Arithmetic arithmetic : {Arithmetic(), everyDeviation, Arithmetic{Rounding::LiteRt}}) {
            const Tensor noise = input.type == Float32 ? draw.floats(input.shape) : draw.codes(input.type, input.shape);
            EXPECT_THAT(Finished(model, {noise}, arithmetic).checkArrivals(15), testing::IsSupersetOf(operators))
                << name;
        }
    }
}

TEST(Explanation, ArrivesForEveryVariantInTheCorpus)
{
    SKIP_WITHOUT_CORPUS();
    std::vector<Path> cases{corpusPath("onnx/ppocr-cls-qoperator-uint8"), corpusPath("onnx/ppocr-cls-float16")};
    for (const char* folder : {"tflite-ops", "onnx-ops"}) {
        for (const auto& entry : std::filesystem::directory_iterator(corpusPath(folder))) {
            const std::string name = entry.path().filename();
            const auto begins = [&](const char* start) { return name.starts_with(start); };
            if (std::ranges::any_of(std::array{"conv", "depthwise", "transpose_conv", "fully", "batch_matmul", "gemm",
                                               "matmul", "qlinear", "add-float", "add-int8", "add-int16"},
                                    begins))
                cases.push_back(entry.path());
        }
    }
    for (const Path& folder : cases) {
        const Path file = folder / (std::filesystem::exists(folder / "model.onnx") ? "model.onnx" : "model.tflite");
        const auto model = std::make_shared<const Model>(readModel(file));
        Tensors inputs;
        while (inputs.size() < model->main().inputs.size())
            inputs.push_back(readNpy(folder / fmt::format("input_{}.npy", inputs.size())));
        if (model->format == &onnxFormat && model->main().nodes.front().op == "Add" && isInteger(inputs[0].type()))
            continue;
        for (const Arithmetic arithmetic : {Arithmetic(), everyDeviation, Arithmetic{Rounding::LiteRt}})
            EXPECT_THAT(Finished(model, inputs, arithmetic).checkArrivals(8), testing::Not(testing::IsEmpty()))
                << folder;
    }
}

} // namespace
} // namespace layerscope::test
