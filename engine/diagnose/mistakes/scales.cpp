#include "engine/diagnose/mistakes/mistake.h"
#include "model/base/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <memory>
#include <numeric>
#include <string_view>
#include <utility>

// The right codes, taken for other real values.
namespace layerscope {
namespace {

Tensors runWithScale(const CallForms& forms, std::size_t position, const QuantizationPtr& quantization)
{
    return forms.real.with(position, realValues(forms.codes[position].withQuantization(quantization))).run();
}

/// An integer kernel adds the bias to the sum, so that it takes the same wrong scale.
Tensors runWithOneScale(const CallForms& forms, std::size_t position, float scale, bool scalesTheBias)
{
    const Tensor& codes = forms.codes[position];
    const Quantization& own = *codes.quantization();
    NodeCall call =
        forms.real.with(position, realValues(codes.withQuantization(perTensorQuantization(scale, own.zeroPoint()))));
    if (scalesTheBias) {
        const std::size_t at = call.node().facts.bias;
        Tensor bias = call.operands[at].clone();
        std::ranges::transform(bias.values<float>(), own.scales, bias.writable<float>().begin(),
                               [&](float value, float right) { return right > 0 ? value * scale / right : 0; });
        call = call.with(at, bias);
    }
    return call.run();
}

void addOneScale(Mistakes& mistakes, const CallForms& forms, std::size_t position)
{
    const Node& node = forms.real.node();
    const std::vector<float>& scales = forms.codes[position].quantization()->scales;
    const bool hasBias = position == node.facts.weights && node.input(node.facts.bias) != noIndex &&
                         forms.real.operands[node.facts.bias].count() == std::ssize(scales);
    const std::pair<std::string_view, float> picks[] = {
        {"first", scales.front()},
        {"largest", std::ranges::max(scales)},
        {"last", scales.back()},
        {"mean", std::accumulate(scales.begin(), scales.end(), 0.0F) / static_cast<float>(scales.size())}};
    int variant = 0;
    for (const auto& [name, scale] : picks) {
        for (const bool scalesTheBias : {true, false}) {
            mistakes.push_back(
                {{.title = "The device reads per-channel scales as one",
                  .how = fmt::format("the {} of the {} scales of its {} used for each channel", name, scales.size(),
                                     operandName(node, position)),
                  .kind = "device-scale",
                  .remedy = "Update the device's runtime, or quantize this layer with one scale for the whole tensor."},
                 [position, one = scale, scales = scalesTheBias && hasBias](const CallForms& given) {
                     return runWithOneScale(given, position, one, scales);
                 },
                 variant++});
        }
    }
}

DeviceCause scaleCause(std::string title, std::string how)
{
    return {.title = std::move(title), .how = std::move(how), .kind = "device-scale"};
}

void addOtherScales(Mistakes& mistakes, const CallForms& forms, std::size_t position, std::size_t inputs)
{
    const Node& node = forms.real.node();
    const auto add = [&](const Storage& other, const std::string& owner) {
        if (!other.hasSteps() || other.type != forms.codes[position].type() ||
            other == storageOf(forms.codes[position]))
            return;
        mistakes.push_back({scaleCause("The device reads an input with another tensor's scale",
                                       fmt::format("its {} read with the scale and zero point of its {}",
                                                   operandName(node, position), owner)),
                            [=](const CallForms& given) { return runWithScale(given, position, other.quantization); },
                            static_cast<int>(mistakes.size())});
    };
    add(forms.storage, "output");
    for (std::size_t other = 0; other < inputs && !node.facts.isProduct(); ++other)
        add(storageOf(forms.codes[other]), operandName(node, other));
}

void addMisreadCodes(Mistakes& mistakes, const CallForms& forms, std::size_t position)
{
    const Tensor& codes = forms.codes[position];
    const std::string name = operandName(forms.real.node(), position);
    Quantization symmetric = *codes.quantization();
    std::ranges::fill(symmetric.zeroPoints, 0);
    if (symmetric != *codes.quantization()) {
        mistakes.push_back({scaleCause(fmt::format("The device ignores the zero point of the {}", name),
                                       fmt::format("0 instead of {} as the zero point of its {}",
                                                   codes.quantization()->zeroPoint(), name)),
                            [=, wrong = std::make_shared<const Quantization>(symmetric)](const CallForms& given) {
                                return runWithScale(given, position, wrong);
                            }});
    }
    if (codes.type() != ElementType::Int8 && codes.type() != ElementType::UInt8)
        return;
    const ElementType other = codes.type() == ElementType::Int8 ? ElementType::UInt8 : ElementType::Int8;
    mistakes.push_back(
        {scaleCause(fmt::format("The device reads the {} with the wrong sign", name),
                    fmt::format("the {} codes of its {} read as {}", nameOf(codes.type()), name, nameOf(other))),
         [=](const CallForms& given) {
             const Tensor& own = given.codes[position];
             return given.real.with(position, realValues(own.reinterpreted({other, own.shape(), own.quantization()})))
                 .run();
         }});
}

/// A concatenation or a sum that copies codes without bringing them to one scale.
Mistake neverRescaling()
{
    return {scaleCause("The device does not rescale the inputs",
                       "the codes of all its inputs read with the scale and zero point of its output"),
            [](const CallForms& forms) {
                NodeCall call = forms.real;
                for (std::size_t position = 0; position < forms.codes.size(); ++position) {
                    if (const Tensor& codes = forms.codes[position])
                        call = call.with(position, realValues(codes.withQuantization(forms.storage.quantization)));
                }
                return call.run();
            }};
}

} // namespace

Mistakes scaleMistakes(const CallForms& forms)
{
    constexpr std::size_t mostInputs = 4;
    const OpFacts& facts = forms.real.node().facts;
    const std::size_t inputs = std::min({forms.codes.size(), facts.firstSetting, mostInputs});
    Mistakes mistakes;
    const auto isCoded = [](const Tensor& codes) { return static_cast<bool>(codes); };
    if (!facts.isProduct() && forms.storage.hasSteps() && std::ranges::count_if(forms.codes, isCoded) > 1)
        mistakes.push_back(neverRescaling());
    for (std::size_t position = 0; position < inputs; ++position) {
        const Tensor& codes = forms.codes[position];
        if (!codes || position == facts.bias)
            continue;
        if (!codes.quantization()->isPerTensor())
            addOneScale(mistakes, forms, position);
        else if (position != facts.weights)
            addOtherScales(mistakes, forms, position, inputs);
        addMisreadCodes(mistakes, forms, position);
    }
    return mistakes;
}

} // namespace layerscope
