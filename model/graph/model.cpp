#include "model/graph/model.h"

#include "model/base/error.h"
#include "model/base/text.h"
#include "model/graph/model_format.h"

#include <algorithm>

namespace layerscope {

bool TensorInfo::hasFixedShape() const
{
    return shape && std::ranges::all_of(*shape, [](std::int64_t size) { return size >= 0; });
}

Tensor TensorInfo::constantValue() const
{
    return constant ? constant.value().withQuantization(quantization) : Tensor();
}

TensorSpec TensorInfo::spec() const
{
    if (!shape || !hasFixedShape())
        fail("the shape of \"{}\" is not fixed: {}", printable(name), shape ? shapeText(*shape) : "unknown rank");
    return {type, *shape, quantization};
}

std::int64_t TensorInfo::byteSize() const
{
    if (!hasFixedShape())
        return 0;
    return attempt([this] { return checkedSum(checkedProduct(elementCount(*shape), bitsOf(type)), 7) / 8; })
        .value_or(0);
}

std::vector<int> Node::operands() const
{
    std::vector<int> all = inputs;
    all.insert(all.end(), captured.begin(), captured.end());
    return all;
}

std::string Node::qualifiedOp() const
{
    return domain.empty() || domain == customDomain ? op : domain + '.' + op;
}

std::string_view nameOf(const ModelFormat* format)
{
    return format->name;
}

std::string plainFileName(const ModelFormat* format)
{
    return "model" + extensionOf(format);
}

std::string nodeLabel(const Graph& graph, int node)
{
    return fmt::format("#{} {}", node, printable(graph.nodes.at(node).op));
}

std::string tensorLabel(const Graph& graph, int tensor)
{
    const std::string& name = graph.tensors.at(tensor).name;
    return name.empty() ? fmt::format("#{}", tensor) : printable(name);
}

int findTensor(const Graph& graph, std::string_view nameOrIndex)
{
    const auto named = std::ranges::find(graph.tensors, nameOrIndex, &TensorInfo::name);
    if (named != graph.tensors.end())
        return static_cast<int>(named - graph.tensors.begin());
    const auto index = nameOrIndex.starts_with('#') ? parseInteger(nameOrIndex.substr(1)) : std::nullopt;
    if (!index)
        fail("the model has no tensor named \"{}\"; give a name, or #index", printable(nameOrIndex));
    require(*index >= 0 && *index < std::ssize(graph.tensors), "there is no tensor #{}: the graph has {}", *index,
            graph.tensors.size());
    return static_cast<int>(*index);
}

} // namespace layerscope
