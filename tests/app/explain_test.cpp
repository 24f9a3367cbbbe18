#include "app/workspace/debugger.h"
#include "tests/app/run_program.h"
#include "tests/app/window_fixture.h"
#include "tests/support/paths.h"
#include "views/panels/explain_panel.h"

#include <QLineEdit>
#include <QTableView>
#include <QTest>
#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

namespace layerscope::test {
namespace {

using testing::HasSubstr;

ProgramOutput explain(const std::vector<std::string>& more)
{
    std::vector<std::string> arguments{"explain", samplePath("shapes_int8.tflite"), "--input",
                                       sourcePath("tests/data/sample_expected/input_int8.npy")};
    arguments.insert(arguments.end(), more.begin(), more.end());
    return runProgram(arguments);
}

TEST(ExplainCommand, ArrivesAtTheStoredValue)
{
    const Json document = parseJson(explain({"#32", "--at", "0,0,0,1", "--json"}).out);
    EXPECT_TRUE(document["arrives"].get<bool>());
    EXPECT_EQ(document["steps"].back()["value"], document["stored"]);
    EXPECT_EQ(document["products"].size(), 27);
    EXPECT_THAT(explain({"#32", "--at", "1"}).out, HasSubstr("The steps arrive at the stored value."));
}

TEST(ExplainCommand, RefusesAPositionOutsideTheTensor)
{
    const ProgramOutput output = explain({"#32", "--at", "0,0,0,999"});
    EXPECT_EQ(output.status, ExitStatus::BadInput);
    EXPECT_THAT(output.err, HasSubstr("--at"));
    EXPECT_THAT(explain({"#32"}).err, HasSubstr("--at is missing"));
}

class ExplainWindow : public WindowTest {
protected:
    ExplainWindow()
    {
        openSample();
        workspace.selectNode({0, 1});
        press(Qt::Key_F2);
    }

    void enterPosition(const QString& text)
    {
        auto* field = panel.findChild<QLineEdit*>();
        field->selectAll();
        QTest::keyClicks(field, text);
        QTest::keyClick(field, Qt::Key_Return);
        settle();
    }

    ExplainPanel& panel = child<ExplainPanel>();
};

TEST_F(ExplainWindow, FollowsTheTypedPosition)
{
    ASSERT_TRUE(panel.isVisible() && panel.explanation());
    enterPosition("0, 0, 0, 3");
    EXPECT_EQ(workspace.selection().element, 3);
    EXPECT_EQ(panel.explanation()->element, 3);
    EXPECT_TRUE(panel.explanation()->arrives());
    enterPosition("9, 9");
    EXPECT_EQ(workspace.selection().element, 3);
}

TEST_F(ExplainWindow, FollowsAProductBackToItsInput)
{
    ASSERT_TRUE(panel.explanation());
    const std::int64_t input = panel.explanation()->products.front().input.element;
    auto* table = panel.findChild<QTableView*>();
    table->selectRow(0);
    QTest::keyClick(table, Qt::Key_Return);
    settle();
    ASSERT_TRUE(panel.explanation());
    EXPECT_EQ(panel.explanation()->node, 0);
    EXPECT_EQ(panel.explanation()->element, input);
}

TEST_F(ExplainWindow, HasNothingForALayerThatTheRunHasNotReached)
{
    workspace.debugger().step();
    settle();
    EXPECT_TRUE(panel.explanation());
    workspace.selectNode({0, 2});
    settle();
    EXPECT_FALSE(panel.explanation());
}

} // namespace
} // namespace layerscope::test
