#include "engine/device/run_on_device.h"

#include "engine/device/halving.h"
#include "engine/diagnose/thresholds.h"
#include "model/base/json.h"
#include "model/base/text.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>

namespace layerscope {
namespace {

bool keepsState(const Model& model)
{
    return std::ranges::any_of(model.graphs, [](const Graph& graph) {
        return std::ranges::any_of(graph.tensors, [](const TensorInfo& tensor) {
            return tensor.isVariable || tensor.type == ElementType::Resource;
        });
    });
}

/// With those of `more` that it lacks.
Trace joined(Trace trace, const Trace& more)
{
    trace.tensors.insert(more.tensors.begin(), more.tensors.end());
    return trace;
}

class Visit {
public:
    Visit(Device& device, const DeviceRunRequest& request, const InputSet& inputs, const Progress& progress)
        : m_device(device), m_request(request), m_inputs(inputs), m_progress(progress),
          m_sample(inputs.load(request.input)),
          m_pieces(request.model, m_sample.tensors, request.execution, progress.stop)
    {
    }

    DeviceRun run()
    {
        m_progress.report("Running on the device", 0);
        m_device.load(m_request.model, true);
        m_plain = m_device.run(m_sample.tensors);
        for (std::size_t position = 0; position < m_sample.tensors.size(); ++position)
            m_plain.tensors[{.tensor = graph().inputs[position]}] = m_sample.tensors[position];
        Json record = parseJson(m_device.record());

        m_progress.report("Tracing on the device", 0);
        const Result<Trace> exposed = attempt([this] { return m_device.everyTensor(); });
        throwIfCancelled(m_progress.stop);
        if (!exposed)
            m_run.notes.push_back("The runtime gave no inner tensors: " + exposed.error().message());
        m_run.input = m_request.input;
        m_run.trace = std::make_shared<const Trace>(tellingTrace(joined(exposed.value_or(Trace()), m_plain)));
        m_run.traces[DeviceRun::keyOf(m_sample)] = m_run.trace;
        runOtherInputs();
        if (m_request.timesLayers && !record.contains("times"))
            record["times"] = timesOfLayers();
        m_run.record = jsonText(std::move(record));
        return std::move(m_run);
    }

private:
    const Graph& graph() const { return m_request.model->main(); }

    bool hasEveryLayer(const Trace& trace) const
    {
        return std::ranges::all_of(m_pieces.layers(), [&](const Layer& layer) {
            const int measured = layer.outputs.empty() ? noIndex : layer.outputs.front().measured;
            return measured == noIndex || trace.find(measured) ||
                   graph().tensors[measured].type == ElementType::Resource ||
                   graph().nodes[layer.node].facts.kind == OpKind::DequantizeStep;
        });
    }

    /// Whether exposing the tensors changed the outputs by more than a step or two.
    bool changesOutputs(const Trace& exposed) const
    {
        Reproducer plain{.cut = {.outputs = graph().outputs}};
        for (const int output : graph().outputs)
            plain.expected.push_back(m_plain.find(output));
        return gapOf(plain, exposed, m_progress.stop).has_value();
    }

    /// The exposed tensors, unless they hide a fault that cut-down models show.
    Trace tellingTrace(Trace exposed)
    {
        const bool isChanged = changesOutputs(exposed);
        if (isChanged)
            m_run.notes.emplace_back(
                "Asking for the inner tensors changed the outputs, as the runtime then fuses less.");
        if (!isChanged && hasEveryLayer(exposed))
            return exposed;
        const Result<Reproducer> whole = attempt([this] { return m_pieces.whole(); });
        throwIfCancelled(m_progress.stop);
        if (!whole)
            return exposed;
        // A fault that only exposing brings about is of no concern to an application.
        if (!gapOf(*whole, m_plain, m_progress.stop))
            return isChanged && gapOf(*whole, exposed, m_progress.stop) ? m_plain : exposed;

        const Halving found = findFailingPiece(m_device, m_pieces, m_progress);
        if (found.piece && (isShort(*found.piece) || !(found.piece->sqnrDb >= thresholds::alwaysDepartsDb)))
            m_run.piece = found.piece;
        else if (found.obstacle.empty())
            m_run.notes.emplace_back(
                "The outputs differ, but no few layers do alone on the device: small differences add up.");
        if (!found.obstacle.empty())
            m_run.notes.push_back("Not every cut-down model could be tried: " + found.obstacle);
        if (!found.piece || !isShort(*found.piece))
            return exposed;
        const auto isExposed = [&](const auto& entry) { return exposed.tensors.contains(entry.first); };
        if (!isChanged && std::ranges::all_of(found.values.tensors, isExposed))
            return exposed;
        m_run.notes.emplace_back("The device's inner tensors are the outputs of cut-down models.");
        return joined(found.values, m_plain);
    }

    void runOtherInputs()
    {
        const std::size_t count = m_inputs.names.size();
        const bool hasState = keepsState(*m_request.model);
        bool isFresh = false;
        for (std::size_t index = 0; index < count; ++index) {
            m_progress.report(fmt::format("Running input {} of {} on the device", index + 1, count),
                              static_cast<double>(index) / static_cast<double>(count));
            // The comparison reports one that cannot be read.
            const Result<Sample> sample = attempt([&] { return m_inputs.load(index); });
            if (!sample || m_run.traces.contains(DeviceRun::keyOf(*sample)))
                continue;
            naming(sample->name, [&] {
                if (!isFresh)
                    m_device.load(m_request.model, false);
                m_run.traces[DeviceRun::keyOf(*sample)] = std::make_shared<const Trace>(m_device.run(sample->tensors));
            });
            isFresh = !hasState;
        }
    }

    Json timesOfLayers()
    {
        const std::vector<Layer>& layers = m_pieces.layers();
        Json times = Json::array();
        std::vector<std::string> failures;
        for (const Layer& layer : layers) {
            m_progress.report("Timing the layers on the device",
                              static_cast<double>(times.size() + failures.size()) / static_cast<double>(layers.size()));
            const Result<double> milliseconds = attempt([&] {
                runPiece(m_device, m_pieces.cut({&layer, 1}, *m_run.trace), graph());
                return m_device.milliseconds();
            });
            if (milliseconds)
                times.push_back({{"node", layer.node}, {"microseconds", 1000 * *milliseconds}});
            else
                failures.push_back(
                    fmt::format("{}: {}", nodeLabel(graph(), layer.node), milliseconds.error().message()));
        }
        throwIfCancelled(m_progress.stop);
        if (!failures.empty())
            m_run.notes.push_back(fmt::format("{} could not be timed alone, such as {}",
                                              plural(std::ssize(failures), "layer"), failures.front()));
        return times;
    }

    Device& m_device;
    const DeviceRunRequest& m_request;
    const InputSet& m_inputs;
    const Progress& m_progress;
    Sample m_sample;
    Pieces m_pieces;
    /// The inputs and outputs of a run without exposed tensors.
    Trace m_plain;
    DeviceRun m_run;
};

} // namespace

DeviceRun runOnDevice(Device& device, const DeviceRunRequest& request, const InputSet& inputs, const Progress& progress)
{
    return Visit(device, request, inputs, progress).run();
}

} // namespace layerscope
