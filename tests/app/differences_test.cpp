#include "tests/app/run_program.h"
#include "tests/app/window_fixture.h"
#include "tests/support/paths.h"
#include "views/graph/graph_view.h"
#include "views/panels/differences_panel.h"

#include <QAbstractItemModelTester>
#include <QPlainTextEdit>
#include <QTest>
#include <QTreeView>
#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

namespace layerscope::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

const std::string floatOnnxModel = pathText(samplePath("shapes_float.onnx"));
const std::string qdqModel = pathText(samplePath("shapes_qdq.onnx"));

TEST(DiffCommand, ListsTheThreeKindsAsJson)
{
    const Json diff = parseJson(runProgram({"diff", floatOnnxModel, qdqModel, "--json"}).out);
    ASSERT_EQ(diff["added"].size(), 1);
    EXPECT_EQ(diff["added"][0]["op"], "QuantizeLinear");
    EXPECT_EQ(diff["removed"].size(), 10);
    const Json& stem = diff["changed"][0];
    EXPECT_EQ(stem["name"], "stem/Conv");
    EXPECT_EQ(stem["before"]["node"], 0);
    EXPECT_EQ(stem["differences"][0]["text"], "weights type: float32 → int8");
    EXPECT_EQ(stem["differences"][2]["count"], 12 * 3 * 3 * 3);

    EXPECT_EQ(runProgram({"diff", qdqModel, qdqModel}).out,
              "No difference in 21 layers, from shapes_qdq.onnx to shapes_qdq.onnx\n");
    const ProgramOutput missing = runProgram({"diff", "missing.onnx", qdqModel});
    EXPECT_EQ(missing.status, ExitStatus::BadInput);
    EXPECT_THAT(missing.err, HasSubstr("missing.onnx: no such file"));
}

TEST(DiffCommand, TheGraphIsDrawnWithItsLegend)
{
    const ScratchFolder scratch;
    const std::string picture = pathText(scratch / "graph.svg");
    EXPECT_THAT(runProgram({"graph", qdqModel, "--colour-by", "differences", "-o", picture}).err,
                HasSubstr("--diff-from"));
    ASSERT_EQ(runProgram({"graph", qdqModel, "--diff-from", floatOnnxModel, "-o", picture}).status, ExitStatus::Done);
    EXPECT_THAT(readFile(picture), AllOf(HasSubstr(">added<"), HasSubstr(">changed<"), HasSubstr(">the same<")));
}

using DifferencesWindow = WindowTest;

TEST_F(DifferencesWindow, ColoursTheCardsAndSelectsWhatIsClicked)
{
    open({{"model", {qdqModel}}});
    answerDialog(QString::fromStdString(floatOnnxModel));
    choose("Show differences from");
    EXPECT_EQ(workspace.settings().text(option::diffFrom), floatOnnxModel);
    auto& list = *child<DifferencesPanel>().findChild<QTreeView*>();
    const QAbstractItemModelTester tester(list.model());
    const auto clickFirst = [&](const char* change) {
        const QModelIndexList rows = list.model()->match(list.model()->index(1, 0), Qt::DisplayRole, change);
        QTest::mouseClick(list.viewport(), Qt::LeftButton, {}, list.visualRect(rows.value(0)).center());
        settle();
        const GraphCanvas& canvas = child<GraphView>().canvas();
        const int node = workspace.selection().node;
        return workspace.model()->main().nodes.at(node).name + " is " +
               canvas.look().colouring.figureText(canvas.scene()->cardOfNode(node));
    };
    EXPECT_EQ(clickFirst("added"), "image_QuantizeLinear is added");
    EXPECT_EQ(clickFirst("removed"), "stem/Conv is changed");
    const auto& details = *child<DifferencesPanel>().findChild<QPlainTextEdit*>();
    EXPECT_THAT(details.toPlainText().toStdString(), HasSubstr("stem/Clip"));
    workspace.selectNode({0, workspace.model()->main().order.back()});
    EXPECT_THAT(details.toPlainText().toStdString(), AllOf(HasSubstr("Softmax"), HasSubstr("output scale")));

    choose("Hide the differences");
    EXPECT_NE(child<GraphView>().canvas().look().colouring.by, ColourBy::Differences);
    EXPECT_FALSE(list.isVisible());
}

TEST_F(DifferencesWindow, AreFoundAgainAfterAReloadAndSayWhyTheyCannotBe)
{
    const ScratchFolder scratch;
    copy_file(Path(floatOnnxModel), scratch / "earlier.onnx");
    open({{"model", {qdqModel}}, {"diff-from", {pathText(scratch / "earlier.onnx")}}});
    EXPECT_TRUE(workspace.differences());
    remove(scratch / "earlier.onnx");
    workspace.reload();
    settle();
    EXPECT_FALSE(workspace.differences());
    EXPECT_THAT(failures.join("").toStdString(), HasSubstr("earlier.onnx: no such file"));
    failures.clear();
}

} // namespace
} // namespace layerscope::test
