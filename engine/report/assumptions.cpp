#include "engine/report/assumptions.h"

#include "engine/compare/plan.h"
#include "engine/input/feed.h"

namespace layerscope {

std::vector<std::string> assumptionsBehind(const Comparison& comparison, const InputSet& inputs)
{
    std::vector<std::string> assumptions = inputs.assumptions;
    if (!traitsOf(comparison.kind).isRecorded || comparison.plan->deviceRun)
        return assumptions;
    const Graph& graph = comparison.plan->inlining().source.main();
    for (const std::size_t position : inputs.noiseInputs) {
        const std::string label = inputLabel(graph, graph.inputs[position]);
        std::erase_if(assumptions, [&](const std::string& line) { return line.starts_with(label); });
    }
    return assumptions;
}

} // namespace layerscope
