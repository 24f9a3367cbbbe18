#include "model/graph/layer_names.h"

#include "model/base/text.h"
#include "model/graph/node_numbers.h"

#include <fmt/format.h>

namespace layerscope {

std::string layerName(const Model& model, NodeId id)
{
    constexpr std::size_t longest = 40;
    const Graph& graph = model.graphs[id.graph];
    const Node& node = graph.nodes[id.node];
    std::string_view name =
        node.name.empty() && node.output() != noIndex ? graph.tensors[node.output()].name : node.name;
    const std::string inModule = node.modulePath.empty() ? "" : fmt::format("{}/{}", node.modulePath, name);
    name = inModule.empty() ? name : inModule;
    // A converter joins the names of the layers that it fuses.
    name = name.substr(0, name.find(';'));
    while (name.starts_with('/') || (name.size() > longest && name.find('/') != std::string_view::npos))
        name.remove_prefix(name.find('/') + 1);
    if (name.size() <= longest)
        return parseInteger(name) ? "" : printable(name);
    name.remove_prefix(name.size() - longest);
    while (!name.empty() && (name.front() & 0xC0) == 0x80)
        name.remove_prefix(1);
    return "…" + printable(name);
}

std::string nameSuffix(const Model& model, NodeId id)
{
    const std::string name = layerName(model, id);
    return name.empty() ? name : fmt::format(" ({})", name);
}

std::string namedLayerLabel(const Model& model, NodeId id)
{
    return layerLabel(model, id) + nameSuffix(model, id);
}

} // namespace layerscope
