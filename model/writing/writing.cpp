#include "model/writing/writing.h"

#include <algorithm>
#include <numeric>

namespace layerscope {

const TensorInfo* Writing::originalOf(TensorId id) const
{
    const std::vector<TensorInfo>& tensors = original.graphs[id.graph].tensors;
    return id.tensor < std::ssize(tensors) ? &tensors[id.tensor] : nullptr;
}

bool Writing::keepsScales(TensorId id) const
{
    const QuantizationPtr& now = model.graphs[id.graph].tensors[id.tensor].quantization;
    const TensorInfo* before = originalOf(id);
    return before && (now && before->quantization ? *now == *before->quantization : now == before->quantization);
}

Cut wholeGraph(const Writing& writing, int graph)
{
    const Graph& whole = writing.model.graphs[graph];
    Cut cut{graph, std::vector<int>(writing.original.graphs[graph].nodes.size()), whole.inputs, whole.outputs};
    std::iota(cut.nodes.begin(), cut.nodes.end(), 0);
    for (auto added = static_cast<int>(cut.nodes.size()); added < std::ssize(whole.nodes); ++added)
        cut.nodes.insert(std::ranges::find_first_of(cut.nodes, whole.tensors.at(whole.nodes[added].output()).consumers),
                         added);
    return cut;
}

std::vector<Attribute> changedAttributes(const Attributes& now, const Attributes& before)
{
    std::vector<Attribute> changed;
    std::ranges::copy_if(now, std::back_inserter(changed), [&](const Attribute& attribute) {
        const AttributeValue* old = before.find(attribute.name);
        // NaN equals nothing, not even itself.
        const auto holdsNan = [](const AttributeValue& value) { return AttributeValue(value) != value; };
        return !old || (*old != attribute.value && !(holdsNan(*old) && holdsNan(attribute.value)));
    });
    return changed;
}

} // namespace layerscope
