#include "engine/repair/survey/channel_groups.h"

#include <algorithm>
#include <set>

namespace layerscope {
namespace {

/// 0 for a tensor that has no such axis.
std::int64_t channelsOf(const Tensor& value, bool areFirst)
{
    if (value.type() != ElementType::Float32 || value.rank() < 2)
        return 0;
    return areFirst ? value.shape()[1] : value.shape().back();
}

class GroupFinder {
public:
    GroupFinder(const Edits& edits, const std::vector<int>& products, const Tensors& values)
        : m_edits(edits), m_graph(edits.shadow->main()), m_products(products.begin(), products.end()), m_values(values)
    {
    }

    /// Nothing if the tensor is in a group already, or has no channels.
    std::optional<ChannelGroup> groupAround(int start, bool areFirst)
    {
        ChannelGroup group{.channels = channelsOf(m_values[start], areFirst), .areFirst = areFirst};
        if (group.channels == 0 || !m_taken.insert(start).second)
            return {};
        group.tensors = {start};
        for (std::size_t next = 0; next < group.tensors.size(); ++next) { // NOLINT(modernize-loop-convert): it grows
            const int tensor = group.tensors[next];
            group.isClosed &= std::ranges::count(m_graph.outputs, tensor) == 0;
            visit(group, m_graph.tensors[tensor].producer, tensor);
            for (const int consumer : m_graph.tensors[tensor].consumers)
                visit(group, consumer, tensor);
        }
        return group;
    }

private:
    void visit(ChannelGroup& group, int index, int tensor)
    {
        if (index == noIndex) {
            group.isClosed = false;
            return;
        }
        const Node& node = m_graph.nodes[index];
        if (node.facts.kind == OpKind::ReadShape)
            return;
        if (m_products.contains(index)) {
            const bool agrees = hasChannelsFirst(node) == group.areFirst || m_values[tensor].rank() == 2;
            if (agrees && node.output() == tensor)
                group.producers.push_back(index);
            else if (agrees && node.input(node.facts.data) == tensor)
                group.readers.push_back(index);
            else
                group.isClosed = false;
            return;
        }
        const std::vector<int> carried = carriedBy(node);
        const auto fits = [&](int other) { return channelsOf(m_values[other], group.areFirst) == group.channels; };
        if (std::ranges::count(carried, tensor) == 0 || !std::ranges::all_of(carried, fits)) {
            group.isClosed = false;
            return;
        }
        for (const int other : carried) {
            if (m_taken.insert(other).second)
                group.tensors.push_back(other);
            else if (std::ranges::count(group.tensors, other) == 0)
                group.isClosed = false;
        }
    }

    /// The node's tensors that scale together; none if it does not pass a factor on.
    std::vector<int> carriedBy(const Node& node) const
    {
        using enum OpKind;
        constexpr OpKind passing[] = {Quantize, Dequantize, QuantizeStep, DequantizeStep, Identity, Reshape,
                                      Resize,   MaxPool,    Extreme,      Average,        Clamp};
        const OpKind kind = node.facts.kind;
        std::vector<int> carried;
        if (kind == Add || kind == Subtract)
            carried = {node.input(0), node.input(1), node.output()};
        else if (std::ranges::count(passing, kind) > 0 || (kind == Pad && padsWithZeros(node)))
            carried = {node.input(0), node.output()};
        const auto isComputed = [&](int tensor) { return tensor != noIndex && !m_edits.isFixed[tensor]; };
        return std::ranges::all_of(carried, isComputed) ? carried : std::vector<int>();
    }

    bool padsWithZeros(const Node& node) const
    {
        return node.attributes.number("value", 0) == 0 && std::ranges::all_of(node.inputs, [&](int input) {
                   const Tensor fill = input == noIndex || input == node.input(0)
                                           ? Tensor()
                                           : valueOrConstant(m_graph, m_values, input);
                   return !holdsReals(fill) || extremesOf(realValues(fill)).reach() == 0;
               });
    }

    const Edits& m_edits;
    const Graph& m_graph;
    std::set<int> m_products;
    const Tensors& m_values;
    std::set<int> m_taken;
};

int inputAxisOf(const Node& product, int rank, int outputAxis)
{
    if (product.facts.kind == OpKind::MatrixProduct)
        return outputAxis == rank - 1 ? rank - 2 : rank - 1;
    if (hasChannelsFirst(product))
        return 1 - outputAxis;
    // A filter of four axes that ends with its outputs is a depthwise one, whose first axis has the size 1.
    if (outputAxis == rank - 1)
        return rank == 4 ? 0 : rank - 2;
    return rank - 1;
}

} // namespace

std::vector<ChannelGroup> findChannelGroups(const Edits& edits, const std::vector<int>& products, const Tensors& values)
{
    GroupFinder finder(edits, products, values);
    std::vector<ChannelGroup> groups;
    for (const bool fromOutputs : {true, false}) {
        for (const int index : products) {
            const Node& node = edits.shadow->main().nodes[index];
            const int start = fromOutputs ? node.output() : node.input(node.facts.data);
            if (std::optional<ChannelGroup> group = finder.groupAround(start, hasChannelsFirst(node)))
                groups.push_back(std::move(*group));
        }
    }
    return groups;
}

bool hasChannelsFirst(const Node& product)
{
    return product.facts.kind != OpKind::MatrixProduct && product.facts.window.channelsFirst;
}

std::optional<WeightLayout> WeightLayout::of(const Node& product, const Weights& weights, std::int64_t inputs)
{
    const Shape& shape = weights.values.shape();
    const int inputAxis = inputAxisOf(product, static_cast<int>(shape.size()), weights.channelAxis);
    WeightLayout layout;
    layout.m_count = weights.values.count();
    layout.m_outputs = shape[weights.channelAxis];
    layout.m_width = shape[inputAxis];
    layout.m_outputRun = elementsAfter(shape, weights.channelAxis);
    layout.m_inputRun = elementsAfter(shape, inputAxis);
    const std::int64_t groups = inputs / layout.m_width;
    const bool mayHaveGroups = product.facts.kind == OpKind::Convolution;
    if (groups == 0 || inputs % layout.m_width != 0 || layout.m_outputs % groups != 0 ||
        (!mayHaveGroups && (groups > 1 || product.facts.window.groups > 1)))
        return {};
    layout.m_outputsInGroup = layout.m_outputs / groups;
    return layout;
}

} // namespace layerscope
