#include "app/session/engine_settings.h"
#include "app/window/areas.h"
#include "app/window/shell.h"
#include "app/workspace/debugger.h"
#include "app/workspace/workspace.h"
#include "views/common/job.h"
#include "views/common/qt_text.h"
#include "views/panels/explain_panel.h"

#include <QMenu>

namespace layerscope {
namespace {

/// Until the user picks an element, the middle one stands in: a corner's window is mostly padding.
std::int64_t middleElement(const Shape& shape)
{
    std::int64_t element = 0;
    for (const std::int64_t size : shape)
        element = element * size + size / 2;
    return element;
}

/// Only while the panel is in view, since it may have to run the model.
void explainSelection(Workspace& workspace, ExplainPanel& panel, Job& job)
{
    job.cancel();
    if (!panel.isVisible())
        return;
    const Selection selection = workspace.selection();
    if (selection.tensor == noIndex) {
        panel.showHint("Select a convolution, matrix product or addition, and pick one of its values in the Tensor "
                       "panel, to see the arithmetic behind it.");
        return;
    }
    if (!workspace.inputs()) {
        panel.showHint("Choose an input, or press F2 to explain a value on noise.");
        return;
    }
    job.start(
        [selection, stepped = workspace.debugger().steppedModel(), settings = workspace.settings(),
         tensors = workspace.debugger().tensors()](const Progress& progress) {
            const TensorValues valueOf = [&](int tensor) { return tensors({selection.graph, tensor}, progress.stop); };
            const std::int64_t element =
                selection.element != noIndex ? selection.element : middleElement(valueOf(selection.tensor).shape());
            const ModelPtr model = stepped(progress.stop);
            return std::pair(model, explainValue(*model, selection.tensorId(), element, valueOf,
                                                 executionOptions(settings).arithmetic));
        },
        [&panel](Result<std::pair<ModelPtr, Explanation>> result) {
            if (!result) {
                panel.showHint(qs(result.error().message() + "."));
                return;
            }
            auto& [model, explanation] = *result;
            const Graph& graph = model->graphs[explanation.tensor.graph];
            panel.showExplanation(graph, std::move(explanation));
        });
}

void selectElement(Workspace& workspace, TensorId id, std::int64_t element)
{
    workspace.selectTensor(id);
    Selection selection = workspace.selection();
    selection.element = element;
    workspace.select(selection);
}

} // namespace

void addExplainArea(Shell& shell)
{
    Workspace& workspace = shell.workspace();
    auto* panel = new ExplainPanel;
    auto* job = new Job(panel);
    shell.addPanel(Side::Right, 30, "Explain", panel);
    workspace.track(*job);
    QObject::connect(job, &Job::abandoned, panel,
                     [panel] { panel->showHint("Cancelled. Pick a value again to see the arithmetic behind it."); });

    const auto refresh = [&workspace, panel, job] { explainSelection(workspace, *panel, *job); };
    QObject::connect(&workspace, &Workspace::modelChanged, panel, [panel] { panel->showHint({}); });
    QObject::connect(panel, &ExplainPanel::shown, panel, refresh);
    QObject::connect(&workspace, &Workspace::selectionChanged, panel, refresh);
    QObject::connect(&workspace, &Workspace::changed, panel, refresh);
    QObject::connect(&workspace.debugger(), &Debugger::stateChanged, panel, refresh);

    QObject::connect(panel, &ExplainPanel::inputPicked, panel,
                     [&workspace](TensorId id, std::int64_t element) { selectElement(workspace, id, element); });
    QObject::connect(panel, &ExplainPanel::positionEntered, panel, [&workspace, panel](const QString& text) {
        const Explanation& shown = *panel->explanation();
        const Result<std::int64_t> element = attempt([&] { return parseElement(shown.shape, text.toStdString()); });
        if (element)
            selectElement(workspace, shown.tensor, *element);
        else
            panel->showPositionError(qs(element.error().message()));
    });

    QAction* explain = shell.on("explain", [&shell, panel] {
        if (shell.workspace().ensureInputs())
            shell.showPanel(panel);
    });
    shell.addLayerMenuItems([explain](QMenu& menu, NodeId) { menu.addAction(explain); });
}

} // namespace layerscope
