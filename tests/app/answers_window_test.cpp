#include "engine/compare/comparison.h"
#include "model/base/text.h"
#include "tests/app/run_program.h"
#include "tests/app/window_fixture.h"
#include "tests/support/paths.h"
#include "views/answers/answer_gallery.h"
#include "views/answers/answers_panel.h"
#include "views/answers/repair_dialog.h"
#include "views/common/chooser.h"
#include "views/panels/layer_list.h"
#include "views/summary/summary_panel.h"

#include <QApplication>
#include <QComboBox>
#include <QLabel>
#include <QLineEdit>
#include <QMenu>
#include <QPushButton>
#include <QTest>
#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

namespace layerscope::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::StartsWith;

/// The sample's pictures, in a subfolder for each class.
Path classFolders(const ScratchFolder& scratch)
{
    for (const auto& entry : std::filesystem::directory_iterator(samplePath("images"))) {
        const std::string name = pathText(entry.path().filename());
        const Path folder = scratch / "set" / name.substr(0, name.find('_'));
        create_directories(folder);
        copy_file(entry.path(), folder / name);
    }
    return scratch / "set";
}

class AnswersWindow : public WindowTest {
protected:
    AnswersWindow() { copy_file(samplePath("shapes_int8.tflite"), model); }

    void openAnswers(const Path& input = samplePath("images/star_1.png"))
    {
        open({{"model", {pathText(model)}},
              {"reference", {pathText(samplePath("shapes_float.tflite"))}},
              {"labels", {pathText(samplePath("labels.txt"))}},
              {"input", {pathText(input)}}});
        choose("Answers");
    }

    std::string textOf(const char* label) { return child<QLabel>(label).text().toStdString(); }
    std::string drawn() { return wordsOf(child<AnswersPanel>().panes()).toStdString(); }

    ScratchFolder scratch;
    Path model = scratch / "net.tflite";
};

TEST_F(AnswersWindow, ShowsThePictureAndFollowsWhatIsTried)
{
    openAnswers();
    EXPECT_THAT(textOf("verdict"), StartsWith("The answers get worse: star became triangle"));
    EXPECT_THAT(drawn(), AllOf(HasSubstr("Reference (star"), HasSubstr("This model (triangle")));
    const QImage file(QString::fromStdString(pathText(samplePath("images/star_1.png"))));
    EXPECT_EQ(child<AnswersPanel>().panes().at(0).picture, file.convertToFormat(QImage::Format_RGB32));
    click("Try it");
    EXPECT_THAT(drawn(), HasSubstr("This model (star"));
    EXPECT_THAT(textOf("figures"), HasSubstr("triangle became star"));
}

TEST_F(AnswersWindow, TakesTheRoomOfTheSidePanelsUntilOneIsWanted)
{
    openAnswers();
    EXPECT_EQ(child<AnswersPanel>().width(), shell.width());
    choose("Tensor");
    EXPECT_FALSE(child<AnswersPanel>().isVisible());
    EXPECT_TRUE(child<LayerList>().isVisible());
    choose("Answers");
    press(Qt::Key_F10);
    EXPECT_FALSE(child<AnswersPanel>().isVisible());
}

TEST_F(AnswersWindow, TheGalleryLoadsTheWorstInputsByClickAndByKey)
{
    openAnswers(samplePath("images"));
    const std::vector<InputOutcome> changed = workspace.comparison()->task.changed();
    auto& gallery = child<AnswerGallery>();
    ASSERT_GE(changed.size(), 2);
    ASSERT_EQ(gallery.model()->rowCount(), changed.size());
    const QModelIndex worst = gallery.model()->index(0, 0);
    EXPECT_FALSE(worst.data(Qt::DecorationRole).value<QImage>().isNull());
    QTest::mouseClick(gallery.viewport(), Qt::LeftButton, {}, gallery.visualRect(worst).center());
    settle();
    EXPECT_EQ(workspace.comparison()->shownInput, changed[0].input);
    QTest::keyClick(&gallery, Qt::Key_Down);
    QTest::keyClick(&gallery, Qt::Key_Return);
    settle();
    EXPECT_EQ(workspace.settings().text("pick"), std::to_string(changed[1].input));
    EXPECT_THAT(drawn(), HasSubstr("This model (" + workspace.comparison()->task.task.nameOf(changed[1].said)));
}

TEST_F(AnswersWindow, LabelsAndTheTaskCanBeChosen)
{
    openAnswers(classFolders(scratch));
    answerDialog(QString::fromStdString(pathText(scratch / "set")));
    shell.action("truth-folder")->trigger();
    settle();
    EXPECT_THAT(textOf("figures"), HasSubstr("By the labels, top-1"));
    EXPECT_THAT(drawn(), StartsWith("Labelled circle"));
    shell.action("no-truth")->trigger();
    QMenu* tasks = child<AnswersPanel>().taskChooser().menu();
    emit tasks->aboutToShow();
    tasks->actions().back()->trigger();
    settle();
    EXPECT_THAT(drawn(), HasSubstr("6 values"));
    EXPECT_THAT(failures, IsEmpty());
}

TEST_F(AnswersWindow, AFloatModelAloneShowsItsOwnAnswer)
{
    open({{"model", {pathText(samplePath("shapes_float.onnx"))}},
          {"labels", {pathText(samplePath("labels.txt"))}},
          {"input", {pathText(samplePath("images/star_1.png"))}}});
    choose("Answers");
    EXPECT_THAT(drawn(), AllOf(HasSubstr("This model (star"), Not(HasSubstr("Reference"))));
}

TEST_F(AnswersWindow, NoiseIsNotShownForTheInputThatATraceLacks)
{
    open({{"model", {pathText(model)}}});
    shell.openFiles({sourcePath("tests/data/sample_expected/trace")}, false);
    settle();
    choose("Answers");
    EXPECT_THAT(drawn(), AllOf(StartsWith("Reference ("), HasSubstr("Device (")));
}

TEST_F(AnswersWindow, ARepairLeadsFromOnePictureToAFileThatSaysStar)
{
    openAnswers();
    click("Next steps");
    click("Repair…");
    click("&Repair");
    EXPECT_FALSE(exists(scratch / "net_repaired.tflite")) << "one input is too few";
    click("&Use its folder");
    click("&Repair");
    EXPECT_THAT(textOf("status"), StartsWith("Saved in"));
    answerQuestion(QMessageBox::Yes);
    click("&Repair");
    EXPECT_THAT(textOf("status"), StartsWith("Saved in")) << "other choices may be tried on the same new file";
    click("&Open the new file");
    EXPECT_EQ(workspace.model()->path, scratch / "net_repaired.tflite");
    EXPECT_TRUE(child<SummaryPanel>().isVisible());
    choose("Answers");
    EXPECT_THAT(drawn(), HasSubstr("This model (star"));
    EXPECT_THAT(child<SummaryPanel>().page().headline.lines, testing::Contains(HasSubstr("both say star")));
    EXPECT_EQ(readFile(model), readFile(samplePath("shapes_int8.tflite")));
}

TEST_F(AnswersWindow, ARepairGoesToTheTypedNameAndAsksBeforeItReplaces)
{
    openAnswers();
    choose("Repair");
    EXPECT_THAT(textOf("scales"), HasSubstr("may change the scales"));
    click("&Use its folder");
    writeFile(scratch / "typed.tflite", "kept");
    for (QLineEdit* field : child<RepairDialog>().findChildren<QLineEdit*>()) {
        if (field->accessibleName() == "Save as") {
            field->selectAll();
            QTest::keyClicks(field, "typed.tflite");
        }
    }
    answerQuestion(QMessageBox::No);
    click("&Repair");
    EXPECT_EQ(readFile(scratch / "typed.tflite"), "kept");
    answerQuestion(QMessageBox::Yes);
    click("&Repair");
    EXPECT_NE(readFile(scratch / "typed.tflite"), "kept");
    EXPECT_FALSE(exists(scratch / "net_repaired.tflite"));

    writeFile(scratch / "typed.tflite", "the first repair");
    answerQuestion(QMessageBox::No);
    click("&Repair");
    EXPECT_EQ(readFile(scratch / "typed.tflite"), "the first repair");
}

TEST(AnswerGallery, LongNamesLeaveRoomForWhatTheAnswerBecame)
{
    const QFontMetrics metrics(QApplication::font());
    const QSize room(metrics.horizontalAdvance("became an ocelot"), 2 * metrics.lineSpacing());
    EXPECT_EQ(fittedOutcome("cat became dog", metrics, room), "cat became dog");
    EXPECT_TRUE(fittedOutcome("cougar, puma, catamount, mountain lion, painter became lynx", metrics, room)
                    .endsWith("…\nbecame lynx"));
}

TEST_F(AnswersWindow, WhatIsTriedCanBeSaved)
{
    openAnswers();
    click("Try it");
    answerDialog(QString::fromStdString(pathText(scratch / "tried.tflite")));
    choose("Save model as");
    EXPECT_THAT(textOf("status"), StartsWith("Saved in"));
    const ProgramOutput output = runProgram({"compare", pathText(scratch / "tried.tflite"), "--reference",
                                             pathText(samplePath("shapes_float.tflite")), "--input",
                                             pathText(samplePath("images/star_1.png")), "--json"});
    EXPECT_EQ(parseJson(output.out)["task"]["agreement"], 1);
}

TEST_F(AnswersWindow, OpeningTheNewFileDoesNotAskAboutWhatCarriesOver)
{
    openAnswers();
    workspace.setOption(option::input, {pathText(samplePath("images"))});
    workspace.setOption(option::sram, {"1M"});
    workspace.setOption(option::whatIf, {"float:5"});
    settle();
    answerDialog(QString::fromStdString(pathText(scratch / "first.tflite")));
    choose("Save model as");
    ASSERT_TRUE(shell.isWindowModified());
    click("&Open the new file");
    EXPECT_EQ(workspace.model()->path, scratch / "first.tflite");
    EXPECT_EQ(workspace.settings().text(option::sram), "1M");
}

TEST(RepairDialog, CancelStopsTheWorkAndLeavesTheDialogOpen)
{
    RepairDialog dialog({.isOnlyTried = true,
                         .write = [](const RepairChoices&, const Progress& progress) -> Repair {
                             for (;;)
                                 progress.report("Searching", 0);
                         }},
                        nullptr);
    dialog.show();
    QTest::keyClick(&dialog, Qt::Key_Escape);
    EXPECT_TRUE(dialog.isVisible());
    EXPECT_EQ(dialog.findChild<QLabel*>("status")->text(), "Cancelled.");
    QTest::keyClick(&dialog, Qt::Key_Escape);
    EXPECT_FALSE(dialog.isVisible());
}

TEST_F(AnswersWindow, ARepairThatHelpsNothingLeavesNoFileAndOffersMore)
{
    open({{"model", {pathText(sourcePath("docs/examples/detector/int8.tflite"))}},
          {"reference", {pathText(sourcePath("docs/examples/detector/float.tflite"))}},
          {"input", {pathText(sourcePath("docs/examples/detector/images"))}}});
    choose("Repair");
    answerDialog(QString::fromStdString(pathText(scratch / "new.tflite")));
    click("C&hoose…");
    click("&Repair");
    EXPECT_THAT(textOf("status"), AllOf(StartsWith("No remedy helps"), HasSubstr("Raise")));
    EXPECT_FALSE(exists(scratch / "new.tflite"));

    auto& raise = *child<RepairDialog>().findChild<QComboBox*>();
    raise.setCurrentIndex(2);
    click("&Repair");
    EXPECT_THAT(textOf("status"), StartsWith("Saved in"));
    EXPECT_TRUE(exists(scratch / "new.tflite"));
    raise.setCurrentIndex(1);
    for (const QPushButton* button : child<RepairDialog>().findChildren<QPushButton*>())
        EXPECT_EQ(button->isDefault(), button->text() == "&Repair") << "the file is not of the new choices";

    const std::string saved = readFile(scratch / "new.tflite");
    raise.setCurrentIndex(0);
    answerQuestion(QMessageBox::Yes);
    click("&Repair");
    EXPECT_EQ(readFile(scratch / "new.tflite"), saved) << "a search in vain must leave the earlier repair";
}

class AnswersReport : public testing::Test {
protected:
    std::string report(const std::string& name, const Path& input, std::vector<std::string> arguments = {}) const
    {
        arguments.insert(arguments.begin(),
                         {"report", pathText(samplePath("shapes_int8.tflite")), "--reference",
                          pathText(samplePath("shapes_float.tflite")), "--labels", pathText(samplePath("labels.txt")),
                          "--input", pathText(input), "-o", pathText(scratch / name)});
        const ProgramOutput output = runProgram(arguments);
        EXPECT_EQ(output.status, ExitStatus::Done) << output.err;
        return readFile(scratch / name);
    }

    ScratchFolder scratch;
    Path star = samplePath("images/star_1.png");
};

TEST_F(AnswersReport, LeadsWithTheAnswersAndEndsWithTheLayers)
{
    const std::string page = report("r.html", samplePath("images"));
    const std::string answers = page.substr(0, page.find("<section id=\"findings\""));
    EXPECT_THAT(answers, AllOf(HasSubstr("The answers get worse"), HasSubstr("<img alt=\"circle_1.png"),
                               HasSubstr("star became triangle")));
    EXPECT_EQ(page.rfind("<section"), page.find("<section id=\"layers\""));
    EXPECT_THAT(report("r.md", star), HasSubstr("| 5 | block2/depthwise | DEPTHWISE"));
    EXPECT_THAT(report("r.html", star, {"--omit", "answers"}), Not(HasSubstr("id=\"answers\"")));
}

TEST_F(AnswersReport, WithoutTheInputsItHasNoPictureAndNoInputsAnswer)
{
    for (const Path& input : {star, samplePath("images")}) {
        for (const char* part : {"values", "model"}) {
            const std::string page = report("r.html", input, {"--omit", part, "--try", "recalibrate:5"});
            EXPECT_THAT(page.substr(0, page.find("<section id=\"findings\"")), Not(HasSubstr("<img")));
            EXPECT_THAT(page, Not(HasSubstr("became")));
            EXPECT_THAT(report("r.json", input, {"--omit", part}),
                        AllOf(Not(HasSubstr("became")), HasSubstr("expected_loss")));
        }
    }
}

TEST_F(AnswersReport, WithoutNamesItHasNoClassOfTheModelOrOfTheLabels)
{
    const Path set = classFolders(scratch);
    create_directory(set / "hexagon");
    copy_file(star, set / "hexagon/odd.png");
    for (const char* name : {"r.md", "r.json"}) {
        EXPECT_THAT(report(name, set, {"--truth", pathText(set)}), AllOf(HasSubstr("hexagon"), HasSubstr("triangle")));
        EXPECT_THAT(report(name, set, {"--truth", pathText(set), "--omit", "names"}),
                    Not(testing::ContainsRegex("hexagon|triangle|circle|odd\\.png|block2")));
    }
}

TEST_F(AnswersReport, ABundleKeepsItsLabels)
{
    const Path set = classFolders(scratch);
    writeFile(scratch / "truth.csv", "star_1.png,star\nring_1.png,ring\n");
    for (const auto& [truth, labelled] : {std::pair(set, 12), {scratch / "truth.csv", 2}}) {
        report("b.zip", set, {"--truth", pathText(truth)});
        const ProgramOutput reopened = runProgram({"compare", pathText(scratch / "b.zip"), "--json"});
        EXPECT_THAT(reopened.err, Not(HasSubstr("has changed")));
        const Json task = parseJson(reopened.out)["task"];
        EXPECT_EQ(task["labelled"], labelled);
        EXPECT_EQ(task["reference_score"], 1);
    }
}

} // namespace
} // namespace layerscope::test
