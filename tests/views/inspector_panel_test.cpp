#include "model/tensor/convert.h"
#include "tests/support/paths.h"
#include "views/common/job.h"
#include "views/plots/histogram_plot.h"
#include "views/tensor/heat_view.h"
#include "views/tensor/inspector_panel.h"
#include "views/tensor/memory_view.h"
#include "views/tensor/raw_dump_dialog.h"

#include <QAbstractItemModelTester>
#include <QBuffer>
#include <QComboBox>
#include <QHeaderView>
#include <QLabel>
#include <QLineEdit>
#include <QListWidget>
#include <QPainter>
#include <QSpinBox>
#include <QSvgGenerator>
#include <QTabBar>
#include <QTableView>
#include <QTest>
#include <QToolButton>
#include <gmock/gmock.h>

#include <filesystem>
#include <numeric>

namespace layerscope {
namespace {

using testing::AllOf;
using testing::HasSubstr;

void settle()
{
    QApplication::processEvents();
    ASSERT_TRUE(QTest::qWaitFor([] { return !Job::anyRunning(); }, 30000));
    QApplication::processEvents();
}

template <class Widget>
Widget& named(const QWidget& parent, const QString& name)
{
    for (Widget* widget : parent.findChildren<Widget*>()) {
        if (widget->isVisible() && (widget->accessibleName() == name || widget->objectName() == name))
            return *widget;
    }
    fail("nothing visible is named {}", name.toStdString());
}

std::string visibleText(const QWidget& parent)
{
    std::string text;
    for (const QLabel* label : parent.findChildren<QLabel*>())
        text += label->isVisible() ? label->text().toStdString() + "\n" : "";
    return text;
}

void choose(QComboBox& box, const QString& item)
{
    QTest::keyClick(&box, Qt::Key_Home);
    for (int step = 0; step < box.count() && !box.currentText().contains(item); ++step)
        QTest::keyClick(&box, Qt::Key_Down);
    ASSERT_TRUE(box.currentText().contains(item)) << item.toStdString();
    settle();
}

void type(QLineEdit& edit, const QString& text)
{
    edit.selectAll();
    QTest::keyClicks(&edit, text);
    settle();
}

TensorSubjectPtr subjectOf(const Tensor& values, const Tensor& reference = {})
{
    BufferLayout planar{
        .type = values.type(), .shape = values.shape(), .shapeOrder = AxisOrder::Nhwc, .border = Border::tidl(1, 1)};
    return std::make_shared<const TensorSubject>(TensorSubject{
        .name = "<b>relu</b>",
        .spec = values.spec(),
        .buffers = {{LayoutKind::Tidl, planar}},
        .summary = std::make_shared<const TensorSummary>(summarizeTensor(values, reference, AxisOrder::Nhwc))});
}

/// 1×4×6×5, counting up in tenths. Only element 117, [0, 3, 5, 2], is beyond the range.
TensorSubjectPtr clippedSubject()
{
    std::vector<float> values(120);
    for (std::size_t i = 0; i < values.size(); ++i)
        values[i] = i == 117 ? 30 : static_cast<float>(i) / 10;
    const Tensor reference = Tensor::of({1, 4, 6, 5}, values);
    return subjectOf(quantize(reference, ElementType::Int8, perTensorQuantization(0.1F, 0), Ties::ToEven), reference);
}

class TensorPanel : public testing::Test {
protected:
    TensorPanel()
    {
        panel.resize(420, 700);
        panel.show();
        panel.setSubject(clippedSubject());
        settle();
    }

    void openTab(InspectorPage page)
    {
        auto* tabs = panel.findChild<QTabBar*>();
        QTest::mouseClick(tabs, Qt::LeftButton, {}, tabs->tabRect(static_cast<int>(page)).center());
        settle();
        ASSERT_EQ(panel.page(), page);
    }

    InspectorPanel panel;
};

TEST_F(TensorPanel, FitsANarrowDock)
{
    EXPECT_EQ(panel.width(), 420);
    EXPECT_LT(panel.findChild<QTabBar*>()->tabRect(5).right(), 420);
}

TEST_F(TensorPanel, TheOverviewStartsAtTheLargestError)
{
    EXPECT_THAT(visibleText(panel),
                AllOf(HasSubstr("<b>relu</b>"), HasSubstr("-12.8 … 12.7"), HasSubstr("0 … 30"),
                      HasSubstr("Channel 2 · the worst of 5"), HasSubstr("[0, 3, 5, 2] = 127 → 12.7, reference 30")));
    EXPECT_EQ(named<HeatView>(panel, "Reference").heat().range, named<HeatView>(panel, "This model").heat().range);
    QTest::mouseClick(&named<QToolButton>(panel, "Next channel"), Qt::LeftButton);
    settle();
    EXPECT_THAT(visibleText(panel), HasSubstr("worst first, 2 of 5"));
}

TEST_F(TensorPanel, TheHeatMapPicksByClickAndKeyAndZooms)
{
    openTab(InspectorPage::Values);
    auto& map = named<HeatView>(panel, "Heat map");
    QTest::mouseClick(&map, Qt::LeftButton, {}, map.rectOf({4, 1}).center().toPoint());
    EXPECT_EQ(positionOf({1, 4, 6, 5}, panel.state().element), (Shape{0, 1, 4, 2}));
    QTest::keyClick(&map, Qt::Key_Down);
    QTest::keyClick(&named<QSpinBox>(panel, "Position on C"), Qt::Key_Up);
    settle();
    EXPECT_THAT(visibleText(panel), HasSubstr("[0, 2, 4, 3] = 83 → 8.3"));
    const double before = map.rectOf({}).width();
    QTest::keyClick(&map, Qt::Key_Plus);
    EXPECT_GT(map.rectOf({}).width(), before);
    choose(named<QComboBox>(panel, "View"), "All channels");
    for (std::int64_t element = 0; element < 120; ++element)
        ASSERT_TRUE(map.heat().grid.cellOf(element)) << element;
}

TEST_F(TensorPanel, TheTableGoesToAnIndexOrAnExtremeInAnyNumberView)
{
    openTab(InspectorPage::Values);
    choose(named<QComboBox>(panel, "View"), "Table");
    auto& table = named<QTableView>(panel, "Table of values");
    const QAbstractItemModelTester tester(table.model(), QAbstractItemModelTester::FailureReportingMode::Fatal);
    const auto current = [&] { return table.currentIndex().data().toString().toStdString(); };
    type(named<QLineEdit>(panel, "Go to index"), "0, 1, 0, 1\r");
    EXPECT_EQ(current(), "3.1");
    choose(named<QComboBox>(panel, "Numbers"), "Hex");
    EXPECT_EQ(current(), "0x1F");
    QTest::mouseClick(&named<QToolButton>(panel, "Go to the maximum"), Qt::LeftButton);
    choose(named<QComboBox>(panel, "Numbers"), "Bits");
    EXPECT_EQ(current(), "01111111");
    choose(named<QComboBox>(panel, "Whose values"), "Difference");
    EXPECT_EQ(current(), "-17.3");
    type(named<QLineEdit>(panel, "Go to index"), "0, 9, 0, 0\r");
    EXPECT_THAT(visibleText(panel), HasSubstr("index 9 on axis 1, expected 0 to 3"));
}

TEST_F(TensorPanel, DraggingAHandlePreviewsARange)
{
    openTab(InspectorPage::Histogram);
    EXPECT_THAT(visibleText(panel), HasSubstr("clips 0.8 %"));
    auto& histogram = named<HistogramPlot>(panel, "Histogram");
    QWidget* plot = histogram.childAt(100, 100);
    const QPoint target(histogram.columnOf(31), 100);
    QTest::mousePress(plot, Qt::LeftButton, {}, {histogram.columnOf(12.7), 100});
    QTest::mouseMove(plot, target);
    QTest::mouseRelease(plot, Qt::LeftButton, {}, target);
    EXPECT_NEAR(named<QLineEdit>(panel, "High end of the range").text().toDouble(), 31, 0.3);
    EXPECT_THAT(visibleText(panel), AllOf(HasSubstr("clips 0 %"), HasSubstr("(now ")));
}

TEST_F(TensorPanel, ChannelsSortAndCarryOverToTheHistogram)
{
    openTab(InspectorPage::Channels);
    auto& table = named<QTableView>(panel, "Channels");
    const QAbstractItemModelTester tester(table.model(), QAbstractItemModelTester::FailureReportingMode::Fatal);
    QHeaderView& header = *table.horizontalHeader();
    QTest::mouseClick(header.viewport(), Qt::LeftButton, {},
                      {header.sectionViewportPosition(header.count() - 1) + 20, 8});
    QTest::mouseClick(table.viewport(), Qt::LeftButton, {}, {10, 10});
    EXPECT_EQ(panel.state().channel, 2);
    openTab(InspectorPage::Histogram);
    EXPECT_EQ(named<QSpinBox>(panel, "Channel").value(), 2);
    EXPECT_THAT(visibleText(panel), HasSubstr("clips 4.2 %"));
}

TEST_F(TensorPanel, MemoryExplainsAnOffsetAndFollowsAnEditedLayout)
{
    openTab(InspectorPage::Memory);
    auto& view = named<MemoryView>(panel, "Buffer");
    QTest::mouseClick(&view, Qt::LeftButton, {}, view.rectOf(18).center().toPoint());
    EXPECT_EQ(view.accessibleDescription().toStdString(), "c 0, y 1, x 3 0 × 43 + (1 + 1) × 7 + (3 + 1) = byte 18");
    EXPECT_EQ(panel.state().element, 45);
    QTest::mouseClick(&view, Qt::LeftButton, {}, view.rectOf(14).center().toPoint());
    EXPECT_EQ(view.accessibleDescription().toStdString(), "padding byte 14");

    choose(named<QComboBox>(panel, "Layout"), "your own");
    QLineEdit& pitch = *named<QSpinBox>(panel, "Line pitch").findChild<QLineEdit*>();
    type(pitch, "5");
    EXPECT_THAT(visibleText(panel), HasSubstr("the line pitch is 5, below the 7"));
    type(pitch, "16");
    openTab(InspectorPage::Parameters);
    EXPECT_EQ(named<QLabel>(panel, "pitch").text().toStdString(), "[480, 96, 16]");
}

TEST_F(TensorPanel, LabelsKeepTheirTextForScreenReaders)
{
    for (const QLabel* label : panel.findChildren<QLabel*>())
        EXPECT_EQ(label->accessibleName().toStdString(), "") << label->text().toStdString();
}

TEST_F(TensorPanel, TabLeavesTheTableOfValues)
{
    openTab(InspectorPage::Values);
    choose(named<QComboBox>(panel, "View"), "Table");
    auto& table = named<QTableView>(panel, "Table of values");
    table.setFocus();
    QTest::keyClick(&table, Qt::Key_Tab);
    EXPECT_NE(panel.focusWidget(), &table);
}

TEST_F(TensorPanel, ArrowsMoveThroughMemoryAndStopAtItsEdge)
{
    panel.setElement(0);
    openTab(InspectorPage::Memory);
    auto& view = named<MemoryView>(panel, "Buffer");
    EXPECT_EQ(view.focusPolicy(), Qt::StrongFocus);
    for (const Qt::Key key : {Qt::Key_Left, Qt::Key_Right, Qt::Key_Down, Qt::Key_Down})
        QTest::keyClick(&view, key);
    EXPECT_EQ(positionOf({1, 4, 6, 5}, panel.state().element), (Shape{0, 2, 1, 0}));
}

TEST_F(TensorPanel, SavingSaysWhenItIsDone)
{
    const test::ScratchFolder folder;
    std::string saved;
    QObject::connect(&panel, &InspectorPanel::saved, &panel, [&](const QString& path) { saved = path.toStdString(); });
    panel.save(folder / "values.png", false);
    EXPECT_TRUE(panel.saveJob().isRunning());
    settle();
    EXPECT_EQ(saved, (folder / "values.png").string());
    EXPECT_TRUE(std::filesystem::exists(saved));
}

TEST_F(TensorPanel, OddTensorsShowInEveryTab)
{
    const Tensor allNan = Tensor::of<float>({1, 2, 2, 3}, std::vector<float>(12, NAN));
    const std::pair<TensorSubjectPtr, const char*> cases[] = {
        {subjectOf(Tensor::zeros({ElementType::Float32, {1, 0, 4, 3}})), "This tensor has no elements"},
        {subjectOf(Tensor::of<float>({}, {2.5F})), "[] = 2.5"},
        {subjectOf(Tensor::of<std::int32_t>({7}, std::vector<std::int32_t>(7, 4))), "[0] = 4"},
        {subjectOf(Tensor::zeros({ElementType::Bool, {2, 1, 3, 2, 2, 2}})), "[0, 0, 0, 0, 0, 0] = 0"},
        {subjectOf(allNan, allNan), "= nan, reference nan"},
        {std::make_shared<const TensorSubject>(TensorSubject{.absence = "Step to compute it"}), "Step to compute it"}};
    for (const auto& [subject, inValues] : cases) {
        panel.setSubject(subject);
        for (int page = 0; page < 6; ++page) {
            openTab(static_cast<InspectorPage>(page));
            EXPECT_EQ(panel.grab().width(), 420);
            if (panel.page() == InspectorPage::Values) {
                EXPECT_THAT(visibleText(panel), HasSubstr(inValues));
            }
        }
    }
}

TEST(TensorPictures, OverlaysMarkClippedAndNonFiniteValues)
{
    const TensorSubjectPtr subject = clippedSubject();
    const CellGrid grid(subject->spec.shape, {1, 2}, 117);
    const QImage marked = renderHeat(*subject->summary, grid, {.marksClipped = true}, lightTheme()).image;
    EXPECT_EQ(marked.pixelColor(5, 3), lightTheme().error);
    EXPECT_NE(marked.pixelColor(4, 3), lightTheme().error);
    const HeatOptions difference{.side = ValueSide::Difference, .marksClipped = true};
    EXPECT_EQ(renderHeat(*subject->summary, grid, difference, lightTheme()).image.pixelColor(5, 3), lightTheme().text);

    Tensor wide = Tensor::zeros({ElementType::Float32, {2, 9000}});
    wide.writable<float>()[4567] = NAN;
    const HeatImage thinned =
        renderHeat(summarizeTensor(wide, {}, AxisOrder::Nhwc), CellGrid(wide.shape(), {0, 1}, 0), {}, lightTheme());
    EXPECT_EQ(thinned.image.pixelColor(4567 / static_cast<int>(thinned.bucket), 0), nonFiniteColour());
}

TEST(TensorPictures, PaintWithoutAWindowAsVectors)
{
    const TensorSubjectPtr subject = clippedSubject();
    QBuffer svg;
    QSvgGenerator generator;
    generator.setOutputDevice(&svg);
    QPainter painter(&generator);
    paintHistogram(painter, {400, 200}, subject->summary->distribution, lightTheme());
    paintMemory(painter, {0, 200, 400, 200}, BufferMap(subject->buffers[0].layout), {0, 1, 2, 3}, lightTheme());
    painter.end();
    EXPECT_THAT(svg.data().toStdString(),
                AllOf(HasSubstr("int8 range"), HasSubstr("Reference"), HasSubstr("= byte 68")));
}

TEST(RawDumpWindow, OffersThePitchAndPreviewsTheResult)
{
    std::vector<std::uint8_t> values(60);
    std::iota(values.begin(), values.end(), 100);
    const Tensor tensor = Tensor::of({1, 2, 5, 6}, values);
    const test::ScratchFolder folder;
    writeFile(folder / "dump.bin", BufferMap({.shape = tensor.shape(), .linePitch = 8}).pack(tensor));
    RawDumpDialog dialog(folder / "dump.bin");
    dialog.show();
    settle();
    type(named<QLineEdit>(dialog, "Shape"), "1, 2, 5, 6");
    EXPECT_THAT(visibleText(dialog), HasSubstr("the last 20 bytes went unread"));

    auto& offers = named<QListWidget>(dialog, "Layouts that fit");
    QTest::mouseClick(offers.viewport(), Qt::LeftButton, {}, offers.visualItemRect(offers.item(0)).center());
    settle();
    EXPECT_EQ(named<QSpinBox>(dialog, "Line pitch").value(), 8);
    const TensorSubjectPtr shown = dialog.findChild<InspectorPanel*>()->state().subject;
    ASSERT_NE(shown, nullptr);
    EXPECT_EQ(shown->summary->values, tensor);
    EXPECT_EQ(shown->observedRange(), (ValueRange{100, 159}));
}

} // namespace
} // namespace layerscope
