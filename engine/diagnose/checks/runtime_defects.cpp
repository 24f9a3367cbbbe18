#include "engine/diagnose/diagnoses.h"
#include "engine/diagnose/mistakes/node_call.h"
#include "engine/operators/pitfalls.h"

#include <fmt/format.h>

namespace layerscope {

Findings checkRuntimeDefects(const Measurements& measurements, const Progress& /*progress*/)
{
    const ComparisonPlan& plan = measurements.plan;
    const Observation& observation = measurements.first();
    Findings findings;
    for (const Layer& layer : plan.layers.all) {
        const std::optional<RuntimeDefect> defect =
            runtimeDefectOf(plan.subject.model->format, plan.graph(), plan.graph().nodes[layer.node]);
        if (!defect || plan.subject.isEmulated[layer.node])
            continue;
        const Result<double> db = attempt([&] {
            const NodeCall call = storedCall(plan.subject, layer.node,
                                             observation.replayed.empty() ? observation.values : observation.replayed);
            const Tensors defective = call.with(defect->position, defect->operand).run();
            return errorBetween(realValues(call.run().front()), realValues(defective.front())).sqnrDb();
        });
        findings.push_back(
            {.severity = Severity::Warning,
             .kind = "runtime-defect",
             .node = layer.node,
             .title = fmt::format("{} at {}", defect->title, plan.numberOf(layer.node)),
             .message = fmt::format(
                 "The runtime computes it with {}. Layerscope computes what the model means, so no "
                 "other figure here shows that loss.{}",
                 defect->how,
                 db ? fmt::format(" On this input the runtime's result against ours is {}.", decibelText(*db)) : ""),
             .remedy = defect->remedy});
    }
    return findings;
}

} // namespace layerscope
