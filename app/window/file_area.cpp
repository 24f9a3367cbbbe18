#include "app/session/named_files.h"
#include "app/window/areas.h"
#include "app/window/recent_files.h"
#include "app/window/shell.h"
#include "app/workspace/workspace.h"
#include "model/formats/read_model.h"
#include "views/common/chooser.h"
#include "views/common/menus.h"
#include "views/common/qt_text.h"

#include <QInputDialog>
#include <QMenu>

namespace layerscope {
namespace {

void openModelFile(Shell& shell, const Path& path)
{
    if (shell.mayClose())
        shell.workspace().open(path);
}

void addRecentMenu(Shell& shell)
{
    QMenu* recent = shell.menu(Menu::File)->addMenu("Open &recent");
    QObject::connect(recent, &QMenu::aboutToShow, &shell, [&shell, recent] {
        recent->clear();
        for (const QString& path : recentFiles())
            recent->addAction(menuText(path), &shell, [&shell, path] { shell.openDocument(path.toStdString()); });
        if (recent->isEmpty())
            recent->addAction("No recent files")->setEnabled(false);
    });
}

void askForShapes(Shell& shell)
{
    const ModelPtr model = shell.workspace().model();
    const Graph& graph = model->main();
    Settings::Values shapes;
    for (const int input : graph.inputs) {
        const TensorInfo& tensor = graph.tensors[input];
        if (tensor.declaredShape && std::ranges::count(*tensor.declaredShape, openDimension) == 0)
            continue;
        const QString declared = tensor.declaredShape ? qs(shapeText(*tensor.declaredShape)) : "any shape";
        const QString current = qs(shapeText(tensor.shape.value_or(Shape{1}))).replace("×", ",").replace("?", "1");
        bool accepted = false;
        const QString text = QInputDialog::getText(
            &shell, "Input shape",
            plainToolTip(qs(tensorLabel(graph, input)) + " is declared as " + declared + ".\nIts sizes, with commas:"),
            QLineEdit::Normal, current, &accepted);
        if (!accepted)
            return;
        shapes.push_back(fmt::format("#{}={}", input, text.toStdString()));
    }
    if (shapes.empty())
        shell.showNotice("Every input of this model has a fixed shape.");
    else
        shell.workspace().setOption("input-shape", std::move(shapes));
}

void fillSignatures(QMenu& menu, Workspace& workspace)
{
    menu.clear();
    const std::string chosen = workspace.settings().text("signature");
    for (const Signature& signature : workspace.model() ? workspace.model()->signatures : std::vector<Signature>()) {
        addChoice(menu, qs(signature.key), chosen.empty() ? signature.graph == 0 : chosen == signature.key,
                  [&workspace, key = signature.key] { workspace.setOption("signature", {key}); });
    }
    if (menu.isEmpty())
        menu.addAction("The model has no signatures")->setEnabled(false);
}

} // namespace

void addFileArea(Shell& shell)
{
    Workspace& workspace = shell.workspace();
    shell.addOpener(
        {"Open as the model", 0, looksLikeModel, [&shell](const Path& path) { openModelFile(shell, path); }, false});

    QAction* open =
        shell.addGlobalCommand(Menu::File, "&Open…", QKeySequence::Open, [&shell] { shell.askForDocument(); });
    addRecentMenu(shell);
    QAction* reload =
        shell.addCommand(Menu::File, "Re&load model", Qt::CTRL | Qt::Key_R, [&workspace] { workspace.reload(); });
    QAction* shapes = shell.addCommand(Menu::File, "Set open &dimensions…", Qt::CTRL | Qt::SHIFT | Qt::Key_O,
                                       [&shell] { askForShapes(shell); });
    QMenu* signatures = shell.menu(Menu::File)->addMenu("Signat&ure to run");
    QObject::connect(signatures, &QMenu::aboutToShow, &shell,
                     [&workspace, signatures] { fillSignatures(*signatures, workspace); });
    shell.menu(Menu::File)->addSeparator();

    Chooser* chooser = shell.addChooser(0, "Model");
    chooser->menu()->addActions({open, reload, shapes, signatures->menuAction()});
    QObject::connect(&workspace, &Workspace::modelChanged, &shell,
                     [&workspace] { addRecentFile(workspace.model()->path); });
    QObject::connect(&workspace, &Workspace::changed, chooser, [&workspace, chooser] {
        if (workspace.model())
            chooser->setChoice(qs(nameBeside(workspace.model()->path, workspace.settings().text("reference"))));
    });
    QObject::connect(&workspace, &Workspace::modelFileChanged, &shell, [&shell, &workspace] {
        shell.showNotice("The model's file has changed on disk. Reloading keeps your breakpoints and options.",
                         "Reload", [&workspace] { workspace.reload(); });
    });
}

} // namespace layerscope
