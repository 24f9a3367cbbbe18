#pragma once

#include <algorithm>
#include <optional>
#include <stop_token>
#include <vector>

namespace layerscope {

struct ScenePoint {
    double x = 0;
    double y = 0;

    bool operator==(const ScenePoint&) const = default;
};

struct SceneBox {
    double left = 0;
    double top = 0;
    double right = 0;
    double bottom = 0;

    double width() const { return right - left; }
    double height() const { return bottom - top; }
    ScenePoint centre() const { return {(left + right) / 2, (top + bottom) / 2}; }
    SceneBox grown(double by) const { return {left - by, top - by, right + by, bottom + by}; }

    bool overlaps(const SceneBox& other) const
    {
        return top < other.bottom && other.top < bottom && left < other.right && other.left < right;
    }

    SceneBox united(const SceneBox& other) const
    {
        return {std::min(left, other.left), std::min(top, other.top), std::max(right, other.right),
                std::max(bottom, other.bottom)};
    }

    static SceneBox at(ScenePoint point) { return {point.x, point.y, point.x, point.y}; }

    bool operator==(const SceneBox&) const = default;
};

struct LayoutNode {
    double width = 0;
    double height = 0;
    /// Nodes of one group, counted from 0, get an outline. -1 for none.
    int group = -1;
};

struct LayoutEdge {
    int from = 0;
    int to = 0;
    /// Edges of one bundle, counted from 0, leave the same node. They share a lane, a stub and a label.
    int bundle = 0;
    double labelWidth = 0;
};

struct LayoutGraph {
    std::vector<LayoutNode> nodes;
    std::vector<LayoutEdge> edges;
};

/// A whole edge, or the piece between a node and its stub.
struct Route {
    int edge = 0;
    /// From top to bottom. Neighbours are joined by a curve that is vertical at both ends.
    std::vector<ScenePoint> points;
    SceneBox bounds;
    std::optional<SceneBox> label;
};

/// Stands for the far end of edges that are very long, widely fanned, or close a cycle.
struct Stub {
    SceneBox box;
    /// Below the edges' source, and otherwise above the target of its one edge.
    bool atSource = false;
    std::vector<int> edges;
};

/// A group has several if paths leave it and come back.
struct Outline {
    int group = 0;
    SceneBox box;
};

/// No two nodes or stubs overlap, no route passes through one, and an outline meets no node of another group.
struct Layout {
    std::vector<SceneBox> nodes;
    std::vector<Route> routes;
    std::vector<Stub> stubs;
    std::vector<Outline> outlines;
    SceneBox bounds;
};

/// Top to bottom, in near-linear time, for any directed graph. Throws once it is cancelled.
Layout layOut(const LayoutGraph& graph, const std::stop_token& stop = {});

/// Where the curve between two neighbours of a route is at height `y`.
double curveX(ScenePoint from, ScenePoint to, double y);

} // namespace layerscope
