#include "engine/diagnose/compare.h"
#include "engine/input/open_inputs.h"
#include "engine/report/assumptions.h"
#include "model/formats/onnx/format.h"
#include "model/formats/read_model.h"
#include "model/formats/tflite/format.h"
#include "model/graph/model_file.h"
#include "model/tensor/convert.h"
#include "tests/support/model_builder.h"
#include "tests/support/onnx_bytes.h"

#include <gmock/gmock.h>

#include <cmath>

namespace layerscope::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

Tensor mapped(const Tensor& real, const std::function<float(float, std::int64_t)>& change)
{
    Tensor result = real.clone();
    std::int64_t element = 0;
    for (float& value : result.writable<float>())
        value = change(value, element++);
    return result;
}

/// A correct run on seeded noise, recorded as a capture records it: without scales.
struct Device {
    ModelPtr model;
    InputSet inputs = openInputs(model, {});
    Tensors values = runModel(model, inputs.load(0).tensors);

    Comparison compared() const
    {
        Trace trace;
        for (int tensor = 0; tensor < std::ssize(values); ++tensor) {
            if (values[tensor])
                trace.tensors[{.tensor = tensor}] = values[tensor].withQuantization(nullptr);
        }
        return compare({.model = model, .device = std::make_shared<const Trace>(trace)}, inputs);
    }

    std::vector<std::string> findings() const
    {
        std::vector<std::string> found;
        for (const Finding& finding : compared().findings) {
            if (finding.kind != "pair-saturation")
                found.push_back(fmt::format("{} at {}", finding.kind, finding.node));
        }
        return found;
    }
};

TEST(HealthyDevice, CodesGetTheScaleThatIsWorkedOutWhileRunning)
{
    ModelBuilder builder(&onnxFormat);
    const std::vector made{builder.tensor(ElementType::UInt8), builder.tensor(), builder.tensor(ElementType::UInt8)};
    builder.node("DynamicQuantizeLinear", {builder.input({ElementType::Float32, {1, 32}})}, made);
    builder.output(builder.apply("DequantizeLinear", made));
    Device device{builder.build()};
    EXPECT_THAT(device.findings(), IsEmpty());
    ASSERT_EQ(device.inputs.assumptions.size(), 1);
    EXPECT_THAT(assumptionsBehind(device.compared(), device.inputs), IsEmpty()) << "the trace has its own input";
    for (const LayerError& layer : device.compared().layers)
        EXPECT_EQ(layer.total.value().mse + layer.own.value().mse, 0) << layer.measured;

    device.values[made[0]] = Tensor::zeros({ElementType::UInt8, {1, 32}});
    EXPECT_EQ(device.findings().at(0), "device at 0");
}

TEST(HealthyDevice, AHybridLayerMayRoundItsInputInAnotherWay)
{
    ModelBuilder builder(&tfLiteFormat);
    const int input = builder.input({ElementType::Float32, {1, 64}});
    // Its values are positive, as after a ReLU, and one large value leaves few levels for the others.
    const Tensor ones = mapped(Tensor::zeros({ElementType::Float32, {64}}),
                               [](float, std::int64_t at) { return at == 0 ? 60.0F : 1.0F; });
    const int peaked = builder.apply("ADD", {input, builder.constant(ones)});
    const Tensor weights = mapped(Tensor::zeros({ElementType::Float32, {16, 64}}), [](float, std::int64_t at) {
        return at % 64 == 0 ? 0 : std::round(100 * std::sin(static_cast<float>(at * at)));
    });
    const int codes =
        builder.constant(convert(weights, ElementType::Int8).withQuantization(perTensorQuantization(1, 0)));
    const int output = builder.apply("FULLY_CONNECTED", {peaked, codes, noIndex});
    builder.output(output);
    Device device{builder.build()};

    // This runtime does not round it at all.
    const Tensor inFloat = mapped(device.values[output], [&](float, std::int64_t row) {
        float sum = 0;
        for (std::int64_t at = 0; at < 64; ++at)
            sum += device.values[peaked].values<float>()[at] * weights.values<float>()[row * 64 + at];
        return sum;
    });
    device.values[output] = inFloat;
    ASSERT_LT(device.compared().layers[1].own.value().sqnrDb, 25);
    EXPECT_THAT(device.findings(), IsEmpty());

    device.values[output] = mapped(inFloat, [](float value, std::int64_t) { return -value; });
    EXPECT_THAT(device.findings(), ElementsAre("device at 1"));
}

TEST(HealthyDevice, FoldedAndUnreadTensorsAreNoEvidence)
{
    ModelBuilder builder(&onnxFormat);
    const int input = builder.input({ElementType::Float32, {1, 8}});
    const int folded = builder.apply("Neg", {builder.constant(Tensor::of<float>({1}, {3}))});
    const int unread = builder.apply("Abs", {input});
    builder.apply("Neg", {unread});
    builder.output(builder.apply("Add", {input, folded}));
    Device device{builder.build()};
    for (const int tensor : {folded, unread})
        device.values[tensor] = Tensor::zeros(device.values[tensor].spec());
    EXPECT_THAT(device.findings(), IsEmpty());
}

TEST(HealthyDevice, ABranchIsJudgedByItsResult)
{
    const auto model = std::make_shared<const Model>(
        readModel(std::make_shared<const ModelFile>("given.onnx", onnx_bytes::nestedBranches())));
    Device device{model};
    EXPECT_THAT(device.findings(), IsEmpty());
    const int output = model->main().outputs.front();
    device.values[output] = mapped(device.values[output], [](float, std::int64_t) { return 99.0F; });
    EXPECT_THAT(device.findings(), ElementsAre(fmt::format("device at {}", model->main().tensors[output].producer)));
}

TEST(HealthyDevice, MovingAnAxisOfSizeOneExplainsNothing)
{
    ModelBuilder builder(&onnxFormat);
    const int input = builder.input({ElementType::Float32, {1, 4, 4, 4}});
    std::vector<int> outputs;
    for (int branch = 0; branch < 5; ++branch)
        builder.output(outputs.emplace_back(builder.apply("Neg", {input})));
    Device device{builder.build()};
    for (const int output : outputs) {
        const float error = output == outputs.back() ? 0.03F : 1e-6F;
        device.values[output] = mapped(device.values[output], [=](float value, std::int64_t at) {
            return value * (1 + error * std::sin(static_cast<float>(at * at)));
        });
    }
    EXPECT_THAT(device.findings(), ElementsAre("device at 4"));
}

} // namespace
} // namespace layerscope::test
