#include "engine/diagnose/compare.h"
#include "engine/input/open_inputs.h"
#include "engine/kernels/movement/strided_copy.h"
#include "engine/runtime/shape_inference.h"
#include "engine/tensors/buffer_fit.h"
#include "model/files/raw_dump.h"
#include "model/formats/onnx/format.h"
#include "model/formats/tflite/format.h"
#include "tests/engine/draws.h"
#include "tests/support/model_builder.h"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <functional>

namespace layerscope::test {
namespace {

using enum ElementType;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::StartsWith;

Tensor drawn(const Shape& shape, float reach, int seed = 1)
{
    return Draws(seed).floats(shape, -reach, reach);
}

Tensor codes(const Shape& shape, const QuantizationPtr& quantization, int seed = 1)
{
    return convert(drawn(shape, 127, seed), Int8).withQuantization(quantization);
}

QuantizationPtr perChannel(std::vector<float> scales)
{
    const std::size_t count = scales.size();
    return std::make_shared<const Quantization>(Quantization{std::move(scales), Shape(count)});
}

Model finished(ModelBuilder& builder, int output)
{
    builder.output(output);
    Model model = *builder.build();
    inferShapes(model);
    return model;
}

/// A model, and a device that runs a copy of it, which a test may spoil.
struct Rig {
    Model model;
    Model onDevice = model;
    Arithmetic arithmetic;
    InputSet inputs = openInputs(std::make_shared<const Model>(model), {});
    RecurrentState state;

    Node& node(int index) { return onDevice.graphs[0].nodes[index]; }
    TensorInfo& operand(int index, std::size_t position)
    {
        return onDevice.graphs[0].tensors[node(index).inputs[position]];
    }
    int outputOf(int index) const { return model.main().nodes[index].output(); }

    Trace run()
    {
        connect(onDevice);
        Tensors values = initialValues(onDevice.main(), inputs.load(0).tensors);
        Executor(std::make_shared<const Model>(onDevice), {arithmetic}).runGraph(0, values, state);
        Trace trace;
        for (int tensor = 0; tensor < std::ssize(model.main().tensors); ++tensor) {
            if (values[tensor])
                trace.tensors[{.tensor = tensor}] = values[tensor].withQuantization(nullptr);
        }
        return trace;
    }

    Trace runForOutputs()
    {
        Trace trace = run();
        std::erase_if(trace.tensors, [&](const auto& entry) {
            const Graph& graph = model.main();
            return std::ranges::count(graph.outputs, entry.first.tensor) +
                       std::ranges::count(graph.inputs, entry.first.tensor) ==
                   0;
        });
        return trace;
    }

    Findings findings(const Trace& trace) const
    {
        return compare({.model = std::make_shared<const Model>(model), .device = std::make_shared<const Trace>(trace)},
                       inputs)
            .findings;
    }

    /// "kind at 0, 2: title. message" for each that is no note.
    std::vector<std::string> faults(const Trace& trace) const
    {
        std::vector<std::string> texts;
        for (const Finding& finding : findings(trace)) {
            std::vector<int> nodes;
            for (const NodeId id : finding.layers())
                nodes.push_back(id.node);
            if (finding.severity != Severity::Note)
                texts.push_back(fmt::format("{} at {}: {}. {}", finding.kind, fmt::join(nodes, ", "), finding.title,
                                            finding.message));
        }
        return texts;
    }
};

auto isOnly(const std::string& start, const std::string& words)
{
    return ElementsAre(AllOf(StartsWith(start + ":"), HasSubstr(words)));
}

/// Three int8 convolutions of 5 channels. The first has a ReLU that its range does not imply, and the last is dilated.
Model integerNet()
{
    ModelBuilder builder(&tfLiteFormat, 1);
    int x = builder.input({Int8, {1, 6, 7, 5}, perTensorQuantization(0.02F, -30)});
    for (int layer = 0; layer < 3; ++layer) {
        const int weights =
            builder.constant(codes({5, 3, 3, 5}, perChannel({0.001F, 0.002F, 0.0015F, 0.003F, 0.0025F}), layer + 1));
        const int bias = builder.constant(convert(drawn({5}, 9000, layer + 7), Int32));
        const int y =
            builder.tensor(Int8, perTensorQuantization(0.03F + 0.01F * static_cast<float>(layer), -20 - layer));
        const std::int64_t dilation = layer == 2 ? 2 : 1;
        builder.node("CONV_2D", {x, weights, bias}, {y},
                     {{"padding", "SAME"},
                      {"stride_w", 1},
                      {"stride_h", 1},
                      {"fused_activation_function", layer == 0 ? "RELU" : "NONE"},
                      {"dilation_w_factor", dilation},
                      {"dilation_h_factor", dilation}});
        x = y;
    }
    return finished(builder, x);
}

/// A convolution to 6 channels, a leaky ReLU, an average over padded windows, and another convolution.
Model floatNet()
{
    ModelBuilder builder(&onnxFormat);
    int x = builder.input({Float32, {1, 4, 5, 7}});
    const Attributes padded{{"pads", Shape{1, 1, 1, 1}}, {"kernel_shape", Shape{3, 3}}};
    x = builder.apply("Conv", {x, builder.constant(drawn({6, 4, 3, 3}, 1)), builder.constant(drawn({6}, 2, 5))},
                      padded);
    x = builder.apply("AveragePool", {builder.apply("LeakyRelu", {x}, {{"alpha", 0.6}})}, padded);
    return finished(builder, builder.apply("Conv", {x, builder.constant(drawn({6, 6, 3, 3}, 1, 2))}, padded));
}

void useFirstScale(TensorInfo& weights)
{
    weights.quantization = perTensorQuantization(weights.quantization->scale(), 0);
}

TEST(DeviceMistakes, AFaithfulTraceHasNoneInAnyRounding)
{
    for (const Rounding rounding : {Rounding::Double, Rounding::Single}) {
        Rig rig{.model = integerNet(), .arithmetic = {rounding}};
        EXPECT_THAT(rig.faults(rig.run()), IsEmpty());
        EXPECT_THAT(rig.faults(rig.runForOutputs()), IsEmpty());
    }
}

TEST(DeviceMistakes, AnIgnoredActivationIsFoundEvenFromTheOutputsAlone)
{
    Rig rig{integerNet()};
    rig.node(0).attributes.set("fused_activation_function", "NONE");
    EXPECT_THAT(rig.faults(rig.run()), isOnly("device at 0", "With its fused RELU left out, the two agree exactly"));
    rig.arithmetic.rounding = Rounding::Single;
    EXPECT_THAT(rig.faults(rig.runForOutputs()), isOnly("device at 0", "fused RELU left out, the two agree exactly"));
}

TEST(DeviceMistakes, AnOptionIsIgnoredOrChanged)
{
    Rig dense{integerNet()};
    dense.node(2).attributes.set("dilation_w_factor", 1);
    dense.node(2).attributes.set("dilation_h_factor", 1);
    EXPECT_THAT(dense.faults(dense.run()), isOnly("device at 2", "ignores the option dilation at"));

    Rig counting{floatNet()};
    counting.node(2).attributes.set("count_include_pad", 1);
    EXPECT_THAT(counting.faults(counting.run()), isOnly("device at 2", "count_include_pad = 1 instead of the default"));

    Rig steep{floatNet()};
    steep.node(1).attributes.set("alpha", 0.17);
    EXPECT_THAT(steep.faults(steep.run()), isOnly("device at 1", "alpha = 0.17 instead of 0.6"));
}

TEST(DeviceMistakes, AnIgnoredStrideFillsTheOutputFromOneCorner)
{
    ModelBuilder builder(&tfLiteFormat, 1);
    const std::vector inputs{builder.input({Float32, {1, 6, 6, 2}}), builder.constant(drawn({3, 1, 1, 2}, 1)), noIndex};
    Rig rig{
        finished(builder, builder.apply("CONV_2D", inputs, {{"padding", "SAME"}, {"stride_w", 2}, {"stride_h", 2}}))};
    rig.node(0).attributes = {{"padding", "SAME"}, {"stride_w", 1}, {"stride_h", 1}};
    Trace trace = rig.run();
    Tensor& value = trace.tensors[{.tensor = rig.outputOf(0)}];
    value = copyOfView(value, StridedView::of(value.shape()).sliced(1, 0, 3).sliced(2, 0, 3));
    EXPECT_THAT(rig.faults(trace),
                isOnly("device at 0", "stride_w = 2 and stride_h = 2 ignored, the two agree exactly"));
}

TEST(DeviceMistakes, OneCauseOfSeveralLayersIsOneFindingAndComesFirst)
{
    Rig rig{integerNet()};
    useFirstScale(rig.operand(1, 1));
    useFirstScale(rig.operand(2, 1));
    rig.operand(0, 2).constant = Constant(Tensor::zeros({Int32, {5}}));
    EXPECT_THAT(rig.faults(rig.run()),
                ElementsAre(StartsWith("device-scale at 1, 2: The device reads per-channel scales as one"),
                            StartsWith("device at 0: The device ignores the bias")));
}

/// The last convolution gets its padding from a node of its own.
void padWith(Rig& rig, std::int8_t code)
{
    Graph& graph = rig.onDevice.graphs[0];
    const QuantizationPtr scale = rig.operand(2, 0).quantization;
    const auto first = static_cast<int>(graph.tensors.size());
    for (const Tensor& value :
         {Tensor::of<std::int32_t>({4, 2}, {0, 0, 2, 2, 2, 2, 0, 0}), Tensor::of<std::int8_t>({1}, {code}, scale)})
        graph.tensors.push_back({.type = value.type(),
                                 .shape = value.shape(),
                                 .quantization = value.quantization(),
                                 .constant = Constant(value)});
    graph.tensors.push_back({.type = Int8, .quantization = scale});
    graph.nodes.push_back({.op = "PADV2", .inputs = {rig.node(2).inputs[0], first, first + 1}, .outputs = {first + 2}});
    rig.node(2).inputs[0] = first + 2;
    rig.node(2).attributes.set("padding", "VALID");
}

TEST(DeviceMistakes, PaddingWithCodeZeroOrAnotherValue)
{
    Rig zero{integerNet()};
    padWith(zero, 0);
    EXPECT_THAT(zero.faults(zero.run()), isOnly("device at 2", "pads with the code 0"));
    Rig other{integerNet()};
    padWith(other, 90);
    EXPECT_THAT(other.faults(other.run()), isOnly("device at 2", "the padding at its border holding 4.4"));
}

TEST(DeviceMistakes, WhatNothingReproducesIsPlaced)
{
    Rig rig{floatNet()};
    const auto faultsWith = [&](const std::function<bool(std::int64_t)>& isSpoilt) {
        Trace trace = rig.run();
        Tensor& value = trace.tensors[{.tensor = rig.outputOf(3)}];
        value = value.clone();
        for (std::int64_t element = 0; element < value.count(); ++element) {
            if (isSpoilt(element))
                value.writable<float>()[element] = 99;
        }
        return rig.faults(trace);
    };
    EXPECT_THAT(faultsWith([](std::int64_t at) { return at >= 198; }),
                isOnly("device at 3", "its tail, the last 12 of its 210 values, which are all 99"));
    EXPECT_THAT(faultsWith([](std::int64_t at) { return at / 35 % 3 == 1; }),
                isOnly("device at 3", "only in channels 1 and 4."));
    EXPECT_THAT(faultsWith([](std::int64_t at) { return at % 7 == 6; }),
                isOnly("device at 3", "only in column 6, the last"));
    EXPECT_THAT(faultsWith([](std::int64_t at) { return at % 35 < 7 || at % 7 == 0; }),
                isOnly("device at 3", "only along its border, 1 pixel wide"));
    EXPECT_THAT(faultsWith([](std::int64_t at) { return at == 43; }), isOnly("device at 3", "only at [0, 1, 1, 1]"));
}

TEST(DeviceMistakes, SaturatingPairsAreFoundWhereARuntimeFusesTheConversions)
{
    const Tensor weights = codes({4, 16, 1, 1}, {});
    const auto net = [&](bool isFused) {
        ModelBuilder builder(&onnxFormat);
        const int x = builder.input({UInt8, {1, 16, 4, 4}});
        const int scale = builder.constant(Tensor::of<float>({}, {0.01F}));
        const int outputScale = builder.constant(Tensor::of<float>({}, {0.08F}));
        const int zero = builder.constant(Tensor::of<std::uint8_t>({}, {128}));
        const int signedZero = builder.constant(Tensor::of<std::int8_t>({}, {0}));
        const int w = builder.constant(weights);
        const int y = builder.tensor(UInt8, perTensorQuantization(0.08F, 128));
        const std::vector real{builder.tensor(), builder.tensor(), builder.tensor()};
        builder.graph().tensors[x].quantization = perTensorQuantization(0.01F, 128);
        builder.graph().tensors[w].quantization = perTensorQuantization(0.01F, 0);
        if (isFused) {
            builder.node("QLinearConv", {x, scale, zero, w, scale, signedZero, outputScale, zero}, {y});
            return finished(builder, y);
        }
        builder.node("DequantizeLinear", {x, scale, zero}, {real[0]});
        builder.node("DequantizeLinear", {w, scale, signedZero}, {real[1]});
        builder.node("Conv", {real[0], real[1]}, {real[2]});
        builder.node("QuantizeLinear", {real[2], outputScale, zero}, {y});
        return finished(builder, y);
    };
    for (const bool isFused : {true, false}) {
        Rig rig{net(isFused), net(true), {.saturatePairs = true}};
        EXPECT_THAT(rig.faults(rig.run()), isOnly(isFused ? "pair-saturation at 0" : "pair-saturation at 2", "VNNI"));
    }
}

TEST(DeviceMistakes, AConcatenationThatDoesNotRescale)
{
    ModelBuilder builder(&tfLiteFormat, 1);
    const int a = builder.input({UInt8, {1, 24}, perTensorQuantization(0.1F, 100)});
    const int b = builder.input({UInt8, {1, 24}, perTensorQuantization(0.03F, 20)});
    Rig rig{finished(builder, builder.apply("CONCATENATION", {a, b}, {{"axis", 1}}))};
    rig.operand(0, 1).quantization = rig.operand(0, 0).quantization;
    EXPECT_THAT(rig.faults(rig.run()), isOnly("device-scale at 0", "does not rescale"));
}

TEST(DeviceMistakes, AnInputReadInAnotherLayout)
{
    Rig rig{floatNet()};
    const InputSet given = rig.inputs;
    const Tensor input = given.load(0).tensors[0];
    const auto faultsWith = [&](const BufferLayout& layout) {
        const BufferMap map(layout);
        std::string bytes = BufferMap({Float32, input.shape()}).pack(input);
        bytes.resize(map.byteSize());
        rig.inputs.load = [misread = map.unpack(bytes)](std::size_t) {
            return Sample{"misread", {misread}, {misread}};
        };
        Trace trace = rig.run();
        rig.inputs = given;
        trace.tensors[{.tensor = rig.model.main().inputs[0]}] = input;
        return rig.faults(trace);
    };
    EXPECT_THAT(faultsWith({.type = Float32, .shape = input.shape(), .order = AxisOrder::Nhwc}),
                isOnly("device-layout at 0", "NHWC"));
    EXPECT_THAT(faultsWith({.type = Float32, .shape = input.shape(), .linePitch = 8}),
                isOnly("device-layout at 0", "row pitch of 8"));
}

TEST(DeviceMistakes, ATensorDequantizedWithAnotherOnesScale)
{
    Rig rig{integerNet()};
    Trace trace = rig.run();
    Tensor& value = trace.tensors[{.tensor = rig.outputOf(1)}];
    value = realValues(value.withQuantization(rig.model.main().tensors[rig.outputOf(2)].quantization));
    EXPECT_THAT(rig.faults(trace), isOnly("device-scale at 1", "dequantized with the scale 0.05 and zero point -22"));
}

/// Every tensor but the input as a raw file, of the whole buffer or of as many elements as the tensor has.
Trace dumpedIn(Rig& rig, BufferLayout layout, bool isWhole)
{
    Trace trace = rig.run();
    for (int node = 0; node < std::ssize(rig.model.main().nodes); ++node) {
        Tensor& value = trace.tensors[{.tensor = rig.outputOf(node)}];
        layout.type = value.type();
        layout.shape = value.shape();
        const std::string bytes = BufferMap(layout).pack(value, 77);
        value = decodeBareDump(isWhole ? bytes : bytes.substr(0, value.byteSize()), value.spec());
    }
    return trace;
}

TEST(DeviceMistakes, BuffersInAnotherLayoutAreOneFindingWhetherWholeOrCut)
{
    Rig rig{floatNet()};
    for (const bool isWhole : {true, false}) {
        EXPECT_THAT(rig.faults(dumpedIn(rig, {.channelBlock = 4}, isWhole)),
                    isOnly("device-layout at 0, 1, 2, 3", "blocks of 4 (NC4HW4)"));
        EXPECT_THAT(rig.faults(dumpedIn(rig, {.linePitch = 10}, isWhole)),
                    isOnly("device-layout at 0, 1, 2, 3", "rows at a pitch of 10 elements instead of 7"));
    }
}

TEST(DeviceMistakes, AKernelsMistakeIsFoundThroughAPaddedDump)
{
    Rig rig{integerNet()};
    rig.operand(1, 2).constant = Constant(Tensor::zeros({Int32, {5}}));
    const BufferLayout padded{.shapeOrder = AxisOrder::Nhwc, .order = AxisOrder::Nhwc, .channelPadding = 3};
    EXPECT_THAT(rig.faults(dumpedIn(rig, padded, true)),
                ElementsAre(StartsWith("device at 1: The device ignores the bias"),
                            HasSubstr("5 channels padded to a stride of 8")));
}

TEST(DeviceMistakes, ADumpIsFittedInAnotherTypeOrWithABorder)
{
    const Tensor expected = drawn({1, 3, 4, 5}, 1);
    const BufferMap map({.type = Float16, .shape = expected.shape(), .border = Border::tidl(1, 1), .channelPitch = 50});
    const Tensor halves = convert(expected, Float16);
    const FittedDump fitted = fitDump(decodeBareDump(map.pack(halves, 9), expected.spec()), expected, AxisOrder::Nchw);
    EXPECT_EQ(fitted.values, halves);
    EXPECT_EQ(BufferMap(fitted.layout.value()).summary(), map.summary());
    EXPECT_FALSE(fitDump(drawn({90}, 1, 5), expected, AxisOrder::Nchw).layout);
}

/// An int8 LSTM of 4 units with a projection, whose weights are `projection`.
Model lstmNet(std::int64_t hiddenZeroPoint, const Tensor& projection)
{
    ModelBuilder builder(&tfLiteFormat, 1);
    std::vector<int> inputs(24, noIndex);
    inputs[0] = builder.input({Int8, {1, 6, 4}, perTensorQuantization(0.02F, 0)});
    for (int gate = 0; gate < 4; ++gate) {
        inputs[1 + gate] = builder.constant(codes({4, 4}, perTensorQuantization(0.005F, 0), gate + 1));
        inputs[5 + gate] = builder.constant(codes({4, 4}, perTensorQuantization(0.005F, 0), gate + 5));
        inputs[12 + gate] = builder.constant(Tensor::of<std::int32_t>({4}, {9000, 9000, 9000, 9000}));
    }
    inputs[16] = builder.constant(projection);
    inputs[17] = builder.constant(Tensor::zeros({Int32, {4}}));
    const QuantizationPtr shown = perTensorQuantization(0.01F, 0);
    inputs[18] = builder.tensor(Int8, shown);
    inputs[19] = builder.tensor(Int16, perTensorQuantization(0x1p-11F, 0));
    for (const int state : {inputs[18], inputs[19]}) {
        builder.graph().tensors[state].isVariable = true;
        builder.graph().tensors[state].shape = Shape{1, 4};
    }
    std::vector<int> intermediates(4, builder.tensor(Int16, perTensorQuantization(0x1p-12F, 0)));
    intermediates.push_back(builder.tensor(Int8, perTensorQuantization(0.01F, hiddenZeroPoint)));
    const int output = builder.tensor(Int8, shown);
    builder.node("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, {output}, {{"fused_activation_function", "TANH"}})
        .intermediates = intermediates;
    return finished(builder, output);
}

Tensor diagonal()
{
    return Tensor::of<std::int8_t>({4, 4}, {100, 0, 0, 0, 0, 100, 0, 0, 0, 0, 100, 0, 0, 0, 0, 100},
                                   perTensorQuantization(0.01F, 0));
}

TEST(DeviceMistakes, StateThatAnEarlierCallLeft)
{
    Rig rig{lstmNet(0, diagonal())};
    EXPECT_THAT(rig.faults(rig.run()), IsEmpty());
    EXPECT_THAT(rig.faults(rig.run()),
                isOnly("device-state at 0", "an earlier call with this input would leave, the two agree exactly"));
}

TEST(DeviceMistakes, AProjectedLstmWithAHiddenZeroPointIsAWarningUntilADeviceShowsIt)
{
    Rig rig{lstmNet(10, diagonal())};
    const Findings ofTheFile = compare({.model = std::make_shared<const Model>(rig.model)}, rig.inputs).findings;
    const auto warning = std::ranges::find(ofTheFile, "runtime-defect", &Finding::kind);
    ASSERT_NE(warning, ofTheFile.end());
    EXPECT_EQ(warning->severity, Severity::Warning);

    // The runtime adds 10 to each hidden code where it should take 10 off, and each row has one weight of 100.
    rig.operand(0, 17).constant = Constant(Tensor::of<std::int32_t>({4}, {2000, 2000, 2000, 2000}));
    EXPECT_THAT(rig.faults(rig.run()), isOnly("runtime-defect at 0", "the two agree exactly"));
}

TEST(DeviceArithmetic, TheOutputsAloneTellTheRounding)
{
    ModelBuilder builder(&tfLiteFormat, 1);
    // With a factor of a quarter, each rounding parts from the two others at many sums.
    const auto quartering = [&](const std::string& op, int x, const Shape& shape, float scale, Attributes options) {
        const int weights = builder.constant(Tensor::of<std::int8_t>(shape, {1}, perTensorQuantization(1, 0)));
        const int y = builder.tensor(Int8, perTensorQuantization(scale, 0));
        builder.node(op, {x, weights, noIndex}, {y}, std::move(options));
        return y;
    };
    const int input = builder.input({Int8, {1, 16, 16, 1}, perTensorQuantization(1, 0)});
    const int inner =
        quartering("CONV_2D", input, {1, 1, 1, 1}, 4, {{"padding", "VALID"}, {"stride_w", 1}, {"stride_h", 1}});
    Rig rig{finished(builder, quartering("FULLY_CONNECTED", inner, {1, 1}, 16, {}))};
    for (const auto& [rounding, title] :
         {std::pair(Rounding::Double, "double"), {Rounding::Single, "single"}, {Rounding::LiteRt, "LiteRT's"}}) {
        rig.arithmetic.rounding = rounding;
        const Findings findings = rig.findings(rig.runForOutputs());
        const auto note = std::ranges::find(findings, "arithmetic", &Finding::kind);
        ASSERT_NE(note, findings.end());
        EXPECT_NE(findings[0].severity, Severity::Error) << findings[0].message;
        EXPECT_EQ(note->title, fmt::format("The device fits {} rounding", title));
        EXPECT_THAT(note->message, HasSubstr(" 0 of 256 values differ"));
    }
}

} // namespace
} // namespace layerscope::test
