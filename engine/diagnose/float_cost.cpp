#include "engine/diagnose/float_cost.h"

#include "engine/delegation/rules/prediction.h"
#include "engine/precision/float_shadow.h"
#include "model/graph/layers.h"

namespace layerscope {

TargetCost costOfFloatLayers(const Model& model, const std::vector<NodeId>& layers, const Profile& target)
{
    const Delegation allInFloat = predict(*floatShadow(model), {&target, 1});
    NodeChoices choices;
    for (const NodeId id : layers) {
        if (allInFloat.graphs[id.graph].causes[id.node] != Cause::Unsupported)
            continue;
        const Layer layer = groupIntoLayers(model.graphs[id.graph]).of(id.node);
        for (const int node : layer.nodes)
            choices.denied.insert({id.graph, node});
    }
    return {target.title, summarize(model, predict(model, {&target, 1})),
            summarize(model, predict(model, {&target, 1}, choices))};
}

} // namespace layerscope
