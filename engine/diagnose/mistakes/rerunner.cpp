#include "engine/diagnose/mistakes/rerunner.h"

#include "engine/compare/replay.h"
#include "engine/diagnose/thresholds.h"
#include "engine/kernels/movement/strided_copy.h"
#include "engine/runtime/cost.h"

#include <algorithm>
#include <set>
#include <utility>

namespace layerscope {
namespace {

/// A device fills the buffer that the model declares, whatever its kernel takes the size to be.
Tensor cutTo(const Tensor& value, const Shape& shape, bool keepsCentre)
{
    if (value.count() == elementCount(shape))
        return value.reshaped(shape).withQuantization(value.quantization());
    require(value.rank() == shape.size(), "the result has another rank");
    StridedView kept = StridedView::of(value.shape());
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        const std::int64_t spare = kept.shape[axis] - shape[axis];
        require(spare >= 0, "the result is too small");
        kept = kept.sliced(axis, keepsCentre ? spare / 2 : 0, shape[axis]);
    }
    return copyOfView(value, kept).withQuantization(value.quantization());
}

} // namespace

bool readsState(const Graph& graph, int node)
{
    return graph.nodes[node].facts.kind == OpKind::ReadVariable ||
           std::ranges::any_of(graph.nodes[node].inputs,
                               [&](int input) { return input != noIndex && graph.tensors[input].isVariable; });
}

Rerunner::Rerunner(const Measurements& measurements, const Progress& progress)
    : m_measurements(measurements), m_progress(progress), m_fed(measurements.first().replayed),
      m_placeInOrder(plan().graph().nodes.size())
{
    const Tensors& device = measurements.first().values;
    for (int tensor = 0; tensor < std::ssize(m_fed); ++tensor) {
        if (device[tensor] && (!m_fed[tensor] || m_fed[tensor].count() == device[tensor].count()))
            m_fed[tensor] = inPlaceOf(device[tensor], m_fed[tensor], plan().subject, tensor);
    }
    std::size_t place = 0;
    for (const int node : plan().graph().order)
        m_placeInOrder[node] = place++;
}

std::vector<int> Rerunner::nodesBehind(int tensor) const
{
    const Graph& graph = plan().graph();
    const int last = graph.tensors[tensor].producer;
    if (last == noIndex)
        return {};
    std::vector<int> nodes{last};
    std::set<int> seen{last};
    for (std::size_t next = 0; next < nodes.size(); ++next) {
        for (const int operand : graph.nodes[nodes[next]].operands()) {
            if (operand == noIndex || plan().subject.isFixed[operand] || m_measurements.first().values[operand])
                continue;
            const int producer = graph.tensors[operand].producer;
            if (producer != noIndex && plan().inlining().graphOf(producer) == plan().inlining().graphOf(last) &&
                seen.insert(producer).second)
                nodes.push_back(producer);
        }
    }
    std::ranges::sort(nodes, {}, [&](int node) { return m_placeInOrder[node]; });
    return nodes;
}

Rerun Rerunner::run(const std::vector<int>& nodes, Tensors values, const Deviation& deviation)
{
    m_progress.report("Trying the mistakes that devices make", std::min(m_work / thresholds::mostMistakeWork, 1.0));
    PassRunner& runner = runnerFor(deviation.rounding.value_or(plan().subject.execution.arithmetic.rounding));
    Pass pass{.values = std::move(values), .state = deviation.state.value_or(RecurrentState())};
    std::vector<int> mistaken;
    std::set<int> changed;
    for (const int index : nodes) {
        const Node& node = plan().graph().nodes[index];
        pass.place.graphs = {plan().inlining().graphOf(index)};
        const bool isStale = deviation.rounding || deviation.state ||
                             std::ranges::any_of(node.operands(), [&](int input) { return changed.contains(input); });
        if (isStale) {
            runner.runNode(index, pass);
            count(index, node.outputs, pass.values);
        }
        const auto mistake = deviation.mistakes.find(index);
        const bool isMistaken =
            mistake != deviation.mistakes.end() && runMistaken(index, *mistake->second, runner.edits(), pass.values);
        if (isMistaken)
            mistaken.push_back(index);
        if (isStale || isMistaken)
            changed.insert(node.outputs.begin(), node.outputs.end());
        changed.erase(noIndex);
    }
    return {std::move(pass.values), std::move(mistaken)};
}

const std::vector<RecurrentState>& Rerunner::leftOverStates()
{
    if (m_states)
        return *m_states;
    m_states.emplace();
    PassRunner& runner = runnerFor(plan().subject.execution.arithmetic.rounding);
    while (m_states->size() < thresholds::mostEarlierCalls) {
        Pass pass = runner.begin(m_measurements.first().sample);
        pass.state = m_states->empty() ? RecurrentState() : m_states->back();
        for (const int node : plan().inlining().bodies.front().order)
            runner.runNode(node, pass);
        m_states->push_back(std::move(pass.state));
    }
    return *m_states;
}

PassRunner& Rerunner::runnerFor(Rounding rounding)
{
    if (const auto known = m_runners.find(rounding); known != m_runners.end())
        return known->second;
    Edits edits = plan().subject;
    edits.execution.arithmetic.rounding = rounding;
    return m_runners.try_emplace(rounding, std::move(edits), m_progress.stop).first->second;
}

bool Rerunner::runMistaken(int node, const Mistake& mistake, const Edits& edits, Tensors& values)
{
    const std::vector<int>& outputs = plan().graph().nodes[node].outputs;
    count(node, plan().graph().nodes[node].inputs, values);
    const Result<Tensors> results = attempt([&] {
        Tensors made = mistake.run(formsOf(edits, node, values));
        made.resize(outputs.size());
        for (std::size_t position = 0; position < made.size(); ++position) {
            if (Tensor& value = made[position]; value && outputs[position] != noIndex) {
                const Tensor& right = values[outputs[position]];
                value = inPlaceOf(cutTo(value, right.shape(), mistake.keepsCentre), right, edits, outputs[position]);
            }
        }
        return made;
    });
    bool changes = false;
    for (std::size_t position = 0; results && position < outputs.size(); ++position) {
        const Tensor& value = (*results)[position];
        if (value && outputs[position] != noIndex && value != values[outputs[position]]) {
            values[outputs[position]] = value;
            changes = true;
        }
    }
    return changes;
}

void Rerunner::count(int node, const std::vector<int>& tensors, const Tensors& values)
{
    constexpr double perNode = 1e5;
    constexpr double perElement = 50;
    m_work += perNode + static_cast<double>(multiplyAdds(plan().graph(), node));
    for (const int tensor : tensors) {
        if (tensor != noIndex)
            m_work += perElement * static_cast<double>(valueOrConstant(plan().graph(), values, tensor).count());
    }
}

} // namespace layerscope
