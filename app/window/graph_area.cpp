#include "app/window/areas.h"
#include "app/window/follow_link.h"
#include "app/window/shell.h"
#include "app/workspace/debugger.h"
#include "app/workspace/graph_settings.h"
#include "app/workspace/workspace.h"
#include "views/common/job.h"
#include "views/common/qt_text.h"
#include "views/graph/graph_view.h"
#include "views/graph/search_field.h"

#include <QActionGroup>
#include <QMenu>

namespace layerscope {
namespace {

constexpr int searchOrder = 70;
constexpr double zoomStep = 1.25;

/// A place with only a node gets that node's output, and one with only a tensor stays without a node.
void selectPlace(Workspace& workspace, const GraphPlace& place)
{
    if (place.tensor == noIndex)
        workspace.selectNode({place.graph, place.node});
    else
        workspace.select({place.graph, place.node, place.tensor});
}

void connectView(Shell& shell, GraphView& view)
{
    Workspace& workspace = shell.workspace();
    Debugger& debugger = workspace.debugger();
    const auto showRun = [&] { view.setRun(debugger.state(), debugger.breakpointNodes()); };
    QObject::connect(&workspace, &Workspace::modelChanged, &view, [&] {
        view.setModel(workspace.model());
        view.setFocus();
    });
    QObject::connect(&workspace, &Workspace::selectionChanged, &view, [&] {
        const Selection& selection = workspace.selection();
        view.setSelection({selection.graph, selection.node, selection.tensor});
    });
    QObject::connect(&workspace, &Workspace::delegationChanged, &view,
                     [&] { view.setDelegation(workspace.delegation()); });
    QObject::connect(&workspace, &Workspace::comparisonChanged, &view,
                     [&] { view.setComparison(workspace.comparison()); });
    QObject::connect(&workspace, &Workspace::modelChanged, &view, showRun);
    QObject::connect(&debugger, &Debugger::stateChanged, &view, showRun);
    QObject::connect(&debugger, &Debugger::breakpointsChanged, &view, showRun);

    QObject::connect(&view, &GraphView::placePicked, &workspace,
                     [&](const GraphPlace& place) { selectPlace(workspace, place); });
    QObject::connect(&view, &GraphView::menuRequested, &shell, [&](const QPoint& position) {
        if (workspace.selection().node != noIndex)
            shell.showLayerMenu(workspace.selection().nodeId(), position);
    });
    shell.addLayerMenuItems([&](QMenu& menu, NodeId /*node*/) { view.addCardActions(menu); });
    workspace.track(view.layoutJob());
}

void addSwitch(Shell& shell, const QString& text, const QKeySequence& key, bool isOn,
               const std::function<void(bool)>& set)
{
    QAction* action = shell.addCommand(Menu::View, text, key, [] {});
    action->setCheckable(true);
    action->setChecked(isOn);
    QObject::connect(action, &QAction::toggled, &shell, set);
}

void addMoves(Shell& shell, GraphView& view)
{
    GraphCanvas& canvas = view.canvas();
    QMenu& zoom = *shell.menu(Menu::View)->addMenu("&Zoom");
    shell.addCommand(zoom, "Zoom &in", {}, [&] { canvas.zoomBy(zoomStep); })
        ->setShortcuts({QKeySequence::ZoomIn, {"Ctrl+="}});
    shell.addCommand(zoom, "Zoom &out", QKeySequence::ZoomOut, [&] { canvas.zoomBy(1 / zoomStep); });
    shell.addCommand(zoom, "&Actual size", {"Ctrl+0"}, [&] { canvas.zoomBy(1 / canvas.viewpoint().zoom); });
    shell.addCommand(zoom, "&Fit the graph", {"Ctrl+9"}, [&] { canvas.fit(); });
    QMenu& go = *shell.menu(Menu::View)->addMenu("&Go");
    shell.addCommand(go, "&Back", QKeySequence::Back, [&] { view.goThroughHistory(false); });
    shell.addCommand(go, "&Forward", QKeySequence::Forward, [&] { view.goThroughHistory(true); });
    shell.addCommand(go, "&Into the subgraph", {"Alt+Down"}, [&] { view.enterOrUnfold(); });
    shell.addCommand(go, "&Out of the subgraph", {"Alt+Up"}, [&] { view.leaveGraph(); });
    addSwitch(shell, "&Highlight what feeds and is fed", {"Ctrl+H"}, false, [&](bool on) { view.setTracing(on); });
    addSwitch(shell, "&Minimap", {"Ctrl+Alt+M"}, true, [&](bool on) { canvas.setMinimapShown(on); });
}

/// Calls `read(settings)` whenever a graph option changes. A value that it refuses is reported.
template <class Read>
void followOptions(Workspace& workspace, GraphView& view, Read read)
{
    QObject::connect(&workspace, &Workspace::changed, &view, [&workspace, read](const Settings& before, bool isNew) {
        if (!isNew && !before.differsIn(graphOptions(), workspace.settings()))
            return;
        if (const auto done = attempt([&] { read(workspace.settings()); }); !done)
            workspace.reportFailure(done.error());
    });
}

void addFolding(Shell& shell, GraphView& view)
{
    Workspace& workspace = shell.workspace();
    QMenu& menu = *shell.menu(Menu::View)->addMenu("F&old");
    shell.addCommand(menu, "&Fold the selected layer or its scope", {"Ctrl+["}, [&] { view.fold(); });
    shell.addCommand(menu, "&Unfold the selected card", {"Ctrl+]"}, [&] { view.enterOrUnfold(); });
    shell.addCommand(menu, "Fold or unfold its &partition", {"Ctrl+\\"}, [&] { view.togglePartitionFold(); });
    menu.addSeparator();
    const std::tuple<const char*, const char*, bool FoldRule::*> rules[] = {
        {"All QDQ &layers and weights", "Ctrl+Alt+Q", &FoldRule::layers},
        {"All name &scopes", "Ctrl+Alt+N", &FoldRule::scopes},
        {"&All partitions", "Ctrl+Alt+P", &FoldRule::partitions},
    };
    std::vector<std::pair<QAction*, bool FoldRule::*>> switches;
    for (const auto& [text, key, part] : rules) {
        QAction* action = shell.addCommand(menu, text, {key}, [&workspace, &view, part] {
            FoldRule rule = view.foldRule();
            rule.*part = !(rule.*part);
            workspace.setOption("fold", {foldRuleText(rule)});
        });
        action->setCheckable(true);
        switches.emplace_back(action, part);
    }
    followOptions(workspace, view, [&view, switches](const Settings& settings) {
        view.setFoldRule(chosenFoldRule(settings, {}));
        for (const auto& [action, part] : switches)
            action->setChecked(view.foldRule().*part);
    });
}

void addColouring(Shell& shell, GraphView& view)
{
    Workspace& workspace = shell.workspace();
    QMenu& menu = view.colourMenu();
    shell.menu(Menu::View)->addMenu(&menu);
    auto* group = new QActionGroup(&menu);
    const auto add = [&](std::string_view title, const Settings::Values& values) {
        const QKeySequence key(QString("Alt+%1").arg(group->actions().size()));
        group
            ->addAction(shell.addCommand(menu, qs(title), key,
                                         [&workspace, values] { workspace.setOption("colour-by", values); }))
            ->setCheckable(true);
    };
    add("Automatic", {});
    for (const ColourChoice& choice : colourChoices())
        add(choice.title, {std::string(choice.name)});
    followOptions(workspace, view, [&view, group](const Settings& settings) {
        const std::optional<ColourBy> by = chosenColouring(settings);
        view.setColourBy(by);
        group->actions()[by ? static_cast<int>(*by) + 1 : 0]->setChecked(true);
    });
}

void addSearch(Shell& shell, GraphView& view)
{
    Workspace& workspace = shell.workspace();
    auto* field = new SearchField;
    shell.addToolbarWidget(searchOrder, field);
    QObject::connect(&workspace, &Workspace::modelChanged, field, [&, field] { field->setModel(workspace.model()); });
    QObject::connect(field, &SearchField::hitsChanged, &view, [&, field] { view.setFound(field->hits()); });
    QObject::connect(field, &SearchField::hitPicked, &view, [&](const GraphPlace& hit) { followLink(workspace, hit); });
    QObject::connect(field, &SearchField::dismissed, &view, [&] { view.setFocus(); });
    shell.addCommand(Menu::View, "&Find node or tensor", QKeySequence::Find, [field] {
        field->setFocus();
        field->selectAll();
    });
    shell.addCommand(Menu::View, "Find &next", {"F3"}, [field] { field->advance(1); });
    shell.addCommand(Menu::View, "Find pre&vious", {"Shift+F3"}, [field] { field->advance(-1); });
}

void addExport(Shell& shell, GraphView& view)
{
    auto* job = new Job(&view);
    shell.workspace().track(*job);
    shell.addCommand(Menu::File, "Export &graph…", {"Ctrl+G"}, [&shell, &view, job] {
        const GraphPicture picture = view.picture();
        require(picture.scene != nullptr, "the graph is not laid out yet");
        const QString name = qs(pathText(picture.scene->request.model->path.stem())) + ".svg";
        const auto path = shell.askSavePath("Export graph", name, "SVG (*.svg);;PNG (*.png);;PDF (*.pdf)");
        if (!path)
            return;
        job->start(
            [picture, path](const Progress& progress) {
                progress.report("Drawing the graph", 0);
                return writeGraph(picture, *path, progress.stop);
            },
            [&shell, path](Result<std::string> note) {
                if (note)
                    shell.showNotice(qs("Wrote " + pathText(*path) + (note->empty() ? "" : ": " + *note)));
                else
                    shell.workspace().reportFailure(note.error());
            });
    });
}

} // namespace

void addGraphArea(Shell& shell)
{
    auto* view = new GraphView;
    shell.setCanvas(view);
    connectView(shell, *view);
    addSearch(shell, *view);
    shell.menu(Menu::View)->addSeparator();
    addColouring(shell, *view);
    addFolding(shell, *view);
    addMoves(shell, *view);
    addExport(shell, *view);
}

} // namespace layerscope
