#include "engine/compare/plan.h"

#include "engine/compare/replay.h"
#include "engine/precision/roles.h"
#include "model/graph/node_numbers.h"

#include <algorithm>
#include <utility>

namespace layerscope {
namespace {

Tensor asReal(const Tensor& value, bool isFixed)
{
    return !isFixed && holdsReals(value) ? realValues(value) : value;
}

Tensors asReals(Tensors values, const std::vector<bool>& isFixed)
{
    for (std::size_t tensor = 0; tensor < values.size(); ++tensor)
        values[tensor] = asReal(values[tensor], isFixed[tensor]);
    return values;
}

} // namespace

bool ComparisonPlan::isPaired(int measured) const
{
    if (kind == ComparisonKind::ReferenceModel)
        return pairing.partners.contains(measured);
    return kind == ComparisonKind::Device || !subject.isUnitless[measured];
}

std::string ComparisonPlan::numberOf(int node) const
{
    return '#' + nodeNumber(inlining().nodeIds[node]);
}

std::string ComparisonPlan::labelOf(int node) const
{
    return layerLabel(inlining().source, inlining().nodeIds[node]);
}

WhatIf ComparisonPlan::whatIf(Change change, const std::vector<int>& nodes) const
{
    WhatIf made{change};
    for (const int node : nodes)
        made.nodes.push_back(inlining().nodeIds[node]);
    return made;
}

ComparisonPlan withThreads(ComparisonPlan plan, int threads)
{
    plan.subject.execution.threads = plan.reference.execution.threads = threads;
    return plan;
}

Comparer::Comparer(const ComparisonPlan& plan, const std::stop_token& stop)
    : m_plan(plan), m_subject(plan.subject, stop), m_reference(plan.reference, stop)
{
}

Observation Comparer::observe(const Sample& sample)
{
    const auto bodyRuns = std::make_shared<BodyRuns>(m_plan.inlining());
    Pass run = m_subject.run(sample, bodyRuns->watcher());
    Observation observation{
        .sample = sample, .values = std::move(run.values), .failure = run.failure, .bodyRuns = bodyRuns};
    if (m_plan.kind == ComparisonKind::Device) {
        addDevice(observation);
        return observation;
    }

    if (!m_plan.hasFigures) {
        observation.reference = asReals(observation.values, m_plan.subject.isFixed);
        return observation;
    }

    const bool hasTwin = m_plan.kind == ComparisonKind::ReferenceModel;
    const auto referenceBodyRuns = std::make_shared<BodyRuns>(*m_plan.reference.inlining);
    run = m_reference.run(hasTwin ? sampleForTwin(m_plan.graph(), m_plan.reference.graph(), sample) : sample,
                          referenceBodyRuns->watcher());
    observation.referenceBodyRuns = referenceBodyRuns;
    observation.referenceRun = std::move(run.values);
    if (run.failure && !observation.failure) {
        observation.failure =
            Error((hasTwin ? "in the reference, " : "in float, ") + run.failure->message(), Error::Kind::CannotRun);
    }
    if (hasTwin) {
        const Graph& graph = m_plan.graph();
        observation.reference.resize(graph.tensors.size());
        for (std::size_t position = 0; position < graph.inputs.size(); ++position)
            observation.reference[graph.inputs[position]] = sample.real[position];
        translateTwin(observation);
    } else {
        observation.reference = asReals(observation.referenceRun, m_plan.subject.isFixed);
    }
    showLastBodyRuns(observation);
    return observation;
}

/// Makes the reference's values of the subgraph that the observation is in from those of `referenceRun`.
void Comparer::takeReferenceOfBody(Observation& observation)
{
    const Inlining& inlining = m_plan.inlining();
    const bool hasTwin = m_plan.kind == ComparisonKind::ReferenceModel;
    const Tensors& source = m_plan.hasFigures ? observation.referenceRun : observation.values;
    for (const int tensor : inlining.bodies[observation.place.graph()].tensors) {
        if (!hasTwin)
            observation.reference[tensor] = asReal(source[tensor], m_plan.subject.isFixed[tensor]);
        else if (inlining.tensorIds[tensor].graph != 0)
            observation.reference[tensor] =
                fromTwin(source, codesBehind(m_plan.graph(), tensor), observation.values[tensor]);
    }
    if (hasTwin)
        translateTwin(observation);
}

/// False unless both sides made that run.
bool Comparer::showBodyRun(Observation& observation, int graph, const RunKey& key)
{
    const std::map<int, int>& twinGraphs = m_plan.pairing.graphs;
    const int other = m_plan.kind != ComparisonKind::ReferenceModel ? graph
                      : twinGraphs.contains(graph)                  ? twinGraphs.at(graph)
                                                                    : 0;
    // A twin may have in its main graph what this model runs once in a subgraph.
    const bool hasOtherSide = other == 0
                                  ? key == RunKey()
                                  : !observation.referenceBodyRuns ||
                                        observation.referenceBodyRuns->restore(other, key, observation.referenceRun);
    if (!hasOtherSide || !observation.bodyRuns->restore(graph, key, observation.values))
        return false;
    if (observation.replayedBodyRuns)
        observation.replayedBodyRuns->restore(graph, key, observation.replayed);
    observation.place = {{0, graph}, key};
    takeReferenceOfBody(observation);
    return true;
}

/// The two sides may have ended a loop after different iterations, or taken different branches.
void Comparer::showLastBodyRuns(Observation& observation)
{
    const Inlining& inlining = m_plan.inlining();
    for (int graph = 1; graph < std::ssize(inlining.bodies); ++graph) {
        std::vector<RunKey> keys = observation.bodyRuns->keysOf(graph);
        while (!keys.empty() && !showBodyRun(observation, graph, keys.back()))
            keys.pop_back();
        for (const int tensor : inlining.bodies[graph].tensors) {
            if (keys.empty() && inlining.tensorIds[tensor].graph == graph && !m_plan.subject.isFixed[tensor])
                observation.reference[tensor] = {};
        }
    }
    observation.place = {};
}

void Comparer::forEachBodyRun(const Observation& observation, int graph,
                              const std::function<bool(const Observation&)>& visit)
{
    const std::vector<RunKey> keys = observation.bodyRuns->keysOf(graph);
    Observation shown = keys.empty() ? Observation() : observation;
    for (const RunKey& key : keys) {
        if (showBodyRun(shown, graph, key) && !visit(shown))
            return;
    }
}

void Comparer::addDevice(Observation& observation)
{
    Tensors host = std::exchange(observation.values, deviceValues(m_plan, *m_plan.device));
    observation.replayed = replay(m_subject, m_plan.layers, observation.sample, observation.values);
    // A trace shows what a branch or a loop gave, not the runs inside it.
    observation.bodyRuns = std::make_shared<const BodyRuns>(m_plan.inlining());
    observation.values = withScalesOf(std::move(observation.values), observation.replayed);

    // The device never saw the noise that stands in for an unknown input, so the host starts from its first tensors.
    if (const std::set<int> unknown = fedByUnknownInputs(m_plan, observation.values); !unknown.empty()) {
        Tensors firstOnDevice(host.size());
        for (const int tensor : unknown)
            firstOnDevice[tensor] = observation.values[tensor];
        host = replay(m_subject, m_plan.layers, observation.sample, firstOnDevice);
        for (const int tensor : unknown)
            host[tensor] = observation.replayed[tensor] = {};
    }
    if (m_plan.referenceDevice)
        host = withScalesOf(deviceValues(m_plan, *m_plan.referenceDevice), observation.replayed);
    observation.reference = asReals(std::move(host), m_plan.subject.isFixed);
}

Tensor Comparer::fromTwin(const Tensors& twinValues, int measured, const Tensor& like) const
{
    const auto partner = m_plan.pairing.partners.find(measured);
    if (partner == m_plan.pairing.partners.end() || !like || !twinValues[partner->second.tensor])
        return {};
    // A loop's counter stays a whole number.
    const Tensor& value = twinValues[partner->second.tensor];
    return holdsReals(like) ? aligned(realValues(value), partner->second.order, like.shape()) : value;
}

void Comparer::translateTwin(Observation& observation)
{
    const Graph& graph = m_plan.graph();
    Pass fed = feed(observation);
    const auto isPaired = [&](const LayerOutput& output) { return m_plan.isPaired(output.measured); };
    for (const std::size_t index : m_plan.inlining().bodies[observation.place.graph()].layers) {
        const Layer& layer = m_plan.layers.all[index];
        if (layer.outputs.empty() || !std::ranges::all_of(layer.outputs, isPaired)) {
            for (const int node : layer.nodes)
                m_subject.runUnrounded(node, fed);
        }
        for (const LayerOutput& output : layer.outputs) {
            if (!isPaired(output))
                continue;
            const Tensor value =
                fromTwin(observation.referenceRun, output.measured, observation.values[output.measured]);
            assignOutput(graph, layer, output, value, fed.values);
        }
    }
    observation.reference = std::move(fed.values);
}

Pass Comparer::feed(const Observation& observation) const
{
    Pass fed{.values = observation.reference, .place = observation.place};
    for (std::size_t tensor = 0; tensor < fed.values.size(); ++tensor) {
        if (m_plan.subject.isFixed[tensor])
            fed.values[tensor] = observation.values[tensor];
    }
    return fed;
}

Tensors Comparer::isolate(const Layer& layer, Pass& fed)
{
    std::vector<std::pair<int, Tensor>> overwritten;
    for (const int node : layer.nodes) {
        for (const int output : m_plan.graph().nodes[node].outputs) {
            if (output != noIndex)
                overwritten.emplace_back(output, fed.values[output]);
        }
        m_subject.runUnrounded(node, fed);
    }
    Tensors unrounded;
    for (const LayerOutput& output : layer.outputs) {
        const Tensor& value = fed.values[output.measured];
        unrounded.push_back(holdsReals(value) ? realValues(value) : Tensor());
    }
    for (auto& [tensor, value] : overwritten)
        fed.values[tensor] = std::move(value);
    return unrounded;
}

Tensor Comparer::replacementFor(const Observation& observation, const Row& row, const Tensor& replaced)
{
    const Layer& layer = m_plan.layerOf(row);
    const int measured = row.output.measured;
    const auto position = std::ranges::find(layer.outputs, measured, &LayerOutput::measured) - layer.outputs.begin();
    Pass fed = feed(observation);
    const Tensor unrounded = isolate(layer, fed)[position];
    if (!unrounded || !observation.reference[measured])
        return {};
    const Tensor own = realValues(m_plan.subject.stored(measured, unrounded));
    const auto partner = m_plan.pairing.partners.find(measured);
    return partner == m_plan.pairing.partners.end() ? own : unaligned(own, partner->second.order, replaced.shape());
}

Tensors Comparer::probesWithOnly(const Observation& observation, const Row& row)
{
    const int measured = row.output.measured;
    const bool hasTwin = m_plan.kind == ComparisonKind::ReferenceModel;
    const int replaced = hasTwin ? m_plan.pairing.partners.at(measured).tensor : measured;
    if (!observation.reference[measured])
        return {};

    Tensors values;
    if (m_plan.graphOf(row) == 0) {
        const Tensor replacement = replacementFor(observation, row, observation.referenceRun[replaced]);
        if (!replacement)
            return {};
        values = m_reference.runFrom(observation.referenceRun, replaced, replacement);
    } else {
        // Each run of the subgraph gives the layer other inputs, which its own error in earlier runs has changed.
        Observation now = observation;
        now.place = {{0, m_plan.graphOf(row)}};
        const auto replace = [&](int node, Pass& pass) {
            if (node != m_plan.reference.graph().tensors[replaced].producer || !pass.values[replaced])
                return;
            now.referenceRun = pass.values;
            takeReferenceOfBody(now);
            if (const Tensor replacement = replacementFor(now, row, pass.values[replaced]))
                pass.values[replaced] = m_plan.reference.stored(replaced, replacement);
        };
        const Sample& sample = observation.sample;
        values = m_reference
                     .run(hasTwin ? sampleForTwin(m_plan.graph(), m_plan.reference.graph(), sample) : sample, {replace})
                     .values;
    }
    if (!hasTwin)
        return values;
    Tensors probes(observation.values.size());
    for (const int probe : m_plan.probes)
        probes[probe] = fromTwin(values, probe, observation.values[probe]);
    return probes;
}

} // namespace layerscope
