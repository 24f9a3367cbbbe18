#include "app/session/run_settings.h"
#include "app/window/areas.h"
#include "app/window/parts/option_list.h"
#include "app/window/shell.h"
#include "app/workspace/debugger.h"
#include "app/workspace/workspace.h"
#include "engine/stepping/breakpoint.h"
#include "views/common/qt_text.h"
#include "views/panels/editable_list.h"

#include <QBoxLayout>
#include <QLabel>

namespace layerscope {
namespace {

QList<QStringList> breakpointRows(const Workspace& workspace)
{
    QList<QStringList> rows;
    for (const std::string& text : workspace.settings().list(option::breakAt)) {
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

} // namespace

void addBreakpointsArea(Shell& shell)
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

    editOption(*list, workspace, option::breakAt,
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
            checkedBreakpoint(*workspace.model(), workspace.settings().list(option::breakAt).at(row));
        if (breakpoint && breakpoint->kind == Breakpoint::Kind::Node)
            workspace.selectNode(breakpoint->node);
    });

    shell.on("breakpoint", [&] { debugger.toggleBreakpoint(workspace.selection().nodeId()); });
    shell.on("condition", [&shell, list] {
        shell.showPanel(list);
        list->setFocus();
    });
    shell.on("no-breakpoints", [&workspace] { workspace.setOption(option::breakAt, {}); });
}

} // namespace layerscope
