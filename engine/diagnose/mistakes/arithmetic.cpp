#include "engine/diagnose/mistakes/mistake.h"
#include "engine/operators/pitfalls.h"
#include "engine/operators/registry.h"
#include "engine/operators/shared/product.h"

#include <fmt/format.h>

#include <cmath>
#include <memory>
#include <utility>

// Sums and results that do not fit where a kernel keeps them, and the known defects of a runtime.
namespace layerscope {
namespace {

/// A runtime fuses a float product with the conversions around it, and then computes on the codes.
Tensors runFused(const CallForms& forms, const Arithmetic& arithmetic)
{
    const NodeCall& call = forms.real;
    const OpDefinition* definition = findOperator(call.model.format, call.node());
    require(definition && definition->describe, "it is no plain product");
    std::vector<Operand> known;
    for (const Tensor& operand : call.operands)
        known.push_back({operand.spec(), [&operand] { return operand; }});
    Product product = definition->describe(NodeView(call.model, {0, 0}, known));

    Tensors operands = call.operands;
    const Quantization& input = *(operands[product.input] = forms.codes[product.input]).quantization();
    const Quantization& weights = *(operands[product.weights] = forms.codes[product.weights]).quantization();
    const std::int64_t channels = product.shape.outputChannels();
    auto scaling = std::make_shared<const ProductScaling>(ProductScaling{
        .finish = Finish::Real,
        .inputZeroPoints = {static_cast<std::int32_t>(input.zeroPoint())},
        .inputScales = {input.scale()},
        .weightZeroPoints = perChannel(std::vector<std::int32_t>(weights.zeroPoints.begin(), weights.zeroPoints.end()),
                                       channels, "zero points"),
        .weightScales = perChannel(weights.scales, channels, "scales")});
    product.scaling = [scaling](const Frame&) { return scaling; };
    if (product.bias != noInput && product.sumsStartFromBias()) {
        Quantization ofSums{.zeroPoints = Shape(channels)};
        for (const float scale : scaling->weightScales)
            ofSums.scales.push_back(scale * input.scale());
        operands[product.bias] = quantize(operands[product.bias].reshaped({channels}), ElementType::Int32,
                                          std::make_shared<const Quantization>(ofSums), Ties::ToEven);
    }
    const Kernel kernel = kernelOf(std::move(product));
    Frame frame(operands, kernel.outputs, arithmetic, call.execution.threads);
    kernel.run(frame);
    return frame.takeOutputs();
}

Tensors runWithSaturatingPairs(const CallForms& forms)
{
    NodeCall call = forms.stored;
    call.execution.arithmetic.saturatePairs = true;
    const OpFacts& facts = call.node().facts;
    return isInteger(call.operands[facts.weights].type()) ? call.run() : runFused(forms, call.execution.arithmetic);
}

bool multipliesBytes(const CallForms& forms)
{
    const OpFacts& stored = forms.stored.node().facts;
    const OpFacts& real = forms.real.node().facts;
    if (stored.weights < forms.stored.operands.size() &&
        forms.stored.operands[stored.weights].type() == ElementType::Int8)
        return true;
    return real.weights < forms.codes.size() && forms.codes[real.weights].type() == ElementType::Int8 &&
           storageOf(forms.codes[real.data]).hasSteps() && bitsOf(forms.codes[real.data].type()) == 8;
}

Tensors runWrapping(const CallForms& forms)
{
    const Interval range = forms.storage.range();
    const double step = forms.storage.quantization->scale();
    const double period = range.width() + step;
    Tensor result = forms.real.run().front().clone();
    for (float& value : result.writable<float>())
        value -= static_cast<float>(period * std::floor((value - range.lowest + step / 2) / period));
    return {result};
}

} // namespace

Mistakes arithmeticMistakes(const CallForms& forms)
{
    Mistakes mistakes;
    const NodeCall& call = forms.stored;
    if (const std::optional<RuntimeDefect> defect =
            runtimeDefectOf(call.model.format, call.model.main(), call.node())) {
        mistakes.push_back(
            {{defect->title, defect->how, "runtime-defect", defect->remedy},
             [defect](const CallForms& given) { return given.stored.with(defect->position, defect->operand).run(); }});
    }
    if (multipliesBytes(forms)) {
        mistakes.push_back(
            {{.title = "The device saturates pairs of products",
              .how = "each pair of 8-bit products added in 16 bits, as x86 processors without VNNI do",
              .kind = "pair-saturation",
              .remedy = "Quantize the weights to 7 bits (reduce_range in ONNX Runtime), or make them uint8 too."},
             runWithSaturatingPairs});
    }
    if (forms.storage.hasSteps()) {
        mistakes.push_back({{"The device does not clamp its results",
                             fmt::format("results beyond {} wrapping around", nameOf(forms.storage.type))},
                            runWrapping});
    }
    return mistakes;
}

} // namespace layerscope
