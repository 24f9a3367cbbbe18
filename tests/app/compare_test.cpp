#include "app/commands/command_line.h"
#include "engine/compare/comparison.h"
#include "tests/app/run_program.h"
#include "tests/app/window_fixture.h"
#include "tests/support/paths.h"
#include "views/panels/findings_list.h"
#include "views/panels/mixed_precision_dialog.h"
#include "views/panels/outputs_panel.h"
#include "views/plots/error_chart.h"

#include <QAbstractButton>
#include <QLabel>
#include <QPainter>
#include <QPlainTextEdit>
#include <QTest>
#include <QTreeWidget>
#include <gmock/gmock.h>
#include <nlohmann/json.hpp>
#include <sstream>

namespace layerscope::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

std::string sample(const Path& name)
{
    return samplePath(name).string();
}

ProgramOutput compareSample(const std::vector<std::string>& more, const Path& model = "shapes_int8.tflite")
{
    std::vector<std::string> arguments{"compare", sample(model), "--input", sample("images/star_1.png")};
    arguments.insert(arguments.end(), more.begin(), more.end());
    return runProgram(arguments);
}

TEST(CompareCommand, JsonHasTheKeysThatScriptsRelyOn)
{
    const Json document = parseJson(compareSample({"--json", "--reference", sample("shapes_float.tflite")}).out);
    const Json& layer = document["layers"][5];
    EXPECT_EQ(layer["node"], 5);
    EXPECT_EQ(layer["tensor"], "block2/depthwise");
    EXPECT_EQ(layer["tensor_index"], 37);
    for (const char* key : {"sqnr_db", "mse", "max_abs", "cosine"})
        EXPECT_TRUE(layer["total"][key].is_number() && layer["own"][key].is_number()) << key;
    const Json& finding = document["findings"][0];
    EXPECT_EQ(finding["severity"], "error");
    EXPECT_EQ(finding["kind"], "clipping");
    EXPECT_EQ(finding["node"], 5);
    EXPECT_EQ(finding["try"], "recalibrate:5");
}

TEST(CompareCommand, ChecksSetTheExitStatus)
{
    EXPECT_EQ(compareSample({}).status, ExitStatus::Done);
    EXPECT_EQ(compareSample({"--fail-on", "error"}).status, ExitStatus::CheckFailed);
    EXPECT_EQ(compareSample({"--fail-on", "error", "--try", "recalibrate:5"}).status, ExitStatus::Done);
    EXPECT_EQ(compareSample({"--fail-below", "200"}).status, ExitStatus::CheckFailed);
    EXPECT_EQ(compareSample({"--fail-below", "-20"}).status, ExitStatus::Done);
    EXPECT_EQ(
        compareSample({"--fail-on", "error", "--reference", sample("shapes_float.onnx")}, "shapes_qdq.onnx").status,
        ExitStatus::Done);
}

void expectUnchecked(const ProgramOutput& output, const std::string& why)
{
    EXPECT_EQ(output.status, ExitStatus::BadInput);
    EXPECT_THAT(output.err, testing::AllOf(HasSubstr("could not be checked"), HasSubstr(why)));
}

TEST(CompareCommand, AGateThatCouldNotCheckDoesNotPass)
{
    const std::string model = sample("shapes_int8.tflite");
    expectUnchecked(runProgram({"compare", model, "--fail-on", "error"}), "noise");
    expectUnchecked(runProgram({"compare", model, "--fail-below", "-50"}), "noise");

    const ScratchFolder folder;
    copy_file(samplePath("images/star_1.png"), folder / "good.png");
    writeFile(folder / "bad.png", "no picture");
    const std::string inputs = pathText(folder.path());
    expectUnchecked(runProgram({"compare", model, "--input", inputs, "--fail-below", "-50"}), "bad.png");
    expectUnchecked(compareSample({"--simulate", "int8", "--calibration-input", inputs, "--fail-below", "-50"},
                                  "shapes_float.onnx"),
                    "bad.png");
    const ProgramOutput withoutGate = runProgram({"compare", model, "--input", inputs});
    EXPECT_EQ(withoutGate.status, ExitStatus::Done);
    EXPECT_THAT(withoutGate.err, HasSubstr("bad.png"));
}

TEST(CompareCommand, AGuessAboutThePicturesDoesNotDecideAFloor)
{
    std::vector<std::string> command{"compare",      sample("shapes_float.tflite"),
                                     "--input",      sample("images/star_1.png"),
                                     "--simulate",   "int8",
                                     "--fail-below", "90"};
    expectUnchecked(runProgram(command), "--normalize imagenet");
    command.insert(command.end(), {"--normalize", "signed"});
    EXPECT_EQ(runProgram(command).status, ExitStatus::Done);
}

TEST(CommandLine, AnOptionTakesEffectOrIsSaidToHaveNone)
{
    const auto notesOf = [](const std::vector<std::string>& more) { return compareSample(more).err; };
    EXPECT_THAT(notesOf({"--threads", "1", "--normalize", "unit", "--memory-budget", "1G"}),
                testing::Not(HasSubstr("no effect")));
    for (const auto& [name, value] : {std::pair("--raise-to", "float"),
                                      {"--calibration", "mse"},
                                      {"--seed", "3"},
                                      {"--break", "op=ADD"},
                                      {"--target", "gpu"},
                                      {"--colour-by", "macs"}})
        EXPECT_THAT(notesOf({name, value}), HasSubstr(name + std::string(" had no effect")));
    EXPECT_THAT(runProgram({"info", sample("shapes_int8.tflite"), "--try", "float:5"}).err,
                HasSubstr("--try had no effect"));
    EXPECT_EQ(compareSample({"--memory-budget", "banana"}).status, ExitStatus::BadInput);
}

TEST(CommandLine, AFailedWriteToStandardOutputIsAFailure)
{
    std::ostream broken(nullptr);
    std::ostringstream err;
    const Console console{broken, err};
    const Invocation info = parseCommandLine({"info", sample("shapes_int8.tflite")}, console);
    EXPECT_EQ(execute(info.command.value(), info.settings, console), ExitStatus::BadInput);
    EXPECT_THAT(err.str(), HasSubstr("standard output"));
    EXPECT_EQ(parseCommandLine({"--help"}, console).finished, ExitStatus::BadInput);
}

TEST(CompareCommand, SaysWhatItCannotDo)
{
    EXPECT_THAT(compareSample({}, "shapes_float.onnx").err, HasSubstr("nothing to compare it with"));
    EXPECT_EQ(compareSample({"--fail-below", "20"}, "shapes_float.onnx").status, ExitStatus::BadInput);
    EXPECT_THAT(compareSample({"--try", "per-channel:5"}).err, HasSubstr("compare with a float twin"));
    EXPECT_THAT(compareSample({"--try", "float:20"}).err, HasSubstr("only 20 nodes"));
    EXPECT_THAT(compareSample({"--simulate", "int8", "--trace", "x"}).err, HasSubstr("only one of"));
}

TEST(CompareCommand, RunBreaksOnItsFigures)
{
    const ProgramOutput output = runProgram(
        {"run", sample("shapes_int8.tflite"), "--input", sample("images/star_1.png"), "--break", "sqnr<15", "--json"});
    EXPECT_EQ(parseJson(output.out)["stopped_at"], 5);
}

class AnalysisWindow : public WindowTest {
protected:
    void openStar(const Path& input = "images/star_1.png")
    {
        open({{"model", {sample("shapes_int8.tflite")}}, {"input", {sample(input)}}});
    }

    std::string findingsText()
    {
        QStringList texts;
        for (const QLabel* label : child<FindingsList>().widget()->findChildren<QLabel*>())
            texts << label->text();
        return texts.join('\n').toStdString();
    }
};

TEST_F(AnalysisWindow, TryItRecoversTheOutputAndUndoTakesItBack)
{
    openStar();
    EXPECT_EQ(workspace.selection().node, 5);
    EXPECT_THAT(findingsText(), HasSubstr("#5 (block2/depthwise) clips"));
    const double before = *workspace.comparison()->outputDb;
    click("Try it");
    EXPECT_GT(*workspace.comparison()->outputDb, before + 10);
    EXPECT_THAT(findingsText(),
                HasSubstr("Trying “Recalibrate” on #5: class 2 became class 3, and the output goes from"));
    press(Qt::CTRL | Qt::Key_Z);
    EXPECT_EQ(workspace.comparison()->outputDb, before);
    EXPECT_THAT(failures, IsEmpty());
}

TEST_F(AnalysisWindow, ATraceIsComparedOnItsOwnInput)
{
    open({{"model", {sample("shapes_int8.tflite")}},
          {"trace", {pathText(sourcePath("tests/data/text/shapes_serial.log"))}}});
    ASSERT_TRUE(workspace.comparison());
    EXPECT_EQ(workspace.comparison()->inputNames.front(), "the trace's own input");
}

TEST_F(AnalysisWindow, AFloatModelIsOneClickFromTheLayersThatNeedMoreBits)
{
    open({{"model", {sample("shapes_float.onnx")}}, {"input", {sample("images")}}});
    click("Which layers need 16 bits?");
    EXPECT_EQ(workspace.settings().text("simulate"), "int8");
    QStringList texts;
    for (const QLabel* label : child<MixedPrecisionDialog>().findChildren<QLabel*>())
        texts << label->text();
    EXPECT_THAT(texts.join('\n').toStdString(), testing::ContainsRegex("(Raising|The output is at) [0-9]+"));
}

TEST_F(AnalysisWindow, DroppedFilesBecomeTheOtherSide)
{
    openSample();
    shell.openFiles({samplePath("shapes_float.tflite")}, false);
    settle();
    EXPECT_EQ(workspace.comparison()->kind, ComparisonKind::ReferenceModel);
    shell.openFiles({sourcePath("tests/data/sample_expected/trace")}, false);
    settle();
    EXPECT_EQ(workspace.comparison()->kind, ComparisonKind::Device);
    press(Qt::CTRL | Qt::Key_B);
    EXPECT_EQ(workspace.comparison()->kind, ComparisonKind::FloatShadow);
}

TEST_F(AnalysisWindow, TheChartPicksLayersAndPaintsForReports)
{
    openStar();
    QTest::keyClick(&child<ErrorChart>(), Qt::Key_Right);
    EXPECT_EQ(workspace.selection().node, 6);

    QImage image(600, 240, QImage::Format_RGB32);
    QPainter painter(&image);
    paintErrorChart(painter, image.size(), {workspace.model(), workspace.comparison()}, lightTheme());
    const std::span pixels(reinterpret_cast<const QRgb*>(image.constBits()), 600 * 240);
    EXPECT_GT(std::ranges::count(pixels, lightTheme().error.rgb()), 50);
}

TEST_F(AnalysisWindow, ALayersWorstInputIsOneClickAway)
{
    openStar("images");
    auto* table = child<OutputsPanel>().widget()->findChild<QTreeWidget*>();
    const std::size_t worst = workspace.comparison()->layers[7].worstInput;
    emit table->itemClicked(table->topLevelItem(7), 0);
    settle();
    EXPECT_EQ(workspace.comparison()->shownInput, worst);
    EXPECT_EQ(workspace.comparison()->inputsUsed, 12);
    EXPECT_EQ(workspace.selection().node, 7);
}

TEST_F(AnalysisWindow, ASuggestionCanBeTried)
{
    openStar();
    press(Qt::CTRL | Qt::Key_M);
    auto& dialog = child<MixedPrecisionDialog>();
    EXPECT_THAT(dialog.findChild<QPlainTextEdit*>()->toPlainText().toStdString(),
                HasSubstr(R"(denylisted_nodes=["block2/depthwise", "block2/project"])"));
    for (QAbstractButton* button : dialog.findChildren<QAbstractButton*>()) {
        if (button->text() == "&Try it")
            button->click();
    }
    settle();
    EXPECT_THAT(workspace.comparison()->whatIfs, ElementsAre("int16:5"));
}

} // namespace
} // namespace layerscope::test
