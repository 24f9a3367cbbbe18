#include "engine/diagnose/mistakes/mistake.h"
#include "engine/kernels/movement/strided_copy.h"
#include "model/base/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <limits>
#include <utility>

// What a window reads beyond the border. The input gets a margin of whole strides, which leaves the node's own padding
// outside the part of the result that is kept.
namespace layerscope {
namespace {

enum class Margin : std::uint8_t { Constant, Edge, Mirror };

struct Padding {
    Margin margin = Margin::Constant;
    float value = 0;
    /// How many pixels of it move from after the input to before it.
    std::int64_t shift = 0;
};

Tensor padded(const Tensor& input, std::size_t axis, std::int64_t width, const Padding& padding)
{
    const std::int64_t size = input.shape()[axis];
    const std::int64_t before = width + padding.shift;
    Shape sources;
    for (std::int64_t at = -before; at < size + 2 * width - before; ++at) {
        const std::int64_t mirrored = at < size ? std::abs(at) : 2 * (size - 1) - at;
        sources.push_back(std::clamp<std::int64_t>(padding.margin == Margin::Mirror ? mirrored : at, 0, size - 1));
    }
    Tensor result = takeAlong(input, axis, sources);
    if (padding.margin == Margin::Constant) {
        const StridedView whole = StridedView::of(result.shape());
        const Tensor value = Tensor::of<float>({}, {padding.value});
        fillWith(result, whole.sliced(axis, 0, before), value);
        fillWith(result, whole.sliced(axis, before + size, 2 * width - before), value);
    }
    return result;
}

Tensors runPadded(const NodeCall& call, const Padding& padding)
{
    const OpFacts& facts = call.node().facts;
    const WindowFacts& window = facts.window;
    const std::size_t firstAxis = window.channelsFirst ? 2 : 1;
    const auto along = [](const Shape& list, std::size_t axis) { return axis < list.size() ? list[axis] : 1; };
    Tensor input = call.operands[facts.data];
    Shape extraOutputs;
    for (std::size_t axis = 0; axis < window.kernel.size(); ++axis) {
        const std::int64_t stride = along(window.strides, axis);
        extraOutputs.push_back(divideUp((window.kernel[axis] - 1) * along(window.dilations, axis) + 1, stride));
        input = padded(input, firstAxis + axis, extraOutputs.back() * stride, padding);
    }
    const Tensor output = call.with(facts.data, input).run().front();
    StridedView kept = StridedView::of(output.shape());
    for (std::size_t axis = 0; axis < extraOutputs.size(); ++axis)
        kept = kept.sliced(firstAxis + axis, extraOutputs[axis], kept.shape[firstAxis + axis] - 2 * extraOutputs[axis]);
    return {copyOfView(output, kept)};
}

Tensor plus(const Tensor& real, float addend)
{
    Tensor sum = real.clone();
    for (float& value : sum.writable<float>())
        value += addend;
    return sum;
}

Mistake paddingWithCodeZero(const Quantization& codes, bool isOwnLayer)
{
    const auto value = static_cast<float>(codes.realOf(0));
    return {{.title = "The device pads with the code 0",
             .how = fmt::format("the padding at its border holding the code 0, which stands for {}, and not the zero "
                                "point {}",
                                numberText(value), codes.zeroPoint()),
             .remedy = "The padding must hold the input's zero point. Until the kernel is mended, quantize this input "
                       "symmetrically."},
            [=](const CallForms& forms) -> Tensors {
                if (!isOwnLayer)
                    return runPadded(forms.real, {.value = value});
                return {plus(forms.real.with(0, plus(forms.real.operands[0], -value)).run().front(), value)};
            }};
}

} // namespace

Mistakes paddingMistakes(const CallForms& forms)
{
    const OpFacts& facts = forms.real.node().facts;
    if (facts.data >= forms.real.operands.size() || forms.real.operands[facts.data].type() != ElementType::Float32)
        return {};
    const Tensor& input = forms.real.operands[facts.data];
    const bool slides = !facts.window.kernel.empty() && facts.kind != OpKind::TransposedConvolution &&
                        input.rank() == facts.window.kernel.size() + 2 && elementCount(facts.window.kernel) > 1;
    Mistakes mistakes;
    const Storage codes = storageOf(forms.codes[facts.data]);
    if ((slides || facts.kind == OpKind::Pad) && codes.hasSteps() && codes.quantization->zeroPoint() != 0)
        mistakes.push_back(paddingWithCodeZero(*codes.quantization, !slides));
    if (!slides || input.count() == 0)
        return mistakes;

    const auto add = [&](std::string title, std::string how, Padding padding) {
        mistakes.push_back({{std::move(title), std::move(how)},
                            [padding](const CallForms& given) { return runPadded(given.real, padding); },
                            static_cast<int>(padding.shift)});
    };
    if (facts.kind != OpKind::Convolution)
        add("The device counts the padding in a pool", "the padding at its border counted as values of 0", {});
    const float neutral = facts.kind == OpKind::MaxPool ? std::numeric_limits<float>::lowest() : 0;
    add("The device pads on the other side", "one more pixel of padding before the input and one fewer after it",
        {.value = neutral, .shift = 1});
    add("The device pads on the other side", "one more pixel of padding after the input and one fewer before it",
        {.value = neutral, .shift = -1});
    add("The device pads by repeating the edge", "the values at the border repeated as padding", {Margin::Edge});
    add("The device pads by mirroring", "the values at the border mirrored as padding", {Margin::Mirror});
    const auto withValue = [](double value) {
        return Mistake{
            {"The device pads with another value",
             fmt::format("the padding at its border holding {}", numberText(value))},
            [value](const CallForms& given) { return runPadded(given.real, {.value = static_cast<float>(value)}); }};
    };
    mistakes.push_back(withAnyNumber(withValue, 0, extremesOf(input).reach() / 4));
    return mistakes;
}

} // namespace layerscope
