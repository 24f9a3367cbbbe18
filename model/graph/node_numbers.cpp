#include "model/graph/node_numbers.h"

#include "model/base/text.h"

#include <fmt/format.h>

#include <utility>

namespace layerscope {

std::string nodeNumber(NodeId id)
{
    return id.graph == 0 ? std::to_string(id.node) : fmt::format("{}:{}", id.graph, id.node);
}

std::optional<NodeId> parseNodeNumber(std::string_view text)
{
    std::vector<int> indices;
    for (const std::string_view part : split(text, ':')) {
        const std::optional<std::int64_t> index = parseInteger(trimmed(part));
        if (!index || *index < 0 || !std::in_range<int>(*index))
            return {};
        indices.push_back(static_cast<int>(*index));
    }
    if (indices.empty() || indices.size() > 2)
        return {};
    return NodeId{indices.size() == 2 ? indices.front() : 0, indices.back()};
}

std::string layerLabel(const Model& model, NodeId id)
{
    return fmt::format("#{} {}", nodeNumber(id), printable(model.graphs[id.graph].nodes[id.node].op));
}

} // namespace layerscope
