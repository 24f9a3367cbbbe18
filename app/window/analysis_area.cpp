#include "app/window/areas.h"
#include "app/window/shell.h"
#include "app/workspace/comparison_job.h"
#include "app/workspace/comparison_settings.h"
#include "app/workspace/workspace.h"
#include "engine/analysis/compare.h"
#include "engine/analysis/error_sums.h"
#include "model/read_model.h"
#include "model/trace/device_dump.h"
#include "views/common/chooser.h"
#include "views/common/qt_text.h"
#include "views/panels/findings_list.h"
#include "views/panels/mixed_precision_dialog.h"
#include "views/panels/outputs_panel.h"
#include "views/plots/error_chart.h"
#include "views/plots/layer_error_view.h"

#include <QMenu>
#include <fmt/format.h>

namespace layerscope {
namespace {

struct MenuChoice {
    const char* title;
    const char* value;
};

constexpr MenuChoice schemes[] = {
    {"int8, asymmetric", "int8"},
    {"int8, symmetric", "int8-symmetric"},
    {"int8, power-of-two scales", "int8-power-of-two"},
    {"int16, symmetric", "int16"},
    {"int16, asymmetric", "int16-asymmetric"},
    {"int16, power-of-two scales", "int16-power-of-two"},
    {"float16", "float16"},
    {"float16 with float16 accumulators", "float16-accumulate"},
    {"bfloat16, rounded", "bfloat16"},
    {"bfloat16, truncated", "bfloat16-truncate"},
};

constexpr MenuChoice calibrations[] = {
    {"Calibrate by minimum and maximum", "minmax"},
    {"Calibrate by percentile", "percentile"},
    {"Calibrate by least squared error", "mse"},
};

constexpr std::string_view perTensor = "-per-tensor";

/// Replaces what the model is compared with; no option means itself in float. Changes that were tried go too.
void compareWith(Workspace& workspace, std::string_view option = {}, const std::string& value = {})
{
    Settings settings = workspace.settings();
    for (const std::string_view name : {"reference", "trace", "reference-trace", "simulate", "try"})
        settings.set(name, name == option ? Settings::Values{value} : Settings::Values());
    workspace.apply(std::move(settings));
    if (!workspace.isLoading())
        workspace.ensureInputs();
}

void addChecked(QMenu& menu, const QString& title, bool checked, const std::function<void()>& act)
{
    QAction* action = menu.addAction(title, &menu, act);
    action->setCheckable(true);
    action->setChecked(checked);
}

void fillSimulations(QMenu& menu, Shell& shell)
{
    Workspace& workspace = shell.workspace();
    menu.clear();
    const std::string chosen = workspace.settings().text("simulate");
    const bool isPerTensor = chosen.ends_with(perTensor);
    const std::string base = chosen.substr(0, chosen.size() - (isPerTensor ? perTensor.size() : 0));
    for (const auto& [title, value] : schemes) {
        const std::string scheme =
            value + std::string(isPerTensor && std::string_view(value).starts_with("int") ? perTensor : "");
        addChecked(menu, title, base == value, [&workspace, scheme] { compareWith(workspace, "simulate", scheme); });
    }
    if (!chosen.starts_with("int"))
        return;
    menu.addSeparator();
    addChecked(menu, "One weight scale per tensor", isPerTensor, [&workspace, base, isPerTensor] {
        workspace.setOption("simulate", {isPerTensor ? base : base + std::string(perTensor)});
    });
    for (const MenuChoice& method : calibrations) {
        addChecked(menu, method.title, workspace.settings().text("calibration", "minmax") == method.value,
                   [&workspace, method] { workspace.setOption("calibration", {method.value}); });
    }
    const bool hasOwnInputs = workspace.settings().has("calibration-input");
    addChecked(menu, "Calibrate on another folder…", hasOwnInputs, [&shell, &workspace, hasOwnInputs] {
        const std::optional<Path> folder = hasOwnInputs ? std::nullopt : shell.askFolder("Calibration inputs");
        workspace.setOption("calibration-input", folder ? Settings::Values{folder->string()} : Settings::Values());
    });
}

void addAgainstChooser(Shell& shell)
{
    Workspace& workspace = shell.workspace();
    const auto addPathCommand = [&](const QString& text, const QKeySequence& key, const char* option,
                                    const QString& filter) {
        return shell.addCommand(Menu::Analyse, text + "…", key, [&shell, &workspace, text, option, filter] {
            const QString title = QString(text).remove('&');
            const std::optional<Path> path = filter.isEmpty() ? shell.askFolder(title) : shell.askFile(title, filter);
            if (path && std::string_view(option) == "reference-trace")
                workspace.setOption(option, {path->string()});
            else if (path)
                compareWith(workspace, option, path->string());
        });
    };
    QList<QAction*> actions{
        shell.addCommand(Menu::Analyse, "Compare with itself in &float", Qt::CTRL | Qt::Key_B,
                         [&workspace] { compareWith(workspace); }),
        addPathCommand("Compare with a float t&win or another build", Qt::CTRL | Qt::SHIFT | Qt::Key_B, "reference",
                       "Models (*.tflite *.onnx);;All files (*)"),
        addPathCommand("Compare with a &device's trace folder", Qt::CTRL | Qt::ALT | Qt::Key_B, "trace", {}),
        addPathCommand("Compare with a device's .np&z", Qt::CTRL | Qt::ALT | Qt::SHIFT | Qt::Key_B, "trace",
                       "Traces (*.npz trace.json);;All files (*)"),
        addPathCommand("Compare the trace with a second, &bit for bit", Qt::CTRL | Qt::ALT | Qt::Key_T,
                       "reference-trace", {}),
    };
    QAction* secondDump = actions.back();
    QMenu* simulations = shell.menu(Menu::Analyse)->addMenu("&Simulate");
    QObject::connect(simulations, &QMenu::aboutToShow, &shell,
                     [&shell, simulations] { fillSimulations(*simulations, shell); });
    shell.menu(Menu::Analyse)->addSeparator();

    Chooser* chooser = shell.addChooser(20, "Against");
    chooser->menu()->addActions(actions << simulations->menuAction());
    const auto showChoice = [&workspace, chooser, secondDump, simulations] {
        chooser->setChoice(qs(comparisonTitle(workspace.settings())));
        secondDump->setEnabled(workspace.model() && workspace.settings().has("trace"));
        simulations->setEnabled(workspace.model() != nullptr);
    };
    QObject::connect(&workspace, &Workspace::changed, chooser, showChoice);
    showChoice();

    shell.addOpener({"Compare with it, as the reference", 10, looksLikeModel,
                     [&workspace](const Path& path) { compareWith(workspace, "reference", path.string()); }});
    const auto useDump = [&workspace](const Path& path) { compareWith(workspace, "trace", path.string()); };
    shell.addOpener({"Compare with it, as a device's tensors", 50, isCertainlyDeviceDump, useDump});
    shell.addOpener({"Compare with it, as a device's tensors", -10, mayBeDeviceDump, useDump});
}

void tryChange(Workspace& workspace, const std::string& whatIf)
{
    Settings::Values whatIfs = workspace.settings().list("try");
    whatIfs.push_back(whatIf);
    workspace.setOption("try", std::move(whatIfs));
}

void undoChange(Workspace& workspace)
{
    Settings::Values whatIfs = workspace.settings().list("try");
    if (!whatIfs.empty())
        whatIfs.pop_back();
    workspace.setOption("try", std::move(whatIfs));
}

void fillChanges(QMenu& menu, Workspace& workspace, NodeId id)
{
    const std::shared_ptr<const Comparison>& comparison = workspace.comparison();
    if (!comparison || id.graph != 0 || id.node == noIndex) {
        menu.addAction(comparison ? "Select a layer of the main graph first" : "Give the model an input first")
            ->setEnabled(false);
        return;
    }
    const int node = workspace.layers(0).of(id.node).node;
    const std::vector<Change> possible = possibleChanges(*comparison, node);
    for (const Change change :
         {Change::Recalibrate, Change::Requantize, Change::PerChannel, Change::Int16, Change::Float}) {
        const std::string whatIf = WhatIf{change, {node}}.text();
        const bool isTried = std::ranges::count(comparison->whatIfs, whatIf) > 0;
        addChecked(menu, qs(titleOf(change)), isTried, [&workspace, whatIf] { workspace.toggleOption("try", whatIf); });
        menu.actions().constLast()->setEnabled(isTried || std::ranges::count(possible, change) > 0);
    }
}

void suggestLayers(Shell& shell)
{
    Workspace& workspace = shell.workspace();
    if (!workspace.ensureInputs())
        return;
    const auto search = [model = workspace.model(), inputs = workspace.inputs(),
                         settings = workspace.settings()](const MixedPrecisionGoal& goal, const Progress& progress) {
        return suggestMixedPrecision(model, *inputs, settings, goal, progress);
    };
    const double currentDb = workspace.comparison() ? workspace.comparison()->outputDb.value_or(0) : 0;
    const double targetDb = std::isfinite(currentDb) ? std::max(std::ceil(currentDb) + 6, 20.0) : 40;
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

void addTryCommands(Shell& shell)
{
    Workspace& workspace = shell.workspace();
    shell.addCommand(Menu::Analyse, "&Try the first remedy", Qt::CTRL | Qt::Key_T, [&shell, &workspace] {
        const Findings findings = workspace.findings();
        const auto first =
            std::ranges::find_if(findings, [](const Finding& finding) { return !finding.whatIf.empty(); });
        if (first == findings.end())
            shell.showNotice("No finding has a remedy that can be tried. A layer's menu has changes for any layer.");
        else
            tryChange(workspace, first->whatIf);
    });
    QMenu* changes = shell.menu(Menu::Analyse)->addMenu("Try on the selected &layer");
    QObject::connect(changes, &QMenu::aboutToShow, &shell, [&workspace, changes] {
        changes->clear();
        fillChanges(*changes, workspace, workspace.selection().nodeId());
    });
    shell.addLayerMenuItems(
        [&workspace](QMenu& menu, NodeId id) { fillChanges(*menu.addMenu("Try it"), workspace, id); });
    shell.addCommand(Menu::Analyse, "&Undo the last Try it", QKeySequence::Undo,
                     [&workspace] { undoChange(workspace); });
    shell.addCommand(Menu::Analyse, "Undo &all changes", Qt::CTRL | Qt::SHIFT | Qt::Key_T,
                     [&workspace] { workspace.setOption("try", {}); });
    shell.addCommand(Menu::Analyse, "Suggest &mixed precision…", Qt::CTRL | Qt::Key_M,
                     [&shell] { suggestLayers(shell); });
    shell.menu(Menu::Analyse)->addSeparator();
}

/// Why there are no figures.
QString stateText(const Workspace& workspace, const ComparisonJob& job)
{
    if (job.isRunning())
        return "Comparing…";
    if (!workspace.inputs())
        return "Drop an input on the window to measure each layer's error, or choose what to compare with under "
               "Against.";
    return job.problem().isEmpty() ? "There are no figures. Analyse > Compare again measures them." : job.problem();
}

QString trialText(const Workspace& workspace)
{
    const Settings::Values whatIfs = workspace.settings().list("try");
    if (whatIfs.empty())
        return {};
    std::string text = fmt::format("Trying {}", fmt::join(whatIfs, ", "));
    const Comparison* comparison = workspace.comparison().get();
    if (comparison && comparison->whatIfs == whatIfs && comparison->outputDb && comparison->outputDbBefore) {
        text += fmt::format(": the output goes from {} to {}.", decibelText(*comparison->outputDbBefore),
                            decibelText(*comparison->outputDb));
    }
    return qs(text);
}

void addFindingsPanel(Shell& shell, ComparisonJob& job)
{
    Workspace& workspace = shell.workspace();
    auto* list = new FindingsList;
    shell.addPanel(Side::BottomRight, 0, "Findings", list);
    const auto showFindings = [&shell, &workspace, &job, list] {
        FindingsPage page{trialText(workspace), workspace.findings(), stateText(workspace, job)};
        if (const Comparison* comparison = workspace.comparison().get(); comparison && comparison->isComplete) {
            page.hint = comparison->hasFigures ? "No finding: no layer does serious damage." : "No NaN or infinity.";
            page.notes = comparison->notes;
            if (comparison->failure) {
                page.hint = "No finding in the layers that ran.";
                page.notes.insert(page.notes.begin(), "Compared only in part: " + comparison->failure->message());
            }
        }
        shell.setPanelTitle(list,
                            page.findings.empty() ? "Findings" : QString("Findings (%1)").arg(page.findings.size()));
        list->setPage(page);
    };
    QObject::connect(&workspace, &Workspace::findingsChanged, list, showFindings);
    QObject::connect(&job, &ComparisonJob::stateChanged, list, showFindings);
    QObject::connect(list, &FindingsList::findingPicked, &workspace, &Workspace::showFinding);
    QObject::connect(list, &FindingsList::tryRequested, &workspace,
                     [&workspace](const std::string& whatIf) { tryChange(workspace, whatIf); });
    QObject::connect(list, &FindingsList::menuRequested, &shell,
                     [&shell](const Finding& finding, const QPoint& position) {
                         if (finding.node != noIndex)
                             shell.showLayerMenu({finding.graph, finding.node}, position);
                     });
    QObject::connect(list, &FindingsList::undoRequested, &workspace, [&workspace] { undoChange(workspace); });
    showFindings();
}

void addErrorChart(Shell& shell, ComparisonJob& job)
{
    Workspace& workspace = shell.workspace();
    auto* chart = new ErrorChart;
    shell.addPanel(Side::BottomLeft, 0, "Error per layer", chart);
    const auto showFigures = [&workspace, &job, chart] {
        const std::shared_ptr<const Comparison>& comparison = workspace.comparison();
        const bool isSelfOnly = comparison && !comparison->hasFigures;
        chart->setHint(isSelfOnly
                           ? "This model computes in float. Under Against, simulate a lower precision, or compare "
                             "it with a device's trace or another model."
                           : stateText(workspace, job));
        chart->setData({workspace.model(), isSelfOnly ? nullptr : comparison, workspace.delegation()});
    };
    QObject::connect(&workspace, &Workspace::comparisonChanged, chart, showFigures);
    QObject::connect(&workspace, &Workspace::delegationChanged, chart, showFigures);
    QObject::connect(&job, &ComparisonJob::stateChanged, chart, showFigures);
    QObject::connect(&workspace, &Workspace::selectionChanged, chart, [&workspace, chart] {
        const Selection& selection = workspace.selection();
        const bool isShown = selection.graph == 0 && selection.node != noIndex;
        chart->setSelectedNode(isShown ? workspace.layers(0).of(selection.node).node : noIndex);
    });
    QObject::connect(chart, &ErrorChart::nodePicked, &workspace,
                     [&workspace](int node) { workspace.selectNode({0, node}); });
    QObject::connect(chart, &ErrorChart::menuRequested, &shell,
                     [&shell](int node, const QPoint& position) { shell.showLayerMenu({0, node}, position); });
    showFigures();
}

/// The selected tensor's row, or else the first of the selected layer.
const LayerError* selectedLayer(const Workspace& workspace)
{
    const Selection& selection = workspace.selection();
    if (!workspace.comparison() || selection.graph != 0 || selection.node == noIndex)
        return nullptr;
    const std::vector<LayerError>& layers = workspace.comparison()->layers;
    auto found = std::ranges::find(layers, selection.tensor, &LayerError::measured);
    if (found == layers.end())
        found = std::ranges::find(layers, workspace.layers(0).of(selection.node).node, &LayerError::node);
    return found == layers.end() ? nullptr : &*found;
}

void addLayerErrorPanel(Shell& shell)
{
    Workspace& workspace = shell.workspace();
    auto* view = new LayerErrorView;
    shell.addPanel(Side::BottomLeft, 5, "Error in the layer", view);
    const auto showLayer = [&workspace, view] {
        const LayerError* layer = selectedLayer(workspace);
        view->setLayer(workspace.comparison(), layer,
                       layer ? qs(nodeLabel(workspace.model()->main(), layer->node)) : QString());
    };
    QObject::connect(&workspace, &Workspace::comparisonChanged, view, showLayer);
    QObject::connect(&workspace, &Workspace::selectionChanged, view, showLayer);
    QObject::connect(&workspace, &Workspace::evidenceRequested, view, [&shell, view](const Finding& finding) {
        if (finding.evidence == Evidence::Channels || finding.evidence == Evidence::Scatter)
            shell.showPanel(view);
    });
    QObject::connect(view, &LayerErrorView::inputPicked, &workspace,
                     [&workspace](std::size_t input) { workspace.setOption("pick", {std::to_string(input)}); });
    QObject::connect(view, &LayerErrorView::elementPicked, &workspace, [&workspace](std::int64_t element) {
        if (const LayerError* layer = selectedLayer(workspace))
            workspace.select({.node = layer->node, .tensor = layer->measured, .element = element});
    });
}

void addOutputsPanel(Shell& shell)
{
    Workspace& workspace = shell.workspace();
    auto* panel = new OutputsPanel;
    shell.addPanel(Side::BottomRight, 10, "Outputs", panel);
    QObject::connect(&workspace, &Workspace::comparisonChanged, panel,
                     [&workspace, panel] { panel->setComparison(workspace.model(), workspace.comparison().get()); });
    QObject::connect(panel, &OutputsPanel::inputPicked, &workspace, [&workspace](std::size_t input, int node) {
        workspace.selectNode({0, node});
        workspace.setOption("pick", {std::to_string(input)});
    });
}

} // namespace

void addAnalysisArea(Shell& shell)
{
    auto* job = new ComparisonJob(shell.workspace(), &shell);
    shell.addCommand(Menu::Analyse, "Compare a&gain", Qt::CTRL | Qt::SHIFT | Qt::Key_R, [&shell, job] {
        if (shell.workspace().ensureInputs())
            job->compareAfresh();
    });
    addAgainstChooser(shell);
    addTryCommands(shell);
    addErrorChart(shell, *job);
    addLayerErrorPanel(shell);
    addFindingsPanel(shell, *job);
    addOutputsPanel(shell);
}

} // namespace layerscope
