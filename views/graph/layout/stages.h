#pragma once

#include "views/graph/layout/layout.h"

#include <cstdint>

/// The steps of `layOut`, in order, and what they hand each other.
namespace layerscope::layout {

/// Ranks that hold the nodes of one group and no others.
struct Band {
    int group = -1;
    int first = 0;
    int last = 0;
};

struct Ranking {
    /// From 1, which leaves room for stubs. Only an edge that closes a cycle does not lead to a higher rank.
    std::vector<int> rankOfNode;
    std::vector<int> bandOfNode;
    std::vector<Band> bands;
};

/// What takes room in a row. A lane carries long edges straight down through any number of ranks.
struct Item {
    enum class Kind : std::uint8_t { Node, Stub, Lane };

    Kind kind = Kind::Node;
    int first = 0;
    int last = 0;
    double width = 0;
    double height = 0;
    /// The node that it is, or belongs to.
    int owner = 0;
    /// Links.
    std::vector<int> above;
    std::vector<int> below;
    double x = 0;
};

/// Crosses the gap between the last rank of one item and the first of another.
struct Link {
    int upper = 0;
    int lower = 0;
};

/// What becomes a `Route`.
struct Strand {
    int edge = 0;
    std::vector<int> links;
};

struct StubItem {
    int item = 0;
    Stub stub;
};

using Row = std::vector<int>;

struct LayeredGraph {
    /// The nodes come first.
    std::vector<Item> items;
    std::vector<Link> links;
    /// Those of one bundle are neighbours.
    std::vector<Strand> strands;
    std::vector<StubItem> stubs;
    /// The items of each rank, from left to right.
    std::vector<Row> rows;
};

Ranking rankNodes(const LayoutGraph& graph);
LayeredGraph makeLayers(const LayoutGraph& graph, const Ranking& ranking);
/// Reorders the rows for few crossings. Lanes never cross each other.
void orderRows(LayeredGraph& layered, const std::stop_token& stop);
/// Sets each item's `x`.
void placeItems(LayeredGraph& layered, const std::stop_token& stop);
Layout routeEdges(const LayoutGraph& graph, const Ranking& ranking, const LayeredGraph& layered);

} // namespace layerscope::layout
