#include "engine/compare/comparison.h"
#include "model/formats/onnx/format.h"
#include "tests/support/model_builder.h"
#include "views/common/job.h"
#include "views/common/keyboard.h"
#include "views/common/stale_hover.h"
#include "views/common/step_icons.h"
#include "views/common/theme.h"
#include "views/graph/graph_controls.h"
#include "views/graph/search_field.h"
#include "views/panels/banner.h"
#include "views/panels/explain_panel.h"
#include "views/panels/layer_list.h"
#include "views/panels/outputs_panel.h"
#include "views/panels/property_tree.h"
#include "views/plots/error_chart.h"
#include "views/plots/layer_error_view.h"
#include "views/plots/run_cost_plot.h"

#include <QApplication>
#include <QContextMenuEvent>
#include <QCursor>
#include <QFocusEvent>
#include <QMenu>
#include <QScrollBar>
#include <QTest>
#include <QToolButton>
#include <QTreeWidget>
#include <gmock/gmock.h>

#include <memory>
#include <vector>

namespace layerscope::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

ModelPtr namedChainOf(int nodes, const char* path = "chain.onnx")
{
    ModelBuilder builder(&onnxFormat);
    int last = builder.input({ElementType::Float32, {1}});
    for (int node = 0; node < nodes; ++node)
        last = builder.apply("Tanh", {last});
    builder.output(last);
    Model model = *builder.build();
    model.path = path;
    return std::make_shared<const Model>(std::move(model));
}

/// Every layer is at 30 dB, and node 1 has a warning.
Comparison comparisonOf(int nodes)
{
    Comparison comparison{.findings = {{.severity = Severity::Warning, .node = 1, .title = "#1 uses few levels"}},
                          .inputNames = {"first", "second"},
                          .inputsUsed = 2};
    for (int node = 0; node < nodes; ++node)
        comparison.layers.push_back({.node = node, .total = ErrorFigures{30}, .own = ErrorFigures{30}});
    return comparison;
}

void showAt(QWidget& widget, QSize size)
{
    widget.resize(size);
    widget.show();
    QApplication::processEvents();
}

std::string descriptionOf(const QWidget& widget)
{
    return widget.accessibleDescription().toStdString();
}

TEST(KeyboardFocus, TheRingShowsOnlyAfterTheKeyboardBroughtFocus)
{
    QWidget widget;
    const auto* ring = new FocusRing(&widget);
    const auto showsAfter = [&](QEvent::Type type, Qt::FocusReason reason) {
        QFocusEvent event(type, reason);
        QApplication::sendEvent(&widget, &event);
        return !ring->isHidden();
    };
    EXPECT_FALSE(showsAfter(QEvent::FocusIn, Qt::MouseFocusReason));
    EXPECT_TRUE(showsAfter(QEvent::FocusIn, Qt::TabFocusReason));
    EXPECT_FALSE(showsAfter(QEvent::FocusOut, Qt::PopupFocusReason));
    EXPECT_TRUE(showsAfter(QEvent::FocusIn, Qt::PopupFocusReason));
}

TEST(KeyboardFocus, PanelsHandItToAControl)
{
    EXPECT_NE(PropertyTree("Node", {}).focusProxy(), nullptr);
    EXPECT_NE(ExplainPanel().focusProxy(), nullptr);
    EXPECT_NE(LayerErrorView().focusProxy(), nullptr);
}

class ErrorChartKeys : public testing::Test {
protected:
    ErrorChartKeys()
    {
        QObject::connect(&chart, &ErrorChart::nodePicked, &chart, &ErrorChart::setSelectedNode);
        QObject::connect(&chart, &ErrorChart::menuRequested, &chart, [this](NodeId node) { menuNode = node.node; });
        auto delegation = std::make_shared<Delegation>();
        delegation->graphs = {{.hasDelegateApplied = true, .partitionOfNode = std::vector<int>(40, 0)}};
        chart.setData({namedChainOf(40), std::make_shared<const Comparison>(comparisonOf(40)), delegation});
        showAt(chart, {800, 240});
    }

    int nodeOfMenu(QContextMenuEvent::Reason reason)
    {
        QContextMenuEvent request(reason, {700, 120}, {});
        QApplication::sendEvent(&chart, &request);
        return menuNode;
    }

    ErrorChart chart;
    int menuNode = noIndex;
};

TEST_F(ErrorChartKeys, TheSelectedBarIsDescribedAndHasTheMenu)
{
    QTest::keyClick(&chart, Qt::Key_Home);
    QTest::keyClick(&chart, Qt::Key_Right);
    EXPECT_THAT(descriptionOf(chart),
                AllOf(HasSubstr("30.0 dB"), HasSubstr("partition 1"), HasSubstr("Warning: #1 uses few levels")));
    EXPECT_EQ(nodeOfMenu(QContextMenuEvent::Keyboard), 1);
}

TEST_F(ErrorChartKeys, PlusZoomsAndZeroShowsAll)
{
    QTest::keyClick(&chart, Qt::Key_Home);
    QTest::keyClick(&chart, Qt::Key_0);
    const int whole = nodeOfMenu(QContextMenuEvent::Mouse);
    QTest::keyClick(&chart, Qt::Key_Plus);
    EXPECT_LT(nodeOfMenu(QContextMenuEvent::Mouse), whole);
    QTest::keyClick(&chart, Qt::Key_0);
    EXPECT_EQ(nodeOfMenu(QContextMenuEvent::Mouse), whole);
}

TEST(PlotKeys, TheRunsCostsGoInExecutionOrder)
{
    RunCostPlot plot;
    QObject::connect(&plot, &RunCostPlot::nodePicked, &plot, &RunCostPlot::setSelectedNode);
    plot.setCosts({{.node = 4, .label = "#4 ADD"}, {.node = 2, .label = "#2 MUL"}}, true);
    QTest::keyClick(&plot, Qt::Key_Right);
    EXPECT_THAT(descriptionOf(plot), testing::StartsWith("#4 ADD"));
    QTest::keyClick(&plot, Qt::Key_Right);
    QTest::keyClick(&plot, Qt::Key_Right);
    EXPECT_THAT(descriptionOf(plot), testing::StartsWith("#2 MUL"));
}

TEST(PlotKeys, ALayersChannelsGoInOrderAndItsValuesFromTheWorst)
{
    const auto traceOf = [](const std::vector<float>& values) {
        auto trace = std::make_shared<Trace>();
        trace->tensors[{.tensor = 1}] = Tensor::of({1, 3}, values);
        return trace;
    };
    auto comparison = std::make_shared<Comparison>(comparisonOf(1));
    comparison->reference = traceOf({1, 2, 3});
    comparison->values = traceOf({1, 2, 0});
    LayerError& layer = comparison->layers.front();
    layer.measured = 1;
    layer.channelAxis = 1;
    layer.channels = {{50, 50}, {50, 50}, {0, 0}};

    LayerErrorView view;
    std::vector<std::int64_t> picked;
    QObject::connect(&view, &LayerErrorView::elementPicked, &view, [&](std::int64_t at) { picked.push_back(at); });
    showAt(view, {800, 240});
    view.setLayer(comparison, &layer, "#0");
    ASSERT_TRUE(QTest::qWaitFor([] { return !Job::anyRunning(); }, 30000));
    const QList<FocusRing*> rings = view.findChildren<FocusRing*>();
    ASSERT_EQ(rings.size(), 2);
    QWidget* channels = rings[0]->parentWidget();
    for (const Qt::Key key : {Qt::Key_Right, Qt::Key_Right, Qt::Key_End})
        QTest::keyClick(channels, key);
    EXPECT_THAT(descriptionOf(*channels), AllOf(HasSubstr("Channel 2"), HasSubstr("outlier")));
    QTest::keyClick(rings[1]->parentWidget(), Qt::Key_Right);
    EXPECT_THAT(picked, ElementsAre(0, 1, 2, 2));
}

class LayerRows : public testing::Test {
protected:
    LayerRows()
    {
        open(namedChainOf(200));
        showAt(list, {320, 400});
    }

    void open(const ModelPtr& model) { list.setGraph(model, 0, groupIntoLayers(model->main())); }
    int scrolled() const { return list.verticalScrollBar()->value(); }
    std::string textAt(int row, int column, int role) const
    {
        return list.model()->index(row, column).data(role).toString().toStdString();
    }

    LayerList list;
};

TEST_F(LayerRows, ADistantRowComesToTheMiddleAndANearOneStays)
{
    list.setSelectedNode(100);
    EXPECT_NEAR(list.visualRect(list.currentIndex()).center().y(), list.viewport()->height() / 2.0, 45);
    const int before = scrolled();
    list.setSelectedNode(102);
    EXPECT_EQ(scrolled(), before);
}

TEST_F(LayerRows, AnotherModelStartsAtTheTop)
{
    list.setSelectedNode(100);
    open(namedChainOf(200, "other.onnx"));
    QApplication::processEvents();
    EXPECT_EQ(scrolled(), 0);
}

TEST_F(LayerRows, SayInWordsWhatTheyShowInMarks)
{
    const Comparison comparison = comparisonOf(200);
    list.setComparison(&comparison);
    list.setRunState({.stack = {{.current = 0, .nodes = {{.hasRun = true}}}}});
    list.setBreakpoints({NodeId{0, 1}});
    EXPECT_EQ(textAt(0, 0, Qt::AccessibleTextRole), "current step");
    EXPECT_EQ(textAt(1, 0, Qt::AccessibleTextRole), "breakpoint, not run");
    EXPECT_THAT(textAt(1, 4, Qt::ToolTipRole), AllOf(HasSubstr("30.0 dB"), HasSubstr("#1 uses few levels")));
}

TEST(WorstInputs, AreCappedAndKeptWhenAnotherInputIsShown)
{
    const ModelPtr model = namedChainOf(2100);
    Comparison comparison = comparisonOf(2100);
    OutputsPanel panel;
    panel.setComparison(model, &comparison);
    auto* table = panel.findChild<QTreeWidget*>();
    ASSERT_EQ(table->topLevelItemCount(), 2000);
    table->setCurrentItem(table->topLevelItem(900));
    comparison.shownInput = 1;
    panel.setComparison(model, &comparison);
    EXPECT_EQ(panel.findChild<QTreeWidget*>(), table);
    EXPECT_EQ(table->currentIndex().row(), 900);
}

TEST(Controls, TheBannerGivesScreenReadersItsText)
{
    Banner banner;
    banner.showError("no such file");
    EXPECT_EQ(descriptionOf(banner), "Error: no such file");
}

TEST(Controls, ANarrowSearchFieldHasAShortPlaceholder)
{
    SearchField field;
    showAt(field, {110, 28});
    EXPECT_EQ(field.placeholderText().toStdString(), "Find");
    showAt(field, {190, 28});
    EXPECT_EQ(field.placeholderText().toStdString(), "Find node or tensor");
}

TEST(Controls, ASearchEndsWithItsModel)
{
    SearchField field;
    field.setModel(namedChainOf(3));
    field.setText("Tanh");
    field.setModel(nullptr);
    ASSERT_TRUE(QTest::qWaitFor([] { return !Job::anyRunning(); }, 30000));
    EXPECT_TRUE(field.hits().empty());
}

TEST(Controls, AShortenedCrumbMarksNoKey)
{
    Model model = *namedChainOf(1);
    model.graphs.resize(2);
    // Where the name is cut depends on the font, so several are tried.
    for (std::size_t letters = 0; letters < 8; ++letters) {
        model.graphs[1].name = std::string(letters, 'i').append(80, '&');
        Breadcrumb crumbs;
        crumbs.setGraph(std::make_shared<const Model>(model), 1);
        const auto* button = crumbs.findChild<QToolButton*>();
        ASSERT_NE(button, nullptr);
        EXPECT_FALSE(button->text().remove("&&").contains('&')) << button->text().toStdString();
    }
}

TEST(Controls, ADisabledStepIconIsFaint)
{
    const QImage picture = stepIcon(StepIcon::Step, Qt::white).pixmap(56, QIcon::Disabled).toImage();
    EXPECT_EQ(picture.pixelColor(picture.rect().center()), theme().faintText());
}

TEST(Controls, AButtonIsNotLeftLitByItsMenu)
{
    clearHoverAfterPopups();
    QToolButton button;
    button.move(QCursor::pos() + QPoint(200, 200));
    QMenu menu;
    menu.addAction("Choice");
    menu.popup({});
    button.setAttribute(Qt::WA_UnderMouse);
    menu.hide();
    QApplication::processEvents();
    EXPECT_FALSE(button.underMouse());
}

} // namespace
} // namespace layerscope::test
