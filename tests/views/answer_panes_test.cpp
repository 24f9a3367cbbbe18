#include "engine/report/shown_answer.h"
#include "model/formats/onnx/format.h"
#include "tests/support/model_builder.h"
#include "views/answers/answer_panes.h"
#include "views/common/theme.h"
#include "views/panels/findings_list.h"
#include "views/panels/outputs_panel.h"

#include <QLabel>
#include <QPainter>
#include <gmock/gmock.h>

#include <cmath>

namespace layerscope::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

constexpr int side = 8;

ShownAnswer onBlack(Answer model, Answer reference)
{
    model.isKnown = reference.isKnown = true;
    return {.picture = {side, side, std::vector<std::uint8_t>(std::size_t{3} * side * side)},
            .subject = "this model",
            .model = std::move(model),
            .reference = std::move(reference)};
}

std::string wordsFor(TaskKind kind, const ShownAnswer& answer, AnswerLayout layout = AnswerLayout::SideBySide)
{
    return wordsOf(panesOf({.kind = kind, .labels = {"nothing", "cat", "dog"}}, answer, layout)).toStdString();
}

TEST(AnswerPanes, BoxesAreDrawnWhereTheyAreAndOnlyIfTheyAreSure)
{
    const Box cat{{0.25F, 0.5F, 0.75F, 0.9F}, 1, 0.9F};
    ShownAnswer answer = onBlack({.boxes = {{cat.area, 2, 0.1F}}}, {.boxes = {cat}});
    answer.right = RightAnswer{.boxes = {cat}};
    EXPECT_EQ(wordsFor(TaskKind::Boxes, answer),
              "Reference: 1 box (cat: 0.90). This model: 0 boxes. Labels: 1 box (cat)");
    answer.right.reset();
    EXPECT_EQ(wordsFor(TaskKind::Boxes, answer, AnswerLayout::Overlaid),
              "This model: 0 boxes · Reference, dashed: 1 box (cat: 0.90)");

    const AnswerPanes panes{panesOf({.kind = TaskKind::Boxes}, answer, AnswerLayout::SideBySide).front()};
    QImage image(200, 400, QImage::Format_RGB32);
    QPainter painter(&image);
    paintPanes(painter, image.rect(), panes, darkTheme());
    EXPECT_EQ(image.pixelColor(50, 170), panes[0].boxes[0].colour);
    EXPECT_EQ(image.pixelColor(100, 170), QColor(Qt::black));
}

TEST(AnswerPanes, AnOverlaidMaskMarksThePixelsThatDiffer)
{
    const ShownAnswer answer = onBlack({.mask = Tensor::of<std::int32_t>({2, 2}, {0, 1, 0, 0})},
                                       {.mask = Tensor::of<std::int32_t>({2, 2}, {0, 1, 0, 2})});
    EXPECT_THAT(wordsFor(TaskKind::Mask, answer),
                testing::ContainsRegex(R"(Reference \(cat: 25.*dog: 25.*This model \(cat: 25)"));
    const AnswerPanes panes = panesOf({.kind = TaskKind::Mask}, answer, AnswerLayout::Overlaid);
    ASSERT_EQ(panes.size(), 1);
    EXPECT_EQ(panes[0].picture.pixelColor(1, 6), QColor(Qt::black));
    EXPECT_EQ(panes[0].picture.pixelColor(6, 6), panes[0].legend[0].colour);
    EXPECT_NE(panes[0].picture.pixelColor(6, 1), QColor(Qt::black));
}

TEST(AnswerPanes, ASequenceShowsItsFirstRowThatChanged)
{
    ShownAnswer answer = onBlack({.probabilities = Tensor::of<float>({2, 3}, {1, 0, 0, 0, 0, 1})},
                                 {.probabilities = Tensor::of<float>({2, 3}, {1, 0, 0, 0, 1, 0})});
    answer.picture = {};
    EXPECT_THAT(wordsFor(TaskKind::Classes, answer),
                AllOf(testing::StartsWith("Reference, row 1 (cat"), HasSubstr("This model, row 1 (dog")));
}

TEST(AnswerPanes, ACurveKeepsOneSpikeAmongManyValues)
{
    std::vector<float> values(10'000);
    const Answer flat{.values = Tensor::of({10'000}, values)};
    values[4321] = 7;
    values[17] = NAN;
    EXPECT_THAT(wordsFor(TaskKind::Values, onBlack({.values = Tensor::of({10'000}, values)}, flat)),
                HasSubstr("from 0 to 7"));
}

ModelPtr twoLayers()
{
    ModelBuilder builder(&onnxFormat);
    builder.output(builder.apply("Tanh", {builder.apply("Tanh", {builder.input({ElementType::Float32, {1}})})}));
    builder.graph().nodes[1].name = "<b>last";
    return builder.build();
}

TEST(AnswerPanels, OutputsDoNotTakeAListOfBoxesForScores)
{
    const ModelPtr model = twoLayers();
    Comparison comparison{.outputs = {{.tensor = model->main().outputs[0], .top = {{7, "", 76}}}}, .inputNames = {"a"}};
    comparison.task = {.task = {.kind = TaskKind::Boxes, .boxes = {BoxLayout::Form::Listed}}, .outcomes = {{}}};
    OutputsPanel panel;
    panel.setComparison(model, &comparison);
    QString said;
    for (const QWidget* widget : panel.findChildren<QWidget*>())
        said += widget->accessibleName() + widget->property("text").toString();
    EXPECT_THAT(said.toStdString(), AllOf(HasSubstr("compared as boxes"), Not(HasSubstr("class 7"))));
}

TEST(AnswerPanels, AFindingLeadsToEachOfItsOtherLayers)
{
    FindingsList list;
    list.setPage({.findings = {{.node = 0, .others = {{0, 1}}}}, .model = twoLayers()});
    NodeId picked;
    QObject::connect(&list, &FindingsList::findingPicked, [&](const Finding& finding) { picked = finding.nodeId(); });
    auto* links = list.findChild<QLabel*>("detail");
    EXPECT_THAT(links->text().toStdString(), HasSubstr("#1 (&lt;b&gt;last)"));
    emit links->linkActivated("0");
    EXPECT_EQ(picked.node, 1);
}

} // namespace
} // namespace layerscope::test
