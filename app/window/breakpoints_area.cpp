#include "app/window/areas.h"
#include "app/window/shell.h"
#include "app/workspace/debugger.h"
#include "app/workspace/workspace.h"
#include "engine/analysis/statistics.h"
#include "engine/runtime/breakpoint.h"
#include "model/base/text.h"
#include "model/graph/tensor_names.h"
#include "views/common/job.h"
#include "views/common/qt_text.h"
#include "views/panels/editable_list.h"

#include <QBoxLayout>
#include <QLabel>
#include <QMenu>

namespace layerscope {
namespace {

/// Ties a list to a repeatable option. `check` throws for a value that must not be added.
void editOption(EditableList& list, Workspace& workspace, std::string_view option,
                std::function<void(const std::string&)> check)
{
    QObject::connect(&list, &EditableList::added, &list,
                     [&list, &workspace, option, check = std::move(check)](const QString& text) {
                         const std::string value = text.toStdString();
                         if (const Result<void> checked = attempt([&] { check(value); }); !checked) {
                             workspace.reportFailure(checked.error());
                             return;
                         }
                         if (std::ranges::count(workspace.settings().list(option), value) == 0)
                             workspace.toggleOption(option, value);
                         list.clearField();
                     });
    QObject::connect(&list, &EditableList::removed, &list, [&workspace, option](int row) {
        if (const Settings::Values values = workspace.settings().list(option); row >= 0 && row < std::ssize(values))
            workspace.toggleOption(option, values[row]);
    });
}

Result<Breakpoint> checkedBreakpoint(const Model& model, const std::string& text)
{
    return attempt([&] {
        Breakpoint breakpoint = parseBreakpoint(text);
        checkBreakpoint(breakpoint, model);
        return breakpoint;
    });
}

QList<QStringList> breakpointRows(const Workspace& workspace)
{
    QList<QStringList> rows;
    for (const std::string& text : workspace.settings().list("break")) {
        const Result<Breakpoint> breakpoint = checkedBreakpoint(*workspace.model(), text);
        std::string row = breakpoint ? text : text + "  (does not fit this model)";
        if (breakpoint && breakpoint->kind == Breakpoint::Kind::Node)
            row += "  " + workspace.model()->graphs[breakpoint->node.graph].nodes[breakpoint->node.node].op;
        rows.push_back({qs(row)});
    }
    return rows;
}

QStringList conditionsFor(const Model& model)
{
    std::set<QString> operators;
    for (const Graph& graph : model.graphs) {
        for (const Node& node : graph.nodes)
            operators.insert("op=" + qs(node.op));
    }
    return QStringList{"nonfinite", "clipped>0.01", "sqnr<20", "outside=-100,100"} +
           QStringList(operators.begin(), operators.end());
}

QString callStackText(const Model& model, const RunState& state)
{
    std::string text;
    for (std::size_t depth = 1; depth < state.stack.size(); ++depth) {
        const ScopeState& caller = state.stack[depth - 1];
        const ScopeState& scope = state.stack[depth];
        text += fmt::format("\n{} → subgraph {}", nodeLabel(model.graphs[caller.graph], caller.next), scope.graph);
        if (scope.iteration)
            text += fmt::format(", iteration {}", *scope.iteration);
    }
    return text.empty() ? QString() : qs("Call stack" + text);
}

void addBreakpointPanel(Shell& shell)
{
    Workspace& workspace = shell.workspace();
    Debugger& debugger = workspace.debugger();
    auto* list = new EditableList({"Breakpoints"}, "Add a condition",
                                  "Click left of a layer's number, or type a "
                                  "condition:\n\nop=CONV_2D\nnonfinite\nclipped>0.01\nsqnr<20\noutside=-100,100");
    QLabel* stack = plainLabel({}, "muted");
    stack->setWordWrap(true);
    list->layout()->addWidget(stack);
    shell.addPanel(Side::Left, 20, "Breakpoints", list);

    editOption(*list, workspace, "break",
               [&workspace](const std::string& text) { checkBreakpoint(parseBreakpoint(text), *workspace.model()); });
    QObject::connect(&workspace, &Workspace::modelChanged, list,
                     [list, &workspace] { list->setSuggestions(conditionsFor(*workspace.model())); });
    QObject::connect(&debugger, &Debugger::breakpointsChanged, list, [list, &workspace] {
        if (workspace.model())
            list->setRows(breakpointRows(workspace));
    });
    QObject::connect(&debugger, &Debugger::stateChanged, stack, [stack, &workspace] {
        stack->setText(workspace.model() ? callStackText(*workspace.model(), workspace.debugger().state()) : QString());
    });
    QObject::connect(list, &EditableList::picked, list, [&workspace](int row) {
        const Result<Breakpoint> breakpoint =
            checkedBreakpoint(*workspace.model(), workspace.settings().list("break").at(row));
        if (breakpoint && breakpoint->kind == Breakpoint::Kind::Node)
            workspace.selectNode(breakpoint->node);
    });

    shell.addCommand(Menu::Debug, "&Toggle a breakpoint", Qt::Key_F9,
                     [&] { debugger.toggleBreakpoint(workspace.selection().nodeId()); });
    shell.addCommand(Menu::Debug, "Break on a co&ndition…", Qt::SHIFT | Qt::Key_F9, [&shell, list] {
        shell.showPanel(list);
        list->setFocus();
    });
    shell.addCommand(Menu::Debug, "Remove all breakpoints", Qt::CTRL | Qt::SHIFT | Qt::Key_F9,
                     [&workspace] { workspace.setOption("break", {}); });
}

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

void addWatchPanel(Shell& shell)
{
    Workspace& workspace = shell.workspace();
    auto* list = new EditableList({"Tensor", "Range", "Mean", "Zeros"}, "Watch a tensor, by name or #index",
                                  "Tensors that you watch stay in view here while you step.");
    shell.addPanel(Side::BottomRight, 20, "Watches", list);
    editOption(*list, workspace, "watch",
               [&workspace](const std::string& text) { tensorNamed(*workspace.model(), text); });

    const auto refresh = [list, &workspace, job = new Job(list)] {
        if (!workspace.model())
            return;
        job->start(
            [model = workspace.model(), watches = workspace.settings().list("watch"),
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
        if (before.list("watch") != workspace.settings().list("watch"))
            refresh();
    });
    QObject::connect(list, &EditableList::picked, list, [&workspace](int row) {
        attempt([&] {
            workspace.selectTensor(tensorNamed(*workspace.model(), workspace.settings().list("watch").at(row)));
        });
    });

    QAction* watch = shell.addCommand(
        Menu::Debug, "&Watch the selected tensor", Qt::CTRL | Qt::ALT | Qt::Key_W, [&shell, &workspace, list] {
            require(workspace.selection().tensor != noIndex, "select a layer or a tensor to watch");
            workspace.toggleOption("watch", referenceTo(*workspace.model(), workspace.selection().tensorId()));
            shell.showPanel(list);
        });
    shell.addLayerMenuItems([watch](QMenu& menu, NodeId) { menu.addAction(watch); });
}

} // namespace

void addBreakpointsArea(Shell& shell)
{
    addBreakpointPanel(shell);
    addWatchPanel(shell);
    shell.menu(Menu::Debug)->addSeparator();
}

} // namespace layerscope
