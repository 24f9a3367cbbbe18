#include "engine/operators/shared/operator.h"

#include "model/graph/model_format.h"
#include "model/tensor/convert.h"

#include <algorithm>

namespace layerscope {

NodeView::NodeView(const Model& model, NodeId id, std::span<const Operand> operands)
    : m_format(*model.format), m_graph(model.graphs[id.graph]), m_node(m_graph.nodes[id.node]), m_operands(operands)
{
}

bool NodeView::hasInput(std::size_t position) const
{
    return m_node.input(position) != noIndex;
}

const TensorSpec& NodeView::input(std::size_t position) const
{
    require(hasInput(position), "input {} is omitted, but it is needed", position);
    return m_operands[position].spec;
}

Tensor NodeView::value(std::size_t position) const
{
    input(position);
    Tensor known = m_operands[position].value();
    if (!known)
        throw ValueUnknown();
    if (std::ranges::count(m_valuesUsed, position) == 0)
        m_valuesUsed.push_back(position);
    return known;
}

std::vector<std::int64_t> NodeView::integers(std::size_t position) const
{
    return toIntegers(value(position));
}

std::int64_t NodeView::integer(std::size_t position) const
{
    return toIntegers(singleValue(position)).front();
}

double NodeView::number(std::size_t position) const
{
    return storedValueAt(singleValue(position), 0);
}

Tensor NodeView::singleValue(std::size_t position) const
{
    const Shape& shape = input(position).shape;
    require(elementCount(shape) == 1, "input {} has shape {}, expected one element", position, shapeText(shape));
    return value(position);
}

bool NodeView::hasOutput(std::size_t position) const
{
    return position < m_node.outputs.size() && m_node.outputs[position] != noIndex;
}

const TensorInfo& NodeView::declaredOutput(std::size_t position) const
{
    require(hasOutput(position), "output {} is omitted, but it is needed", position);
    return m_graph.tensors[m_node.outputs[position]];
}

ElementType NodeView::indexType(std::size_t position) const
{
    return m_format.declaresTensors ? declaredOutput(position).type : ElementType::Int64;
}

Frame::Frame(std::span<const Tensor> inputs, std::span<const TensorSpec> outputs, Arithmetic arithmetic, int threads)
    : m_inputs(inputs), m_specs(outputs), m_outputs(outputs.size()), m_arithmetic(arithmetic), m_threads(threads)
{
}

const Tensor& Frame::input(std::size_t position) const
{
    static const Tensor omitted;
    return position < m_inputs.size() ? m_inputs[position] : omitted;
}

Tensor& Frame::output(std::size_t position)
{
    Tensor& tensor = m_outputs.at(position);
    if (!tensor)
        tensor = Tensor::uninitialized(m_specs[position]);
    return tensor;
}

void Frame::setOutput(std::size_t position, const Tensor& value)
{
    Tensor& tensor = m_outputs.at(position);
    tensor = value.reinterpreted(m_specs[position]);
    // Dynamic quantization knows its scale only now.
    if (!tensor.quantization() && value.quantization() && value.quantization()->isPerTensor() &&
        value.type() == tensor.type())
        tensor = tensor.withQuantization(value.quantization());
}

void Frame::setState(std::size_t inputPosition, Tensor value)
{
    m_stateChanges.emplace_back(inputPosition, std::move(value));
}

Tensors Frame::takeOutputs()
{
    // A kernel with nothing to write need not ask for its output.
    for (std::size_t position = 0; position < m_outputs.size(); ++position) {
        if (!m_outputs[position] && sizeOf(m_specs[position].type) > 0)
            m_outputs[position] = Tensor::zeros(m_specs[position]);
    }
    return std::move(m_outputs);
}

} // namespace layerscope
