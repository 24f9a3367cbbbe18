#include "model/graph/grouping/scopes.h"

namespace layerscope {

std::string_view scopeOf(const Graph& graph, int node)
{
    const Node& entry = graph.nodes[node];
    if (!entry.modulePath.empty())
        return entry.modulePath;
    std::string_view name = entry.name;
    if (name.find('/') == std::string_view::npos && entry.output() != noIndex)
        name = graph.tensors[entry.output()].name;
    // The TFLite converter joins the names of the operations that it fuses.
    name = name.substr(0, name.find(';'));
    return parentOfScope(name.starts_with('/') ? name.substr(1) : name);
}

std::string_view parentOfScope(std::string_view scope)
{
    const std::size_t slash = scope.rfind('/');
    return slash == std::string_view::npos ? std::string_view() : scope.substr(0, slash);
}

} // namespace layerscope
