#include "app/window/actions.h"
#include "app/window/areas.h"
#include "app/workspace/comparison_choices.h"
#include "app/workspace/debugger.h"
#include "model/formats/onnx/format.h"
#include "tests/app/window_fixture.h"
#include "tests/support/paths.h"
#include "views/common/job.h"

#include <QAbstractButton>
#include <QApplication>
#include <QDockWidget>
#include <QMenu>
#include <QMenuBar>
#include <QThreadPool>
#include <gmock/gmock.h>

#include <set>

namespace layerscope::test {
namespace {

using testing::IsEmpty;

using ShellWindow = WindowTest;

void expectOwnMnemonics(const QMenu& menu)
{
    std::map<QKeySequence, QString> taken;
    for (const QAction* action : menu.actions()) {
        if (const QKeySequence key = QKeySequence::mnemonic(action->text()); !key.isEmpty()) {
            EXPECT_TRUE(taken.try_emplace(key, action->text()).second)
                << action->text().toStdString() << " and " << taken[key].toStdString();
        }
        if (action->menu() != nullptr)
            expectOwnMnemonics(*action->menu());
    }
}

TEST_F(ShellWindow, NoTwoItemsOfAMenuShareALetter)
{
    for (const QAction* menu : shell.menuBar()->actions())
        expectOwnMnemonics(*menu->menu());
}

TEST_F(ShellWindow, NoKeyIsGivenTwiceOrBeginsAnother)
{
    std::vector<std::pair<QKeySequence, std::string>> taken;
    for (const QAction* menu : shell.menuBar()->actions())
        taken.emplace_back(QKeySequence::mnemonic(menu->text()), menu->text().toStdString());
    for (const QAction* action : shell.findChildren<QAction*>()) {
        for (const QKeySequence& key : action->shortcuts()) {
            EXPECT_NE(key[0].key(), Qt::Key_unknown) << action->text().toStdString();
            for (const auto& [other, text] : taken) {
                EXPECT_TRUE(key.matches(other) == QKeySequence::NoMatch && other.matches(key) == QKeySequence::NoMatch)
                    << action->text().toStdString() << " and " << text;
            }
            // Two panels may share a key that works only while they have the focus.
            if (action->shortcutContext() != Qt::WidgetShortcut)
                taken.emplace_back(key, action->text().toStdString());
        }
    }
    EXPECT_GT(taken.size(), 100);
}

TEST(WindowActions, EachHasItsOwnNameAndSomethingToDo)
{
    Workspace workspace;
    Shell shell(workspace);
    addAllAreas(shell);
    std::set<std::string_view> names;
    for (const ActionEntry& entry : actionTable()) {
        if (*entry.name == '\0')
            continue;
        EXPECT_TRUE(names.insert(entry.name).second) << entry.name;
        QAction* action = shell.action(entry.name);
        if (QMenu* menu = action->menu())
            EXPECT_TRUE(!menu->isEmpty() || menu->disconnect(&shell)) << entry.name;
        else
            EXPECT_TRUE(action->disconnect(&shell)) << entry.name;
    }
}

TEST_F(ShellWindow, AnActionIsEnabledOnceItHasWhatItNeeds)
{
    const auto enabled = [this] {
        return std::vector{shell.action("open")->isEnabled(), shell.action("step")->isEnabled(),
                           shell.action("breakpoint")->isEnabled()};
    };
    EXPECT_EQ(enabled(), (std::vector{true, false, false}));
    open({{"model", {samplePath("shapes_int8.tflite").string()}}});
    EXPECT_EQ(enabled(), (std::vector{true, true, false}));
    workspace.selectNode({0, 1});
    EXPECT_EQ(enabled(), (std::vector{true, true, true}));
}

/// A screen reader takes these from their text, or from the widget that they are a part of.
bool needsNoName(const QWidget& widget)
{
    const auto* button = qobject_cast<const QAbstractButton*>(&widget);
    return (button != nullptr && !button->text().isEmpty()) || widget.inherits("QTabBar") ||
           widget.inherits("QTabWidget") || widget.focusProxy() != nullptr || widget.objectName().startsWith("qt_") ||
           widget.window()->windowType() == Qt::Popup;
}

TEST_F(ShellWindow, EverythingThatTabReachesHasAName)
{
    openSample();
    for (const QWidget* widget : shell.findChildren<QWidget*>()) {
        if ((widget->focusPolicy() & Qt::TabFocus) != 0 && !needsNoName(*widget)) {
            EXPECT_FALSE(widget->accessibleName().isEmpty())
                << widget->metaObject()->className() << " in " << widget->parent()->metaObject()->className();
        }
    }
}

TEST_F(ShellWindow, OneKeyVisitsEveryGroupOfPanels)
{
    openSample();
    press(Qt::CTRL | Qt::Key_8);
    const QWidget* graph = shell.focusWidget();
    std::set<const QDockWidget*> visited;
    for (int count = 0; count < 4; ++count) {
        press(Qt::Key_F8);
        for (const QDockWidget* dock : shell.findChildren<QDockWidget*>()) {
            if (dock->isAncestorOf(shell.focusWidget()))
                visited.insert(dock);
        }
    }
    EXPECT_EQ(visited.size(), 4);
    press(Qt::Key_F8);
    EXPECT_EQ(shell.focusWidget(), graph);
}

TEST_F(ShellWindow, AChoiceMadeDuringALoadIsForTheNewModel)
{
    openSample();
    workspace.open(samplePath("shapes_float.onnx"));
    compareWith(workspace, "simulate", "int8");
    settle();
    EXPECT_EQ(workspace.model()->format, &onnxFormat);
    EXPECT_EQ(workspace.settings().text("simulate"), "int8");
}

TEST_F(ShellWindow, AQuestionAboutAModelClosesWithIt)
{
    openSample();
    choose("Extract a reproducer");
    ASSERT_NE(QApplication::activeModalWidget(), nullptr);
    workspace.open(samplePath("shapes_float.onnx"));
    settle();
    EXPECT_EQ(QApplication::activeModalWidget(), nullptr);
}

TEST_F(ShellWindow, CancellingALoadDropsTheFilesThatWaitedForIt)
{
    shell.openFiles({samplePath("shapes_int8.tflite"), samplePath("images")}, false);
    workspace.loadingJob().abandon();
    settle();
    EXPECT_EQ(workspace.model(), nullptr);
    EXPECT_THAT(failures, IsEmpty());
}

TEST_F(ShellWindow, AWorkspaceTakesTheOptionsAndFilesThatComeWithIt)
{
    workspace.apply({{"target", {"tidl"}}});
    shell.openFiles({samplePath("images"), sourcePath("tests/data/format-1/sample.layerscope")}, false);
    settle();
    EXPECT_THAT(failures, IsEmpty());
    EXPECT_EQ(workspace.settings().text("target"), "tidl");
    EXPECT_EQ(workspace.settings().text("input"), samplePath("images").string());
    EXPECT_TRUE(workspace.settings().has("note"));
}

TEST(ClosingTheWindow, LeavesNoWorkBehindAtAnyMomentOfARun)
{
    for (int turns = 0; turns < 64; turns += 7) {
        {
            Workspace workspace;
            Shell shell(workspace);
            addAllAreas(shell);
            shell.show();
            workspace.apply({{"model", {samplePath("shapes_int8.tflite").string()}},
                             {"input", {samplePath("images").string()}},
                             {"stream", {"true"}}});
            for (int turn = 0; turn < turns && Job::anyRunning(); ++turn) {
                QApplication::processEvents(QEventLoop::WaitForMoreEvents);
                if (workspace.model())
                    workspace.debugger().step();
            }
            EXPECT_TRUE(shell.close());
        }
        EXPECT_FALSE(Job::anyRunning());
        QThreadPool::globalInstance()->waitForDone();
        QApplication::processEvents();
    }
}

} // namespace
} // namespace layerscope::test
