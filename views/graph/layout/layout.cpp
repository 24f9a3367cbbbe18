#include "model/base/error.h"
#include "views/graph/layout/stages.h"

#include <cmath>
#include <numeric>
#include <span>

namespace layerscope {
namespace layout {
namespace {

/// In ranks. The limit also bounds how many rows a lane is listed in.
constexpr int longestEdge = 64;
constexpr int nearEdge = 3;
/// A bundle with more edges than this that are not near is widely fanned.
constexpr int widestFan = 8;
constexpr double stubWidth = 156;
constexpr double stubHeight = 22;

class LayerMaker {
public:
    LayerMaker(const LayoutGraph& graph, const Ranking& ranking) : m_graph(graph), m_ranks(ranking.rankOfNode) {}

    LayeredGraph make()
    {
        for (int node = 0; node < std::ssize(m_graph.nodes); ++node) {
            const LayoutNode& size = m_graph.nodes[node];
            addItem({Item::Kind::Node, m_ranks[node], m_ranks[node], size.width, size.height, node});
        }
        std::vector<int> edges(m_graph.edges.size());
        std::iota(edges.begin(), edges.end(), 0);
        std::ranges::stable_sort(edges, {}, [&](int edge) { return std::pair(bundleOf(edge), spanOf(edge)); });
        for (auto first = edges.begin(); first != edges.end();) {
            const auto end = std::find_if(first, edges.end(), [&](int e) { return bundleOf(e) != bundleOf(*first); });
            addBundle({first, end});
            first = end;
        }
        return std::move(m_layered);
    }

private:
    int bundleOf(int edge) const { return m_graph.edges[edge].bundle; }
    int spanOf(int edge) const { return m_ranks[m_graph.edges[edge].to] - m_ranks[m_graph.edges[edge].from]; }

    int addItem(const Item& item)
    {
        const int index = static_cast<int>(m_layered.items.size());
        m_layered.items.push_back(item);
        if (item.last >= std::ssize(m_layered.rows))
            m_layered.rows.resize(item.last + 1);
        for (int rank = item.first; rank <= item.last; ++rank)
            m_layered.rows[rank].push_back(index);
        return index;
    }

    int addLink(int upper, int lower)
    {
        const int index = static_cast<int>(m_layered.links.size());
        m_layered.links.push_back({upper, lower});
        m_layered.items[upper].below.push_back(index);
        m_layered.items[lower].above.push_back(index);
        return index;
    }

    /// The edges come shortest first. Each goes on in the lane of the one before.
    void addBundle(std::span<const int> edges)
    {
        const auto far = std::ranges::count_if(edges, [&](int edge) { return spanOf(edge) > nearEdge; });
        const int longest = far > widestFan ? nearEdge : longestEdge;
        const int source = m_graph.edges[edges.front()].from;
        int end = source;
        std::vector<int> shared;
        std::vector<int> cut;
        for (const int edge : edges) {
            if (spanOf(edge) < 1 || spanOf(edge) > longest) {
                cut.push_back(edge);
                continue;
            }
            const int target = m_graph.edges[edge].to;
            if (const int next = m_layered.items[end].last + 1; next < m_ranks[target]) {
                const int lane = addItem({Item::Kind::Lane, next, m_ranks[target] - 1, 0, 0, source});
                shared.push_back(addLink(end, lane));
                end = lane;
            }
            m_layered.strands.push_back({edge, shared});
            m_layered.strands.back().links.push_back(addLink(end, target));
        }
        if (!cut.empty())
            addStub(source, {.atSource = true, .edges = cut});
        for (const int edge : cut)
            addStub(m_graph.edges[edge].to, {.edges = {edge}});
    }

    void addStub(int node, const Stub& stub)
    {
        const int rank = m_ranks[node] + (stub.atSource ? 1 : -1);
        const int item = addItem({Item::Kind::Stub, rank, rank, stubWidth, stubHeight, node});
        m_layered.strands.push_back({stub.edges.front(), {stub.atSource ? addLink(node, item) : addLink(item, node)}});
        m_layered.stubs.push_back({item, stub});
    }

    const LayoutGraph& m_graph;
    const std::vector<int>& m_ranks;
    LayeredGraph m_layered;
};

} // namespace

LayeredGraph makeLayers(const LayoutGraph& graph, const Ranking& ranking)
{
    return LayerMaker(graph, ranking).make();
}

} // namespace layout

Layout layOut(const LayoutGraph& graph, const std::stop_token& stop)
{
    if (graph.nodes.empty())
        return {};
    const layout::Ranking ranking = layout::rankNodes(graph);
    throwIfCancelled(stop);
    layout::LayeredGraph layered = layout::makeLayers(graph, ranking);
    layout::orderRows(layered, stop);
    layout::placeItems(layered, stop);
    return layout::routeEdges(graph, ranking, layered);
}

double curveX(ScenePoint from, ScenePoint to, double y)
{
    // With both control points half way down, y is a cubic in t that has one real root.
    const double down = std::clamp((y - from.y) / (to.y - from.y), 0.0, 1.0);
    const double t = 0.5 + std::sinh(std::asinh(4 * down - 2) / 3);
    return std::lerp(from.x, to.x, t * t * (3 - 2 * t));
}

} // namespace layerscope
