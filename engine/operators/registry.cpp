#include "engine/operators/registry.h"

#include "engine/kernels/elementwise/vector_convert.h"
#include "engine/kernels/shared_results.h"
#include "engine/operators/executorch/tables.h"
#include "engine/operators/onnx/tables.h"
#include "engine/operators/tflite/tables.h"
#include "model/base/limits.h"
#include "model/base/text.h"
#include "model/formats/executorch/format.h"
#include "model/formats/onnx/format.h"
#include "model/formats/tflite/format.h"
#include "model/tensor/convert.h"

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

namespace layerscope {
namespace {

Operators byName(const std::vector<OpTable>& parts)
{
    Operators operators;
    for (const OpTable part : parts) {
        for (const OpDefinition& definition : part)
            operators.emplace(definition.name, definition);
    }
    return operators;
}

std::map<const ModelFormat*, Operators>& tables()
{
    static std::map<const ModelFormat*, Operators> all{{&tfLiteFormat, byName(tfl::operatorTables())},
                                                       {&onnxFormat, byName(onnx::operatorTables())},
                                                       {&execuTorchFormat, byName(pte::operatorTables())}};
    return all;
}

/// Shape inference prepares nodes for shapes that no tensor could have, and operators multiply sizes freely.
void requireSaneSizes(const Shape& shape)
{
    constexpr double mostElements = 0x1p40;
    double elements = 1;
    for (const std::int64_t size : shape)
        elements *= static_cast<double>(std::max<std::int64_t>(size, 1));
    if (elements > mostElements)
        fail("an input of shape {} is far over the limit of {} for a tensor", shapeText(shape),
             bytesText(limits::tensorBytes));
}

Tensor widened(const Tensor& tensor)
{
    return isHalf(tensor.type()) ? convertQuickly(tensor, ElementType::Float32) : tensor;
}

PreparedNode prepareAsIs(const OpDefinition& definition, const Model& model, NodeId id,
                         std::span<const Operand> operands)
{
    const NodeView view(model, id, operands);
    Kernel kernel = definition.prepare(view);
    return {std::move(kernel), view.valuesUsed()};
}

/// Runs a float32 kernel between two conversions. Weights are widened once: a kernel would pack a new tensor again.
Kernel roundedTo(ElementType half, Kernel wide, const std::vector<bool>& areWeights)
{
    std::vector<TensorSpec> outputs = wide.outputs;
    for (TensorSpec& output : outputs)
        output.type = output.type == ElementType::Float32 ? half : output.type;
    auto run = [wide = std::move(wide), outputs, areWeights,
                kept = std::vector<std::shared_ptr<const Tensor>>(areWeights.size())](Frame& frame) mutable {
        Tensors inputs;
        for (std::size_t i = 0; i < frame.inputCount(); ++i) {
            const Tensor& input = frame.input(i);
            if (areWeights[i] && isHalf(input.type())) {
                kept[i] = sharedResult({input}, input.shape(), [&] { return widened(input); });
                inputs.push_back(*kept[i]);
            } else {
                inputs.push_back(widened(input));
            }
        }
        Frame inner(inputs, wide.outputs, frame.arithmetic(), frame.threads());
        wide.run(inner);
        frame.clipped() = inner.clipped();
        for (const auto& [position, state] : inner.stateChanges())
            frame.setState(position, convert(state, frame.input(position).type()));
        const Tensors results = inner.takeOutputs();
        for (std::size_t i = 0; i < results.size(); ++i) {
            if (results[i])
                frame.setOutput(i, convertQuickly(results[i], outputs[i].type));
        }
    };
    return {std::move(outputs), std::move(run)};
}

PreparedNode prepareForTypes(const OpDefinition& definition, const Model& model, NodeId id,
                             std::span<const Operand> operands)
{
    const auto half = std::ranges::find_if(operands, [](const Operand& operand) { return isHalf(operand.spec.type); });
    if (definition.halves == Halves::Native || half == operands.end())
        return prepareAsIs(definition, model, id, operands);

    const Graph& graph = model.graphs[id.graph];
    std::vector<Operand> wide;
    std::vector<bool> areWeights;
    for (const Operand& operand : operands) {
        // Those of a product may come from another node, which dequantizes them.
        const int tensor = graph.nodes[id.node].input(wide.size());
        areWeights.push_back(!wide.empty() && tensor != noIndex &&
                             (graph.tensors[tensor].constant || definition.describe != nullptr));
        TensorSpec spec = operand.spec;
        spec.type = isHalf(spec.type) ? ElementType::Float32 : spec.type;
        wide.push_back({std::move(spec), [&operand] { return widened(operand.value()); }});
    }
    PreparedNode prepared = prepareAsIs(definition, model, id, wide);
    const bool staysWide = operands.front().spec.type == ElementType::Float32;
    prepared.kernel =
        roundedTo(staysWide ? ElementType::Float32 : half->spec.type, std::move(prepared.kernel), areWeights);
    return prepared;
}

void completeOutputs(const Model& model, NodeId id, std::vector<TensorSpec>& specs)
{
    const Graph& graph = model.graphs[id.graph];
    const std::vector<int>& outputs = graph.nodes[id.node].outputs;
    for (std::size_t position = 0; position < outputs.size(); ++position) {
        if (outputs[position] == noIndex)
            continue;
        require(position < specs.size(), "it has {} outputs, expected at most {}", outputs.size(), specs.size());
        const TensorInfo& declared = graph.tensors[outputs[position]];
        TensorSpec& spec = specs[position];
        byteSizeOf(spec);
        if (model.format->declaresTensors) {
            require(spec.type == declared.type, "output {} is declared {}, but the inputs give {}", position,
                    nameOf(declared.type), nameOf(spec.type));
        }
        if (spec.type == declared.type && (declared.quantization || model.format->declaresTensors))
            spec.quantization = declared.quantization;
    }
}

} // namespace

bool isHalf(ElementType type)
{
    return type == ElementType::Float16 || type == ElementType::BFloat16;
}

void setOperators(const ModelFormat* format, OpTable table)
{
    tables()[format] = byName({table});
}

const Operators& operatorsOf(const ModelFormat* format)
{
    static const Operators none;
    const auto found = tables().find(format);
    return found == tables().end() ? none : found->second;
}

const OpDefinition* findOperator(const ModelFormat* format, const Node& node)
{
    const auto found = operatorsOf(format).find(node.qualifiedOp());
    return found == operatorsOf(format).end() ? nullptr : &found->second;
}

void requireUnderstood(const Node& node)
{
    require(node.notUnderstood.empty(), "{}; supply its outputs to go on", node.notUnderstood);
}

PreparedNode prepareNode(const Model& model, NodeId id, std::span<const Operand> operands)
{
    const Node& node = model.graphs[id.graph].nodes[id.node];
    const OpDefinition* definition = findOperator(model.format, node);
    if (definition == nullptr) {
        require(
            node.domain != "com.microsoft.nchwc",
            "ONNX Runtime laid this operator's data out for the processor that saved the file; save the model again "
            "at a lower optimization level, such as ORT_ENABLE_EXTENDED");
        fail("the engine has no kernel for this {}operator; supply its outputs to go on",
             node.domain.empty() ? "" : "custom or compiled ");
    }
    requireUnderstood(node);
    require(definition->prepare != nullptr, "it has {} subgraphs, which do not fit its operator",
            node.subgraphs.size());
    const Arity arity = definition->inputs;
    require(node.inputs.size() >= arity.least, "it has {} inputs, expected at least {}", node.inputs.size(),
            arity.least);
    require(node.inputs.size() <= arity.most, "it has {} inputs, expected at most {}", node.inputs.size(), arity.most);
    for (const Operand& operand : operands)
        requireSaneSizes(operand.spec.shape);

    PreparedNode prepared = prepareForTypes(*definition, model, id, operands);
    completeOutputs(model, id, prepared.kernel.outputs);
    return prepared;
}

} // namespace layerscope
