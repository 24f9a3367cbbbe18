#include "engine/operators/checks.h"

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
    const std::string name = node.attributes().text("fused_activation_function", "NONE");
    if (name == "RELU")
        return {.lowest = 0};
    if (name == "RELU6")
        return {0, 6};
    if (name == "RELU_N1_TO_1")
        return {-1, 1};
    require(name == "NONE", "the fused activation is {}, expected NONE, RELU, RELU6 or RELU_N1_TO_1", name);
    return {};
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
