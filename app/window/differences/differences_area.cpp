#include "app/session/named_files.h"
#include "app/session/session.h"
#include "app/window/areas.h"
#include "app/window/shell.h"
#include "app/workspace/workspace.h"
#include "model/formats/read_model.h"
#include "views/common/job.h"
#include "views/common/qt_text.h"
#include "views/panels/differences_panel.h"

#include <QAction>

namespace layerscope {
namespace {

constexpr const char* invitation = "Analyse > Show differences from… lists what was added, removed and changed since "
                                   "another model.";

void findDifferences(Shell& shell, DifferencesPanel& panel, Job& job)
{
    Workspace& workspace = shell.workspace();
    const bool isWanted = workspace.model() && workspace.settings().has(option::diffFrom);
    shell.action("no-differences")->setVisible(isWanted);
    job.cancel();
    workspace.setDifferences(nullptr);
    panel.showHint(isWanted ? "Looking for differences…" : invitation);
    if (!isWanted)
        return;
    const Path earlier = workspace.settings().text(option::diffFrom);
    job.start([earlier, settings = workspace.settings(), model = workspace.model()](
                  const Progress& progress) { return Session(settings, progress, model).differencesFrom(earlier); },
              [&workspace, &panel, earlier](const Result<std::shared_ptr<const ModelDiff>>& diff) {
                  if (!diff) {
                      panel.showHint(qs(diff.error().message()));
                      workspace.reportFailure(diff.error());
                      return;
                  }
                  panel.setDifferences(*diff, qs(nameBeside(earlier, workspace.model()->path)));
                  workspace.setDifferences(*diff);
              });
}

} // namespace

void addDifferencesArea(Shell& shell)
{
    Workspace& workspace = shell.workspace();
    auto* panel = new DifferencesPanel;
    panel->showHint(invitation);
    shell.addPanel(Side::Right, 90, "Differences", panel);
    auto* job = new Job(panel);
    workspace.track(*job);

    const auto showFrom = [&shell, &workspace, panel, job](const Path& path) {
        // The file may have been written again since it was last chosen.
        if (workspace.settings().text(option::diffFrom) == pathText(path))
            findDifferences(shell, *panel, *job);
        Settings settings = workspace.latestSettings();
        settings.set(option::diffFrom, {pathText(path)});
        settings.set(option::colourBy, {});
        workspace.apply(std::move(settings));
        shell.showPanel(panel);
    };
    shell.on("differences", [&shell, showFrom] {
        if (const auto path = shell.askFile("Show differences from", "Models (*.tflite *.onnx *.pte);;All files (*)"))
            showFrom(*path);
    });
    shell.on("no-differences", [&workspace] { workspace.setOption(option::diffFrom, {}); })->setVisible(false);
    shell.addOpener({"Show the differences from it", 5, looksLikeModel, showFrom});

    QObject::connect(
        &workspace, &Workspace::changed, panel, [&shell, &workspace, panel, job](const Settings& before, bool isNew) {
            const bool isOtherFile = before.list(option::diffFrom) != workspace.settings().list(option::diffFrom);
            if (isOtherFile || (isNew && !workspace.differences()))
                findDifferences(shell, *panel, *job);
            if (isOtherFile && workspace.settings().has(option::diffFrom))
                shell.showPanel(panel);
        });
    QObject::connect(job, &Job::abandoned, panel, [panel] { panel->showHint(invitation); });
    QObject::connect(&workspace, &Workspace::selectionChanged, panel,
                     [&workspace, panel] { panel->setSelectedNode(workspace.selection().nodeId()); });
    QObject::connect(panel, &DifferencesPanel::placePicked, panel, [&workspace](const GraphPlace& place) {
        if (place.tensor == noIndex)
            workspace.selectNode({place.graph, place.node});
        else
            workspace.select({place.graph, noIndex, place.tensor});
    });
}

} // namespace layerscope
