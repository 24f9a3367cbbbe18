#include "engine/shipping/coded_operands.h"

#include "model/graph/model_format.h"

#include <algorithm>
#include <cmath>

namespace layerscope {

CodedOperands codedOperands(const Edits& edits, int node)
{
    const Graph& graph = edits.graph();
    const Node& own = graph.nodes[node];
    CodedOperands coded;
    for (const std::vector<int>& tensors : {own.operands(), own.outputs}) {
        std::ranges::copy_if(tensors, std::back_inserter(coded.tensors), [&](int tensor) {
            return tensor != noIndex && !edits.isFixed[tensor] && storageOf(graph.tensors[tensor]).hasSteps();
        });
    }
    if (coded.tensors.empty())
        return coded;
    const ElementType type = graph.tensors[coded.tensors.front()].type;
    for (std::size_t position = 0; position < own.inputs.size(); ++position) {
        const int input = own.inputs[position];
        if (input != noIndex && edits.isFixed[input] && graph.tensors[input].type == type)
            coded.constants.push_back(position);
    }
    coded.kernel = edits.model->format->integerRules->kernelOf(graph, own, type);
    return coded;
}

Tensor sharedValues(const Graph& graph, const Node& node, std::size_t position, const Storage& steps)
{
    const TensorInfo& info = graph.tensors[node.inputs[position]];
    if (!info.constant)
        return {};
    return realValues(
        info.constant.value().withQuantization(info.quantization ? info.quantization : steps.quantization));
}

bool haveOneRange(const Storage& first, const Storage& second)
{
    if (!first.hasSteps() || !second.hasSteps() || bitsOf(first.type) != bitsOf(second.type))
        return false;
    const auto stepsBelowZero = [](const Storage& storage) {
        return storage.quantization->zeroPoint() - codeRangeOf(storage.type).lowest;
    };
    const float scale = first.quantization->scale();
    return stepsBelowZero(first) == stepsBelowZero(second) &&
           std::abs(scale - second.quantization->scale()) <= 1e-5 * std::abs(scale);
}

} // namespace layerscope
