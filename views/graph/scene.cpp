#include "views/graph/scene.h"

#include "engine/runtime/cost.h"
#include "engine/runtime/named_shapes.h"
#include "model/base/error.h"
#include "model/base/text.h"
#include "model/graph/node_numbers.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

namespace layerscope {
namespace {

constexpr double cardWidth = 224;
/// Few widths make for a calmer picture.
constexpr double widthStep = 48;
constexpr double widestCard = 512;
constexpr double widestTerminal = 320;
/// In bytes. Two lines that are this short together become one.
constexpr std::size_t shortLine = 20;

/// Widths are estimated, so that a layout needs no fonts and is the same on every machine.
double textWidth(std::string_view text, double perCharacter)
{
    double width = 0;
    for (const unsigned char byte : text) {
        const bool continues = (byte & 0xc0) == 0x80;
        const bool wide = byte >= 0xe3;
        width += continues ? 0 : perCharacter * (wide ? 1.7 : 1);
    }
    return std::ceil(width / 2) * 2;
}

LayoutNode sizeOfCard(const Card& card)
{
    if (card.node == noIndex) {
        const double text = std::max(textWidth(card.title, 8), textWidth(card.summary, 6.5));
        return {std::min(text + 44, widestTerminal), 44};
    }
    const double title = textWidth(card.title, 8.6) + textWidth(card.tag, 7) + 36;
    const double rest = std::max(textWidth(card.summary, 5.2) + 70, textWidth(card.detail, 5.8) + 28);
    const double wanted = std::clamp(std::max(title, std::min(rest, cardWidth + 2 * widthStep)), cardWidth, widestCard);
    const double width = cardWidth + std::ceil((wanted - cardWidth) / widthStep) * widthStep;
    return {width, card.detail.empty() ? 44.0 : 60.0, card.partition};
}

std::int64_t saturatingSum(std::int64_t a, std::int64_t b)
{
    return a + std::min(b, std::numeric_limits<std::int64_t>::max() - a);
}

class SceneMaker {
public:
    explicit SceneMaker(Scene& scene)
        : m_scene(scene), m_graph(scene.graph()), m_delegation(scene.request.graphDelegation()),
          m_inputCard(m_graph.tensors.size(), -1), m_standsFor(m_graph.tensors.size(), 1),
          m_namedShapes(scene.request.showsNames ? namedShapes(*scene.request.model, scene.request.graph)
                                                 : std::vector<std::string>(m_graph.tensors.size()))
    {
    }

    LayoutGraph make(const std::stop_token& stop)
    {
        m_scene.folds = foldNodes(m_graph, m_scene.request.folding,
                                  m_delegation != nullptr ? m_delegation->partitionOfNode : std::span<const int>());
        m_scene.cards.reserve(m_scene.folds.all.size() + m_graph.inputs.size() + m_graph.outputs.size());
        for (const CardFold& fold : m_scene.folds.all) {
            throwIfCancelled(stop);
            m_scene.cards.push_back(cardOf(fold));
        }
        findBundles(m_graph.inputs);
        findBundles(m_graph.outputs);
        for (const int tensor : m_graph.inputs) {
            if (m_standsFor[tensor] > 0)
                inputCard(tensor);
        }
        std::vector<std::vector<int>> outputCards(m_graph.tensors.size());
        int position = 0;
        for (const int tensor : m_graph.outputs) {
            if (m_standsFor[tensor] > 0)
                outputCards[tensor].push_back(addTerminal(Card::Kind::Output, tensor, position));
            ++position;
        }
        for (int tensor = 0; tensor < std::ssize(m_graph.tensors); ++tensor) {
            if (m_standsFor[tensor] > 0)
                addWires(tensor, outputCards[tensor]);
        }
        for (const Card& card : m_scene.cards)
            m_layout.nodes.push_back(sizeOfCard(card));
        return std::move(m_layout);
    }

private:
    int partitionOf(int node) const
    {
        const bool known = m_delegation != nullptr && node != noIndex;
        return known && node < std::ssize(m_delegation->partitionOfNode) ? m_delegation->partitionOfNode[node] : -1;
    }

    /// Where each block of a folded repeat has inputs or outputs of its own, such as a cache, the first stands for all.
    void findBundles(const std::vector<int>& terminals)
    {
        // By card, and by the name without its numbers.
        std::map<std::pair<int, std::string>, std::set<int>> alike;
        for (const int index : terminals) {
            const TensorInfo& tensor = m_graph.tensors[index];
            if (tensor.consumers.size() == (tensor.producer == noIndex ? 1U : 0U)) {
                const int node = tensor.producer == noIndex ? tensor.consumers.front() : tensor.producer;
                std::string stem = tensor.name;
                std::erase_if(stem, [](char c) { return c >= '0' && c <= '9'; });
                alike[{m_scene.folds.indexOfNode[node], stem}].insert(index);
            }
        }
        for (const auto& [key, tensors] : alike) {
            if (std::ssize(tensors) != m_scene.folds.all[key.first].blocks)
                continue;
            for (const int tensor : tensors)
                m_standsFor[tensor] = tensor == *tensors.begin() ? static_cast<int>(tensors.size()) : 0;
        }
    }

    bool isHidden(int node) const { return node != noIndex && m_scene.folds.isHidden[node]; }

    /// Weights and state are drawn inside the cards that read them, unless what makes them has a card of its own.
    bool isDrawnInside(int index) const
    {
        const TensorInfo& tensor = m_graph.tensors[index];
        if (tensor.producer == noIndex)
            return (tensor.constant || tensor.isVariable) && m_inputCard[index] < 0;
        const Folds& folds = m_scene.folds;
        return folds.makesWeights[tensor.producer] &&
               folds.all[folds.indexOfNode[tensor.producer]].node != tensor.producer;
    }

    Card cardOf(const CardFold& fold) const
    {
        Card card{.node = fold.node, .partition = fold.partition, .family = cardStyleOf(m_graph.nodes[fold.node])};
        for (const int node : fold.nodes) {
            card.multiplyAdds = saturatingSum(card.multiplyAdds, multiplyAdds(m_graph, node));
            card.bytes = saturatingSum(card.bytes, weightBytes(m_graph, node));
            const std::vector<int>& outputs = m_graph.nodes[node].outputs;
            // A QDQ layer gives its codes, of which the DequantizeLinear after them is only a view.
            const bool view = node != fold.node && m_graph.nodes[node].facts.kind == OpKind::DequantizeStep;
            if (!outputs.empty() && !view)
                card.tensor = outputs.front();
        }
        if (card.tensor != noIndex && m_graph.tensors[card.tensor].producer != noIndex)
            card.bytes = saturatingSum(card.bytes, outputBytes(m_graph, m_graph.tensors[card.tensor].producer));
        card.isUnplaced = m_delegation != nullptr && fold.node < std::ssize(m_delegation->causes) &&
                          m_delegation->causes[fold.node] == Cause::Unknown;
        if (fold.kind == CardFold::Kind::Layer)
            describeLayer(fold, card);
        else
            describeGroup(fold, card);
        return card;
    }

    void describeLayer(const CardFold& fold, Card& card) const
    {
        const Node& node = m_graph.nodes[fold.node];
        card.title = printable(node.op);
        card.tag = '#' + nodeNumber({m_scene.request.graph, fold.node});
        card.hasSubgraphs = !node.subgraphs.empty();
        card.summary = card.hasSubgraphs ? plural(std::ssize(node.subgraphs), "subgraph") + " ›"
                                         : printable(nodeSummary(m_graph, fold.node));
        std::vector<int> weights;
        std::ranges::copy_if(node.inputs, std::back_inserter(weights),
                             [&](int tensor) { return tensor != noIndex && isDrawnInside(tensor); });
        card.detail = weightsText(m_graph, fold.node, weights);
        if (card.summary.empty())
            std::swap(card.summary, card.detail);
        else if (!card.detail.empty() && card.summary.size() + card.detail.size() < shortLine)
            card.summary += " · " + std::exchange(card.detail, {});
        const TensorInfo* output = card.tensor == noIndex ? nullptr : &m_graph.tensors[card.tensor];
        if (output != nullptr && output->type != ElementType::Unknown &&
            (card.summary.empty() || output->producer != fold.node)) {
            const std::string type(nameOf(output->type));
            card.summary += card.summary.empty() ? type : " · " + type;
        }
        const auto plumbing = std::ranges::count_if(fold.nodes, [&](int each) { return isHidden(each); });
        if (plumbing > 0 && card.detail.empty())
            card.detail = "with " + plural(plumbing, "shape node");
        if (m_delegation != nullptr && card.partition < 0 && fold.node < std::ssize(m_delegation->reasons) &&
            !m_delegation->reasons[fold.node].empty()) {
            card.detail = (card.isUnplaced ? "?: " : "CPU: ") + printable(m_delegation->reasons[fold.node]);
            card.detailIsReason = true;
        }
    }

    void describeGroup(const CardFold& fold, Card& card) const
    {
        card.kind = Card::Kind::Group;
        card.tag = plural(std::ssize(fold.nodes), "node");
        card.family = card.multiplyAdds > 0 ? CardStyle::Weighted : card.family;
        card.summary = card.multiplyAdds > 0 ? countText(card.multiplyAdds) + " MACs" : "";
        if (fold.kind == CardFold::Kind::Partition) {
            card.title = fmt::format("Partition {}", fold.partition + 1);
            card.detail = printable(m_delegation->partitions[fold.partition].delegateName);
        } else if (m_scene.request.showsNames) {
            const std::size_t slash = fold.scope.rfind('/');
            card.title = printable(fold.scope.substr(slash + 1));
            card.detail = slash == std::string::npos ? "" : "in " + printable(fold.scope.substr(0, slash));
        } else {
            card.title = "Scope";
        }
        if (fold.blocks > 0)
            card.summary =
                fmt::format("{} blocks alike{}{}", fold.blocks, card.summary.empty() ? "" : " · ", card.summary);
    }

    int addTerminal(Card::Kind kind, int tensor, int position)
    {
        const std::string_view word = kind == Card::Kind::Input ? "input" : "output";
        const TensorInfo& info = m_graph.tensors[tensor];
        const std::string form = info.hasFixedShape() || m_namedShapes[tensor].empty()
                                     ? typeAndShapeText(info)
                                     : fmt::format("{} {}", nameOf(info.type), m_namedShapes[tensor]);
        m_scene.cards.push_back({.kind = kind,
                                 .tensor = tensor,
                                 .title = m_scene.request.showsNames ? printable(tensorLabel(m_graph, tensor))
                                                                     : fmt::format("{} {}", word, position),
                                 .summary = fmt::format("{} · {}", word, form),
                                 .bytes = info.byteSize()});
        if (const int count = m_standsFor[tensor]; count > 1)
            m_scene.cards.back().summary = "and " + plural(count - 1, fmt::format("more {}", word));
        return static_cast<int>(m_scene.cards.size()) - 1;
    }

    /// Also for what a subgraph takes from outside, and for a tensor that nothing writes.
    int inputCard(int tensor)
    {
        if (m_inputCard[tensor] < 0)
            m_inputCard[tensor] = addTerminal(Card::Kind::Input, tensor, m_inputs++);
        return m_inputCard[tensor];
    }

    void addWires(int index, std::vector<int> targets)
    {
        const TensorInfo& tensor = m_graph.tensors[index];
        if ((tensor.consumers.empty() && targets.empty()) || isDrawnInside(index) || isHidden(tensor.producer))
            return;
        const int from = tensor.producer == noIndex ? inputCard(index) : m_scene.folds.indexOfNode[tensor.producer];
        for (const int consumer : tensor.consumers) {
            if (!isHidden(consumer) && (m_scene.folds.indexOfNode[consumer] != from || consumer == tensor.producer))
                targets.push_back(m_scene.folds.indexOfNode[consumer]);
        }
        std::ranges::sort(targets);
        targets.erase(std::unique(targets.begin(), targets.end()), targets.end());
        // Two bundles a tensor: the wires that stay on their side of a boundary, and those that cross.
        for (const int to : targets) {
            Wire wire = wireOf(index, from, to);
            m_layout.edges.push_back(
                {from, to, 2 * index + (wire.crossesBoundary ? 1 : 0), textWidth(wire.label, 6.6)});
            m_scene.cards[from].outgoing.push_back(static_cast<int>(m_scene.wires.size()));
            m_scene.cards[to].incoming.push_back(static_cast<int>(m_scene.wires.size()));
            m_scene.wires.push_back(std::move(wire));
        }
    }

    Wire wireOf(int index, int from, int to) const
    {
        const Card& source = m_scene.cards[from];
        const Card& target = m_scene.cards[to];
        const TensorInfo& tensor = m_graph.tensors[index];
        Wire wire{.from = from, .to = to, .tensor = index};
        const bool betweenNodes = source.node != noIndex && target.node != noIndex;
        if (betweenNodes && tensor.shape)
            wire.label = m_namedShapes[index].empty() ? shapeText(*tensor.shape) : m_namedShapes[index];
        const int reader = betweenNodes ? readerIn(to, tensor) : noIndex;
        const int crossing = betweenNodes ? crossingTensor(index, from, reader) : index;
        const int leaves = partitionOf(m_graph.tensors[crossing].producer);
        const int enters = partitionOf(reader);
        wire.crossesBoundary = betweenNodes && leaves != enters && !source.isUnplaced && !target.isUnplaced;
        if (wire.crossesBoundary) {
            const std::int64_t bytes = m_graph.tensors[crossing].byteSize();
            const std::string way =
                enters < 0 ? "to CPU" : (leaves < 0 ? "from CPU" : fmt::format("to partition {}", enters + 1));
            wire.label = fmt::format("{} {}", bytes > 0 ? bytesText(bytes) : "unknown size", way);
        }
        return wire;
    }

    int readerIn(int card, const TensorInfo& tensor) const
    {
        const CardFold& fold = m_scene.folds.all[card];
        if (fold.kind == CardFold::Kind::Layer)
            return fold.node;
        return *std::ranges::find(tensor.consumers, card, [&](int node) { return m_scene.folds.indexOfNode[node]; });
    }

    /// A DequantizeLinear is drawn with the layer before it, but may run with its reader: then the codes cross.
    int crossingTensor(int tensor, int from, int reader) const
    {
        const int producer = m_graph.tensors[tensor].producer;
        const Node& node = m_graph.nodes[producer];
        const bool runsWithReader = node.facts.kind == OpKind::DequantizeStep && node.input(0) != noIndex &&
                                    producer != m_scene.cards[from].node &&
                                    partitionOf(producer) == partitionOf(reader);
        return runsWithReader ? node.input(0) : tensor;
    }

    Scene& m_scene;
    const Graph& m_graph;
    const GraphDelegation* m_delegation;
    std::vector<int> m_inputCard;
    /// For each tensor, how many inputs or outputs its card stands for: 0 if another's stands for it.
    std::vector<int> m_standsFor;
    std::vector<std::string> m_namedShapes;
    int m_inputs = 0;
    LayoutGraph m_layout;
};

int terminalOf(const Scene& scene, int tensor, Card::Kind kind)
{
    for (std::size_t card = scene.folds.all.size(); card < scene.cards.size() && tensor != noIndex; ++card) {
        if (scene.cards[card].tensor == tensor && scene.cards[card].kind == kind)
            return static_cast<int>(card);
    }
    return -1;
}

std::string noticeAbout(const Graph& graph)
{
    if (graph.nodes.empty())
        return "This graph has no nodes.";
    if (graph.nodesInCycles == 0)
        return {};
    return fmt::format("This graph has a cycle, so it cannot be run: it holds up {}, from {} on.",
                       plural(graph.nodesInCycles, "node"),
                       printable(nodeLabel(graph, graph.order[graph.order.size() - graph.nodesInCycles])));
}

} // namespace

const GraphDelegation* SceneRequest::graphDelegation() const
{
    return delegation && graph < std::ssize(delegation->graphs) ? &delegation->graphs[graph] : nullptr;
}

int Scene::cardOfNode(int node) const
{
    return node >= 0 && node < std::ssize(folds.indexOfNode) ? folds.indexOfNode[node] : -1;
}

int Scene::cardOfTensor(int tensor) const
{
    if (tensor < 0 || tensor >= std::ssize(graph().tensors))
        return -1;
    const TensorInfo& info = graph().tensors[tensor];
    if (info.producer != noIndex)
        return cardOfNode(info.producer);
    if (const int input = terminalOf(*this, tensor, Card::Kind::Input); input >= 0)
        return input;
    return info.consumers.empty() ? -1 : cardOfNode(info.consumers.front());
}

int Scene::cardOf(const GraphPlace& place) const
{
    if (place.graph != request.graph)
        return -1;
    if (const int input = terminalOf(*this, place.tensor, Card::Kind::Input); input >= 0)
        return input;
    if (place.node != noIndex)
        return cardOfNode(place.node);
    const int output = terminalOf(*this, place.tensor, Card::Kind::Output);
    return output >= 0 ? output : cardOfTensor(place.tensor);
}

GraphPlace Scene::placeOf(int card) const
{
    if (card < 0)
        return {request.graph};
    return {request.graph, cards[card].node, cards[card].node == noIndex ? cards[card].tensor : noIndex};
}

ScenePtr buildScene(SceneRequest request, const std::stop_token& stop)
{
    const auto scene = std::make_shared<Scene>(Scene{.request = std::move(request)});
    scene->layout = layOut(SceneMaker(*scene).make(stop), stop);
    scene->notice = noticeAbout(scene->graph());
    return scene;
}

std::string stubText(const Scene& scene, const Stub& stub)
{
    if (stub.edges.size() > 1)
        return "to " + plural(std::ssize(stub.edges), "node");
    const Wire& wire = scene.wires[stub.edges.front()];
    const Card& far = scene.cards[stub.atSource ? wire.to : wire.from];
    const std::string name = far.kind == Card::Kind::Layer ? far.tag + " " + far.title : far.title;
    return (stub.atSource ? "to " : "from ") + name;
}

} // namespace layerscope
