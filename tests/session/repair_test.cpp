#include "app/session/session.h"
#include "engine/compare/comparison.h"
#include "engine/precision/pass_runner.h"
#include "engine/repair/recipe.h"
#include "engine/shipping/quantized_model.h"
#include "engine/shipping/shipping.h"
#include "engine/tensors/error_sums.h"
#include "model/base/file_guard.h"
#include "model/formats/read_model.h"
#include "model/formats/write_model.h"
#include "tests/session/remedies.h"
#include "tests/support/model_builder.h"
#include "tests/support/paths.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>

namespace layerscope::test {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

Settings with(Settings settings, const Option& option, const Path& value = "true")
{
    settings.set(option, {pathText(value)});
    return settings;
}

Settings onImages(const Path& model)
{
    return {{option::model, {pathText(model)}},
            {option::input, {pathText(samplePath("images"))}},
            {option::normalize, {"unit"}}};
}

Settings faultySample()
{
    return onImages(samplePath("shapes_int8.tflite"));
}

Settings withTwin(Settings settings)
{
    return with(std::move(settings), option::reference, samplePath("shapes_float.tflite"));
}

std::int64_t classOfTheStar(const Path& file)
{
    Session session(with(onImages(file), option::input, samplePath("images/star_1.png")));
    const Tensors values = runModel(session.model(), session.inputs()->load(0).tensors);
    const std::vector<double> scores = toDoubles(values[session.model()->main().outputs.front()]);
    return std::ranges::max_element(scores) - scores.begin();
}
constexpr std::int64_t star = 3;

bool hasSeveralScales(const Path& file)
{
    return std::ranges::any_of(readModel(file).main().tensors, [](const TensorInfo& tensor) {
        return tensor.quantization && !tensor.quantization->isPerTensor();
    });
}

std::vector<int> productsOf(const Graph& graph)
{
    std::vector<int> products;
    std::ranges::copy_if(graph.order, std::back_inserter(products),
                         [&](int node) { return graph.nodes[node].facts.isProduct(); });
    return products;
}

/// Gives each value of one output channel of a product `value × factor + offset`, in its weights or its bias.
void changeChannel(Graph& graph, int node, std::size_t OpFacts::* slot, std::int64_t channel, float factor,
                   float offset = 0)
{
    const OpFacts& facts = graph.nodes[node].facts;
    TensorInfo& info = graph.tensors[graph.nodes[node].input(facts.*slot)];
    Tensor values = info.constantValue().clone();
    const std::size_t axis = slot == &OpFacts::bias ? 0 : unsignedAxis(values.rank(), facts.channelAxis);
    std::int64_t element = 0;
    for (float& value : values.writable<float>()) {
        if (element++ / elementsAfter(values.shape(), axis) % values.shape()[axis] == channel)
            value = value * factor + offset;
    }
    info.constant = Constant(values);
}

/// The float sample with what folded batch normalizations leave in real networks, before its first depthwise layer:
/// a dead channel and a faint one, each read by huge weights.
Path unevenModel(const ScratchFolder& scratch, const std::string& name)
{
    Model model = readModel(samplePath(name));
    Graph& graph = model.graphs.front();
    const std::vector<int> products = productsOf(graph);
    changeChannel(graph, products[1], &OpFacts::weights, 0, 0);
    changeChannel(graph, products[1], &OpFacts::bias, 0, 0, -1);
    changeChannel(graph, products[2], &OpFacts::weights, 0, 1e4F);
    changeChannel(graph, products[1], &OpFacts::weights, 1, 0.01F);
    changeChannel(graph, products[1], &OpFacts::bias, 1, 0.01F);
    changeChannel(graph, products[2], &OpFacts::weights, 1, 100);
    saveModel(model, scratch / name);
    return scratch / name;
}

/// A float model's per-tensor conversion, surveyed with the weights that it was made from.
struct Surveyed {
    InputSet inputs;
    Survey survey;

    explicit Surveyed(const Path& floatFile)
    {
        Session session(onImages(floatFile));
        inputs = *session.inputs();
        const Edits real = asShipped(*session.model(), {});
        const Edits shipped = asShipped(*quantizedModel(*session.model(), {.perChannel = false}, inputs, {}), {});
        const std::vector<int> products = productsOf(shipped.graph());
        std::map<int, Weights> originals;
        for (const int node : productsOf(real.graph()))
            originals[products[originals.size()]] = *realWeights(real, Tensors(real.storage.size()), node);
        survey = surveyOf(shipped, originals, inputs, {});
    }

    FloatNetwork network() const
    {
        FloatNetwork made;
        for (const auto& [node, product] : survey.products)
            made.weights[node] = product.real;
        return made;
    }

    /// Of the last product, on all inputs.
    double decibelsOf(const Edits& edits) const
    {
        PassRunner reference(survey.real, {});
        PassRunner runner(edits, {});
        const int logits = survey.products.rbegin()->second.output;
        ErrorSums sums;
        for (const Sample& sample : survey.batch)
            sums += errorBetween(reference.run(sample).values[logits], realValues(runner.run(sample).values[logits]));
        return 10 * std::log10(sums.signal / sums.noise);
    }
};

class RepairInEachFormat : public testing::TestWithParam<std::string> {
protected:
    ScratchFolder m_scratch;
};
INSTANTIATE_TEST_SUITE_P(Repair, RepairInEachFormat, testing::Values("shapes_float.tflite", "shapes_float.onnx"));

TEST_P(RepairInEachFormat, MovingAndEqualizingChannelsKeepsWhatTheFloatModelComputes)
{
    const Surveyed surveyed(unevenModel(m_scratch, GetParam()));
    const int depthwise = productsOf(surveyed.survey.shipped.graph())[2];
    FloatNetwork network = surveyed.network();
    const auto reach = [&] { return extremesOf(network.weights.at(depthwise).values).reach(); };
    const double atFirst = reach();

    EXPECT_THAT(moveConstantChannels(surveyed.survey, network), Contains(depthwise));
    const double withoutTheDead = reach();
    EXPECT_LT(withoutTheDead, atFirst / 10);
    EXPECT_EQ(equalize(surveyed.survey, network).size(), surveyed.survey.products.size());
    EXPECT_LT(reach(), withoutTheDead / 10);
    EXPECT_GT(surveyed.decibelsOf(inFloatWith(surveyed.survey.shipped, network.weights)), 80);
}

TEST_P(RepairInEachFormat, AnEqualizedModelIsNotAccusedByItsTwin)
{
    Model model = readModel(samplePath(GetParam()));
    Graph& graph = model.graphs.front();
    const std::vector<int> products = productsOf(graph);
    for (std::int64_t channel = 0; channel < 24; ++channel) {
        changeChannel(graph, products[1], &OpFacts::weights, channel, 0.5F);
        changeChannel(graph, products[1], &OpFacts::bias, channel, 0.5F);
        changeChannel(graph, products[2], &OpFacts::weights, channel, 2);
    }
    saveModel(model, m_scratch / "even");
    const InputSet inputs = *Session(onImages(m_scratch / "even")).inputs();
    saveModel(*quantizedModel(readModel(m_scratch / "even"), {}, inputs, {}), m_scratch / "int8");
    const Findings findings =
        Session(with(onImages(m_scratch / "int8"), option::reference, samplePath(GetParam()))).compare().findings;
    EXPECT_THAT(findings, Contains(testing::Field(&Finding::kind, "rescaled-layers")));
    EXPECT_THAT(findings, Not(Contains(testing::Field(&Finding::kind, "weight-scale"))));
}

TEST_P(RepairInEachFormat, DepthwiseWeightsDoNotSaturate)
{
    Edits edits = Surveyed(samplePath(GetParam())).survey.shipped;
    edits.execution.arithmetic.saturatePairs = true;
    const std::vector<int> products = productsOf(edits.graph());
    EXPECT_TRUE(weightRules(edits, products[1]).saturates);
    EXPECT_FALSE(weightRules(edits, products[2]).saturates);
}

TEST_P(RepairInEachFormat, BiasCorrectionUndoesAShift)
{
    const Surveyed healthy(samplePath(GetParam()));
    Survey survey = healthy.survey;
    const int node = productsOf(survey.shipped.graph())[3];
    Weights& weights = survey.products.at(node).real;
    weights.bias = weights.bias.clone();
    for (float& bias : weights.bias.writable<float>())
        bias += 1;
    const auto decibels = [&](bool corrects) {
        return healthy.decibelsOf(
            asShipped(*follow({.perChannel = {node}, .correctsBiases = corrects}, survey, {}).model, {}));
    };
    EXPECT_LT(decibels(false), 15);
    EXPECT_GT(decibels(true), healthy.decibelsOf(survey.shipped) - 1);
}

TEST_P(RepairInEachFormat, RoundingWithOffsetsErrsLessThanRoundingToTheNearest)
{
    const Surveyed surveyed(samplePath(GetParam()));
    const FloatNetwork network = surveyed.network();
    std::map<int, Weights> nearest = network.weights;
    std::map<int, Weights> offset = network.weights;
    for (const auto& [node, product] : surveyed.survey.products) {
        const Tensor codes = weightCodes(product.real.values, product.rules, false);
        const Tensor moved = roundedWithOffsets(surveyed.survey, network, node, codes);
        EXPECT_TRUE(moved.spec() == codes.spec());
        nearest[node].values = codes;
        offset[node].values = moved;
    }
    const auto decibels = [&](const std::map<int, Weights>& weights) {
        Edits edits = inFloatWith(surveyed.survey.shipped, weights);
        // Only the error that varies is offset, as the rest is for the bias.
        for (auto& [node, changed] : edits.weights) {
            const SurveyedProduct& product = surveyed.survey.products.at(node);
            changed.values = realValues(changed.values);
            changed.bias = changed.bias.clone();
            std::ranges::transform(product.meanSums,
                                   surveyed.survey.meanProducts->of(node, changed.values, product.meanInput),
                                   changed.bias.writable<float>().begin(), std::minus());
        }
        return surveyed.decibelsOf(edits);
    };
    EXPECT_GT(decibels(offset), decibels(nearest) + 1);
}

TEST_P(RepairInEachFormat, AFloatModelIsQuantizedWithOneScaleATensor)
{
    const Path file = m_scratch / ("out." + GetParam());
    const Repair repair =
        Session(with(onImages(unevenModel(m_scratch, GetParam())), option::simulate, "int8-per-tensor")).repair(file);
    EXPECT_EQ(remediesOf(repair).front(), Remedy::Quantize);
    EXPECT_THAT(remediesOf(repair), Contains(testing::AnyOf(Remedy::Equalize, Remedy::ConstantChannels)));
    EXPECT_LT(repair.before.outputDb.value(), 10);
    EXPECT_GT(repair.after.outputDb.value(), 22);
    EXPECT_FALSE(hasSeveralScales(file));
}

TEST_P(RepairInEachFormat, WeightsGetAScaleForEachChannelUnlessThatIsForbidden)
{
    const Path twin = unevenModel(m_scratch, GetParam());
    const Path converted = m_scratch / ("converted." + GetParam());
    Session session(onImages(twin));
    saveModel(*quantizedModel(*session.model(), {.perChannel = false}, *session.inputs(), {}), converted);
    const Settings settings = with(onImages(converted), option::reference, twin);
    const Path file = m_scratch / ("out." + GetParam());

    EXPECT_GT(Session(settings).repair(file).after.outputDb.value(), 22);
    EXPECT_TRUE(hasSeveralScales(file));
    EXPECT_GT(Session(with(settings, option::keepPerTensor)).repair(file).after.outputDb.value(), 22);
    EXPECT_FALSE(hasSeveralScales(file));
}

class RepairOfTheSample : public testing::Test {
protected:
    ScratchFolder m_scratch;
    Path m_file = m_scratch / "repaired.tflite";

    /// The sample with an input range that is 50 times too wide, as one picture that was not scaled down leaves it.
    Path withWideInput() const
    {
        Session session(with(with(faultySample(), option::whatIf, "recalibrate:5"), option::onlyTried));
        session.repair(m_scratch / "healthy.tflite");
        Edits edits = asShipped(readModel(m_scratch / "healthy.tflite"), {});
        setRange(edits, scaleGroups(edits).front(), {0, 50});
        saveModel(*shippedModel(edits), m_scratch / "wide.tflite");
        return m_scratch / "wide.tflite";
    }
};

TEST_F(RepairOfTheSample, ItSaysStarAgainWithOrWithoutItsTwin)
{
    ASSERT_NE(classOfTheStar(samplePath("shapes_int8.tflite")), star);
    for (const Settings& settings : {faultySample(), withTwin(faultySample())}) {
        const Repair repair = Session(settings).repair(m_file);
        EXPECT_EQ(classOfTheStar(m_file), star);
        const auto ranges = std::ranges::find(repair.changes, Remedy::Ranges, &RepairChange::remedy);
        ASSERT_NE(ranges, repair.changes.end());
        EXPECT_THAT(ranges->nodes, Contains(NodeId{0, 5}));
        EXPECT_GT(repair.after.outputDb.value(), repair.before.outputDb.value() + 10);
        EXPECT_THAT(repair.scaleChanges, IsEmpty());
        EXPECT_EQ(repair.cost->after.delegatedNodes, repair.cost->before.delegatedNodes);
        EXPECT_EQ(repair.bytesAfter, fileSize(m_file));
    }
}

TEST_F(RepairOfTheSample, TheFiguresAreThoseOfTheFileOnInputsThatTheSearchDidNotSee)
{
    const Repair repair = Session(withTwin(faultySample())).repair(m_file);
    EXPECT_THAT((std::vector{repair.fittedOn, repair.chosenOn, repair.provedOn}), ElementsAre(6, 3, 3));
    const TaskFigures compared = Session(withTwin(onImages(m_file))).compare().task;
    std::vector<std::size_t> inputs;
    for (const InputOutcome& outcome : repair.after.outcomes) {
        inputs.push_back(outcome.input);
        EXPECT_EQ(outcome.distance, compared.outcomeOf(outcome.input)->distance);
    }
    EXPECT_THAT(inputs, ElementsAre(2, 6, 10));
}

TEST_F(RepairOfTheSample, TheBytesDoNotDependOnTheThreads)
{
    Session(with(withTwin(faultySample()), option::threads, "1")).repair(m_file);
    Session(with(withTwin(faultySample()), option::threads, "3")).repair(m_scratch / "again.tflite");
    EXPECT_TRUE(readFile(m_file) == readFile(m_scratch / "again.tflite"));
}

TEST_F(RepairOfTheSample, WhatCannotBeImprovedIsWrittenUnchanged)
{
    const Path model = samplePath("shapes_qdq.onnx");
    const Repair repair = Session(with(onImages(model), option::reference, model)).repair(m_file);
    EXPECT_THAT(repair.changes, IsEmpty());
    EXPECT_TRUE(readFile(m_file) == readFile(model));
    EXPECT_THAT(repairLines(repair).front().text, HasSubstr("No remedy helps"));
}

TEST_F(RepairOfTheSample, WeightsThatWouldSaturateAreKeptToSevenBits)
{
    // Weights of one size all get the largest codes, which bright pixels then saturate.
    Model model = readModel(samplePath("shapes_float.onnx"));
    Graph& graph = model.graphs.front();
    for (const int node : productsOf(graph)) {
        TensorInfo& weights = graph.tensors[graph.nodes[node].input(graph.nodes[node].facts.weights)];
        Tensor signs = weights.constantValue().clone();
        const auto size = static_cast<float>(extremesOf(signs).reach() / 3);
        for (float& weight : signs.writable<float>())
            weight = std::copysign(size, weight);
        weights.constant = Constant(signs);
    }
    saveModel(model, m_scratch / "float.onnx");
    saveModel(*quantizedModel(readModel(m_scratch / "float.onnx"), {},
                              *Session(onImages(m_scratch / "float.onnx")).inputs(), {}),
              m_scratch / "int8.onnx");
    const auto saturating = [&](const Path& file) {
        const Settings settings = with(onImages(file), option::reference, m_scratch / "float.onnx");
        return Session(with(with(settings, option::task, "values"), option::saturatePairs));
    };
    const auto isBlamed = testing::AllOf(testing::Field(&Finding::kind, "pair-saturation"),
                                         testing::Field(&Finding::severity, Severity::Error));
    EXPECT_THAT(saturating(m_scratch / "int8.onnx").compare().findings, Contains(isBlamed));
    const Repair repair = saturating(m_scratch / "int8.onnx").repair(m_file);
    EXPECT_THAT(remediesOf(repair), Contains(Remedy::SevenBits));
    EXPECT_GT(repair.after.outputDb.value(), repair.before.outputDb.value() + 10);
    EXPECT_THAT(saturating(m_file).compare().findings,
                Not(Contains(testing::Field(&Finding::kind, "pair-saturation"))));
}

TEST_F(RepairOfTheSample, AFileThatIsStillWorseSaysSoAndNamesTheNextStep)
{
    EXPECT_THAT(Session(withTwin(faultySample())).repair(m_file).shortfall, IsEmpty());
    const Path detector = sourcePath("docs/examples/detector");
    const Repair repair = Session({{option::model, {pathText(detector / "int8.tflite")}},
                                   {option::input, {pathText(detector / "images")}}})
                              .repair(m_file);
    EXPECT_THAT(repairLines(repair),
                Contains(testing::Field(&RepairLine::text,
                                        testing::AllOf(HasSubstr("still worse"), HasSubstr("--raise-to float")))));
}

TEST_F(RepairOfTheSample, AChangedInputScaleIsSaidFirstAndCanBeForbidden)
{
    const Settings settings = withTwin(onImages(withWideInput()));
    const Repair repair = Session(settings).repair(m_file);
    ASSERT_EQ(repair.scaleChanges.size(), 1);
    EXPECT_NEAR(repair.scaleChanges[0].after->scale(), 1 / 255.0, 1e-4);
    EXPECT_THAT(repairLines(repair).front().text, HasSubstr("The input \"image\" now has scale"));
    EXPECT_GT(repair.after.outputDb.value(), 25);

    const Repair kept = Session(with(settings, option::keepIoScales)).repair(m_file);
    EXPECT_THAT(kept.scaleChanges, IsEmpty());
    EXPECT_THAT(kept.notes, Contains(HasSubstr("--keep-io-scales")));
}

TEST_F(RepairOfTheSample, LayersAreRaisedOnlyWhereTheLossAsksForIt)
{
    const Settings settings = with(withTwin(faultySample()), option::raiseTo, "int16");
    const Repair repair = Session(with(settings, option::loss, "2")).repair(m_file);
    EXPECT_THAT(remediesOf(repair), Not(Contains(Remedy::Int16)));
    EXPECT_TRUE(repair.meetsLoss);
}

TEST_P(RepairInEachFormat, ALayerThatEightBitsCannotHoldIsRaised)
{
    // One logit far below the others leaves them only a few codes.
    Model model = readModel(samplePath(GetParam()));
    Graph& graph = model.graphs.front();
    const int last = productsOf(graph).back();
    changeChannel(graph, last, &OpFacts::bias, 5, 0, -3000);
    saveModel(model, m_scratch / GetParam());
    const Path file = m_scratch / ("out." + GetParam());
    const Settings settings = with(onImages(m_scratch / GetParam()), option::loss, "0");
    const Repair plain = Session(settings).repair(file);
    for (const auto& [type, remedy] : {std::pair("int16", Remedy::Int16), {"float", Remedy::Float}}) {
        const Repair raised = Session(with(settings, option::raiseTo, type)).repair(file);
        EXPECT_LT(raised.after.distance, plain.after.distance) << type;
        EXPECT_EQ(raised.changes.back().remedy, remedy);
    }
}

TEST_F(RepairOfTheSample, WhatWasTriedIsWrittenFromOneInput)
{
    const Settings one = with(with(faultySample(), option::input, samplePath("images/star_1.png")), option::onlyTried);
    for (const char* change : {"recalibrate:5", "int16:5", "float:5"}) {
        const Repair repair = Session(with(one, option::whatIf, change)).repair(m_file);
        ASSERT_EQ(repair.changes.size(), 1) << change;
        EXPECT_THAT(repair.changes[0].nodes, ElementsAre(NodeId{0, 5}));
        EXPECT_EQ(repair.after.outcomes.at(0).said, star) << change;
        EXPECT_EQ(classOfTheStar(m_file), star) << change;
    }
    const Repair untried = Session(with(one, option::loss, "1")).repair(m_file);
    EXPECT_FALSE(untried.meetsLoss);
    EXPECT_TRUE(readFile(m_file) == readFile(samplePath("shapes_int8.tflite")));
}

TEST_F(RepairOfTheSample, WhatCannotBeDoneIsRefusedAndWritesNothing)
{
    const auto refusal = [&](const Settings& settings) { return refusalOf([&] { Session(settings).repair(m_file); }); };
    Settings onNoise = faultySample();
    onNoise.set(option::input, {});
    EXPECT_THAT(refusal(onNoise), HasSubstr("--input"));
    EXPECT_THAT(refusal(with(with(onNoise, option::onlyTried), option::loss, "1")), HasSubstr("on noise"));
    EXPECT_THAT(refusal(with(faultySample(), option::input, samplePath("images/star_1.png"))), HasSubstr("at least 3"));
    EXPECT_THAT(refusal(with(faultySample(), option::raiseTo, "int4")), HasSubstr("int16 or float"));
    EXPECT_THAT(refusal(with(faultySample(), option::loss, "-1")), HasSubstr("0 to 100"));
    EXPECT_THAT(refusal(with(with(faultySample(), option::loss, "1"), option::task, "values")), HasSubstr("--task"));
    EXPECT_THAT(refusal(with(faultySample(), option::whatIf, "float:5")), HasSubstr("--only-tried"));
    EXPECT_THAT(refusal(with(faultySample(), option::simulate, "int8")), HasSubstr("quantized already"));
    EXPECT_FALSE(exists(m_file));
}

TEST_F(RepairOfTheSample, NoRangeOfAModelWithStateIsNarrowed)
{
    Session session(onImages(withWideInput()));
    Survey survey = surveyOf(asShipped(*session.model(), {}), {}, *session.inputs(), {});
    const auto inputScale = [&] {
        const ModelPtr model = follow(fullRecipe(survey), survey, {}).model;
        return model->main().tensors[model->main().inputs.front()].quantization->scale();
    };
    EXPECT_FLOAT_EQ(inputScale(), 1.0F / 255);
    survey.hasState = true;
    EXPECT_FLOAT_EQ(inputScale(), 50.0F / 255);
}

TEST_F(RepairOfTheSample, CancellingWritesNothing)
{
    for (const std::string_view stage : {"Measuring ranges", "Trying remedies", "Measuring the file"}) {
        std::stop_source source;
        const Progress progress{source.get_token(), [&](std::string_view doing, double) {
                                    if (doing == stage)
                                        source.request_stop();
                                }};
        const Result<Repair> repair = attempt([&] { return Session(faultySample(), progress).repair(m_file); });
        EXPECT_TRUE(!repair && repair.error().kind() == Error::Kind::Cancelled) << stage;
        EXPECT_FALSE(exists(m_file));
    }
}

TEST_F(RepairOfTheSample, TheOriginalIsNeverReplaced)
{
    const std::string bytes = readFile(samplePath("shapes_int8.tflite"));
    writeFile(m_file, bytes);
    const InputGuard guard;
    EXPECT_THAT(refusalOf([&] { Session(onImages(m_file)).repair(m_file); }), HasSubstr("repaired.tflite"));
    EXPECT_TRUE(readFile(m_file) == bytes);
}

} // namespace
} // namespace layerscope::test
