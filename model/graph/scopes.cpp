#include "model/graph/scopes.h"

#include <string>
#include <variant>

namespace layerscope {

std::string_view moduleOf(const Node& node)
{
    const std::string* path = std::get_if<std::string>(node.attributes.find(moduleNote));
    return path == nullptr ? std::string_view() : std::string_view(*path);
}

std::string_view scopeOf(const Graph& graph, int node)
{
    const Node& entry = graph.nodes[node];
    if (const std::string_view path = moduleOf(entry); !path.empty())
        return path;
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
