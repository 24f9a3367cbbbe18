#include "app/window/actions.h"
#include "app/workspace/comparison_choices.h"
#include "app/workspace/debugger.h"
#include "engine/input/input_set.h"
#include "model/files/npy.h"
#include "tests/app/window_fixture.h"
#include "tests/support/paths.h"
#include "views/common/chooser.h"
#include "views/common/edged_card.h"
#include "views/panels/findings_list.h"
#include "views/panels/start_page.h"
#include "views/tensor/inspector_panel.h"

#include <QAbstractButton>
#include <QApplication>
#include <QDockWidget>
#include <QFileDialog>
#include <QLabel>
#include <QLineEdit>
#include <QScreen>
#include <QTabBar>
#include <QTabWidget>
#include <QTest>
#include <QTextDocument>
#include <gmock/gmock.h>

#include <set>

namespace layerscope::test {
namespace {

constexpr QSize smallestWindow{900, 520};

bool fitsIn(QSize size, QSize room)
{
    return size.boundedTo(room) == size;
}

class FrameWindow : public WindowTest {
protected:
    void openOnAPicture()
    {
        openSample({{"input", {pathText(samplePath("images/star_1.png"))}},
                    {"reference", {pathText(samplePath("shapes_float.tflite"))}}});
    }

    /// Where the file dialog of that action starts.
    Path startOf(const char* action)
    {
        Path folder;
        onDialog([&](QWidget& dialog) {
            folder = static_cast<QFileDialog&>(dialog).directory().absolutePath().toStdString();
            dialog.close();
        });
        shell.action(action)->trigger();
        return folder;
    }

    QWidget& graph() { return *shell.centralWidget(); }
};

TEST_F(FrameWindow, FitsASmallScreenWhicheverPanelIsShown)
{
    child<StartPage>().setRecentFiles({"a", "b", "c", "d", "e"});
    settle();
    EXPECT_TRUE(fitsIn(shell.minimumSizeHint(), smallestWindow)) << shell.minimumSizeHint().height();
    openOnAPicture();
    shell.resize(smallestWindow);
    workspace.selectNode({0, 5});
    for (const ActionEntry& entry : actionTable()) {
        if (entry.menu != std::string_view("panels") && entry.menu != std::string_view("tensor"))
            continue;
        shell.action(entry.name)->trigger();
        settle();
        EXPECT_EQ(shell.size(), smallestWindow);
        EXPECT_TRUE(fitsIn(shell.minimumSizeHint(), smallestWindow)) << entry.name;
        for (const QDockWidget* dock : shell.findChildren<QDockWidget*>()) {
            const QWidget* panel = static_cast<QTabWidget*>(dock->widget())->currentWidget();
            EXPECT_LE(panel->minimumSizeHint().width(), panel->width()) << panel->accessibleName().toStdString();
        }
    }
}

TEST_F(FrameWindow, ThePanelsShrinkWithTheWindowUntilTheUserSizesThem)
{
    openOnAPicture();
    const QSize before = graph().size();
    shell.resize(1093, 570);
    settle();
    EXPECT_TRUE(fitsIn({380, 270}, graph().size())) << graph().width() << "×" << graph().height();
    shell.resize(1366, 768);
    settle();
    EXPECT_EQ(graph().size(), before);

    const auto& layers = child<QDockWidget>("Layers");
    const QPoint line(layers.geometry().right() + 1, layers.geometry().center().y());
    QTest::mousePress(&shell, Qt::LeftButton, {}, line);
    QTest::mouseRelease(&shell, Qt::LeftButton, {}, line);
    const int chosen = layers.width();
    shell.resize(1700, 900);
    settle();
    EXPECT_EQ(layers.width(), chosen);
}

TEST_F(FrameWindow, APanelTakesTheWholeWindowUntilItIsPutBack)
{
    openOnAPicture();
    const auto& findings = child<FindingsList>();
    const auto sizes = [&] { return std::pair(findings.size(), graph().size()); };
    const auto before = sizes();
    for (const char* back : {"enlarge", "Layers", "Outputs", "graph", "next-group", "reload", "reset-panels"}) {
        shell.action("Findings")->trigger();
        press(Qt::SHIFT | Qt::Key_F12);
        EXPECT_TRUE(fitsIn(shell.size() * 0.75, findings.size())) << back;
        EXPECT_TRUE(findings.isAncestorOf(shell.focusWidget())) << back;
        shell.action(back)->trigger();
        settle();
        EXPECT_TRUE(graph().isVisible()) << back;
        shell.action("Findings")->trigger();
        settle();
        EXPECT_EQ(sizes(), before) << back;
    }
    press(Qt::SHIFT | Qt::Key_F12);
    press(Qt::SHIFT | Qt::Key_F12);
    EXPECT_TRUE(findings.isAncestorOf(shell.focusWidget()));
    QTabBar* tabs = graph().findChild<QTabWidget*>()->tabBar();
    QTest::mouseDClick(tabs, Qt::LeftButton, {}, tabs->tabRect(0).center());
    settle();
    EXPECT_TRUE(fitsIn(shell.size() * 0.75, graph().size()));
}

TEST_F(FrameWindow, TheFocusStartsOnTheFirstFindingAndStaysInItsPanel)
{
    openOnAPicture();
    shell.action("Findings")->trigger();
    EXPECT_NE(dynamic_cast<EdgedCard*>(shell.focusWidget()), nullptr);
    press(Qt::CTRL | Qt::Key_T);
    EXPECT_TRUE(child<FindingsList>().isAncestorOf(shell.focusWidget()));
}

TEST_F(FrameWindow, ArrowsMoveBetweenFindings)
{
    openOnAPicture();
    workspace.setFindings("memory", {{.severity = Severity::Note, .title = "The last one"}});
    shell.action("Findings")->trigger();
    const QWidget* first = shell.focusWidget();
    press(Qt::Key_Down);
    EXPECT_NE(shell.focusWidget(), first);
    EXPECT_NE(dynamic_cast<EdgedCard*>(shell.focusWidget()), nullptr);
    press(Qt::Key_Up);
    EXPECT_EQ(shell.focusWidget(), first);
}

TEST_F(FrameWindow, APageThatAFindingOpenedEndsWithItsSelection)
{
    openOnAPicture();
    auto& panel = child<InspectorPanel>();
    shell.action("Findings")->trigger();
    press(Qt::Key_Return);
    EXPECT_EQ(panel.page(), InspectorPage::Histogram);
    workspace.selectNode({0, 2});
    EXPECT_EQ(panel.page(), InspectorPage::Overview);

    panel.showPage(InspectorPage::Values);
    workspace.selectNode({0, 3});
    EXPECT_EQ(panel.page(), InspectorPage::Values);
    workspace.open(samplePath("shapes_float.onnx"));
    settle();
    EXPECT_EQ(panel.page(), InspectorPage::Overview);
}

TEST_F(FrameWindow, TheLongestChoiceGivesWayInTheToolbar)
{
    openOnAPicture();
    shell.resize(1093, 570);
    const QList<Chooser*> choosers = child<QWidget>("toolbar").findChildren<Chooser*>();
    for (Chooser* chooser : choosers)
        chooser->setChoice(chooser == choosers.back() ? QString(60, 'n') : "float.tflite");
    settle();
    for (const Chooser* chooser : choosers.first(choosers.size() - 1))
        EXPECT_GE(chooser->width(), chooser->compactWidth());
}

TEST_F(FrameWindow, TheSidePanelsComeBackAsWideAsTheyWere)
{
    openOnAPicture();
    auto& layers = child<QDockWidget>("Layers");
    const auto widths = [&] { return std::pair(layers.width(), child<QDockWidget>("Inspector").width()); };
    for (const bool isByHand : {false, true}) {
        if (isByHand) {
            const QPoint line(layers.geometry().right() + 1, layers.geometry().center().y());
            QTest::mouseClick(&shell, Qt::LeftButton, {}, line);
            shell.resizeDocks({&layers}, {380}, Qt::Horizontal);
            settle();
        }
        const auto before = widths();
        for (const char* action : {"Answers", "graph"}) {
            shell.action(action)->trigger();
            settle();
        }
        EXPECT_EQ(widths(), before) << isByHand;
    }
}

TEST_F(FrameWindow, TabCrossesTheToolbarFromLeftToRight)
{
    openOnAPicture();
    const QWidget* toolbar = &child<QWidget>("toolbar");
    child<Chooser>().setFocus();
    std::vector<int> places;
    while (toolbar->isAncestorOf(shell.focusWidget())) {
        places.push_back(shell.focusWidget()->mapTo(&shell, QPoint()).x());
        QTest::keyClick(shell.focusWidget(), Qt::Key_Tab);
    }
    EXPECT_EQ(places.size(), 11);
    EXPECT_TRUE(std::ranges::is_sorted(places));
}

TEST_F(FrameWindow, TabLeadsIntoTheFindingsAndEnterPressesTheirButtons)
{
    openOnAPicture();
    shell.action("Findings")->trigger();
    const QWidget* findings = shell.focusWidget();
    while (shell.focusWidget()->property("text") != "Try it") {
        QTest::keyClick(shell.focusWidget(), Qt::Key_Tab);
        ASSERT_TRUE(shell.focusWidget() != findings && findings->isAncestorOf(shell.focusWidget()));
    }
    press(Qt::Key_Return);
    EXPECT_TRUE(workspace.settings().has("try"));
}

TEST_F(FrameWindow, ATextFieldLeavesTheWindowItsKeys)
{
    openOnAPicture();
    press(Qt::CTRL | Qt::Key_F);
    auto* field = qobject_cast<QLineEdit*>(shell.focusWidget());
    ASSERT_NE(field, nullptr);
    const auto claims = [field](QKeyCombination keys) {
        QKeyEvent offer(QEvent::ShortcutOverride, keys.key(), keys.keyboardModifiers());
        offer.ignore();
        QApplication::sendEvent(field, &offer);
        return offer.isAccepted();
    };
    for (const ActionEntry& entry : actionTable()) {
        for (const QKeySequence& keys : shell.action(entry.name)->shortcuts())
            EXPECT_FALSE(claims(keys[0])) << entry.name;
    }
    EXPECT_TRUE(claims(Qt::CTRL | Qt::Key_V));
    QTest::keyClicks(field, "conv");
    press(Qt::CTRL | Qt::Key_Z);
    EXPECT_EQ(field->text(), "");
}

void expectTabToGoRound(QWidget& dialog)
{
    std::set<const QWidget*> visited;
    for (int count = 0; count < 80; ++count) {
        QTest::keyClick(dialog.focusWidget() == nullptr ? &dialog : dialog.focusWidget(), Qt::Key_Tab);
        visited.insert(dialog.focusWidget());
    }
    for (const QAbstractButton* button : dialog.findChildren<QAbstractButton*>()) {
        if (button->isVisible() && button->isEnabled() && !button->autoExclusive()) {
            EXPECT_TRUE(visited.contains(button)) << button->text().toStdString();
        }
    }
}

void expectALetterForEachField(const QWidget& dialog)
{
    std::set<QKeySequence> letters;
    for (const QWidget* widget : dialog.findChildren<QWidget*>()) {
        const auto* label = qobject_cast<const QLabel*>(widget);
        const bool isCaption = label != nullptr ? label->buddy() != nullptr : widget->inherits("QAbstractButton");
        const QString text = widget->property("text").toString();
        if (!isCaption || !widget->isVisible() || Qt::mightBeRichText(text))
            continue;
        if (const QKeySequence letter = QKeySequence::mnemonic(text); !letter.isEmpty()) {
            EXPECT_TRUE(letters.insert(letter).second) << text.toStdString();
        } else {
            EXPECT_EQ(label, nullptr) << text.toStdString();
        }
    }
}

TEST_F(FrameWindow, EveryDialogFitsASmallScreenAndIsWorkedByKeyboard)
{
    openOnAPicture();
    shell.resize(smallestWindow);
    workspace.selectNode({0, 5});
    for (const char* action : {"edit-input", "report", "extract", "against-runtime", "repair", "mixed-precision",
                               "note", "threads", "change-value", "limits", "keys"}) {
        SCOPED_TRACE(action);
        bool wasShown = false;
        onDialog([&](QWidget& dialog) {
            wasShown = true;
            EXPECT_TRUE(fitsIn(dialog.minimumSizeHint(), smallestWindow));
            EXPECT_TRUE(fitsIn(dialog.size(), shell.screen()->availableSize().expandedTo(smallestWindow)));
            expectTabToGoRound(dialog);
            expectALetterForEachField(dialog);
            QTest::keyClick(dialog.focusWidget(), Qt::Key_Escape);
            EXPECT_FALSE(dialog.isVisible());
            dialog.close();
        });
        shell.action(action)->trigger();
        settle();
        EXPECT_TRUE(wasShown);
    }
}

TEST_F(FrameWindow, ANoteIsSavedFromTheKeyboard)
{
    openOnAPicture();
    workspace.selectNode({0, 5});
    onDialog([](QWidget& dialog) {
        QTest::keyClicks(dialog.focusWidget(), "clips");
        QTest::keyClick(dialog.focusWidget(), Qt::Key_Return, Qt::ControlModifier);
        dialog.close();
    });
    press(Qt::CTRL | Qt::Key_N);
    EXPECT_EQ(workspace.settings().text("note"), "5=clips");
}

TEST_F(FrameWindow, FileDialogsStartAtWhatIsOpen)
{
    choose("An int8 model with a fault");
    const Path sample = workspace.model()->path.parent_path();
    EXPECT_EQ(startOf("input"), sample / "images");
    EXPECT_EQ(startOf("against-twin"), sample);
    // The sample lies in the cache, which is no place for the user's own files.
    EXPECT_NE(startOf("open"), sample);
    EXPECT_NE(startOf("save-as"), sample);

    onDialog([](QWidget& dialog) { static_cast<QDialog&>(dialog).accept(); });
    choose("Choose a folder of inputs");
    EXPECT_EQ(workspace.inputs()->names.size(), 12);

    workspace.open(samplePath("shapes_float.onnx"));
    settle();
    for (const char* action : {"open", "input", "input-folder", "against-trace", "save-as"})
        EXPECT_EQ(startOf(action), workspace.model()->path.parent_path()) << action;
}

TEST_F(FrameWindow, TheDebuggerStepsOnATracesOwnInput)
{
    const Tensor fed = readNpy(sourcePath("tests/data/sample_expected/input_int8.npy"));
    open({{"model", {pathText(samplePath("shapes_int8.tflite"))}}});
    ASSERT_TRUE(workspace.ensureInputs());
    const int input = workspace.model()->main().inputs.front();
    const ScratchFolder trace;
    std::filesystem::copy(sourcePath("tests/data/sample_expected/input_int8.npy"),
                          trace / ("t" + std::to_string(input) + ".npy"));

    compareWith(workspace, "trace", pathText(trace.path()));
    settle();
    press(Qt::Key_F10);
    EXPECT_EQ(workspace.inputs()->names.front(), "the trace's own input");
    EXPECT_TRUE(std::ranges::equal(workspace.debugger().tensors()({0, input}, {}).bytes(), fed.bytes()));

    compareWith(workspace);
    settle();
    EXPECT_TRUE(workspace.inputs()->isNoise);
}

} // namespace
} // namespace layerscope::test
