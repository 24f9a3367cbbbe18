#include "engine/operators/shared/checks.h"

#include "engine/kernels/movement/blocks.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace layerscope {

void requireRank(const TensorSpec& tensor, std::size_t rank, std::string_view role)
{
    if (tensor.rank() != rank)
        fail("the shape of {} is {}, expected rank {}", role, shapeText(tensor.shape), rank);
}

void requireType(const TensorSpec& tensor, std::initializer_list<ElementType> allowed, std::string_view role)
{
    if (std::ranges::count(allowed, tensor.type) > 0)
        return;
    std::string names;
    for (const ElementType type : allowed)
        names += fmt::format("{}{}", names.empty() ? "" : " or ", nameOf(type));
    fail("the type of {} is {}, expected {}", role, nameOf(tensor.type), names);
}

void requireFloat(const TensorSpec& tensor, std::string_view role)
{
    require(isFloat(tensor.type), "the type of {} is {}, expected floats", role, nameOf(tensor.type));
}

void requireBroadcastsTo(const TensorSpec& tensor, const Shape& shape, std::string_view role)
{
    require(commonShape(shape, tensor.shape) == shape, "the shape of {} is {}, expected one that broadcasts to {}",
            role, shapeText(tensor.shape), shapeText(shape));
}

void requireDimensions(const TensorSpec& tensor, const Shape& shape, std::string_view role)
{
    if (tensor.shape != shape)
        fail("the shape of {} is {}, expected {}", role, shapeText(tensor.shape), shapeText(shape));
}

void requireLeastRank(const TensorSpec& tensor, std::size_t rank, std::string_view role)
{
    if (tensor.rank() < rank)
        fail("the shape of {} is {}, expected rank {} or more", role, shapeText(tensor.shape), rank);
}

void requireLength(std::size_t length, std::size_t expected, std::string_view role)
{
    require(length == expected, "found {} values for {}, expected {}", length, role, expected);
}

void requireOneElement(const TensorSpec& tensor, ElementType type, std::string_view role)
{
    requireType(tensor, {type}, role);
    if (elementCount(tensor.shape) != 1)
        fail("the shape of {} is {}, expected one element", role, shapeText(tensor.shape));
}

void requireIndexType(const TensorSpec& tensor, std::string_view role)
{
    require(isInteger(tensor.type), "the type of {} is {}, expected integers", role, nameOf(tensor.type));
}

void requireSomethingToRead(const Shape& input, const Shape& output)
{
    if (elementCount(input) == 0 && elementCount(output) > 0)
        fail("the input's shape {} is empty, expected elements to fill {} from", shapeText(input), shapeText(output));
}

Shape inputOrAttribute(const NodeView& node, std::size_t position, std::string_view attribute)
{
    return node.hasInput(position) ? node.integers(position) : node.attributes().integers(attribute);
}

std::size_t choiceOf(const NodeView& node, std::string_view attribute, std::initializer_list<std::string_view> choices)
{
    const std::string written = node.attributes().text(attribute, *choices.begin());
    const auto* found = std::ranges::find(choices, written);
    if (found == choices.end())
        fail("{} is \"{}\", expected {}", attribute, written, fmt::format("{}", fmt::join(choices, " or ")));
    return found - choices.begin();
}

Affine affineOf(const TensorSpec& tensor, std::string_view role)
{
    require(tensor.quantization != nullptr, "{} is {} without a scale, expected a quantized tensor", role,
            nameOf(tensor.type));
    const Quantization& quantization = *tensor.quantization;
    require(quantization.isPerTensor(), "{} has {} scales, expected one", role, quantization.scales.size());
    require(std::isfinite(quantization.scale()) && quantization.scale() > 0,
            "the scale of {} is {}, expected a positive number", role, quantization.scale());
    const CodeRange codes = codeRangeOf(bitsOf(tensor.type) < 32 ? tensor.type : ElementType::Int16);
    require(quantization.zeroPoint() >= codes.lowest && quantization.zeroPoint() <= codes.highest,
            "the zero point of {} is {}, expected {} to {}", role, quantization.zeroPoint(), codes.lowest,
            codes.highest);
    return {quantization.scale(), static_cast<std::int32_t>(quantization.zeroPoint())};
}

TensorSpec declaredSpec(const NodeView& node, Shape shape, std::size_t position)
{
    const TensorInfo& declared = node.declaredOutput(position);
    return {declared.type, std::move(shape), declared.quantization};
}

FloatRange fusedActivation(const NodeView& node)
{
    const ActivationFacts& fused = node.node().facts.activation;
    require(fused.fusedName.empty() || std::isfinite(fused.lowest),
            "the fused activation is {}, expected none or one that clamps", fused.fusedName);
    return {fused.lowest, fused.highest};
}

OutputRange outputRange(const TensorSpec& output, FloatRange activation)
{
    const Affine affine = affineOf(output, "the output");
    const CodeRange codes = codeRangeOf(bitsOf(output.type) <= 32 ? output.type : ElementType::Int32);
    const auto codeOf = [&](float limit) {
        const double code = affine.zeroPoint + static_cast<double>(std::round(limit / affine.scale));
        return static_cast<std::int64_t>(
            std::clamp(code, static_cast<double>(codes.lowest), static_cast<double>(codes.highest)));
    };
    return {affine.zeroPoint, codeOf(activation.lowest), codeOf(activation.highest)};
}

} // namespace layerscope
