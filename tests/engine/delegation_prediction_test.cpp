#include "engine/delegation/evidence/evidence.h"
#include "engine/delegation/rules/prediction.h"
#include "engine/delegation/summary.h"
#include "model/formats/onnx/format.h"
#include "model/formats/tflite/format.h"
#include "tests/engine/delegation_support.h"
#include "tests/support/model_builder.h"

#include <gmock/gmock.h>

#include <random>

namespace layerscope::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

Delegation predictWith(const Model& model, const Profile& profile, const NodeChoices& choices = {})
{
    return predict(model, {&profile, 1}, choices);
}

Profile profileWith(const std::string& tables)
{
    return parseProfile(R"({"format": 1, "title": "T", "release": "1", )" + tables + "}", "t.json");
}

/// What an expression gives for branchy's node 5, a 1×1 CONV_2D at stride 4 from 1×10×10×8.
std::string valueOf(const std::string& expression)
{
    const Graph& graph = branchy().main();
    std::vector<bool> isConstant;
    for (const TensorInfo& tensor : graph.tensors)
        isConstant.push_back(static_cast<bool>(tensor.constant));
    return rules::fillTemplate(rules::parseTemplate("{" + expression + "}"), {graph, graph.nodes[5], isConstant});
}

TEST(RuleLanguage, ComputesWithLists)
{
    const std::pair<const char*, const char*> cases[] = {
        {"1 + 2 * -3", "-5"},
        {"-1 % 4", "3"},
        {"in0.shape[1:3] / @stride_h", "[2.5, 2.5]"},
        {"in0.shape[[0, -1]]", "[1, 8]"},
        {"sum(in0.shape > 1)", "3"},
        {"product(in1.shape[:-1])", "8"},
        {"activations", "[input 0, output 0]"},
        {"inputs.type in ['int8']", "[1, 1, 0]"},
        {"[1, 2] == [1, 2, 3]", "0"},
        {"not op == 'ADD' and version >= 1", "1"},
        {"default(@absent, 7)", "7"},
        {"in9.rank > 1", "none"},
        {"in9.rank > 1 or 1", "1"},
        {"in9.rank > 1 and 0", "0"},
        {"not in9.constant", "none"},
    };
    for (const auto& [expression, expected] : cases)
        EXPECT_EQ(valueOf(expression), expected) << expression;
}

TEST(RuleLanguage, SettlesOnlyWhatHoldsForEverySizeOfAnOpenDimension)
{
    ModelBuilder builder(&onnxFormat);
    builder.output(builder.apply("Relu", {builder.input({ElementType::Float32, {1, 3, 48, 1}})}));
    Graph graph = builder.build()->main();
    graph.tensors[0].shape = Shape{1, 3, 48, openDimension};
    const std::vector<bool> isConstant(graph.tensors.size());
    const std::pair<const char*, std::optional<bool>> cases[] = {
        {"in0.shape[3] >= 2", {}},       {"in0.shape[3] == 1", {}},          {"in0.shape[3] != 1", {}},
        {"in0.shape[3] % 2 == 0", {}},   {"in0.shape[3] in [2, 4]", {}},     {"4 / (in0.shape[3] - 1) < 9", {}},
        {"sum(in0.shape > 1) <= 2", {}}, {"sum(in0.shape > 1) <= 1", false}, {"sum(in0.shape > 1) <= 3", true},
        {"in0.shape < 48", false},       {"product(in0.shape) > 100", true}, {"in0.shape[3] == 0", false},
        {"in0.shape[in0.shape[3]]", {}}, {"any(in0.shape == 3)", true},      {"abs(-in0.shape[3]) >= 1", true},
    };
    for (const auto& [text, truth] : cases)
        EXPECT_EQ(rules::truthOf(rules::evaluate(rules::parseExpression(text), {graph, graph.nodes[0], isConstant})),
                  truth)
            << text;
}

TEST(Prediction, NeverTakesAnOpenWidthAsOne)
{
    const auto reasonAt = [](std::int64_t width) {
        ModelBuilder builder(&onnxFormat);
        const int input = builder.input({ElementType::Float32, {1, 3, 8, 1}});
        builder.graph().tensors[input].shape = Shape{1, 3, 8, width};
        const int weights = builder.constant(Tensor::zeros({ElementType::Float32, {4, 3, 5, 5}}));
        builder.output(builder.apply("Conv", {input, weights}, {{"pads", Shape{2, 2, 2, 2}}}));
        return predictWith(*builder.build(), builtInProfile("tidl")).graphs[0].reasons[0];
    };
    EXPECT_EQ(reasonAt(openDimension), "");
    EXPECT_THAT(reasonAt(1), HasSubstr("side padding"));
}

TEST(Profile, NamesTheFileTheKeyAndTheCause)
{
    const auto withRule = [](const std::string& rule) {
        return refusalOf(
            [&] { predictWith(branchy(), profileWith(R"("tflite": {"operators": "ADD", "rules": [)" + rule + "]}")); });
    };
    EXPECT_EQ(withRule(R"({"require": "1 <", "reason": ""})"),
              "t.json: tflite.rules[0].require: found the end at column 4, expected a name or a value");
    EXPECT_THAT(withRule(R"({"require": "stride < 3", "reason": ""})"), HasSubstr("written @stride"));
    EXPECT_THAT(withRule(R"({"require": "in0.size", "reason": ""})"), HasSubstr("no property \"size\""));
    EXPECT_THAT(withRule(R"({"require": "op < 3", "reason": ""})"),
                HasSubstr("t.json: tflite.rules[0]: found \"ADD\""));
    EXPECT_THAT(withRule(R"({"requires": "1"})"), HasSubstr("tflite.rules[0].requires: unknown key"));
    EXPECT_THAT(withRule(R"({"require": "1"})"), HasSubstr("tflite.rules[0].reason: the key is missing"));
    EXPECT_THAT(withRule(R"({"reason": "", "require": ")" + std::string(99, '(') + "\"}"), HasSubstr("nest more than"));
    EXPECT_THAT(refusalOf([] { profileWith(R"("max_delegated_partitions": -1)"); }),
                HasSubstr("max_delegated_partitions: found -1, expected a whole number"));
    EXPECT_THAT(refusalOf([] { parseProfile(R"({"format": 2})", "t.json"); }), HasSubstr("newer Layerscope"));
}

TEST(Profile, OfTheFirstFormatStillLoads)
{
    const Profile profile = parseProfile(readFile(delegationData("profile_format_1.json")), "fixture");
    const Delegation delegation = predictWith(branchy(), profile);
    EXPECT_EQ(groupsOf(delegation), (NodeGroups{{0, 1, 2, 3}, {6, 7}}));
    EXPECT_EQ(delegation.graphs[0].reasons[5], "stride 4; the target allows 1 to 3");
    EXPECT_EQ(delegation.graphs[0].reasons[8], "4 classes; the target needs 16 (unconfirmed)");
    EXPECT_EQ(profile.denyList.text, "skip={}");
    EXPECT_THAT(denyListItems(branchy(), profile, {{0, 1}, {0, 6}}), ElementsAre("AvgPool2D", "Mean"));
}

TEST(Profile, EveryBuiltInOneJudgesEveryOperatorVariant)
{
    const Model variants = readModel(delegationData("manyops_int8.tflite"));
    const Model sample = readModel(samplePath("shapes_float.onnx"));
    for (const auto& file : std::filesystem::directory_iterator(sourcePath("resources/targets"))) {
        const Profile target = builtInProfile(file.path().stem());
        const Model& model = target.tables.contains(&tfLiteFormat) ? variants : sample;
        const GraphDelegation placed = predictWith(model, target).graphs[0];
        EXPECT_TRUE(placed.hasDelegateApplied) << file;
        for (std::size_t node = 0; node < model.main().nodes.size(); ++node)
            EXPECT_EQ(placed.reasons[node].empty(), placed.isNodeDelegated[node]) << file << node;
    }
}

TEST(Prediction, EqualsWhatXnnpackDid)
{
    for (const std::string name : {"branchy_int8", "branchy_f32", "manyops_f32", "manyops_int8", "manyops_dynrange"}) {
        const Model model = readModel(delegationData(name + ".tflite"));
        const GraphDelegation real = readEvidence(model, delegationData(name + ".xnnpack.state.txt")).graphs[0];
        const GraphDelegation predicted = predictWith(model, builtInProfile("xnnpack-2.19")).graphs[0];
        EXPECT_EQ(predicted.replacedByNode, real.replacedByNode) << name;
        EXPECT_EQ(predicted.executionPlan, real.executionPlan) << name;
    }
}

TEST(Prediction, FindsTheBoundaries)
{
    const Delegation delegation = predictWith(branchy(), builtInProfile("xnnpack"));
    const Partition& first = delegation.graphs[0].partitions[0];
    EXPECT_THAT(first.inputs, ElementsAre(0, 7, 8, 9, 10));
    EXPECT_THAT(first.outputs, ElementsAre(11, 13));
    EXPECT_EQ(costOf(branchy().main(), first).bytesIn, 768);
    EXPECT_EQ(costOf(branchy().main(), first).bytesOut, 2560);
}

TEST(Prediction, TellsTheCausesApart)
{
    Profile limited = builtInProfile("xnnpack");
    limited.limits.maxPartitions = 1;
    const GraphDelegation largest = predictWith(branchy(), limited).graphs[0];
    EXPECT_THAT(largest.executionPlan, ElementsAre(0, 1, 2, 3, 4, 9, 8));
    EXPECT_EQ(largest.causes[0], Cause::Dropped);
    EXPECT_EQ(largest.causes[1], Cause::Unsupported);

    limited.limits = {.minNodes = 2};
    EXPECT_EQ(groupsOf(predictWith(branchy(), limited)), (NodeGroups{{0, 2}, {5, 6, 7}}));

    const GraphDelegation first = predictWith(branchy(), builtInProfile("edgetpu"), {.denied = {{0, 8}}}).graphs[0];
    EXPECT_EQ(first.causes[5], Cause::Stranded);
    EXPECT_THAT(first.reasons[5], HasSubstr("behind #4 MIRROR_PAD"));
    EXPECT_EQ(first.causes[8], Cause::Denied);
}

TEST(Prediction, LetsASecondDelegateTakeTheRest)
{
    const std::vector targets{builtInProfile("edgetpu"), builtInProfile("xnnpack")};
    const GraphDelegation placed = predict(branchy(), targets).graphs[0];
    EXPECT_THAT(placed.executionPlan, ElementsAre(9, 4, 10, 8));
    EXPECT_EQ(placed.partitions[1].delegateName, "TfLiteXNNPackDelegate");
    EXPECT_THAT(placed.reasons[8], AllOf(HasSubstr("Edge TPU: supported"), HasSubstr("XNNPACK: input 0 is int8")));
}

TEST(Prediction, RanksBlockersByWhatAllowingThemGives)
{
    const Profile target = builtInProfile("edgetpu");
    const Delegation delegation = predictWith(branchy(), target);
    ASSERT_EQ(delegation.blockers.size(), 1);
    EXPECT_EQ(delegation.blockers[0].nodesGained, 5);
    EXPECT_EQ(delegation.blockers[0].macsGained, 3 * 3 * 8 * 8 + 8 * 4);
    EXPECT_EQ(summarize(branchy(), predictWith(branchy(), target, {.allowed = {{0, 4}}})).delegatedNodes, 9);
    EXPECT_EQ(delegationFindings(branchy(), delegation).at(0).node, 4);
    EXPECT_THAT(delegationFindings(branchy(), delegation).back().message,
                testing::HasSubstr("refused by the target ("));

    const std::vector<Blocker> ranked = predictWith(branchy(), builtInProfile("xnnpack")).blockers;
    ASSERT_EQ(ranked.size(), 3);
    EXPECT_THAT(ranked.back().nodes, ElementsAre(8)) << "the last node joins no partitions";
}

/// A float32 chain of these operators, of which the target has only "A".
Delegation chainOf(const std::vector<std::string>& operators)
{
    ModelBuilder builder(&tfLiteFormat);
    int tensor = builder.input({ElementType::Float32, {1}});
    for (const std::string& op : operators)
        tensor = builder.apply(op, {tensor});
    builder.output(tensor);
    return predictWith(*builder.build(), profileWith(R"("tflite": {"operators": "A"})"));
}

TEST(Blockers, ThatGainOnlyTogetherAreOneNamedForTheOperator)
{
    for (const auto& [before, after] : {std::pair("DEQUANTIZE", "QUANTIZE"), std::pair("CAST", "CAST")}) {
        const std::vector<Blocker> blockers = chainOf({"A", before, "EXP", after, "A"}).blockers;
        ASSERT_EQ(blockers.size(), 1) << before;
        EXPECT_THAT(blockers[0].nodes, ElementsAre(2, 1, 3));
        EXPECT_EQ(blockers[0].nodesGained, 3);
        EXPECT_EQ(blockers[0].partitionsSaved, 1);
    }
    const std::vector<Blocker> mixed = chainOf({"A", "EXP", "LOG", "A", "EXP", "A", "SIN", "COS"}).blockers;
    NodeGroups groups;
    for (const Blocker& blocker : mixed)
        groups.push_back(blocker.nodes);
    EXPECT_THAT(groups, testing::UnorderedElementsAre(ElementsAre(1, 4, 2), ElementsAre(6), ElementsAre(7)));
}

TEST(Blockers, LeaveOutARefusalThatOnlyRunsBesideThem)
{
    ModelBuilder builder(&tfLiteFormat);
    const int first = builder.apply("A", {builder.input({ElementType::Float32, {1}})});
    builder.output(builder.apply("SIN", {first}));
    builder.output(builder.apply("A", {builder.apply("EXP", {builder.apply("CAST", {first})})}));
    const ModelPtr model = builder.build();
    const Delegation delegation = predictWith(*model, profileWith(R"("tflite": {"operators": "A"})"));
    ASSERT_EQ(delegation.blockers.size(), 2);
    EXPECT_EQ(blockerLabel(*model, delegation.blockers[0]), "#3 EXP (with CAST)");
    EXPECT_THAT(delegation.blockers[1].nodes, ElementsAre(1));
}

TEST(Prediction, ForOnnxRuntimePassesAnUnrelatedRefusal)
{
    const auto groupsFor = [](const ModelFormat* format) {
        ModelBuilder builder(format);
        const int input = builder.input({ElementType::Float32, {1}});
        const int first = builder.apply("A", {input});
        builder.output(builder.apply("A", {first, builder.apply("U", {input})}));
        return groupsOf(
            predictWith(*builder.build(), profileWith(R"("tflite": {"operators": "A"}, "onnx": {"operators": "A"})")));
    };
    EXPECT_EQ(groupsFor(&tfLiteFormat), (NodeGroups{{0}, {2}}));
    EXPECT_EQ(groupsFor(&onnxFormat), (NodeGroups{{0, 2}}));
}

TEST(Prediction, TakesQdqUnitsWhole)
{
    ModelBuilder builder(&onnxFormat);
    int tensor = builder.input({ElementType::Float32, {1}});
    for (const char* op : {"Relu", "Erf", "Relu"})
        tensor = builder.apply("QuantizeLinear", {builder.apply(op, {builder.apply("DequantizeLinear", {tensor})})});
    builder.output(tensor);
    const Delegation delegation = predictWith(*builder.build(), builtInProfile("tidl"));
    EXPECT_EQ(groupsOf(delegation), (NodeGroups{{0, 1, 2}, {6, 7, 8}}));
    EXPECT_EQ(delegation.graphs[0].reasons[3], "stays with #4 Erf");
}

TEST(Prediction, PlansEveryNodeOnceAndAfterItsInputs)
{
    std::mt19937 random(1);
    for (int round = 0; round < 100; ++round) {
        ModelBuilder builder(round % 2 == 0 ? &tfLiteFormat : &onnxFormat);
        std::vector<int> tensors{builder.input({ElementType::Float32, {1}})};
        for (int node = 0; node < 20; ++node)
            tensors.push_back(builder.apply(random() % 3 == 0 ? "U" : "A",
                                            {tensors[random() % tensors.size()], tensors[random() % tensors.size()]}));
        const ModelPtr model = builder.build();
        Profile profile = profileWith(R"("tflite": {"operators": "A"}, "onnx": {"operators": "A"})");
        profile.limits.maxPartitions = round % 3;
        const GraphDelegation placed = predictWith(*model, profile).graphs[0];
        std::set<int> ready{tensors[0]};
        for (const int step : placed.executionPlan) {
            for (const int node : step < 20 ? std::vector{step} : placed.partitions[step - 20].nodes) {
                const Node& next = model->main().nodes[node];
                ASSERT_TRUE(ready.contains(next.inputs[0]) && ready.contains(next.inputs[1])) << round;
                ASSERT_TRUE(ready.insert(next.outputs[0]).second) << round;
            }
        }
        EXPECT_EQ(ready.size(), tensors.size());
    }
}

TEST(DelegationSummary, RefusesMacsThatCannotBeCounted)
{
    constexpr std::int64_t huge = std::int64_t{1} << 31;
    ModelBuilder builder(&tfLiteFormat);
    const int data = builder.input({ElementType::Int8, {1, huge}});
    for (int layer = 0; layer < 2; ++layer) {
        const int output = builder.apply("FULLY_CONNECTED", {data, data});
        builder.graph().tensors[output].shape = Shape{huge};
    }
    const Profile profile = profileWith(R"("tflite": {"operators": "FULLY_CONNECTED"})");
    EXPECT_THAT(refusalOf([&] { predictWith(*builder.build(), profile); }), HasSubstr("too large"));
}

} // namespace
} // namespace layerscope::test
