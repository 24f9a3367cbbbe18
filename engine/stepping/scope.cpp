#include "engine/stepping/scope.h"

#include <algorithm>
#include <set>

namespace layerscope {

Scope::Scope(Executor& executor, const StepOrder& order, Setup setup, Substitute substitute)
    : m_executor(executor), m_order(order), m_setup(std::move(setup)), m_substitute(std::move(substitute)),
      m_store(graph().tensors.size(), m_setup.budget,
              [this](int tensor) { return m_order.lastUse[tensor] >= m_position; }),
      m_records(order.nodes.size()), m_statesBefore(order.nodes.size())
{
}

Tensors Scope::beginNode(const RecurrentState& state)
{
    m_statesBefore[m_position] = state;
    return m_executor.gatherOperands(nextNode(), state, [&](int tensor) { return read(tensor, state); });
}

void Scope::makeRoomForOutputs()
{
    std::int64_t expectedBytes = 0;
    for (const int output : graph().nodes[nextNode().node].outputs)
        expectedBytes += output == noIndex ? 0 : graph().tensors[output].byteSize();
    m_store.makeRoom(expectedBytes);
}

void Scope::finishNode(const Tensors& outputs, NodeRecord record)
{
    const int index = nextNode().node;
    const Node& node = graph().nodes[index];
    record.hasRun = true;
    m_records[index] = record;
    ++m_position;
    // What happened inside a subgraph, such as a changed value, is not remembered, so its results must be.
    const bool repeatable = node.subgraphs.empty() && !record.wasSupplied;
    for (std::size_t position = 0; position < outputs.size(); ++position) {
        if (outputs[position])
            m_store.put(node.outputs[position], outputs[position],
                        repeatable ? TensorStore::Keep::WhileItFits : TensorStore::Keep::Always);
    }
}

void Scope::dropUsedUp()
{
    const Node& node = graph().nodes[m_order.nodes[m_position - 1]];
    for (const std::vector<int>* tensors : {&node.inputs, &node.captured}) {
        for (const int tensor : *tensors) {
            if (tensor != noIndex && m_order.lastUse[tensor] < m_position)
                m_store.drop(tensor);
        }
    }
}

RecurrentState Scope::rewindTo(int position)
{
    for (; m_position > position; --m_position) {
        const int node = m_order.nodes[m_position - 1];
        m_records[node] = {};
        for (const int output : graph().nodes[node].outputs) {
            if (output != noIndex)
                m_store.erase(output);
        }
    }
    if (m_firstStale >= position)
        m_firstStale.reset();
    return m_statesBefore[position];
}

Tensor Scope::ownValue(int tensor)
{
    if (m_store.has(tensor))
        return m_store.get(tensor);
    return wasDropped(tensor) ? recompute(tensor) : m_setup.given[tensor];
}

Tensor Scope::read(int tensor, const RecurrentState& state)
{
    Tensor value = m_substitute(*this, tensor);
    if (!value)
        value = ownValue(tensor);
    return value ? value : storedValue(m_executor.model(), {m_setup.graph, tensor}, state);
}

bool Scope::wasDropped(int tensor) const
{
    const int producer = graph().tensors[tensor].producer;
    return !m_store.has(tensor) && hasRun(producer) && !m_records[producer].wasSupplied;
}

std::vector<int> Scope::positionsToRecompute(int tensor) const
{
    std::set<int> positions;
    for (std::vector<int> missing{tensor}; !missing.empty();) {
        const int producer = graph().tensors[missing.back()].producer;
        missing.pop_back();
        if (!positions.insert(m_order.positionOf[producer]).second)
            continue;
        for (const int operand : graph().nodes[producer].operands()) {
            if (operand != noIndex && !graph().tensors[operand].isVariable && wasDropped(operand) &&
                !m_substitute(*this, operand))
                missing.push_back(operand);
        }
    }
    return {positions.begin(), positions.end()};
}

Tensor Scope::recompute(int tensor)
{
    const std::vector<int> positions = positionsToRecompute(tensor);

    // Whatever the pass reads is held until its last reader has run, since the store may drop it meanwhile.
    std::map<int, int> lastReader;
    std::map<int, Tensor> held;
    for (const int position : positions) {
        for (const int operand : graph().nodes[m_order.nodes[position]].operands()) {
            lastReader[operand] = position;
            if (operand != noIndex && m_store.has(operand))
                held[operand] = m_store.get(operand);
        }
    }

    for (const int position : positions) {
        const NodeId id{m_setup.graph, m_order.nodes[position]};
        RecurrentState state = m_statesBefore[position];
        const Tensors operands = m_executor.gatherOperands(id, state, [&](int operand) {
            Tensor replaced = m_substitute(*this, operand);
            if (replaced)
                return replaced;
            return held.contains(operand) ? held[operand] : m_setup.given[operand];
        });
        const Tensors results = m_executor.run(id, operands, state).outputs;
        const std::vector<int>& outputs = graph().nodes[id.node].outputs;
        for (std::size_t i = 0; i < outputs.size(); ++i) {
            if (outputs[i] != noIndex) {
                held[outputs[i]] = results[i];
                m_store.put(outputs[i], results[i]);
            }
        }
        std::erase_if(held,
                      [&](const auto& entry) { return entry.first != tensor && lastReader[entry.first] <= position; });
    }
    return held[tensor];
}

void Scope::markStaleAfter(int tensor)
{
    for (std::vector<int> changed{tensor}; !changed.empty();) {
        const std::vector<int>& consumers = graph().tensors[changed.back()].consumers;
        changed.pop_back();
        for (const int consumer : consumers) {
            if (!hasRun(consumer) || std::exchange(m_records[consumer].isStale, true))
                continue;
            m_firstStale = std::min(m_firstStale.value_or(m_position), m_order.positionOf[consumer]);
            std::ranges::copy_if(graph().nodes[consumer].outputs, std::back_inserter(changed),
                                 [](int output) { return output != noIndex; });
        }
    }
}

ScopeState Scope::state() const
{
    return {.graph = m_setup.graph,
            .current = m_position == 0 ? noIndex : m_order.layerNode[m_position - 1],
            .next = isAtEnd() ? noIndex : nextNode().node,
            .iteration = m_setup.isLoop ? std::optional(m_setup.iterations.back()) : std::nullopt,
            .nodes = m_records};
}

} // namespace layerscope
