#include "app/window/areas.h"
#include "app/window/parts/follow_link.h"
#include "app/window/shell.h"
#include "app/workspace/debugger.h"
#include "app/workspace/workspace.h"
#include "views/common/job.h"
#include "views/panels/property_sheets.h"

namespace layerscope {
namespace {

void addNodePanel(Shell& shell)
{
    Workspace& workspace = shell.workspace();
    auto* panel = new PropertyTree("Node", "Select a node to see its attributes, inputs, outputs and cost.");
    shell.addPanel(Side::Right, 10, "Node", panel);
    const auto show = [&workspace, panel] {
        const NodeId id = workspace.selection().nodeId();
        if (id.node == noIndex) {
            panel->setSheet({});
            return;
        }
        panel->setSheet(nodeSheet(*workspace.model(), id, workspace.layers(id.graph).of(id.node),
                                  workspace.delegation().get(), workspace.debugger().state().recordOf(id)));
    };
    for (const auto signal : {&Workspace::modelChanged, &Workspace::selectionChanged, &Workspace::delegationChanged})
        QObject::connect(&workspace, signal, panel, show);
    QObject::connect(&workspace.debugger(), &Debugger::stateChanged, panel, show);
    QObject::connect(panel, &PropertyTree::linkPicked, panel,
                     [&](const GraphPlace& link) { followLink(workspace, link); });
}

void addModelPanel(Shell& shell)
{
    Workspace& workspace = shell.workspace();
    auto* panel = new PropertyTree("Model", "Open a model to see its inputs, outputs, operators and metadata.");
    auto* job = new Job(panel);
    shell.addPanel(Side::Right, 20, "Model", panel);
    QObject::connect(&workspace, &Workspace::modelChanged, panel, [&workspace, panel, job] {
        panel->setSheet({});
        job->start(
            [model = workspace.model()](const Progress&) { return model ? modelSheet(*model) : PropertySheet(); },
            [panel](Result<PropertySheet> sheet) {
                panel->setSheet(sheet ? std::move(*sheet) : PropertySheet{"Model", sheet.error().message()});
            });
    });
    QObject::connect(panel, &PropertyTree::linkPicked, panel,
                     [&](const GraphPlace& link) { followLink(workspace, link); });
}

} // namespace

void addPropertiesArea(Shell& shell)
{
    addNodePanel(shell);
    addModelPanel(shell);
}

} // namespace layerscope
