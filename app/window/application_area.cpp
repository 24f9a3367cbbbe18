#include "app/session/version.h"
#include "app/window/areas.h"
#include "app/window/launch.h"
#include "app/window/recent_files.h"
#include "app/window/shell.h"
#include "app/workspace/samples.h"
#include "app/workspace/workspace.h"
#include "views/common/qt_text.h"
#include "views/panels/start_page.h"

#include <QBoxLayout>
#include <QDialog>
#include <QMenu>
#include <QMessageBox>
#include <QSettings>
#include <QTextBrowser>

namespace layerscope {
namespace {

void openSample(Shell& shell, const SampleSession& sample)
{
    if (!shell.mayClose())
        return;
    const Result<Settings> settings = attempt([&] { return withSample(sample); });
    if (settings)
        shell.workspace().apply(*settings);
    else
        shell.workspace().reportFailure(settings.error());
}

void addThemeMenu(Shell& shell)
{
    QMenu* menu = shell.menu(Menu::View)->addMenu("Th&eme");
    for (const auto& [text, name] : {std::pair("As the &system", ""), {"&Light", "light"}, {"&Dark", "dark"}}) {
        QAction* action = menu->addAction(text, &shell, [name] {
            QSettings().setValue("window/theme", name);
            applyThemeNamed(name);
        });
        action->setCheckable(true);
        QObject::connect(menu, &QMenu::aboutToShow, action,
                         [action, name] { action->setChecked(QSettings().value("window/theme").toString() == name); });
    }
}

QString keyRows(const QMenu& menu, const QString& prefix = {})
{
    QString rows;
    for (const QAction* action : menu.actions()) {
        if (action->menu() != nullptr)
            rows += keyRows(*action->menu(), action->text() + ": ");
        else if (!action->shortcut().isEmpty())
            rows += QString("<tr><td>%1</td><td>&nbsp; %2</td></tr>")
                        .arg(QString(prefix + action->text()).remove('&').toHtmlEscaped(),
                             action->shortcut().toString(QKeySequence::NativeText).toHtmlEscaped());
    }
    return rows;
}

void showKeys(Shell& shell)
{
    QString columns;
    for (const auto& [first, second] : {std::pair(Menu::File, Menu::View), {Menu::Debug, Menu::Analyse}}) {
        columns += "<td style='padding-right: 24px'><table>";
        for (const Menu which : {first, second})
            columns += "<tr><th align='left'><br>" + shell.menu(which)->title().remove('&') + "</th></tr>" +
                       keyRows(*shell.menu(which));
        columns += "</table></td>";
    }
    QDialog dialog(&shell);
    dialog.setWindowTitle("Keys");
    auto* page = new QTextBrowser;
    page->setAccessibleName("Keys");
    page->setHtml(
        "<p>In the graph, the charts and the pictures of a tensor, the arrow keys move the selection, + and − zoom, "
        "and the Menu key opens the layer's menu.</p><table style='white-space: nowrap'><tr>" +
        columns + "</tr></table>");
    (new QVBoxLayout(&dialog))->addWidget(page);
    dialog.resize(QSize(860, 900).boundedTo(shell.size() * 0.9));
    dialog.exec();
}

void addHelp(Shell& shell)
{
    QMenu* samples = shell.menu(Menu::Help)->addMenu("Open a &sample");
    for (const SampleSession& sample : sampleSessions())
        samples->addAction(qs(sample.title), &shell, [&shell, &sample] { openSample(shell, sample); });
    shell.addGlobalCommand(Menu::Help, "&Keys", QKeySequence::HelpContents, [&shell] { showKeys(shell); });
    shell.addGlobalCommand(Menu::Help, "&About Layerscope", {}, [&shell] {
        QMessageBox::about(
            &shell, "About Layerscope",
            QString("<b>Layerscope %1</b><p>A debugger for quantized neural networks.</p><p>Free software "
                    "under the GNU General Public License, version 3 or later, with no warranty.</p>")
                .arg(qs(programVersion())));
    });
}

void addStartPage(Shell& shell)
{
    auto* page = new StartPage;
    for (const SampleSession& sample : sampleSessions())
        page->addSample(qs(sample.title), qs(sample.description));
    page->setRecentFiles(recentFiles());
    QObject::connect(page, &StartPage::openRequested, &shell, &Shell::askForDocument);
    QObject::connect(page, &StartPage::samplePicked, &shell,
                     [&shell](int index) { openSample(shell, sampleSessions()[index]); });
    QObject::connect(page, &StartPage::recentFilePicked, &shell,
                     [&shell](const QString& path) { shell.openDocument(path.toStdString()); });
    shell.setStartPage(page);
}

} // namespace

void addApplicationArea(Shell& shell)
{
    shell.menu(Menu::File)->addSeparator();
    shell.addGlobalCommand(Menu::File, "&Quit", Qt::CTRL | Qt::Key_Q, [&shell] { shell.close(); });
    shell.menu(Menu::View)->addSeparator();
    addThemeMenu(shell);
    shell.addCommand(Menu::View, "&Reset the panel layout", Qt::CTRL | Qt::ALT | Qt::Key_0,
                     [&shell] { shell.resetLayout(); });
    addHelp(shell);
    addStartPage(shell);
}

} // namespace layerscope
