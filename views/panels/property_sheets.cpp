#include "views/panels/property_sheets.h"

#include "engine/runtime/cost.h"
#include "model/base/text.h"
#include "model/graph/model_format.h"
#include "model/graph/node_numbers.h"
#include "views/graph/graph_controls.h"
#include "views/graph/node_text.h"

#include <fmt/format.h>

#include <map>

namespace layerscope {
namespace {

using Rows = std::vector<PropertyRow>;

std::string quantizationText(const Quantization& quantization)
{
    if (quantization.isPerTensor())
        return fmt::format("scale {} · zero point {}", numberText(quantization.scale()), quantization.zeroPoint());
    const auto [least, most] = std::ranges::minmax(quantization.scales);
    return fmt::format("{} scales on axis {}: {} … {}", quantization.scales.size(), quantization.axis,
                       numberText(least), numberText(most));
}

std::string originOf(const Graph& graph, const TensorInfo& tensor)
{
    if (tensor.producer != noIndex)
        return nodeLabel(graph, tensor.producer);
    if (tensor.isVariable)
        return "state";
    return tensor.constant ? "constant" : "graph input";
}

std::string declaredText(const TensorInfo& tensor)
{
    std::vector<std::string> sizes;
    for (std::size_t axis = 0; axis < tensor.declaredShape->size(); ++axis) {
        const bool isNamed = axis < tensor.dimensionNames.size() && !tensor.dimensionNames[axis].empty();
        sizes.push_back(isNamed ? tensor.dimensionNames[axis]
                                : shapeText(std::span(*tensor.declaredShape).subspan(axis, 1)));
    }
    return fmt::format("{}", fmt::join(sizes, "×"));
}

/// Each tensor is a line with its name, which leads to it, and a few lines about it.
Rows tensorRows(const Model& model, int graphIndex, const std::vector<int>& tensors, int ownNode = noIndex)
{
    const Graph& graph = model.graphs[graphIndex];
    Rows rows;
    for (std::size_t position = 0; position < tensors.size(); ++position) {
        const int index = tensors[position];
        if (index == noIndex) {
            rows.push_back({fmt::format("{}  omitted", position)});
            continue;
        }
        const TensorInfo& tensor = graph.tensors[index];
        rows.push_back(
            {fmt::format("{}  {}", position, tensorLabel(graph, index)), "", GraphPlace{graphIndex, noIndex, index}});
        const std::string size = tensor.byteSize() > 0 ? " · " + bytesText(tensor.byteSize()) : "";
        rows.push_back({fmt::format("    tensor #{}", index), typeAndShapeText(tensor) + size});
        if (ownNode == noIndex && tensor.declaredShape && tensor.declaredShape != tensor.shape)
            rows.push_back({"    declared as",
                            declaredText(tensor),
                            {},
                            "The file leaves some sizes open; those above are in use"});
        if (tensor.quantization)
            rows.push_back({"    quantization",
                            quantizationText(*tensor.quantization),
                            {},
                            "real value = scale × (code − zero point)"});
        if (ownNode != noIndex && tensor.producer != ownNode)
            rows.push_back({"    from", originOf(graph, tensor)});
    }
    return rows;
}

Rows costRows(const Graph& graph, int node, const Layer& layer, const NodeRecord& record)
{
    std::int64_t weights = 0;
    for (const int part : layer.node == node ? layer.nodes : std::vector{node})
        weights += weightBytes(graph, part);
    Rows rows;
    if (const std::int64_t count = multiplyAdds(graph, node); count > 0)
        rows.push_back({"Multiply-adds", countText(count), {}, "Of one run of this node, from its shapes"});
    if (weights > 0)
        rows.push_back(
            {"Constants", bytesText(weights), {}, "The weights and other constants of its layer, as they are stored"});
    if (const std::int64_t bytes = outputBytes(graph, node); bytes > 0)
        rows.push_back({"Outputs", bytesText(bytes), {}, "The size of its outputs, without padding"});
    if (record.hasRun)
        rows.push_back({"Time here",
                        numberText(record.milliseconds) + " ms",
                        {},
                        "In Layerscope's engine on this computer, not on a device"});
    return rows;
}

Rows delegationRows(const Delegation* delegation, NodeId id)
{
    if (delegation == nullptr || id.graph >= std::ssize(delegation->graphs))
        return {};
    const GraphDelegation& graph = delegation->graphs[id.graph];
    if (id.node >= std::ssize(graph.partitionOfNode))
        return {};
    const int partition = graph.partitionOfNode[id.node];
    const bool isUnplaced = id.node < std::ssize(graph.causes) && graph.causes[id.node] == Cause::Unknown;
    Rows rows{{delegation->provenance == Provenance::Predicted ? "Predicted for" : "Recorded in", delegation->source},
              {"Runs on", partition < 0 ? (isUnplaced ? "unknown" : "CPU")
                                        : fmt::format("partition {} → node {}", partition + 1,
                                                      graph.partitions[partition].delegateNode)}};
    if (id.node < std::ssize(graph.reasons) && !graph.reasons[id.node].empty())
        rows.push_back({"Because", graph.reasons[id.node]});
    return rows;
}

Rows operatorRows(const Model& model)
{
    struct Use {
        std::int64_t count = 0;
        GraphPlace first;
    };
    std::map<std::string, Use> uses;
    for (int graph = 0; graph < std::ssize(model.graphs); ++graph) {
        int index = 0;
        for (const Node& node : model.graphs[graph].nodes)
            ++uses.try_emplace(node.qualifiedOp(), Use{0, {graph, index++}}).first->second.count;
    }
    std::vector<std::pair<std::string, Use>> sorted(uses.begin(), uses.end());
    std::ranges::stable_sort(sorted, std::greater(), [](const auto& entry) { return entry.second.count; });
    Rows rows;
    for (const auto& [op, use] : sorted)
        rows.push_back({op, std::to_string(use.count), use.first, "Nodes of this operator; click for the first"});
    return rows;
}

Rows sizeRows(const Model& model)
{
    double multiplies = 0;
    double weights = 0;
    std::size_t nodes = 0;
    for (int node = 0; node < std::ssize(model.main().nodes); ++node)
        multiplies += static_cast<double>(multiplyAdds(model.main(), node));
    for (const Graph& graph : model.graphs) {
        nodes += graph.nodes.size();
        for (const TensorInfo& tensor : graph.tensors)
            weights += tensor.constant ? static_cast<double>(tensor.byteSize()) : 0;
        for (const Capture& capture : graph.captures)
            weights -= graph.tensors[capture.inner].constant
                           ? static_cast<double>(graph.tensors[capture.inner].byteSize())
                           : 0;
    }
    const auto whole = [](double sum) { return static_cast<std::int64_t>(std::min(sum, 9e18)); };
    Rows rows{{"Nodes", fmt::format("{} in {}", nodes, plural(std::ssize(model.graphs), "graph"))},
              {"Weights", bytesText(whole(weights)), {}, "Every constant, as it is stored"}};
    if (multiplies > 0)
        rows.push_back({"Multiply-adds",
                        countText(whole(multiplies)) + (model.graphs.size() > 1 ? " in the main graph" : ""),
                        {},
                        "Of one run, from the shapes that are known"});
    return rows;
}

Rows signatureRows(const Model& model)
{
    Rows rows;
    for (const Signature& signature : model.signatures) {
        if (signature.graph < 0 || signature.graph >= std::ssize(model.graphs))
            continue;
        const Graph& graph = model.graphs[signature.graph];
        rows.push_back({signature.key, fmt::format("graph {}", signature.graph), GraphPlace{signature.graph}});
        for (const auto& [way, entries] : {std::pair("in", &signature.inputs), std::pair("out", &signature.outputs)}) {
            for (const NamedIndex& entry : *entries) {
                if (entry.index >= 0 && entry.index < std::ssize(graph.tensors))
                    rows.push_back(
                        {fmt::format("    {} {}", way, entry.name), typeAndShapeText(graph.tensors[entry.index])});
            }
        }
    }
    return rows;
}

} // namespace

PropertySheet nodeSheet(const Model& model, NodeId id, const Layer& layer, const Delegation* delegation,
                        const NodeRecord& record)
{
    const Graph& graph = model.graphs[id.graph];
    const Node& node = graph.nodes[id.node];
    Rows attributes;
    for (const Attribute& attribute : node.attributes)
        attributes.push_back({attribute.name, attributeText(attribute.value)});
    Rows subgraphs;
    for (const int subgraph : node.subgraphs) {
        subgraphs.push_back({graphTitle(model, subgraph), plural(std::ssize(model.graphs[subgraph].nodes), "node"),
                             GraphPlace{subgraph}});
    }
    Rows companions;
    for (const int other : layer.nodes) {
        if (other != id.node)
            companions.push_back({nodeLabel(graph, other), "", GraphPlace{id.graph, other}});
    }
    std::string version = fmt::format("{} {}", model.format->versionWord, node.version);
    if (!node.modulePath.empty())
        version += fmt::format(" · in {}", node.modulePath);
    return {fmt::format("#{} {}", nodeNumber(id), node.qualifiedOp()),
            node.name.empty() ? version : version + " · " + node.name,
            {{"Attributes", attributes},
             {"Subgraphs", subgraphs},
             {"Inputs", tensorRows(model, id.graph, node.inputs, id.node)},
             {"Read by its subgraphs", tensorRows(model, id.graph, node.captured, id.node)},
             {"Outputs", tensorRows(model, id.graph, node.outputs, id.node)},
             {"Cost", costRows(graph, id.node, layer, record)},
             {"Delegation", delegationRows(delegation, id)},
             {"In the same layer", companions}}};
}

PropertySheet modelSheet(const Model& model)
{
    Rows metadata;
    for (const Property& property : model.properties)
        metadata.push_back({property.name, property.value});
    return {model.path.empty() ? "Model" : pathText(model.path.filename()),
            fmt::format("{} · {}", nameOf(model.format), bytesText(model.fileSize)),
            {{"Inputs", tensorRows(model, 0, model.main().inputs)},
             {"Outputs", tensorRows(model, 0, model.main().outputs)},
             {"Size", sizeRows(model)},
             {"Signatures", signatureRows(model)},
             {"Operators", operatorRows(model)},
             {"Metadata", metadata}}};
}

} // namespace layerscope
