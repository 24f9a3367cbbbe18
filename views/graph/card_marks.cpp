#include "views/graph/card_marks.h"

#include "views/graph/scene_queries.h"

#include <utility>

namespace layerscope {
namespace {

void markScope(const Scene& scene, const ScopeState& scope, bool isInnermost, SceneLook& look)
{
    look.current = scene.cardOfNode(isInnermost ? scope.current : scope.next);
    for (std::size_t card = 0; card < scene.folds.all.size(); ++card) {
        const CardFold& fold = scene.folds.all[card];
        look.marks[card].dimmed = !scope.nodes[fold.node].hasRun && std::cmp_not_equal(card, look.current);
        look.marks[card].stale = std::ranges::any_of(fold.nodes, [&](int node) { return scope.nodes[node].isStale; });
    }
    for (std::size_t card = scene.folds.all.size(); card < scene.cards.size(); ++card) {
        for (const int wire : scene.cards[card].incoming)
            look.marks[card].dimmed = look.marks[scene.wires[wire].from].dimmed;
    }
}

} // namespace

void markRun(const Scene& scene, const RunState& run, const std::set<NodeId>& breakpoints, SceneLook& look)
{
    const int graph = scene.request.graph;
    for (const ScopeState& scope : run.stack) {
        if (scope.graph == graph && scope.nodes.size() == scene.graph().nodes.size())
            markScope(scene, scope, &scope == &run.stack.back(), look);
    }
    for (const TensorId id : run.changed) {
        if (const int card = id.graph == graph ? scene.cardOfTensor(id.tensor) : -1; card >= 0)
            look.marks[card].changed = true;
    }
    for (const NodeId id : breakpoints) {
        if (const int card = id.graph == graph ? scene.cardOfNode(id.node) : -1; card >= 0)
            look.marks[card].breakpoint = true;
    }
}

void markHits(const Scene& scene, std::span<const GraphPlace> hits, SceneLook& look)
{
    for (const GraphPlace& hit : hits) {
        if (const int card = scene.cardOf(hit); card >= 0)
            look.marks[card].found = true;
    }
}

void markPaths(const Scene& scene, SceneLook& look)
{
    if (look.selected < 0)
        return;
    for (const int card : reachedFrom(scene, look.selected, false))
        look.marks[card].upstream = true;
    for (const int card : reachedFrom(scene, look.selected, true))
        look.marks[card].downstream = true;
    for (CardMarks& marks : look.marks)
        marks.dimmed = !marks.upstream && !marks.downstream;
}

} // namespace layerscope
