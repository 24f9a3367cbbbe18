#include "app/window/areas.h"
#include "app/window/shell.h"
#include "app/workspace/debugger.h"
#include "app/workspace/workspace.h"
#include "engine/delegation/delegation.h"
#include "engine/delegation/estimates/compiler_estimates.h"
#include "engine/memory/memory_use.h"
#include "engine/stepping/step_order.h"
#include "model/base/text.h"
#include "views/common/job.h"
#include "views/common/qt_text.h"
#include "views/plots/run_cost_plot.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace layerscope {
namespace {

struct RunCosts {
    std::vector<NodeCost> entries;
    bool sizesKnown = true;
};

/// One entry for each layer: the time of all its nodes, and the most memory that any of them needs.
RunCosts costsOf(const Model& model, int graphIndex, const RunState& state)
{
    const Graph& graph = model.graphs[graphIndex];
    const StepOrder order = stepOrderOf(graph);
    const std::vector<std::int64_t> bytes = liveBytes(graph, order);
    RunCosts costs{.sizesKnown = std::ranges::all_of(graph.tensors, [](const TensorInfo& tensor) {
                       return tensor.producer == noIndex || tensor.hasFixedShape();
                   })};
    for (int position = 0; position < order.size(); ++position) {
        const NodeRecord record = state.recordOf({graphIndex, order.nodes[position]});
        if (order.isBetweenLayers(position)) {
            const int node = order.layerNode[position];
            costs.entries.push_back({node, qs(nodeLabel(graph, node)), 0});
        }
        NodeCost& entry = costs.entries.back();
        // A layer that was paused halfway has no time yet.
        entry.milliseconds += record.hasRun ? record.milliseconds : std::nan("");
        entry.liveBytes = std::max(entry.liveBytes, bytes[position]);
    }
    return costs;
}

QString arenaOf(const ModelPtr& model, const std::shared_ptr<const Delegation>& delegation)
{
    const MemoryUse use = memoryUseOf(model, delegation ? delegation->estimates : nullptr, {});
    if (use.estimates && use.estimates->sramBytes)
        return qs(use.estimates->text());
    if (!use.plan)
        return {};
    return qs(
        fmt::format("{} needs about {}: see the Arena panel.", use.plan->runtime, bytesText(use.plan->totalBytes())));
}

} // namespace

void addRunCostArea(Shell& shell)
{
    Workspace& workspace = shell.workspace();
    auto* plot = new RunCostPlot;
    shell.addPanel(Side::BottomLeft, 40, "Time and memory", plot);

    const auto shownGraph = std::make_shared<int>(0);
    const auto refresh = [plot, &workspace, shownGraph, job = new Job(plot)] {
        if (!workspace.model())
            return;
        *shownGraph = workspace.selection().graph;
        job->start([model = workspace.model(), graph = *shownGraph,
                    state = workspace.debugger().state()](const Progress&) { return costsOf(*model, graph, state); },
                   [plot](const Result<RunCosts>& costs) {
                       plot->setCosts(costs ? costs->entries : std::vector<NodeCost>(), !costs || costs->sizesKnown);
                   });
    };
    const auto showArena = [plot, &workspace, job = new Job(plot)] {
        job->start([model = workspace.model(), delegation = workspace.delegation()](
                       const Progress&) { return model ? arenaOf(model, delegation) : QString(); },
                   [plot](const Result<QString>& text) { plot->setArena(text.value_or(QString())); });
    };
    QObject::connect(&workspace, &Workspace::modelChanged, plot, showArena);
    QObject::connect(&workspace, &Workspace::delegationChanged, plot, showArena);
    QObject::connect(&workspace.debugger(), &Debugger::stateChanged, plot, refresh);
    QObject::connect(&workspace, &Workspace::selectionChanged, plot, [plot, &workspace, shownGraph, refresh] {
        plot->setSelectedNode(workspace.selection().node);
        if (workspace.selection().graph != *shownGraph)
            refresh();
    });
    QObject::connect(plot, &RunCostPlot::nodePicked, plot, [&workspace, shownGraph](int node) {
        if (node < std::ssize(workspace.model()->graphs[*shownGraph].nodes))
            workspace.selectNode({*shownGraph, node});
    });
}

} // namespace layerscope
