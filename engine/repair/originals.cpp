#include "engine/repair/originals.h"

#include "engine/repair/search.h"

#include <algorithm>

namespace layerscope {

Edits withTwinsActivations(const Measurements& measurements)
{
    const ComparisonPlan& plan = measurements.plan;
    const Graph& twin = plan.reference.shadow->main();
    const Interval open = Interval::everything();
    Edits shipped = plan.subject;
    for (std::size_t index = 0; index < plan.rows.size(); ++index) {
        const int tensor = plan.rows[index].output.measured;
        const auto partner = plan.pairing.partners.find(tensor);
        const Storage& storage = shipped.storage[tensor];
        if (partner == plan.pairing.partners.end() || !storage.hasSteps() ||
            twin.tensors[partner->second.tensor].producer == noIndex)
            continue;
        const Node& counterpart = twin.nodes[twin.tensors[partner->second.tensor].producer];
        const Interval meant = statedLimits(twin, counterpart, measurements.first().referenceRun.ownValues);
        const ActivationFacts& stated = plan.operatorOf(plan.rows[index]).facts.activation;
        const Interval& seen = measurements.tally.rows[index].extremes;
        const Interval held = storage.range();
        const double step = storage.quantization->scale();
        Interval& implied = shipped.activations[tensor];
        if (seen.lowest < implied.lowest)
            implied.lowest = open.lowest;
        if (seen.highest > implied.highest)
            implied.highest = open.highest;
        if (meant.lowest > stated.lowest && held.lowest > meant.lowest - step)
            implied.lowest = meant.lowest;
        if (meant.highest < stated.highest && held.highest < meant.highest + step)
            implied.highest = meant.highest;
    }
    return shipped;
}

std::map<int, Weights> originalWeights(const Measurements& measurements, const Edits& shipped, const TrialSet& trials)
{
    const std::map<int, Weights>& paired = measurements.plan.pairing.weights;
    const auto departure = [&](const std::map<int, Weights>& weights) {
        return departureOf(trials.with(inFloatWith(shipped, weights)));
    };
    return !paired.empty() && departure(paired) <= departure({}) ? paired : std::map<int, Weights>();
}

} // namespace layerscope
