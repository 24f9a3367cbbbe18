#include "model/formats/executorch/xnnpack_nodes.h"

#include "model/formats/executorch/stored_bytes.h"

#include <fmt/format.h>

#include <algorithm>
#include <initializer_list>

namespace layerscope::pte {
namespace {

constexpr std::uint32_t transposesWeights = 0x1;
constexpr std::uint32_t alignsCorners = 0x8;
constexpr std::uint32_t keepsAxes = 0x40;

/// The id of an omitted value has all bits set, and so becomes `noIndex`.
std::vector<int> idsOf(std::initializer_list<std::uint32_t> ids)
{
    return {ids.begin(), ids.end()};
}

template <class Table>
Node connected(const Table& table, std::initializer_list<std::uint32_t> inputs, const Attributes& attributes = {},
               std::uint32_t knownFlags = 0)
{
    Node node{.inputs = idsOf(inputs), .outputs = idsOf({table.output()}), .attributes = attributes};
    if (const std::uint32_t others = table.flags() & ~knownFlags; others != 0)
        node.notUnderstood = fmt::format("what its flags {:#x} mean is not known", others);
    return node;
}

template <class Table>
Attribute flagOf(const Table& table, std::string name, std::uint32_t bit)
{
    return {std::move(name), std::int64_t{(table.flags() & bit) != 0 ? 1 : 0}};
}

template <class Table>
Attributes windowOf(const Table& table)
{
    return {{"kernel_size", Shape{table.kernel_height(), table.kernel_width()}},
            {"stride", Shape{table.stride_height(), table.stride_width()}},
            {"dilation", Shape{table.dilation_height(), table.dilation_width()}},
            {"padding", Shape{table.top(), table.left(), table.bottom(), table.right()}}};
}

Node convolution(const xnn::Convolution& table, bool isTransposed)
{
    Node node = connected(table, {table.input(), table.weights(), table.bias()}, windowOf(table));
    node.attributes.set("groups", std::int64_t{table.groups()});
    if (isTransposed)
        node.attributes.set("output_padding", Shape{table.extra_height(), table.extra_width()});
    return node;
}

Node pooling(const xnn::Pooling& table, bool isAverage)
{
    Node node = connected(table, {table.input()}, windowOf(table), keepsAxes);
    // The export leaves it 0, and XNNPACK has none.
    if (isAverage)
        node.attributes.set("dilation", Shape{1, 1});
    return node;
}

Node indexPooling(const xnn::IndexPooling& table)
{
    const Shape kernel{table.kernel_height(), table.kernel_width()};
    Node node = connected(table, {table.input()}, {{"kernel_size", kernel}, {"stride", kernel}});
    node.attributes.set("padding", Shape{table.top(), table.left(), table.bottom(), table.right()});
    node.outputs = idsOf({table.output(), table.indices()});
    return node;
}

Node join(const xnn::Join& table, std::size_t parts)
{
    Node node = connected(table, {table.first(), table.second(), table.third(), table.fourth(), table.fifth()},
                          {{"axis", std::int64_t{table.axis()}}});
    node.inputs.resize(parts);
    return node;
}

Node reshape(const xnn::WithList& table)
{
    Shape sizes = listOf<std::int64_t>(table.list());
    std::ranges::replace(sizes, 0, -1);
    return connected(table, {table.input()}, {{"size", sizes}});
}

Node read(const xnn::Unary& table, bool isGlobalPool)
{
    return isGlobalPool ? connected(table, {table.input()}, {flagOf(table, "keepdim", keepsAxes)}, keepsAxes)
                        : connected(table, {table.input()});
}

Node read(const xnn::UnaryWithAlpha& table)
{
    return connected(table, {table.input()}, {{"alpha", double{table.alpha()}}});
}

Node read(const xnn::Binary& table)
{
    return connected(table, {table.first(), table.second()});
}

Node read(const xnn::FullyConnected& table)
{
    return connected(table, {table.input(), table.weights(), table.bias()},
                     {flagOf(table, "transposed_weights", transposesWeights)}, transposesWeights);
}

Node read(const xnn::WithList& table)
{
    return connected(table, {table.input()}, {{"perm", listOf<std::int64_t>(table.list())}});
}

Node read(const xnn::Slice& table)
{
    return connected(
        table, {table.input()},
        {{"offsets", listOf<std::int64_t>(table.offsets())}, {"sizes", listOf<std::int64_t>(table.sizes())}});
}

Node read(const xnn::Resize& table)
{
    return connected(
        table, {table.input()},
        {{"output_size", Shape{table.height(), table.width()}}, flagOf(table, "align_corners", alignsCorners)},
        alignsCorners);
}

Node read(const xnn::Pad& table)
{
    return connected(table, {table.input()},
                     {{"before", listOf<std::int64_t>(table.before())},
                      {"after", listOf<std::int64_t>(table.after())},
                      {"value", double{table.value()}}});
}

Node read(const xnn::Attention& table)
{
    return connected(table, {table.query(), table.key(), table.value(), table.scale(), table.mask()});
}

template <class Table>
const Table& tableOf(const xnn::Step& step)
{
    require(step.operation() != nullptr, "it has no operands");
    return *static_cast<const Table*>(step.operation());
}

Node withoutName(const xnn::Step& step)
{
    using enum xnn::Operation;
    switch (const xnn::Operation kind = step.operation_type()) {
    case XNNAdd:
    case XNNSubtract:
    case XNNMultiply:
    case XNNDiv:
    case XNNMinimum:
    case XNNMaximum:
    case XNNPReLU:
    case XNNBatchMatrixMultiply: return read(tableOf<xnn::Binary>(step));
    case XNNConv2d:
    case XNNDepthwiseConv2d:
    case XNNConvTranspose2d: return convolution(tableOf<xnn::Convolution>(step), kind == XNNConvTranspose2d);
    case XNNAvgPooling2d:
    case XNNMaxPooling2d: return pooling(tableOf<xnn::Pooling>(step), kind == XNNAvgPooling2d);
    case XNNArgMaxPooling2d: return indexPooling(tableOf<xnn::IndexPooling>(step));
    case XNNConcatenate2: return join(tableOf<xnn::Join>(step), 2);
    case XNNConcatenate3: return join(tableOf<xnn::Join>(step), 3);
    case XNNConcatenate4: return join(tableOf<xnn::Join>(step), 4);
    case XNNConcatenate5: return join(tableOf<xnn::Join>(step), 5);
    case XNNLeakyReLU:
    case XNNELU: return read(tableOf<xnn::UnaryWithAlpha>(step));
    case XNNFullyConnected: return read(tableOf<xnn::FullyConnected>(step));
    case XNNStaticTranspose: return read(tableOf<xnn::WithList>(step));
    case XNNStaticReshape: return reshape(tableOf<xnn::WithList>(step));
    case XNNStaticSlice: return read(tableOf<xnn::Slice>(step));
    case XNNStaticResizeBilinear2D: return read(tableOf<xnn::Resize>(step));
    case XNNStaticConstantPad: return read(tableOf<xnn::Pad>(step));
    case XNNScaledDotProductAttention: return read(tableOf<xnn::Attention>(step));
    default: return read(tableOf<xnn::Unary>(step), kind == XNNGlobalAvgPooling2d);
    }
}

} // namespace

Node nodeOf(const xnn::Step& step)
{
    require(step.operation_type() != xnn::Operation::NONE && step.operation_type() <= xnn::Operation::MAX,
            "it has no operator");
    Node node = withoutName(step);
    node.op = xnn::EnumNameOperation(step.operation_type());
    if (const xnn::Limits* limits = step.limits()) {
        node.attributes.set("min", double{limits->lowest()});
        node.attributes.set("max", double{limits->highest()});
    }
    node.attributes.set("debug_handle", std::int64_t{step.debug_handle()});
    return node;
}

} // namespace layerscope::pte
