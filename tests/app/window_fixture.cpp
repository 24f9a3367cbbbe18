#include "tests/app/window_fixture.h"

#include "app/window/areas.h"
#include "app/window/launch.h"
#include "tests/support/paths.h"

#include <QAbstractButton>
#include <QApplication>
#include <QDialog>
#include <QLineEdit>
#include <QMenu>
#include <QTest>
#include <QThreadPool>
#include <QTimer>

namespace layerscope::test {

WindowTest::WindowTest()
{
    addAllAreas(shell);
    QObject::connect(&workspace, &Workspace::failed, &shell, [this](const QString& message) { failures << message; });
    shell.resize(1366, 768);
    shell.show();
    shell.activateWindow();
    QApplication::processEvents();
}

WindowTest::~WindowTest()
{
    QThreadPool::globalInstance()->waitForDone();
}

void WindowTest::open(const Settings& settings)
{
    workspace.apply(settings);
    settle();
}

void WindowTest::openSample(Settings more)
{
    more.set("model", {samplePath("shapes_int8.tflite").string()});
    if (!more.has("input"))
        more.set("input", {sourcePath("tests/data/sample_expected/input_int8.npy").string()});
    open(more);
}

void WindowTest::press(QKeyCombination keys)
{
    shell.activateWindow();
    QApplication::processEvents();
    QTest::keyClick(shell.focusWidget() == nullptr ? &shell : shell.focusWidget(), keys.key(),
                    keys.keyboardModifiers());
    settle();
}

void WindowTest::click(const QString& button)
{
    for (QAbstractButton* candidate : shell.findChildren<QAbstractButton*>()) {
        if (candidate->isVisible() && (candidate->text() == button || candidate->accessibleName() == button)) {
            QTest::mouseClick(candidate, Qt::LeftButton);
            settle();
            return;
        }
    }
    fail("the window shows no button \"{}\"", button.toStdString());
}

void WindowTest::choose(const QString& item)
{
    QMenu* popup = qobject_cast<QMenu*>(QApplication::activePopupWidget());
    for (QAction* action : (popup == nullptr ? static_cast<QWidget*>(&shell) : popup)->findChildren<QAction*>()) {
        if (action->isEnabled() && action->menu() == nullptr && action->text().remove('&').startsWith(item)) {
            if (popup != nullptr)
                popup->hide();
            action->trigger();
            settle();
            return;
        }
    }
    fail("no menu has an item \"{}\"", item.toStdString());
}

void WindowTest::settle()
{
    waitUntilIdle(shell);
}

void WindowTest::onDialog(std::function<void(QWidget&)> answer)
{
    auto* poll = new QTimer(&shell);
    QObject::connect(poll, &QTimer::timeout, poll, [poll, answer = std::move(answer)] {
        if (QWidget* dialog = QApplication::activeModalWidget()) {
            poll->stop();
            answer(*dialog);
        }
    });
    poll->start(5);
}

void WindowTest::answerDialog(const QString& text)
{
    onDialog([text](QWidget& dialog) {
        auto* fileName = dialog.findChild<QLineEdit*>("fileNameEdit");
        (fileName == nullptr ? dialog.findChild<QLineEdit*>() : fileName)->setText(text);
        static_cast<QDialog&>(dialog).accept();
    });
}

void WindowTest::answerQuestion(QMessageBox::StandardButton button)
{
    onDialog([button](QWidget& dialog) { static_cast<QMessageBox&>(dialog).button(button)->click(); });
}

} // namespace layerscope::test
