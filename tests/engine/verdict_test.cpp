#include "engine/answers/answer_text.h"
#include "engine/diagnose/compare.h"
#include "engine/input/feed.h"
#include "engine/input/open_inputs.h"
#include "engine/report/baseline.h"
#include "engine/report/gates.h"
#include "engine/runtime/shape_inference.h"
#include "model/formats/read_model.h"
#include "model/formats/tflite/format.h"
#include "model/graph/layer_names.h"
#include "tests/support/model_builder.h"
#include "tests/support/paths.h"
#include "tests/support/samples.h"

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>

namespace layerscope::test {
namespace {

using testing::Contains;
using testing::Field;
using testing::HasSubstr;
using testing::IsEmpty;

InputSet labelledPictures(const ModelPtr& model, const Path& name)
{
    InputSet inputs = openInputs(
        model, {.arguments = {pathText(samplePath(name))}, .image = {.normalization = Normalization{{0}, {255}}}});
    inputs.labels = {"circle", "square", "triangle", "star", "cross", "ring"};
    return inputs;
}

InputSet arrays(const ModelPtr& model, const Tensors& values)
{
    return {.names = std::vector<std::string>(values.size(), "frame.npy"), .load = [=](std::size_t index) {
                Sample sample{.name = "frame.npy"};
                feedArray(sample, *model, model->main(), model->main().inputs[0], values[index]);
                return sample;
            }};
}

template <class T>
Tensor madeBy(const Shape& shape, const std::function<double(std::int64_t)>& valueAt)
{
    std::vector<T> values;
    for (std::int64_t element = 0; element < elementCount(shape); ++element)
        values.push_back(
            static_cast<T>(static_cast<std::conditional_t<std::is_integral_v<T>, int, T>>(valueAt(element))));
    return Tensor::of(shape, values);
}

/// One ADD of its int8 input with itself.
ModelPtr doubling(const Shape& shape, float inputScale, float outputScale)
{
    ModelBuilder builder(&tfLiteFormat, 1);
    const int input = builder.input({ElementType::Int8, shape, perTensorQuantization(inputScale, 0)});
    const int output = builder.tensor(ElementType::Int8, perTensorQuantization(outputScale, 0));
    builder.node("ADD", {input, input}, {output});
    builder.output(output);
    return builder.build();
}

TEST(Verdict, DamageIsAnErrorOnlyWhereTheAnswerGetsWorse)
{
    const ModelPtr model = shared(sampleModel());
    const Findings onStar = compare({.model = model}, labelledPictures(model, "images/star_1.png")).findings;
    EXPECT_EQ(onStar.at(0).severity, Severity::Error);
    EXPECT_THAT(onStar[0].title, HasSubstr("#5 (block2/depthwise) clips"));
    EXPECT_THAT(onStar[0].remedy, HasSubstr("triangle became star"));

    const Findings onTriangle = compare({.model = model}, labelledPictures(model, "images/triangle_1.png")).findings;
    EXPECT_EQ(onTriangle.at(0).severity, Severity::Warning);
    EXPECT_EQ(onTriangle[0].node, 5);
    EXPECT_THAT(onTriangle[0].message, HasSubstr("100 inputs or more"));
}

TEST(Verdict, AnswersAreOfAllInputsWhereLayersAreOfSome)
{
    const ModelPtr model = shared(sampleModel());
    const InputSet inputs = labelledPictures(model, "images");
    const Comparison all = compare({.model = model}, inputs);
    const Comparison some = compare({.model = model, .execution = {.threads = 3}, .layerInputs = 3}, inputs);
    EXPECT_EQ(all.layerInputs, 12);
    EXPECT_EQ(some.layerInputs, 3);
    EXPECT_EQ(some.inputsUsed, 12);
    EXPECT_EQ(some.task.expectedLoss, all.task.expectedLoss);
    EXPECT_THAT(some.notes, Contains(HasSubstr("the layers on 3")));
    ASSERT_EQ(std::ranges::count(some.findings, Severity::Error, &Finding::severity), 1);
    EXPECT_EQ(some.findings[0].whatIf.value().text(), "recalibrate:5");
}

TEST(Verdict, TheLossGateCountsAnswersAndRefusesPlainValues)
{
    const ModelPtr model = shared(sampleModel());
    const InputSet inputs = labelledPictures(model, "images");
    const Comparison damaged = compare({.model = model}, inputs);
    EXPECT_THAT(failedGates({.mostLoss = 0.05}, *model, damaged), Contains(HasSubstr("--fail-loss 5")));
    EXPECT_THAT(failedGates({.mostLoss = 0.5}, *model, damaged), IsEmpty());
    EXPECT_THAT(failedGates({.mostLoss = 0.01}, *model,
                            compare({.model = model, .whatIfs = {parseWhatIf("recalibrate:5")}}, inputs)),
                IsEmpty());
    EXPECT_THAT(refusalOf([&] {
                    failedGates({.mostLoss = 0.05}, *model,
                                compare({.model = model, .task = TaskKind::Values}, inputs));
                }),
                HasSubstr("no right answers to count"));
}

TEST(Verdict, ABaselineHoldsTheTasksFigure)
{
    const auto reportWith = [](double loss) {
        Json report = parseJson(R"({"kind": "layerscope-report", "format": 1, "nodes": [{"op": "ADD", "tensor": "y"}],
            "layers": [{"node": 0, "op": "ADD", "tensor": "y", "own": {"sqnr_db": 30}}],
            "comparison": {"task": {"kind": "classes", "inputs": 200}}})");
        report["comparison"]["task"]["expected_loss"] = loss;
        return report;
    };
    EXPECT_FALSE(changesSince(reportWith(0.02), reportWith(0.025), {1}).isRegression());
    EXPECT_EQ(changesSince(reportWith(0.02), reportWith(0.11), {1}).worseAnswers,
              "The expected loss went from 2.0 % to 11.0 %.");
}

TEST(Verdict, TheInputsOwnQuantizationIsBlamedAndTried)
{
    const ModelPtr model = doubling({256}, 1, 2.0F / 127);
    const InputSet inputs = arrays(model, {madeBy<float>({256}, [](auto element) { return 0.6 * std::sin(element); })});
    const Finding finding = compare({.model = model}, inputs).findings.at(0);
    EXPECT_EQ(finding.severity, Severity::Error);
    EXPECT_EQ(finding.whatIf.value().text(), "recalibrate:input");
    EXPECT_GT(compare({.model = model, .whatIfs = {parseWhatIf("recalibrate:input")}}, inputs).outputDb, 35);
}

TEST(Verdict, NamesAFewChannelsThatDwarfTheRest)
{
    const ModelPtr wide = [] {
        ModelBuilder builder(&tfLiteFormat, 1);
        const int input = builder.input({ElementType::Float32, {64, 8}});
        const int codes = builder.tensor(ElementType::Int8, perTensorQuantization(300.0F / 127, 0));
        builder.node("QUANTIZE", {input}, {codes});
        const int real = builder.tensor();
        builder.node("DEQUANTIZE", {codes}, {real});
        builder.output(
            builder.apply("MUL", {real, builder.constant(Tensor::of<float>({8}, {1, 1, 1.0F / 300, 1, 1, 1, 1, 1}))}));
        return builder.build();
    }();
    const Tensor values =
        madeBy<float>({64, 8}, [](auto element) { return std::sin(element) * (element % 8 == 2 ? 300 : 1); });
    const Finding finding = compare({.model = wide}, arrays(wide, {values})).findings.at(0);
    EXPECT_EQ(finding.kind, "outlier-channels");
    EXPECT_THAT(finding.message, HasSubstr("channel 2"));
    EXPECT_THAT(finding.remedy, HasSubstr("more bits"));
}

TEST(Verdict, CallsLostBoxesFaintOnlyIfTheyWere)
{
    const auto textOf = [](std::int64_t kept) {
        return answerVerdictText({.task = {.kind = TaskKind::Boxes},
                                  .verdict = AnswerVerdict::Unsure,
                                  .outcomes = {{}, {}},
                                  .expectedLoss = 0.02,
                                  .loss = 0.02,
                                  .boxes = BoxCounts{.kept = kept, .lost = 1}});
    };
    EXPECT_THAT(textOf(2), HasSubstr("a low score"));
    EXPECT_THAT(textOf(49), testing::Not(HasSubstr("a low score")));
}

TEST(Verdict, NoticesABufferOfTheWrongSignOrPitch)
{
    const Shape shape{1, 40, 40, 3};
    const ModelPtr model = doubling(shape, 1, 2);
    const auto pixel = [](std::int64_t element, std::int64_t pitch) {
        const std::int64_t row = element / pitch;
        const std::int64_t column = element % pitch / 3;
        return 128 + 60 * std::sin(static_cast<double>(row) / 5) + 60 * std::cos(static_cast<double>(column) / 4);
    };
    const auto findingsOn = [&](const std::function<double(std::int64_t)>& codeAt) {
        return compare({.model = model}, arrays(model, {madeBy<std::int8_t>(shape, codeAt)})).findings;
    };
    EXPECT_THAT(findingsOn([&](auto element) { return pixel(element, 120) - 128; }), IsEmpty());
    EXPECT_THAT(findingsOn([&](auto element) { return pixel(element, 120); }),
                Contains(Field(&Finding::kind, "input-sign")));
    EXPECT_THAT(findingsOn([&](auto element) { return pixel(element, 144) - 128; }),
                Contains(Field(&Finding::message, HasSubstr("a pitch of 144"))));
    const auto inPaddedPlanes = [&](std::int64_t element) { return pixel(3 * element, 3 * 44) - 128; };
    EXPECT_THAT(findingsOn(inPaddedPlanes),
                Contains(Field(&Finding::message, HasSubstr("NCHW with rows of 44 values"))));
    const auto lightOnDark = [&](std::int64_t element) { return (pixel(element, 120) > 128 ? 235 : 25) - 128; };
    EXPECT_THAT(findingsOn(lightOnDark), IsEmpty());
    const auto chequers = [](std::int64_t element) { return (element / 120 / 5 + element % 120 / 15) % 2 * 100 - 50; };
    EXPECT_THAT(findingsOn(chequers), IsEmpty());
}

TEST(Verdict, AWrongRangeIsNoticedInASmallPictureAndInSomeOfAFolder)
{
    const Shape shape{1, 12, 12, 3};
    const ModelPtr model = doubling(shape, 1.0F / 127, 2.0F / 127);
    const Tensor fitting =
        madeBy<float>(shape, [](auto element) { return std::sin(static_cast<double>(element) / 200); });
    const Tensor raw =
        madeBy<float>(shape, [](auto element) { return 128 + 100 * std::sin(static_cast<double>(element) / 200); });
    const Findings findings = compare({.model = model}, arrays(model, {fitting, raw, raw, fitting})).findings;
    ASSERT_EQ(std::ranges::count(findings, Severity::Error, &Finding::severity), 1);
    EXPECT_EQ(findings[0].kind, "input-range");
    EXPECT_THAT(findings[0].message, HasSubstr("2 of the 4 inputs"));
}

TEST(Verdict, ALayerGoesByTheEndOfItsName)
{
    Model model = *doubling({1}, 1, 1);
    const auto nameFor = [&](std::string name) {
        model.graphs[0].tensors[1].name = std::move(name);
        return layerName(model, {0, 0});
    };
    EXPECT_EQ(nameFor("MobilenetV1/MobilenetV1/Conv2d_12_depthwise/Relu6;MobilenetV1/add_fold"),
              "MobilenetV1/Conv2d_12_depthwise/Relu6");
    EXPECT_EQ(nameFor("596"), "");
}

} // namespace
} // namespace layerscope::test
