#include "engine/precision/masks.h"

#include "engine/precision/roles.h"

#include <algorithm>

namespace layerscope {
namespace {

/// The smallest constant that masks use is −255.
constexpr double maskingGap = 200;
/// A softmax gives a score that is this much lower less than a twenty-thousandth.
constexpr double hidingGap = 10;

/// Whether the values only go to softmaxes, perhaps after being moved and added to.
bool feedsOnlySoftmaxes(const Graph& graph, int tensor, int additions)
{
    const std::vector<int> readers = readersOf(graph, tensor, Past::SharedScales);
    return !readers.empty() && std::ranges::all_of(readers, [&](int reader) {
        const Node& node = graph.nodes[reader];
        return node.facts.kind == OpKind::Softmax || roleOf(node) == Role::Moves ||
               (node.facts.kind == OpKind::Add && additions > 0 &&
                feedsOnlySoftmaxes(graph, node.output(), additions - 1));
    }) && std::ranges::any_of(readers, [&](int reader) { return roleOf(graph.nodes[reader]) != Role::Moves; });
}

} // namespace

bool mayHoldMask(const Edits& edits, int measured)
{
    const Graph& graph = edits.shadow->main();
    const int producer = graph.tensors[measured].producer;
    return producer != noIndex && roleOf(graph.nodes[edits.inlining->layers.of(producer).node]) != Role::Weighted &&
           feedsOnlySoftmaxes(graph, measured, 1);
}

double maskLimit(double highest)
{
    return std::clamp(highest, -maskingGap, 0.0) - maskingGap;
}

Interval withRoomToHide(const Interval& shown)
{
    // The mask itself shows only zeros, and must outweigh any score that it is added to.
    return {shown.lowest - (shown.reach() == 0 ? maskingGap : hidingGap), shown.highest};
}

} // namespace layerscope
