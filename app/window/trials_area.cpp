#include "app/session/comparison_settings.h"
#include "app/session/session.h"
#include "app/window/areas.h"
#include "app/window/shell.h"
#include "app/workspace/comparison_choices.h"
#include "app/workspace/workspace.h"
#include "engine/diagnose/compare.h"
#include "engine/precision/float_shadow.h"
#include "views/common/menus.h"
#include "views/common/qt_text.h"
#include "views/panels/mixed_precision_dialog.h"

#include <QMenu>

#include <algorithm>
#include <cmath>

namespace layerscope {
namespace {

void fillChanges(QMenu& menu, Workspace& workspace, NodeId id)
{
    const std::shared_ptr<const Comparison>& comparison = workspace.comparison();
    if (!comparison || id.node == noIndex) {
        menu.addAction(comparison ? "Select a layer first" : "Give the model an input first")->setEnabled(false);
        return;
    }
    const NodeId node{id.graph, workspace.layers(id.graph).of(id.node).node};
    const std::vector<Change> possible = possibleChanges(*comparison, node);
    for (const Change change :
         {Change::Recalibrate, Change::Requantize, Change::PerChannel, Change::Int16, Change::Float}) {
        const std::string whatIf = WhatIf{change, {node}}.text();
        const bool isTried = std::ranges::count(comparison->whatIfs, whatIf) > 0;
        addChoice(menu, qs(titleOf(change)), isTried, [&workspace, whatIf] {
            workspace.toggleOption(option::whatIf, whatIf);
        })->setEnabled(isTried || std::ranges::count(possible, change) > 0);
    }
}

void suggestLayers(Shell& shell)
{
    Workspace& workspace = shell.workspace();
    if (!workspace.ensureInputs())
        return;
    // A float model has no error to spend bits on until it is quantized.
    if (!workspace.settings().differsIn(comparisonOptions(), {}) && !hasReducedPrecision(*workspace.model()))
        compareWith(workspace, option::simulate, "int8");
    const auto search = [model = workspace.model(), inputs = workspace.inputs(),
                         settings = workspace.settings()](const MixedPrecisionGoal& goal, const Progress& progress) {
        return Session(settings, progress, model, inputs).mixedPrecision(goal);
    };
    const double currentDb = workspace.comparison() ? workspace.comparison()->outputDb.value_or(NAN) : NAN;
    const double targetDb =
        std::isfinite(currentDb) ? std::max(std::ceil(currentDb) + 6, 20.0) : MixedPrecisionGoal().targetDb;
    auto* dialog = new MixedPrecisionDialog(search, targetDb, &shell);
    dialog->setAttribute(Qt::WA_DeleteOnClose);
    QObject::connect(dialog, &MixedPrecisionDialog::tryRequested, &workspace,
                     [&workspace](const std::string& whatIf) { tryChange(workspace, whatIf); });
    QObject::connect(dialog, &MixedPrecisionDialog::saveRequested, &shell, [&shell](const QString& text) {
        const std::optional<Path> path = shell.askSavePath("Save the options", "mixed_precision.txt", "Text (*.txt)");
        if (const Result<void> saved = path ? attempt([&] { writeFile(*path, text.toStdString()); }) : Result<void>();
            !saved)
            shell.workspace().reportFailure(saved.error());
    });
    dialog->open();
}

} // namespace

void addTrialsArea(Shell& shell)
{
    Workspace& workspace = shell.workspace();
    shell.on("try-first", [&shell, &workspace] {
        const Findings findings = workspace.findings();
        const auto first =
            std::ranges::find_if(findings, [](const Finding& finding) { return finding.whatIf.has_value(); });
        if (first == findings.end())
            shell.showNotice("No finding has a remedy that can be tried. A layer's menu has changes for any layer.");
        else
            tryChange(workspace, first->whatIf.value().text());
    });
    shell.fillMenu("try", [&workspace](QMenu& menu) { fillChanges(menu, workspace, workspace.selection().nodeId()); });
    shell.addLayerMenuItems(
        [&workspace](QMenu& menu, NodeId id) { fillChanges(*menu.addMenu("Try it"), workspace, id); });
    shell.on("undo-try", [&workspace] { undoChange(workspace); });
    shell.on("undo-tries", [&workspace] { workspace.setOption(option::whatIf, {}); });
    shell.on("mixed-precision", [&shell] { suggestLayers(shell); });
}

} // namespace layerscope
