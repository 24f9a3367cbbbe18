#include "engine/diagnose/mistakes/mistake.h"
#include "engine/operators/pitfalls.h"
#include "engine/runtime/fused_product.h"

#include <fmt/format.h>

#include <cmath>

// Sums and results that do not fit where a kernel keeps them, and the known defects of a runtime.
namespace layerscope {
namespace {

Tensors runWithSaturatingPairs(const CallForms& forms)
{
    NodeCall call = forms.stored;
    call.execution.arithmetic.saturatePairs = true;
    if (isInteger(call.operands[call.node().facts.weights].type()))
        return call.run();
    const OpFacts& facts = forms.real.node().facts;
    return runFused(forms.real.model, {0, 0}, forms.real.operands,
                    {forms.codes[facts.data], forms.codes[facts.weights]}, call.execution);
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
