#include "engine/compare/replay.h"
#include "engine/diagnose/diagnoses.h"
#include "model/base/text.h"

#include <fmt/format.h>

namespace layerscope {

Findings checkDumps(const Measurements& measurements, const Progress& /*progress*/)
{
    const ComparisonPlan& plan = measurements.plan;

    const Tensors& others = measurements.first().referenceRun.values;
    int compared = 0;
    for (const Row& row : plan.rows) {
        const Tensor& value = measurements.first().values[row.output.measured];
        const Tensor& other = others[row.output.measured];
        compared += value && other ? 1 : 0;
        const std::int64_t differing = value && other ? differingElements(value, other) : 0;
        if (differing == 0)
            continue;
        const int node = plan.layerOf(row).node;
        return {{.severity = Severity::Error,
                 .kind = "dumps-differ",
                 .node = node,
                 .tensor = row.output.measured,
                 .title = fmt::format("The two dumps first differ at {}", plan.numberOf(node)),
                 .message = fmt::format("{} of its {} values differ, after {} with the same bits.", differing,
                                        value.count(), plural(compared - 1, "tensor")),
                 .remedy = "If both ran the same build on the same input, one of them is wrong in this layer.",
                 .view = BestView::Values}};
    }
    require(compared > 0, "the two dumps have no tensor in common");
    return {{.kind = "dumps-equal",
             .title = "The two dumps are identical",
             .message = fmt::format("They have {} in common, and no bit differs.", plural(compared, "tensor"))}};
}

} // namespace layerscope
