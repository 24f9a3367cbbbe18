#include "app/window/areas.h"
#include "app/window/parts/option_list.h"
#include "app/window/shell.h"
#include "app/workspace/debugger.h"
#include "app/workspace/workspace.h"
#include "engine/tensors/statistics.h"
#include "model/base/text.h"
#include "model/graph/tensor_names.h"
#include "views/common/job.h"
#include "views/common/qt_text.h"
#include "views/panels/editable_list.h"

#include <QMenu>

namespace layerscope {
namespace {

QStringList watchRow(const Model& model, const std::string& text, const TensorSource& source, const RunState& state,
                     const std::stop_token& stop)
{
    const Result<TensorId> id = attempt([&] { return tensorNamed(model, text); });
    if (!id)
        return {qs(text), "not in this model"};
    const Graph& graph = model.graphs[id->graph];
    QString label = qs(tensorLabel(graph, id->tensor));
    const Tensor value = attempt([&] { return source(*id, stop); }).value_or(Tensor());
    if (!value || !holdsNumbers(value.type()))
        return {label, "no value yet"};

    if (state.changed.contains(*id))
        label.prepend("(changed) ");
    else if (state.recordOf({id->graph, graph.tensors[id->tensor].producer}).isStale)
        label.prepend("(stale) ");
    const Statistics figures = statisticsOf(value, stop);
    std::string range =
        figures.range ? numberText(figures.range->low) + " … " + numberText(figures.range->high) : "none";
    if (figures.finite() < figures.count)
        range += fmt::format(", {} not finite", figures.count - figures.finite());
    return {label, qs(range), qs(numberText(figures.mean)), qs(percentText(figures.shareOf(figures.zeros)))};
}

} // namespace

void addWatchesArea(Shell& shell)
{
    Workspace& workspace = shell.workspace();
    auto* list = new EditableList({"Tensor", "Range", "Mean", "Zeros"}, "Watch a tensor, by name or #index",
                                  "Tensors that you watch stay in view here while you step.");
    shell.addPanel(Side::BottomRight, 20, "Watches", list);
    editOption(*list, workspace, option::watch,
               [&workspace](const std::string& text) { tensorNamed(*workspace.model(), text); });

    auto* job = new Job(list);
    workspace.track(*job);
    QObject::connect(job, &Job::abandoned, list, [list, &workspace] {
        QList<QStringList> rows;
        for (const std::string& text : workspace.settings().list(option::watch))
            rows.push_back({qs(text), "cancelled"});
        list->setRows(rows);
    });
    const auto refresh = [list, &workspace, job] {
        if (!workspace.model())
            return;
        job->start(
            [model = workspace.model(), watches = workspace.settings().list(option::watch),
             source = workspace.debugger().tensors(), state = workspace.debugger().state()](const Progress& progress) {
                QList<QStringList> rows;
                for (const std::string& text : watches)
                    rows.push_back(watchRow(*model, text, source, state, progress.stop));
                return rows;
            },
            [list](const Result<QList<QStringList>>& rows) { list->setRows(rows.value_or(QList<QStringList>())); });
    };
    QObject::connect(&workspace.debugger(), &Debugger::stateChanged, list, refresh);
    QObject::connect(&workspace, &Workspace::changed, list, [&workspace, refresh](const Settings& before) {
        if (before.list(option::watch) != workspace.settings().list(option::watch))
            refresh();
    });
    QObject::connect(list, &EditableList::picked, list, [&workspace](int row) {
        attempt([&] {
            workspace.selectTensor(tensorNamed(*workspace.model(), workspace.settings().list(option::watch).at(row)));
        });
    });

    QAction* watch = shell.on("watch", [&shell, &workspace, list] {
        workspace.toggleOption(option::watch, referenceTo(*workspace.model(), workspace.selection().tensorId()));
        shell.showPanel(list);
    });
    shell.addLayerMenuItems([watch](QMenu& menu, NodeId) { menu.addAction(watch); });
}

} // namespace layerscope
