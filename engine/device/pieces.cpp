#include "engine/device/pieces.h"

#include "engine/diagnose/thresholds.h"
#include "engine/reproducer/tolerance.h"
#include "engine/runtime/storage.h"
#include "engine/tensors/error_sums.h"
#include "model/files/trace_folder.h"
#include "model/tensor/convert.h"

#include <algorithm>
#include <cmath>
#include <set>

namespace layerscope {
namespace {

bool isDequantized(const Graph& graph, int tensor)
{
    const int producer = graph.tensors[tensor].producer;
    return producer != noIndex && graph.nodes[producer].facts.kind == OpKind::DequantizeStep;
}

std::vector<bool> varyingTensors(const Graph& graph)
{
    std::vector<bool> varies;
    for (const TensorInfo& tensor : graph.tensors)
        varies.push_back(!tensor.constant || tensor.isVariable);
    for (const int index : graph.order) {
        const std::vector<int> operands = graph.nodes[index].operands();
        const bool isFixed = !operands.empty() && std::ranges::none_of(operands, [&](int operand) {
            return operand != noIndex && varies[operand];
        });
        for (const int output : graph.nodes[index].outputs) {
            if (output != noIndex && isFixed)
                varies[output] = false;
        }
    }
    return varies;
}

} // namespace

Pieces::Pieces(ModelPtr model, Tensors inputs, const ExecutionOptions& execution, std::stop_token stop)
    : m_model(std::move(model)), m_inputs(std::move(inputs)), m_execution(execution), m_stop(std::move(stop)),
      m_varies(varyingTensors(graph())), m_layers(groupIntoLayers(graph()).all)
{
    std::erase_if(m_layers, [this](const Layer& layer) {
        return !layer.outputs.empty() && !m_varies[layer.outputs.front().measured];
    });
}

const Tensors& Pieces::hostValues()
{
    if (!m_hostValues)
        m_hostValues = attempt([this] { return runModel(m_model, m_inputs, m_execution, m_stop); });
    if (!*m_hostValues)
        throw Error(m_hostValues->error());
    return **m_hostValues;
}

Reproducer Pieces::cut(std::span<const Layer> layers, const Trace& known)
{
    std::set<int> nodes;
    for (const Layer& layer : layers) {
        // A runtime only fuses a layer into an integer kernel if the nodes that dequantize its operands are there.
        const auto isFed = [&](int operand) {
            return m_varies[operand] && !isDequantized(graph(), operand) &&
                   std::ranges::count(layer.nodes, graph().tensors[operand].producer) == 0;
        };
        nodes.insert(layer.node);
        for (const LayerOutput& output : layer.outputs)
            std::ranges::copy(nodesComputing(graph(), output.measured, isFed), std::inserter(nodes, nodes.end()));
    }
    return makeReproducer(m_model,
                          {.nodes = {nodes.begin(), nodes.end()},
                           .valueOf = [this](int tensor) { return valueOrConstant(graph(), hostValues(), tensor); },
                           .device = std::make_shared<const Trace>(known),
                           .execution = m_execution},
                          m_stop);
}

Reproducer Pieces::whole()
{
    Reproducer all{.cut = {.outputs = graph().outputs}, .model = m_model, .inputs = m_inputs};
    for (const int output : graph().outputs)
        all.expected.push_back(valueOrConstant(graph(), hostValues(), output));
    return all;
}

Trace runPiece(Device& device, const Reproducer& piece, const Graph& graph)
{
    device.load(piece.model, false);
    const Trace own = device.run(piece.inputs);
    Trace outputs;
    for (std::size_t position = 0; position < piece.cut.outputs.size(); ++position) {
        const int tensor = piece.cut.outputs[position];
        if (const Tensor value = own.find(piece.model->main().outputs[position]))
            outputs.tensors[{.tensor = tensor}] = inModelTerms(value, graph.tensors[tensor]);
    }
    return outputs;
}

std::optional<Gap> gapOf(const Reproducer& piece, const Trace& outputs, const std::stop_token& stop)
{
    std::optional<Gap> worst;
    std::vector<double> tolerances;
    for (std::size_t position = 0; position < piece.expected.size(); ++position) {
        const Tensor& expected = piece.expected[position];
        const Tensor given = outputs.find(piece.cut.outputs[position]);
        if (!given || !holdsReals(expected))
            continue;
        const bool isAlike = given.type() == expected.type();
        const ErrorSums error = errorBetween(
            realValues(expected), realValues(isAlike ? given.withQuantization(expected.quantization()) : given));
        const bool hasSteps = storageOf(expected).hasSteps();
        const double distance = hasSteps ? std::round(error.maxAbs / expected.quantization()->scale()) : error.maxAbs;
        const double steps = bitsOf(expected.type()) > 8 ? thresholds::toleratedWideSteps : thresholds::toleratedSteps;
        if (error.count == 0 || !std::isfinite(error.signal) ||
            (hasSteps ? distance <= steps : error.sqnrDb() >= thresholds::neverDepartsDb))
            continue;
        // It takes several more runs, which most pieces are spared.
        if (tolerances.empty() && piece.model)
            tolerances = roundingTolerances(piece, stop);
        const bool isExplained = piece.model && distance <= tolerances[position] && std::isfinite(error.noise);
        if (!isExplained && (!worst || boundedDb(error.sqnrDb()) < boundedDb(worst->sqnrDb)))
            worst = Gap{piece.cut.outputs[position], error.sqnrDb()};
    }
    return worst;
}

} // namespace layerscope
