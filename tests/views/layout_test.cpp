#include "engine/delegation/delegation.h"
#include "model/formats/read_model.h"
#include "tests/support/model_builder.h"
#include "tests/support/paths.h"
#include "views/graph/scene.h"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <random>

namespace layerscope::test {
namespace {

using Edges = std::vector<std::pair<int, int>>;

/// The edges of one node are one bundle.
LayoutGraph graphOf(int nodes, const Edges& edges)
{
    LayoutGraph graph{.nodes = std::vector<LayoutNode>(nodes, {200, 44})};
    for (const auto& [from, to] : edges)
        graph.edges.push_back({from, to, from, 70});
    return graph;
}

Edges chain(int nodes)
{
    Edges edges;
    for (int node = 1; node < nodes; ++node)
        edges.emplace_back(node - 1, node);
    return edges;
}

/// A curve stays inside the box of its two ends.
bool passesThrough(const Route& route, const SceneBox& box)
{
    for (std::size_t i = 1; i < route.points.size() && route.bounds.overlaps(box); ++i) {
        if (SceneBox::at(route.points[i - 1]).united(SceneBox::at(route.points[i])).overlaps(box))
            return true;
    }
    return false;
}

std::string overlapIn(const Layout& layout)
{
    std::vector<SceneBox> boxes = layout.nodes;
    for (const Stub& stub : layout.stubs)
        boxes.push_back(stub.box);
    for (std::size_t i = 0; i < boxes.size(); ++i) {
        if (layout.bounds.united(boxes[i]) != layout.bounds)
            return fmt::format("box {} is out of bounds", i);
        for (std::size_t j = 0; j < i; ++j) {
            if (boxes[i].overlaps(boxes[j]))
                return fmt::format("boxes {} and {} overlap", i, j);
        }
        for (const Route& route : layout.routes) {
            if (passesThrough(route, boxes[i]) || (route.label && route.label->overlaps(boxes[i])))
                return fmt::format("edge {} or its label passes through box {}", route.edge, i);
        }
    }
    return {};
}

std::string strayIn(const LayoutGraph& graph, const Layout& layout)
{
    for (std::size_t node = 0; node < graph.nodes.size(); ++node) {
        bool isEnclosed = false;
        for (const Outline& outline : layout.outlines) {
            if (outline.group != graph.nodes[node].group && outline.box.overlaps(layout.nodes[node]))
                return fmt::format("node {} is in the outline of group {}", node, outline.group);
            isEnclosed = isEnclosed || outline.box.united(layout.nodes[node]) == outline.box;
        }
        if (graph.nodes[node].group >= 0 && !isEnclosed)
            return fmt::format("node {} has no outline", node);
    }
    return {};
}

/// Each edge has a route from its source to its target, or else a stub at both ends.
std::string looseEdgeIn(const LayoutGraph& graph, const Layout& layout)
{
    std::vector<int> ends(graph.edges.size());
    for (const Stub& stub : layout.stubs) {
        for (const int edge : stub.edges)
            ++ends[edge];
    }
    const auto touches = [](ScenePoint point, const SceneBox& box, double y) {
        return point.y == y && point.x > box.left && point.x < box.right;
    };
    for (const Route& route : layout.routes) {
        const SceneBox& from = layout.nodes[graph.edges[route.edge].from];
        const SceneBox& to = layout.nodes[graph.edges[route.edge].to];
        if (!std::ranges::is_sorted(route.points, {}, &ScenePoint::y))
            return fmt::format("edge {} runs upward", route.edge);
        if (touches(route.points.front(), from, from.bottom) && touches(route.points.back(), to, to.top))
            ends[route.edge] += 2;
    }
    const auto loose = std::ranges::find_if(ends, [](int count) { return count != 2; });
    return loose == ends.end() ? "" : fmt::format("edge {} is not drawn once", loose - ends.begin());
}

std::string brokenPromise(const LayoutGraph& graph, const Layout& layout)
{
    return overlapIn(layout) + strayIn(graph, layout) + looseEdgeIn(graph, layout);
}

int crossingsIn(const Layout& layout)
{
    int count = 0;
    for (const Route& a : layout.routes) {
        for (const Route& b : layout.routes) {
            const auto xAt = [](const Route& route, double y) {
                const auto next = std::ranges::lower_bound(route.points, y, {}, &ScenePoint::y);
                return curveX(next[-1], *next, y);
            };
            const double top = std::max(a.bounds.top, b.bounds.top) + 1;
            const double bottom = std::min(a.bounds.bottom, b.bounds.bottom) - 1;
            count += top < bottom && xAt(a, top) < xAt(b, top) && xAt(a, bottom) > xAt(b, bottom) ? 1 : 0;
        }
    }
    return count;
}

/// Mostly short edges, with some long ones, repeated ones and, for every third seed, cycles.
LayoutGraph randomGraph(unsigned seed)
{
    std::minstd_rand random(seed);
    const auto below = [&](int limit) { return static_cast<int>(random() % limit); };
    const int nodes = 1 + below(seed % 10 == 0 ? 200 : 40);
    const int groups = below(5);
    LayoutGraph graph;
    for (int node = 0; node < nodes; ++node) {
        const int group = below(8) == 0 ? below(groups + 1) : node * (groups + 1) / nodes;
        graph.nodes.push_back({60.0 + 2 * below(150), 20.0 + below(60), group - 1});
        for (int inputs = node == 0 ? 0 : below(4); inputs > 0; --inputs) {
            const int near = std::max(node - 1 - below(3), 0);
            const int from = below(6) > 0 ? near : below(seed % 3 == 0 ? nodes : node);
            graph.edges.push_back({from, node, 2 * from + below(2), 1.0 * below(120)});
        }
    }
    return graph;
}

TEST(Layout, KeepsItsPromisesOnRandomGraphs)
{
    for (unsigned seed = 1; seed <= 120; ++seed) {
        const LayoutGraph graph = randomGraph(seed);
        ASSERT_EQ(brokenPromise(graph, layOut(graph)), "") << "seed " << seed;
    }
}

/// Every seventh node stays on the CPU, and ends a partition.
std::shared_ptr<const Delegation> stripedDelegation(const Model& model)
{
    Delegation delegation;
    for (const Graph& graph : model.graphs) {
        GraphDelegation& striped = delegation.graphs.emplace_back();
        striped.partitions.resize(graph.nodes.size() / 7 + 1);
        for (int node = 0; node < std::ssize(graph.nodes); ++node)
            striped.partitionOfNode.push_back(node % 7 == 6 ? -1 : node / 7);
    }
    return std::make_shared<const Delegation>(std::move(delegation));
}

std::string brokenPromise(const Scene& scene)
{
    LayoutGraph graph;
    for (const Card& card : scene.cards)
        graph.nodes.push_back({.group = card.partition});
    for (const Wire& wire : scene.wires)
        graph.edges.push_back({wire.from, wire.to});
    return brokenPromise(graph, scene.layout);
}

void expectPromisesKept(const Path& file)
{
    const auto model = std::make_shared<const Model>(readModel(file));
    for (int graph = 0; graph < std::ssize(model->graphs); ++graph) {
        EXPECT_EQ(brokenPromise(*buildScene({model, graph, {}, {{.layers = false}}})), "") << file;
        EXPECT_EQ(brokenPromise(*buildScene({model, graph, stripedDelegation(*model)})), "") << file;
        EXPECT_EQ(brokenPromise(*buildScene({model, graph, {}, {{.scopes = true}}})), "") << file;
    }
}

TEST(Layout, KeepsItsPromisesOnTheSamples)
{
    for (const char* name : {"shapes_int8.tflite", "shapes_float.onnx", "shapes_qdq.onnx"})
        expectPromisesKept(samplePath(name));
}

TEST(Layout, KeepsItsPromisesOnEveryCorpusModel)
{
    SKIP_WITHOUT_CORPUS();
    int models = 0;
    for (const std::string format : {"tflite", "onnx"}) {
        for (const auto& folder : std::filesystem::directory_iterator(corpusPath(format))) {
            if (folder.is_directory()) {
                expectPromisesKept(folder.path() / ("model." + format));
                ++models;
            }
        }
    }
    EXPECT_GT(models, 0);
}

TEST(Layout, DrawsTheTrunkStraightWithResidualsBesideIt)
{
    Edges edges = chain(10);
    edges.insert(edges.end(), {{0, 3}, {3, 6}, {6, 10}, {10, 9}});
    const Layout layout = layOut(graphOf(11, edges));
    for (int node = 1; node < 10; ++node)
        EXPECT_EQ(layout.nodes[node].centre().x, layout.nodes[0].centre().x) << node;
    EXPECT_LT(std::abs(layout.nodes[10].centre().x - layout.nodes[0].centre().x), 260);
    EXPECT_EQ(crossingsIn(layout), 0);
}

TEST(Layout, UntanglesAFeaturePyramid)
{
    // Two skips down the trunk, and at each of three levels a head that forks.
    Edges edges = chain(10);
    edges.insert(edges.end(), {{1, 8}, {2, 6}});
    int nodes = 10;
    for (const int level : {4, 6, 8}) {
        edges.insert(edges.end(), {{level, nodes}, {nodes, nodes + 1}, {nodes, nodes + 2}, {nodes + 1, nodes + 3}});
        nodes += 4;
    }
    EXPECT_EQ(crossingsIn(layOut(graphOf(nodes, edges))), 0);
    EXPECT_EQ(crossingsIn(layOut(graphOf(4, {{0, 2}, {0, 3}, {1, 2}, {1, 3}}))), 1);
}

TEST(Layout, PutsASideInputJustAboveItsReader)
{
    Edges edges = chain(6);
    edges.emplace_back(6, 5);
    const Layout layout = layOut(graphOf(7, edges));
    EXPECT_EQ(layout.nodes[6].top, layout.nodes[4].top);
}

TEST(Layout, CutsVeryLongAndWidelyFannedEdges)
{
    Edges edges = chain(100);
    edges.emplace_back(0, 99);
    EXPECT_EQ(layOut(graphOf(100, edges)).stubs.size(), 2);

    edges = chain(50);
    for (int reader = 10; reader < 50; reader += 4)
        edges.emplace_back(0, reader);
    const Layout layout = layOut(graphOf(50, edges));
    ASSERT_EQ(layout.stubs.size(), 11);
    EXPECT_TRUE(layout.stubs.front().atSource);
    EXPECT_EQ(layout.stubs.front().edges.size(), 10);
}

TEST(Layout, GivesAGroupOneOutlineUnlessAPathLeavesItAndComesBack)
{
    LayoutGraph graph = graphOf(4, {{0, 1}, {2, 3}});
    graph.nodes[0].group = graph.nodes[3].group = 0;
    graph.nodes[2].group = 1;
    EXPECT_EQ(layOut(graph).outlines.size(), 2);
    graph.edges.push_back({1, 2, 1});
    EXPECT_EQ(layOut(graph).outlines.size(), 3);
}

TEST(Layout, TakesAnyDepth)
{
    const Layout layout = layOut(graphOf(100'000, chain(100'000)));
    EXPECT_TRUE(std::ranges::is_sorted(layout.nodes, {}, &SceneBox::top));
    EXPECT_EQ(layout.nodes.back().left, layout.nodes.front().left);
}

TEST(Layout, IsRepeatableAndCancellable)
{
    const LayoutGraph graph = randomGraph(20);
    EXPECT_EQ(layOut(graph).nodes, layOut(graph).nodes);
    EXPECT_TRUE(layOut({}).nodes.empty());
    std::stop_source stop;
    stop.request_stop();
    EXPECT_EQ(attempt([&] { return layOut(graph, stop.get_token()); }).error().kind(), Error::Kind::Cancelled);
}

} // namespace
} // namespace layerscope::test
