#include "app/workspace/debugger.h"
#include "model/formats/onnx/format.h"
#include "model/tensor/convert.h"
#include "tests/app/window_fixture.h"
#include "tests/support/paths.h"
#include "views/panels/banner.h"
#include "views/panels/editable_list.h"
#include "views/panels/layer_list.h"
#include "views/plots/run_cost_plot.h"

#include <QAbstractItemModelTester>
#include <QLabel>
#include <QLineEdit>
#include <QMenu>
#include <QTest>
#include <QTreeWidget>
#include <gmock/gmock.h>

namespace layerscope::test {
namespace {

using testing::HasSubstr;
using testing::IsEmpty;

class DebuggerWindow : public WindowTest {
protected:
    int current() { return workspace.debugger().state().current().node; }
    std::string status() { return child<QLabel>("runStatus").text().toStdString(); }
    Tensor outputOf(int node)
    {
        return workspace.debugger().tensors()({0, workspace.model()->main().nodes[node].outputs[0]}, {});
    }

    void clickCell(int row, int column)
    {
        auto& list = child<LayerList>();
        QTest::mouseClick(list.viewport(), Qt::LeftButton, {},
                          list.visualRect(list.model()->index(row, column)).center());
        settle();
    }

    EditableList& listNamed(const QString& name)
    {
        const auto lists = shell.findChildren<EditableList*>();
        return **std::ranges::find(lists, name, &QWidget::accessibleName);
    }
};

TEST_F(DebuggerWindow, ButtonsAndKeysStepForthAndBack)
{
    const QAbstractItemModelTester tester(child<LayerList>().model());
    openSample();
    click("Step");
    click("Step");
    press(Qt::Key_F10);
    EXPECT_EQ(status(), "Paused after #2 DEPTHWISE_CONV_2D");
    click("Back");
    EXPECT_EQ(current(), 1);
    EXPECT_EQ(child<LayerList>().currentIndex().row(), 1);
    EXPECT_TRUE(outputOf(1));
    EXPECT_FALSE(outputOf(2));

    click("Continue");
    EXPECT_EQ(status(), "Finished");
    EXPECT_THAT(child<RunCostPlot>().summary().toStdString(), HasSubstr("ms so far"));
    clickCell(4, 2);
    press(Qt::Key_F4);
    EXPECT_EQ(current(), 4);
    click("Restart");
    EXPECT_EQ(status(), "Paused at the start");
    EXPECT_THAT(failures, IsEmpty());
}

TEST_F(DebuggerWindow, ARunStopsAtClickedAndTypedBreakpointsAndAtAPartitionsEnd)
{
    openSample();
    clickCell(3, 0);
    press(Qt::SHIFT | Qt::Key_F9);
    QTest::keyClicks(shell.focusWidget(), "clipped>0.01");
    press(Qt::Key_Return);
    EXPECT_EQ(workspace.settings().list("break"), (Settings::Values{"node=3", "clipped>0.01"}));

    press(Qt::Key_F5);
    EXPECT_EQ(current(), 3);
    press(Qt::Key_F5);
    EXPECT_THAT(status(), HasSubstr("#5 DEPTHWISE_CONV_2D · breakpoint: clipped>0.01"));
    choose("Remove all breakpoints");
    click("Partition");
    EXPECT_EQ(current(), 7);
}

TEST_F(DebuggerWindow, AWatchShowsAChangeAndItsUndoing)
{
    openSample({{"watch", {"block1/expand"}}});
    const auto watched = [this] {
        return listNamed("Watches").findChild<QTreeWidget*>()->topLevelItem(0)->text(0).toStdString();
    };
    press(Qt::Key_F5);
    const Tensor before = outputOf(1);
    clickCell(0, 2);
    answerDialog("0, 3, 3, 0 = 5");
    choose("Change one value");
    EXPECT_EQ(watched(), "(stale) block1/expand");

    press(Qt::Key_F5);
    EXPECT_EQ(watched(), "block1/expand");
    EXPECT_FALSE(outputOf(1) == before);
    choose("Undo the last tensor change");
    press(Qt::Key_F5);
    EXPECT_TRUE(outputOf(1) == before);
    EXPECT_THAT(failures, IsEmpty());
}

TEST_F(DebuggerWindow, AWorkspaceKeepsAChangedTensor)
{
    const ScratchFolder scratch;
    openSample();
    clickCell(0, 2);
    answerDialog("2");
    choose("Zero a channel");
    press(Qt::Key_F5);
    const Tensor changed = outputOf(1);
    answerDialog(QString::fromStdString((scratch / "saved.layerscope").string()));
    choose("Save workspace");
    choose("Undo the last tensor change");
    press(Qt::Key_F5);
    ASSERT_FALSE(outputOf(1) == changed);

    answerQuestion(QMessageBox::Discard);
    shell.openDocument(scratch / "saved.layerscope");
    settle();
    press(Qt::Key_F5);
    EXPECT_TRUE(outputOf(1) == changed);
    EXPECT_EQ(workspace.debugger().state().changed.size(), 1);
}

TEST_F(DebuggerWindow, NothingRunsWithoutAnInputUntilAsked)
{
    open({{"model", {samplePath("shapes_int8.tflite").string()}}});
    EXPECT_FALSE(outputOf(0));
    EXPECT_EQ(workspace.comparison(), nullptr);
    press(Qt::Key_F10);
    EXPECT_TRUE(outputOf(0));
}

TEST_F(DebuggerWindow, ABadFileIsNamedAndWhatWasOpenStaysOpen)
{
    const ScratchFolder scratch;
    writeFile(scratch / "cut.tflite", readFile(samplePath("shapes_int8.tflite")).substr(0, 500));
    openSample();
    click("Step");
    const ModelPtr before = workspace.model();
    shell.openDocument(scratch / "cut.tflite");
    settle();
    EXPECT_THAT(child<Banner>().text().toStdString(), HasSubstr("cut.tflite"));
    EXPECT_EQ(workspace.model(), before);
    EXPECT_EQ(current(), 0);
}

TEST_F(DebuggerWindow, AModelThatChangesOnDiskKeepsRunningAndReloadsWithItsBreakpoints)
{
    const ScratchFolder scratch;
    const Path path = scratch / "model.tflite";
    writeFile(path, readFile(samplePath("shapes_int8.tflite")));
    open({{"model", {path.string()}}, {"break", {"node=2"}}});
    std::filesystem::resize_file(path, 0);
    press(Qt::Key_F5);
    EXPECT_EQ(outputOf(2).type(), ElementType::Int8);

    writeFile(path, readFile(samplePath("shapes_float.tflite")));
    ASSERT_TRUE(QTest::qWaitFor([this] { return child<Banner>().isVisible(); }));
    click("Reload");
    press(Qt::Key_F5);
    EXPECT_EQ(current(), 2);
    EXPECT_EQ(outputOf(2).type(), ElementType::Float32);
}

TEST_F(DebuggerWindow, OpeningAnotherModelDuringARunLeavesNothingOfTheFirst)
{
    openSample();
    for (int move = 0; move < 10; ++move)
        workspace.debugger().step();
    workspace.open(samplePath("shapes_qdq.onnx"));
    settle();
    EXPECT_EQ(workspace.model()->format, &onnxFormat);
    EXPECT_FALSE(workspace.debugger().state().isUnderWay());
    EXPECT_THAT(failures, IsEmpty());
}

TEST_F(DebuggerWindow, NoTwoMenuActionsShareAKey)
{
    std::map<QString, QString> owners;
    for (const QMenu* menu : shell.findChildren<QMenu*>()) {
        for (const QAction* action : menu->actions()) {
            for (const QKeySequence& key : action->shortcuts()) {
                const QString& owner = owners.try_emplace(key.toString(), action->text()).first->second;
                EXPECT_EQ(owner.toStdString(), action->text().toStdString()) << key.toString().toStdString();
            }
        }
    }
    EXPECT_TRUE(owners.contains("F10"));
}

} // namespace
} // namespace layerscope::test
