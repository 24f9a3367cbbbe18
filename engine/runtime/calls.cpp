#include "engine/runtime/calls.h"

#include "engine/kernels/movement/strided_copy.h"
#include "engine/operators/registry.h"
#include "model/base/limits.h"
#include "model/tensor/convert.h"

#include <algorithm>
#include <limits>

namespace layerscope {
namespace {

bool isTrue(const Tensor& condition)
{
    require(condition.count() == 1, "the condition has {} elements, expected one", condition.count());
    return storedValueAt(condition, 0) != 0;
}

void checkIteration(std::int64_t iteration)
{
    require(iteration < limits::loopIterations, "the loop has not ended within the limit of {} iterations",
            limits::loopIterations);
}

Tensors slice(std::span<const Tensor> tensors, std::size_t first, std::size_t count)
{
    require(first <= tensors.size() && count <= tensors.size() - first, "found {} values, expected at least {}",
            tensors.size(), first + count);
    const auto part = tensors.subspan(first, count);
    return {part.begin(), part.end()};
}

Tensor elementAlong(const Tensor& whole, std::size_t axis, std::int64_t index)
{
    Shape shape = whole.shape();
    shape.erase(shape.begin() + static_cast<std::ptrdiff_t>(axis));
    const bool keepsScale = whole.quantization() && whole.quantization()->isPerTensor();
    return takeAlong(whole, axis, {&index, 1})
        .reinterpreted({whole.type(), std::move(shape), keepsScale ? whole.quantization() : nullptr});
}

Tensor stackAlong(const Tensors& parts, std::int64_t signedAxis, const TensorInfo& declared)
{
    TensorSpec spec = parts.empty() ? TensorSpec{declared.type, declared.shape.value_or(Shape())} : parts[0].spec();
    std::ranges::replace(spec.shape, openDimension, 0);
    const std::size_t axis = unsignedAxis(spec.rank() + 1, signedAxis);
    spec.shape = expandDims(spec.shape, signedAxis);
    spec.shape[axis] = std::ssize(parts);
    Tensor whole = Tensor::uninitialized(spec);
    const std::int64_t rows = elementsBetween(spec.shape, 0, axis);
    const std::int64_t rowBytes = elementsAfter(spec.shape, axis) * static_cast<std::int64_t>(sizeOf(spec.type));
    for (std::int64_t index = 0; index < std::ssize(parts); ++index) {
        const Tensor& part = parts[index];
        if (part.shape() != parts[0].shape() || part.type() != parts[0].type())
            fail("iteration {} gave shape {}, but the first gave {}", index, shapeText(part.shape()),
                 shapeText(parts[0].shape()));
        for (std::int64_t row = 0; row < rows && rowBytes > 0; ++row) {
            std::ranges::copy(part.bytes().subspan(row * rowBytes, rowBytes),
                              whole.writableBytes().begin() + (row * std::ssize(parts) + index) * rowBytes);
        }
    }
    return whole;
}

/// A branch, a function or an initializer: at most one run, whose outputs are the node's.
class SingleCall : public Call {
public:
    explicit SingleCall(std::optional<BodyRun> body) : m_body(std::move(body)) {}

    std::optional<BodyRun> next(Tensors previous) override
    {
        m_results = std::move(previous);
        return std::exchange(m_body, std::nullopt);
    }

    Tensors results() override { return m_results; }

private:
    std::optional<BodyRun> m_body;
    Tensors m_results;
};

class WhileCall : public Call {
public:
    WhileCall(const Node& node, Tensors values)
        : m_condition(node.subgraphs.at(0)), m_body(node.subgraphs.at(1)), m_values(std::move(values))
    {
    }

    std::optional<BodyRun> next(Tensors previous) override
    {
        const int ended = std::exchange(m_running, m_running == m_condition ? m_body : m_condition);
        if (ended == m_condition && !isTrue(slice(previous, 0, 1)[0]))
            return std::nullopt;
        if (ended == m_body) {
            m_values = slice(previous, 0, m_values.size());
            checkIteration(++m_iteration);
        }
        return BodyRun{m_running, m_values, m_iteration};
    }

    Tensors results() override { return m_values; }

private:
    int m_condition;
    int m_body;
    int m_running = noIndex;
    std::int64_t m_iteration = 0;
    Tensors m_values;
};

/// What ONNX's Loop and Scan share: a body whose outputs are carried values, then values that are stacked.
class StackingCall : public Call {
public:
    Tensors results() override
    {
        Tensors all = m_carried;
        const std::size_t first = m_body.outputs.size() - m_stacks.size();
        for (std::size_t i = 0; i < m_stacks.size(); ++i) {
            if (settingAt("scan_output_directions", i) != 0)
                std::ranges::reverse(m_stacks[i]);
            const TensorInfo& declared = m_body.tensors[m_body.outputs[first + i]];
            all.push_back(stackAlong(m_stacks[i], settingAt("scan_output_axes", i), declared));
        }
        return all;
    }

protected:
    StackingCall(const Model& model, const Node& node, Tensors carried, std::size_t leadingOutputs)
        : m_node(node), m_body(model.graphs[node.subgraphs.at(0)]), m_carried(std::move(carried))
    {
        const std::size_t least = leadingOutputs + m_carried.size();
        require(m_body.outputs.size() >= least, "the body has {} outputs, expected at least {}", m_body.outputs.size(),
                least);
        m_stacks.resize(m_body.outputs.size() - least);
    }

    /// Takes in the outputs of the run before, and gives the number of the next.
    std::int64_t advance(const Tensors& previous)
    {
        if (m_started > 0) {
            const std::size_t first = previous.size() - m_stacks.size();
            m_carried = slice(previous, first - m_carried.size(), m_carried.size());
            for (std::size_t i = 0; i < m_stacks.size(); ++i)
                m_stacks[i].push_back(previous[first + i]);
        }
        return m_started++;
    }

    BodyRun bodyRun(Tensors before, const Tensors& after) const
    {
        checkIteration(m_started - 1);
        before.insert(before.end(), m_carried.begin(), m_carried.end());
        before.insert(before.end(), after.begin(), after.end());
        return {m_node.subgraphs[0], std::move(before), m_started - 1};
    }

    std::int64_t settingAt(std::string_view name, std::size_t position) const
    {
        const std::vector<std::int64_t> values = m_node.attributes.integers(name);
        return position < values.size() ? values[position] : 0;
    }

private:
    const Node& m_node;
    const Graph& m_body;
    Tensors m_carried;
    std::vector<Tensors> m_stacks;
    std::int64_t m_started = 0;
};

class LoopCall : public StackingCall {
public:
    LoopCall(const Model& model, const Node& node, const Tensors& inputs)
        : StackingCall(model, node, slice(inputs, 2, inputs.size() - 2), 1),
          m_conditional(static_cast<bool>(inputs[1])), m_goesOn(!m_conditional || isTrue(inputs[1]))
    {
        if (inputs[0])
            m_trips = toIntegers(inputs[0].reshaped({1}))[0];
    }

    std::optional<BodyRun> next(Tensors previous) override
    {
        if (m_conditional && !previous.empty())
            m_goesOn = isTrue(previous[0]);
        const std::int64_t iteration = advance(previous);
        if (!m_goesOn || iteration >= m_trips)
            return std::nullopt;
        const Tensor yes = convert(Tensor::of<std::uint8_t>({}, {1}), ElementType::Bool);
        return bodyRun({Tensor::of<std::int64_t>({}, {iteration}), yes}, {});
    }

private:
    bool m_conditional;
    bool m_goesOn;
    std::int64_t m_trips = std::numeric_limits<std::int64_t>::max();
};

class ScanCall : public StackingCall {
public:
    ScanCall(const Model& model, const Node& node, const Tensors& inputs, std::size_t scanned)
        : StackingCall(model, node, slice(inputs, 0, inputs.size() - scanned), 0),
          m_scanned(slice(inputs, inputs.size() - scanned, scanned))
    {
        for (std::size_t i = 0; i < scanned; ++i) {
            m_axes.push_back(unsignedAxis(m_scanned[i].rank(), settingAt("scan_input_axes", i)));
            require(lengthOf(i) == lengthOf(0), "scanned input {} has length {}, expected {}", i, lengthOf(i),
                    lengthOf(0));
        }
    }

    std::optional<BodyRun> next(Tensors previous) override
    {
        const std::int64_t iteration = advance(previous);
        if (iteration >= lengthOf(0))
            return std::nullopt;
        Tensors parts;
        for (std::size_t i = 0; i < m_scanned.size(); ++i) {
            const bool backward = settingAt("scan_input_directions", i) != 0;
            parts.push_back(elementAlong(m_scanned[i], m_axes[i], backward ? lengthOf(0) - 1 - iteration : iteration));
        }
        return bodyRun({}, parts);
    }

private:
    std::int64_t lengthOf(std::size_t input) const { return m_scanned[input].shape()[m_axes[input]]; }

    Tensors m_scanned;
    std::vector<std::size_t> m_axes;
};

std::unique_ptr<Call> beginScan(const Model& model, const Node& node, const Tensors& inputs)
{
    require(node.version >= 9, "the batched Scan of opset 8 is not supported; convert the model to opset 9 or later");
    const std::int64_t scanned = node.attributes.integer("num_scan_inputs");
    require(scanned >= 1 && scanned <= std::ssize(inputs), "num_scan_inputs is {}, expected 1 to {}", scanned,
            inputs.size());
    return std::make_unique<ScanCall>(model, node, inputs, scanned);
}

} // namespace

std::unique_ptr<Call> beginCall(const Model& model, NodeId id, std::span<const Tensor> operands, RecurrentState& state)
{
    const Node& node = model.graphs[id.graph].nodes[id.node];
    if (node.subgraphs.empty())
        return nullptr;

    requireUnderstood(node);
    Tensors inputs = slice(operands, 0, node.inputs.size());
    const int first = node.subgraphs[0];
    if (node.facts.kind == OpKind::Call)
        return std::make_unique<SingleCall>(BodyRun{first, std::move(inputs)});
    if (node.facts.kind == OpKind::CallOnce) {
        const bool isFirstTime = state.initialized.insert(first).second;
        return std::make_unique<SingleCall>(isFirstTime ? std::optional(BodyRun{first}) : std::nullopt);
    }
    if (node.facts.kind == OpKind::If && node.subgraphs.size() == 2) {
        const int branch = node.subgraphs[isTrue(slice(inputs, 0, 1)[0]) ? 0 : 1];
        return std::make_unique<SingleCall>(BodyRun{branch, slice(inputs, 1, inputs.size() - 1)});
    }
    if (node.facts.kind == OpKind::While && node.subgraphs.size() == 2) {
        require(first != node.subgraphs[1], "its condition and its body are the same subgraph");
        return std::make_unique<WhileCall>(node, std::move(inputs));
    }
    if (node.facts.kind == OpKind::Loop) {
        inputs.resize(std::max<std::size_t>(inputs.size(), 2));
        return std::make_unique<LoopCall>(model, node, inputs);
    }
    return node.facts.kind == OpKind::Scan ? beginScan(model, node, inputs) : nullptr;
}

std::optional<std::size_t> firstArgumentOf(const Node& node)
{
    if (node.facts.kind == OpKind::Call)
        return 0;
    return node.facts.kind == OpKind::If ? std::optional<std::size_t>(1) : std::nullopt;
}

Tensors bodyValues(const Model& model, NodeId caller, std::span<const Tensor> operands, const BodyRun& body)
{
    const Node& node = model.graphs[caller.graph].nodes[caller.node];
    const Graph& graph = model.graphs[body.graph];
    Tensors inputs = body.inputs;
    // The caller of a function may leave off optional inputs.
    if (node.callsFunction && inputs.size() < graph.inputs.size())
        inputs.resize(graph.inputs.size());
    Tensors values = initialValues(graph, inputs);
    for (const Capture& capture : graph.captures) {
        const auto position = std::ranges::find(node.captured, capture.outer) - node.captured.begin();
        values.at(capture.inner) = slice(operands, node.inputs.size() + position, 1)[0];
    }
    return values;
}

} // namespace layerscope
