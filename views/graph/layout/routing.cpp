#include "views/graph/layout/stages.h"

#include <cmath>
#include <span>

namespace layerscope::layout {
namespace {

constexpr double leastGap = 34;
constexpr double mostGap = 120;
/// A gap grows by this much of the way that its links go sideways.
constexpr double gapSlope = 0.1;
constexpr double portSpacing = 32;
constexpr double outlineTop = 32;
constexpr double outlineBottom = 14;
constexpr double outlineSide = 64;
constexpr double labelHeight = 14;
constexpr double labelDistance = 7;
/// In a gap with more curves than this, labels are not fitted between them.
constexpr std::size_t mostObstacles = 96;
constexpr double margin = 24;

/// The heights of a rank. Edges run straight from `entry` to `exit`, and bend only in the gaps between ranks.
struct Level {
    double entry = 0;
    double top = 0;
    double bottom = 0;
    double exit = 0;
};

struct Curve {
    ScenePoint from;
    ScenePoint to;
};

class Router {
public:
    Router(const LayoutGraph& graph, const Ranking& ranking, const LayeredGraph& layered)
        : m_graph(graph), m_ranking(ranking), m_layered(layered), m_curves(layered.links.size()),
          m_labels(layered.rows.size())
    {
    }

    Layout route()
    {
        stackLevels();
        for (const Item& item : m_layered.items) {
            spreadPorts(item, true);
            spreadPorts(item, false);
        }
        for (std::size_t node = 0; node < m_graph.nodes.size(); ++node)
            m_layout.nodes.push_back(boxOf(m_layered.items[node]));
        for (const StubItem& entry : m_layered.stubs)
            m_layout.stubs.emplace_back(entry.stub).box = boxOf(m_layered.items[entry.item]);
        for (const Strand& strand : m_layered.strands)
            m_layout.routes.push_back(routeOf(strand));
        labelBundles();
        outlineBands();
        measure();
        return std::move(m_layout);
    }

private:
    void stackLevels()
    {
        std::vector<double> sideways(m_layered.rows.size());
        for (const Link& link : m_layered.links) {
            const Item& lower = m_layered.items[link.lower];
            sideways[lower.first] = std::max(sideways[lower.first], std::abs(lower.x - m_layered.items[link.upper].x));
        }
        std::vector<double> before(sideways.size());
        std::vector<double> after(sideways.size());
        for (const Band& band : m_ranking.bands) {
            before[band.first] = band.group < 0 ? 0 : outlineTop;
            after[band.last] = band.group < 0 ? 0 : outlineBottom;
        }
        double y = 0;
        for (std::size_t rank = 0; rank < sideways.size(); ++rank) {
            double height = 0;
            for (const int item : m_layered.rows[rank])
                height = std::max(height, m_layered.items[item].height);
            y += std::round(std::min(leastGap + gapSlope * sideways[rank], mostGap));
            const double top = y + before[rank];
            m_levels.push_back({y, top, top + height, top + height + after[rank]});
            y = m_levels.back().exit;
        }
    }

    SceneBox boxOf(const Item& item) const
    {
        const Level& level = m_levels[item.first];
        const double top = std::floor((level.top + level.bottom - item.height) / 2);
        return {item.x - item.width / 2, top, item.x + item.width / 2, top + item.height};
    }

    /// A straight link keeps the middle of the item, and the others meet it on the side they come from.
    void spreadPorts(const Item& item, bool above)
    {
        const auto farX = [&](int link) {
            return m_layered.items[above ? m_layered.links[link].upper : m_layered.links[link].lower].x;
        };
        std::vector<int> links = above ? item.above : item.below;
        std::ranges::sort(links, {}, [&](int link) { return std::pair(farX(link), link); });
        const double last = static_cast<double>(links.size()) - 1;
        const auto straight = std::ranges::find(links, item.x, farX);
        const double middle = straight == links.end() ? last / 2 : static_cast<double>(straight - links.begin());
        const double spacing = std::min(portSpacing, 0.4 * item.width / std::max({middle, last - middle, 1.0}));
        double port = 0;
        for (const int link : links) {
            const double x = item.x + std::round((port++ - middle) * spacing);
            if (above)
                m_curves[link].to = {x, m_levels[item.first].entry};
            else
                m_curves[link].from = {x, m_levels[item.last].exit};
        }
    }

    Route routeOf(const Strand& strand) const
    {
        Route route{.edge = strand.edge};
        std::vector<ScenePoint>& points = route.points;
        points.reserve(2 * strand.links.size() + 2);
        const auto add = [&](ScenePoint point) {
            if (points.size() > 1 && point.x == points.back().x && point.x == points[points.size() - 2].x)
                points.back() = point;
            else if (points.empty() || point != points.back())
                points.push_back(point);
        };
        const int first = strand.links.front();
        const int last = strand.links.back();
        add({m_curves[first].from.x, boxOf(m_layered.items[m_layered.links[first].upper]).bottom});
        for (const int link : strand.links) {
            add(m_curves[link].from);
            add(m_curves[link].to);
        }
        add({m_curves[last].to.x, boxOf(m_layered.items[m_layered.links[last].lower]).top});
        route.bounds = SceneBox::at(points.front());
        for (const ScenePoint& point : points)
            route.bounds = route.bounds.united(SceneBox::at(point));
        return route;
    }

    void labelBundles()
    {
        int labelled = -1;
        for (std::size_t index = 0; index < m_layered.strands.size(); ++index) {
            const Strand& strand = m_layered.strands[index];
            const LayoutEdge& edge = m_graph.edges[strand.edge];
            if (edge.bundle != labelled && edge.labelWidth > 0)
                m_layout.routes[index].label = placeLabel(strand.links.front(), edge.labelWidth);
            labelled = edge.bundle;
        }
    }

    /// What crosses the gap above a rank, unless that is too much.
    std::vector<Curve> obstaclesAbove(int rank) const
    {
        std::vector<Curve> curves;
        for (const int index : m_layered.rows[rank]) {
            const Item& item = m_layered.items[index];
            if (curves.size() + item.above.size() > mostObstacles)
                return {};
            if (item.first < rank) {
                curves.push_back({{item.x, m_levels[rank - 1].exit}, {item.x, m_levels[rank].entry}});
                continue;
            }
            for (const int link : item.above)
                curves.push_back(m_curves[link]);
        }
        return curves;
    }

    static SceneBox sweptBy(const Curve& curve, double top, double bottom)
    {
        if (curve.from.x == curve.to.x)
            return {curve.from.x, top, curve.from.x, bottom};
        return SceneBox::at({curveX(curve.from, curve.to, top), top})
            .united(SceneBox::at({curveX(curve.from, curve.to, bottom), bottom}));
    }

    /// Beside the link, where it meets the fewest curves. There is none if it would cover a label or two curves.
    std::optional<SceneBox> placeLabel(int link, double width)
    {
        const Curve& own = m_curves[link];
        const int rank = m_layered.items[m_layered.links[link].lower].first;
        const std::vector<Curve> obstacles = obstaclesAbove(rank);
        std::vector<SceneBox>& placed = m_labels[rank];
        const auto neighbours = std::span(placed).last(std::min(placed.size(), mostObstacles));
        std::optional<SceneBox> best;
        std::ptrdiff_t fewest = 2;
        for (const double down : {0.45, 0.9, 0.1}) {
            const double top = std::round(std::lerp(own.from.y, own.to.y - labelHeight, down));
            const SceneBox swept = sweptBy(own, top, top + labelHeight);
            for (const double left : {swept.right + labelDistance, swept.left - labelDistance - width}) {
                const SceneBox label{left, top, left + width, top + labelHeight};
                if (fewest == 0 ||
                    std::ranges::any_of(neighbours, [&](const SceneBox& box) { return box.overlaps(label); }))
                    continue;
                const auto met = std::ranges::count_if(obstacles, [&](const Curve& curve) {
                    return sweptBy(curve, label.top, label.bottom).overlaps(label.grown(2));
                });
                if (met < fewest) {
                    fewest = met;
                    best = label;
                }
            }
        }
        if (best)
            placed.push_back(*best);
        return best;
    }

    void outlineBands()
    {
        std::vector<std::optional<SceneBox>> extents(m_ranking.bands.size());
        for (const Item& item : m_layered.items) {
            const int index = m_ranking.bandOfNode[item.owner];
            const Band& band = m_ranking.bands[index];
            const bool leaves = item.kind == Item::Kind::Lane && item.last == band.last;
            if (item.first >= band.first && item.last <= band.last && !leaves)
                extents[index] = extents[index].value_or(boxOf(item)).united(boxOf(item));
        }
        for (std::size_t index = 0; index < extents.size(); ++index) {
            const Band& band = m_ranking.bands[index];
            if (band.group >= 0) {
                m_layout.outlines.push_back({band.group,
                                             {extents[index]->left - outlineSide, m_levels[band.first].entry,
                                              extents[index]->right + outlineSide, m_levels[band.last].exit}});
            }
        }
    }

    void measure()
    {
        SceneBox all = m_layout.nodes.front();
        for (const Item& item : m_layered.items)
            all = all.united(boxOf(item));
        for (const Route& route : m_layout.routes)
            all = all.united(route.label.value_or(route.bounds));
        for (const Outline& outline : m_layout.outlines)
            all = all.united(outline.box);
        m_layout.bounds = all.grown(margin);
    }

    const LayoutGraph& m_graph;
    const Ranking& m_ranking;
    const LayeredGraph& m_layered;
    std::vector<Level> m_levels;
    /// One for each link.
    std::vector<Curve> m_curves;
    /// Those in the gap above each rank.
    std::vector<std::vector<SceneBox>> m_labels;
    Layout m_layout;
};

} // namespace

Layout routeEdges(const LayoutGraph& graph, const Ranking& ranking, const LayeredGraph& layered)
{
    return Router(graph, ranking, layered).route();
}

} // namespace layerscope::layout
