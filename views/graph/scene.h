#pragma once

#include "engine/delegation/delegation.h"
#include "views/graph/folding.h"
#include "views/graph/graph_place.h"
#include "views/graph/layout/layout.h"
#include "views/graph/node_text.h"

namespace layerscope {

struct SceneRequest {
    ModelPtr model;
    int graph = 0;
    std::shared_ptr<const Delegation> delegation;
    Folding folding;
    /// Without them, inputs and outputs are numbered.
    bool showsNames = true;

    /// Null if there is none for this graph.
    const GraphDelegation* graphDelegation() const;

    bool operator==(const SceneRequest&) const = default;
};

/// A fold of nodes, or an input or output of the graph. Its texts are printable.
struct Card {
    enum class Kind : std::uint8_t { Layer, Group, Input, Output };

    Kind kind = Kind::Layer;
    /// The main node of its first layer; `noIndex` for an input or output.
    int node = noIndex;
    /// What it stands for or gives; may be `noIndex`.
    int tensor = noIndex;
    int partition = -1;
    CardStyle family = CardStyle::Movement;
    bool hasSubgraphs = false;
    /// The delegation's evidence does not say where it ran.
    bool isUnplaced = false;
    std::string title;
    /// "#8"
    std::string tag;
    std::string summary;
    /// Its weights, or why it runs on the CPU.
    std::string detail;
    bool detailIsReason = false;
    std::int64_t multiplyAdds = 0;
    /// Weights and outputs.
    std::int64_t bytes = 0;
    /// Wires.
    std::vector<int> incoming;
    std::vector<int> outgoing;
};

/// A tensor on its way from one card to another.
struct Wire {
    int from = 0;
    int to = 0;
    int tensor = noIndex;
    bool crossesBoundary = false;
    std::string label;
};

/// One graph, ready to paint. The layout's nodes are the cards, its edges the wires and its groups the partitions.
struct Scene {
    SceneRequest request;
    /// The first cards are these, in this order. The inputs and outputs follow.
    Folds folds;
    std::vector<Card> cards;
    std::vector<Wire> wires;
    Layout layout;
    /// What to say about a graph that is empty or has a cycle.
    std::string notice;

    const Graph& graph() const { return request.model->graphs[request.graph]; }
    /// These give -1 if there is none.
    int cardOfNode(int node) const;
    int cardOfTensor(int tensor) const;
    /// The input's card, the node's, the output's or the tensor's: the first that there is.
    int cardOf(const GraphPlace& place) const;
    GraphPlace placeOf(int card) const;
};

using ScenePtr = std::shared_ptr<const Scene>;

ScenePtr buildScene(SceneRequest request, const std::stop_token& stop = {});

/// "to #88 ADD", "to 37 nodes" or "from #12 Mul"
std::string stubText(const Scene& scene, const Stub& stub);

} // namespace layerscope
