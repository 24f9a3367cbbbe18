#include "engine/delegation/estimates/vela_tables.h"
#include "model/base/error.h"
#include "model/base/text.h"

#include <algorithm>
#include <map>

namespace layerscope::vela {
namespace {

/// How many nodes that follow one may be fused into it, and lend it their output's name.
constexpr int longestFusion = 4;

/// The same for Vela's names and TFLite's.
std::string plainOperator(std::string_view op)
{
    static const std::map<std::string, std::string> spellings{
        {"avgpool", "averagepool2d"}, {"maxpool", "maxpool2d"}, {"concat", "concatenation"},
        {"sigmoid", "logistic"},      {"reducesum", "sum"},     {"transposeconv2d", "transposeconv"}};
    std::string plain = lowercase(op);
    std::erase(plain, '_');
    const auto found = spellings.find(plain);
    return found == spellings.end() ? plain : found->second;
}

/// Vela names an operation after its output. That is the node's own for the last of those that it makes of one node,
/// and for the others a name that starts with one of the node's tensors, or one of its own.
class RowMatcher {
public:
    explicit RowMatcher(const Model& model) : m_model(model)
    {
        for (int graph = 0; graph < std::ssize(model.graphs); ++graph) {
            for (int tensor = 0; tensor < std::ssize(model.graphs[graph].tensors); ++tensor) {
                const TensorInfo& info = model.graphs[graph].tensors[tensor];
                if (info.name.empty() || info.constant)
                    continue;
                m_longestName = std::max(m_longestName, info.name.size());
                if (const auto [entry, isNew] = m_tensors.try_emplace(info.name, TensorId{graph, tensor}); !isNew)
                    entry->second = {};
            }
            for (int node = 0; node < std::ssize(model.graphs[graph].nodes); ++node)
                m_nodes[plainOperator(model.graphs[graph].nodes[node].op)].push_back({graph, node});
        }
    }

    std::vector<NodeId> match(const std::vector<Row>& rows) const
    {
        std::vector<NodeId> nodes(rows.size());
        NodeId next;
        for (std::size_t index = rows.size(); index-- > 0;) {
            const Row& row = rows[index];
            if (index + 1 < rows.size() && rows[index + 1].op != row.op)
                next = {};
            if (const NodeId exact = nodeNamedBy(row); exact.node != noIndex)
                nodes[index] = next = exact;
            else
                nodes[index] = nodeNear(row, next);
        }
        if (isChain())
            matchInOrder(rows, nodes);
        return nodes;
    }

    void requireSameModel(const std::vector<Row>& rows) const
    {
        const auto isKnown = [&](const Row& row) { return m_tensors.contains(stemOf(row.name)); };
        // Vela's own names can be the most, but not three in four.
        if (!m_tensors.empty() && 4 * std::ranges::count_if(rows, isKnown) < std::ssize(rows))
            fail("it is from another model: the model has no tensor \"{}\"",
                 printable(std::ranges::find_if_not(rows, isKnown)->name));
    }

private:
    /// Each node reads the one before, so no compiler can change their order.
    bool isChain() const
    {
        const Graph& graph = m_model.main();
        for (std::size_t node = 1; node < graph.nodes.size(); ++node) {
            if (std::ranges::count(graph.nodes[node].inputs, graph.nodes[node - 1].output()) == 0)
                return false;
        }
        return m_model.graphs.size() == 1;
    }

    /// For operators that have one row for each node, where names have not told which.
    void matchInOrder(const std::vector<Row>& rows, std::vector<NodeId>& nodes) const
    {
        std::map<std::string, std::vector<std::size_t>> open;
        for (std::size_t row = 0; row < rows.size(); ++row) {
            if (nodes[row].node == noIndex && (rows[row].cost.cycles > 0 || rows[row].isOnCpu == true))
                open[plainOperator(rows[row].op)].push_back(row);
        }
        for (const auto& [op, ofOperator] : open) {
            const auto alike = m_nodes.find(op);
            for (std::size_t at = 0;
                 alike != m_nodes.end() && alike->second.size() == ofOperator.size() && at < ofOperator.size(); ++at)
                nodes[ofOperator[at]] = alike->second[at];
        }
    }

    /// The longest name of a tensor that the text starts with.
    std::string_view stemOf(std::string_view name) const
    {
        name = name.substr(0, m_longestName);
        while (!name.empty() && !m_tensors.contains(name))
            name.remove_suffix(1);
        return name;
    }

    TensorId tensorNamed(std::string_view name) const
    {
        const auto found = m_tensors.find(name);
        return found == m_tensors.end() ? TensorId() : found->second;
    }

    bool isOf(const Row& row, int graph, int node) const
    {
        return node != noIndex && plainOperator(m_model.graphs[graph].nodes[node].op) == plainOperator(row.op);
    }

    NodeId nodeNamedBy(const Row& row) const
    {
        const std::string_view stem = stemOf(row.name);
        const TensorId id = tensorNamed(stem);
        if (id.tensor == noIndex || (stem != row.name && row.name.substr(stem.size()) != "_act"))
            return {};
        const Graph& graph = m_model.graphs[id.graph];
        const int producer = graph.tensors[id.tensor].producer;
        for (int node = producer, hops = 0; node != noIndex && hops <= longestFusion; ++hops) {
            if (isOf(row, id.graph, node))
                return {id.graph, node};
            const int input = graph.nodes[node].input(graph.nodes[node].facts.data);
            node = input == noIndex ? noIndex : graph.tensors[input].producer;
        }
        return producer == noIndex ? NodeId() : NodeId{id.graph, producer};
    }

    /// `next` is the node of the following rows, if they are of the same operator.
    NodeId nodeNear(const Row& row, NodeId next) const
    {
        const TensorId id = tensorNamed(stemOf(row.name));
        if (id.tensor != noIndex) {
            const TensorInfo& tensor = m_model.graphs[id.graph].tensors[id.tensor];
            if (next.graph == id.graph && std::ranges::count(tensor.consumers, next.node) > 0)
                return next;
            if (isOf(row, id.graph, tensor.producer))
                return {id.graph, tensor.producer};
            const auto fits = [&](int node) { return isOf(row, id.graph, node); };
            if (next.node == noIndex && std::ranges::count_if(tensor.consumers, fits) == 1)
                return {id.graph, *std::ranges::find_if(tensor.consumers, fits)};
        }
        const auto alike = m_nodes.find(plainOperator(row.op));
        return next.node == noIndex && alike != m_nodes.end() && alike->second.size() == 1 ? alike->second.front()
                                                                                           : next;
    }

    const Model& m_model;
    /// A name that several tensors share leads to none.
    std::map<std::string, TensorId, std::less<>> m_tensors;
    std::size_t m_longestName = 0;
    std::map<std::string, std::vector<NodeId>> m_nodes;
};

} // namespace

std::vector<NodeId> nodesOfRows(const Model& model, const std::vector<Row>& rows)
{
    const RowMatcher matcher(model);
    matcher.requireSameModel(rows);
    return matcher.match(rows);
}

} // namespace layerscope::vela
