#include "app/session/delegation_settings.h"
#include "model/formats/tflite/format.h"
#include "tests/app/run_program.h"
#include "tests/app/window_fixture.h"
#include "tests/engine/delegation_support.h"
#include "tests/support/model_builder.h"
#include "views/common/chooser.h"
#include "views/panels/partition_panel.h"
#include "views/panels/target_table.h"

#include <QListWidget>
#include <QTabWidget>
#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

namespace layerscope::test {
namespace {

using testing::HasSubstr;

std::string branchyPath()
{
    return delegationData("branchy_int8.tflite");
}

ProgramOutput runDelegation(const std::string& model, std::vector<std::string> more = {})
{
    more.insert(more.begin(), {"delegation", model});
    return runProgram(more);
}

Json answerOf(const std::string& model, std::vector<std::string> more = {})
{
    more.emplace_back("--json");
    return parseJson(runDelegation(model, more).out);
}

TEST(DelegationCommand, PrintsTfLitesMetadata)
{
    const Json answer = answerOf(branchyPath());
    const Json& graph = answer["graphs"][0];
    EXPECT_EQ(answer["provenance"], "predicted");
    EXPECT_EQ(graph["has_delegate_applied"], true);
    EXPECT_EQ(graph["replaced_by_node"], Json({9, -1, 9, 10, -1, 11, 11, 11, -1, -1, -1, -1}));
    EXPECT_EQ(graph["is_node_delegated"].size(), 12);
    EXPECT_EQ(graph["reasons"][4], "MIRROR_PAD is not among the target's operators");
    EXPECT_THAT(runDelegation(branchyPath()).out, HasSubstr("XNNPACK, predicted: 6 of 9 nodes"));
}

TEST(DelegationCommand, ChoosesByTheModelWhenNothingIsGiven)
{
    EXPECT_EQ(answerOf(delegationData("branchy_int8_vela.tflite"))["provenance"], "recorded");
    const ProgramOutput onnx = runDelegation(samplePath("shapes_qdq.onnx"));
    EXPECT_EQ(onnx.status, ExitStatus::BadInput);
    EXPECT_THAT(onnx.err, HasSubstr("give --target or --evidence"));
}

TEST(DelegationCommand, HoldsARecordAgainstTheTargetThatItNames)
{
    const std::string dump = delegationData("branchy_int8.xnnpack.state.txt");
    const Json same = answerOf(branchyPath(), {"--evidence", dump});
    EXPECT_EQ(same["compared_with"], "XNNPACK");
    EXPECT_TRUE(same["disagreements"].empty());
    EXPECT_EQ(answerOf(branchyPath(), {"--evidence", dump, "--target", "armnn"})["disagreements"].size(), 3);

    const Json older =
        answerOf(delegationData("manyops_f32.tflite"), {"--evidence", delegationData("manyops_f32.xnnpack.state.txt")});
    EXPECT_EQ(older["compared_with"], "XNNPACK 2.19");
    EXPECT_TRUE(older["disagreements"].empty());
}

TEST(DelegationCommand, TakesLimitsAndWritesTheDenyList)
{
    EXPECT_EQ(answerOf(branchyPath(), {"--max-delegated-partitions", "1"})["graphs"][0]["causes"][0], "dropped");
    const ScratchFolder folder;
    const Json answer =
        answerOf(branchyPath(), {"--target", "tidl", "--deny", "1,MEAN", "--deny-list", folder / "deny.txt"});
    EXPECT_EQ(answer["graphs"][0]["causes"][6], "denied");
    EXPECT_EQ(readFile(folder / "deny.txt"), "\"deny_list:layer_name\": \"AvgPool2D,Mean\"\n");
}

TEST(DenyList, EscapesNamesForWhereItIsPasted)
{
    const auto listFor = [](const std::string& target, const std::string& name) {
        ModelBuilder builder(&tfLiteFormat);
        const int input = builder.input({ElementType::Float32, {1}});
        const int output = builder.apply("ABS", {input});
        builder.graph().tensors[input].name = builder.graph().tensors[output].name = name;
        Settings settings;
        settings.set("target", {target});
        settings.set("deny", {"0"});
        return denyListOf(*builder.build(), settings);
    };
    EXPECT_EQ(listFor("tidl", "a\"b\\c\n"), R"("deny_list:layer_name": "a\"b\\c\n")" + std::string("\n"));
    EXPECT_EQ(listFor("edgetpu", "a;b $(c)'d"), "--intermediate_tensors 'a;b $(c)'\\''d'\n");
    EXPECT_THAT(refusalOf([&] { listFor("tidl", "a,b"); }), HasSubstr("reads a comma as the end of a name"));
}

TEST(DelegationCommand, NamesWhatIsWrong)
{
    EXPECT_THAT(runDelegation(branchyPath(), {"--deny", "3-9"}).err,
                HasSubstr("--deny: found 3-9, expected nodes within 0-8"));
    EXPECT_THAT(runDelegation(branchyPath(), {"--allow", "CONV"}).err, HasSubstr("--allow: found \"CONV\""));
    EXPECT_THAT(runDelegation(branchyPath(), {"--target", "npu"}).err, HasSubstr("expected armnn, coreml, edgetpu"));
    EXPECT_THAT(runDelegation(samplePath("shapes_qdq.onnx"), {"--target", "gpu"}).err, HasSubstr("no rules for ONNX"));
}

TEST(DelegationCommand, WritesOutProfilesAndTheCaptureScript)
{
    const ScratchFolder folder;
    runProgram({"target-profile", "gpu", "-o", folder / "copy.json"});
    EXPECT_EQ(answerOf(branchyPath(), {"--target", folder / "copy.json"}),
              answerOf(branchyPath(), {"--target", "gpu"}));
    runProgram({"capture-script", "-o", folder / "capture.py"});
    EXPECT_EQ(readFile(folder / "capture.py"), readFile(sourcePath("resources/capture.py")));
}

class DelegationWindow : public WindowTest {
protected:
    DelegationWindow() { open({{"model", {branchyPath()}}}); }

    std::string choice()
    {
        for (const Chooser* chooser : shell.findChildren<Chooser*>()) {
            if (chooser->accessibleName().startsWith("Target"))
                return chooser->choice().toStdString();
        }
        return {};
    }

    void drop(const Path& path)
    {
        shell.openFiles({path}, false);
        settle();
    }
};

TEST_F(DelegationWindow, TogglingALayerChangesThePartitionsAndIsStored)
{
    EXPECT_EQ(choice(), "XNNPACK, predicted");
    workspace.selectNode({0, 1});
    press(Qt::CTRL | Qt::Key_D);
    EXPECT_EQ(groupsOf(*workspace.delegation()), (NodeGroups{{0, 1, 2, 3}, {5, 6, 7}}));
    EXPECT_EQ(workspace.settings().text("allow"), "1");

    shell.showLayerMenu({0, 6}, {});
    choose("Deny to the target");
    EXPECT_EQ(groupsOf(*workspace.delegation()), (NodeGroups{{0, 1, 2, 3}, {5}, {7}}));

    const ScratchFolder folder;
    answerDialog(QString::fromStdString(folder / "deny.txt"));
    press(Qt::CTRL | Qt::SHIFT | Qt::Key_D);
    EXPECT_EQ(readFile(folder / "deny.txt"), "--deny 6\n");
}

TEST_F(DelegationWindow, TakesDroppedEvidenceAndProfiles)
{
    drop(delegationData("branchy_int8.vela.log"));
    EXPECT_EQ(choice(), "Vela log, recorded");
    drop(delegationData("branchy_int8_vela.tflite"));
    EXPECT_EQ(choice(), "Compiled for Ethos-U, recorded");
    drop(delegationData("profile_format_1.json"));
    EXPECT_EQ(choice(), "Small NPU, predicted");
    EXPECT_TRUE(failures.isEmpty());
}

TEST_F(DelegationWindow, KeepsWhatItShowedWhenEvidenceIsRefused)
{
    drop(delegationData("manyops_f32.xnnpack.state.txt"));
    ASSERT_EQ(failures.size(), 1);
    EXPECT_THAT(failures[0].toStdString(), HasSubstr("another model"));
    EXPECT_FALSE(workspace.settings().has("evidence"));
    EXPECT_EQ(choice(), "XNNPACK, predicted");
}

TEST_F(DelegationWindow, BlockersAreFindingsAndLeadToTheirNodes)
{
    EXPECT_THAT(workspace.findings(), testing::Contains(testing::Field(&Finding::kind, "delegation-blocker")));
    qobject_cast<QListWidget*>(child<PartitionPanel>().findChild<QTabWidget*>()->currentWidget())->setCurrentRow(0);
    EXPECT_THAT(workspace.selection().node, testing::AnyOf(1, 4));
}

TEST_F(DelegationWindow, ComparesAllTargets)
{
    press(Qt::CTRL | Qt::SHIFT | Qt::Key_K);
    auto& table = child<TargetTable>();
    ASSERT_EQ(table.topLevelItemCount(), std::ranges::count_if(builtInTargets(), [](const Profile& target) {
                  return target.tables.contains(&tfLiteFormat);
              }));
    QTreeWidgetItem* row = table.findItems("Edge TPU", Qt::MatchExactly).at(0);
    EXPECT_EQ(row->text(1), "4 of 9");
    emit table.itemActivated(row, 0);
    settle();
    EXPECT_EQ(choice(), "Edge TPU, predicted");
}

} // namespace
} // namespace layerscope::test
