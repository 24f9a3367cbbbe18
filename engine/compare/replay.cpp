#include "engine/compare/replay.h"

#include "engine/precision/roles.h"
#include "engine/runtime/fitting.h"
#include "engine/tensors/buffer_fit.h"
#include "model/graph/model_format.h"

#include <algorithm>

namespace layerscope {
namespace {

/// A dump may have a QDQ layer's value after its QuantizeLinear, after its DequantizeLinear, or before both.
Tensor findOutput(const ComparisonPlan& plan, const Trace& trace, const LayerOutput& output, const RunKey& run)
{
    const Graph& graph = plan.graph();
    const auto find = [&](int tensor) {
        const TensorId id = plan.inlining().tensorIds[tensor];
        return trace.find({id.graph, id.tensor, run.iterations});
    };
    if (Tensor measured = find(output.measured); measured || output.measured == output.tensor)
        return measured;
    for (const int consumer : graph.tensors[output.measured].consumers) {
        const std::vector<int>& results = graph.nodes[consumer].outputs;
        if (!results.empty() && results[0] != noIndex && codesBehind(graph, results[0]) != results[0] &&
            find(results[0]))
            return find(results[0]);
    }
    return find(output.tensor);
}

/// A shape that shows another layout is transposed. Codes get the model's scale unless they bring their own, and real
/// values of a quantized tensor become its codes.
Tensor interpreted(const Edits& edits, int tensor, Tensor value)
{
    const TensorInfo& declared = edits.graph().tensors[tensor];
    if (!value)
        return value;
    if (declared.hasFixedShape())
        value = alignedToShape(value, *declared.shape);
    if (!value.quantization() && value.type() == declared.type)
        value = value.withQuantization(declared.quantization);
    if (declared.quantization && isFloat(value.type()) && !value.quantization())
        value = edits.stored(tensor, realValues(value));
    require(!declared.quantization || value.quantization(), "the trace has \"{}\" as {} without a scale, expected {}",
            tensorLabel(edits.graph(), tensor), nameOf(value.type()), nameOf(declared.type));
    return value;
}

/// Codes whose scale is worked out while running come without one, and get the one that they have in the replay.
Tensor withScaleOf(const Tensor& device, const Tensor& host)
{
    const bool lacksScale = device && host && !device.quantization() && host.quantization() &&
                            device.type() == host.type() && device.count() == host.count();
    return lacksScale ? device.reshaped(host.shape()).withQuantization(host.quantization()) : device;
}

/// A raw dump has no shape to tell that it is of another tensor, so it is taken even if no layout fits.
Tensor withoutPadding(const Tensor& device, const Tensor& host, const Edits& edits, int tensor)
{
    const TensorInfo& declared = edits.graph().tensors[tensor];
    const bool isRaw = device.rank() == 1 && declared.hasFixedShape();
    if (!host)
        return isRaw && device.count() > elementCount(*declared.shape) ? Tensor() : device;
    if (device.count() <= host.count() || host.count() == 0 || !declared.hasFixedShape())
        return device;
    const FittedDump fitted = fitDump(device, host, axisOrderOf(edits.model->format, declared, host.shape()));
    return isRaw || fitted.layout ? inPlaceOf(fitted.values, host, edits, tensor) : device;
}

/// Replays, taking the values of subgraphs from `trace` if there is one.
Recording replay(const ComparisonPlan& plan, PassRunner& runner, const Sample& sample, Tensors device,
                 const Trace* trace)
{
    const auto deviceRuns = std::make_shared<BodyRuns>(plan.inlining());
    const auto replayedRuns = std::make_shared<BodyRuns>(plan.inlining());
    Tensors replayed(device.size());
    const auto takeFromDevice = [&](int tensor, Pass& pass) {
        replayed[tensor] = pass.values[tensor];
        if (device[tensor])
            device[tensor] = withoutPadding(device[tensor], replayed[tensor], plan.subject, tensor);
        if (device[tensor]) {
            pass.values[tensor] = inPlaceOf(device[tensor], replayed[tensor], plan.subject, tensor);
            device[tensor] = withScaleOf(device[tensor], replayed[tensor]);
        }
    };
    // A trace does not tell apart the runs that several nodes make of one subgraph.
    const auto hasOneCaller = [&](int graph) { return plan.inlining().bodies[graph].callers.size() <= 1; };
    const auto afterNode = [&](int node, Pass& pass) {
        const std::vector<LayerOutput>& measured = plan.layers.of(node).outputs;
        for (const int tensor : plan.graph().nodes[node].outputs) {
            if (tensor == noIndex)
                continue;
            if (pass.place.graph() != 0) {
                const auto output = std::ranges::find(measured, tensor, &LayerOutput::measured);
                const bool isKnown = trace && output != measured.end() && !plan.subject.isFixed[tensor] &&
                                     std::ranges::all_of(pass.place.graphs, hasOneCaller);
                device[tensor] =
                    isKnown ? interpreted(plan.subject, tensor, findOutput(plan, *trace, *output, pass.place.key))
                            : Tensor();
            }
            takeFromDevice(tensor, pass);
        }
    };
    const auto afterBody = [&](const Pass& pass) {
        deviceRuns->add(pass.place, device);
        replayedRuns->add(pass.place, replayed);
    };

    Pass pass = runner.begin(sample);
    pass.watcher = {afterNode, afterBody};
    for (const int input : plan.graph().inputs)
        takeFromDevice(input, pass);
    for (const int node : plan.inlining().bodies.front().order)
        runner.runNode(node, pass);
    return {.values = std::move(device),
            .replayed = std::move(replayed),
            .failure = pass.failure,
            .bodyRuns = deviceRuns,
            .replayedBodyRuns = replayedRuns};
}

} // namespace

Tensor inPlaceOf(const Tensor& device, const Tensor& host, const Edits& edits, int tensor)
{
    if (!host)
        return device;
    require(device.count() == host.count(), "the trace is of another model or input size: \"{}\" is {}, expected {}",
            tensorLabel(edits.graph(), tensor), shapeText(device.shape()), shapeText(host.shape()));
    Tensor shaped = withScaleOf(device.reshaped(host.shape()).withQuantization(device.quantization()), host);
    if (shaped.type() == host.type() && storageOf(shaped) == storageOf(host))
        return shaped;
    return storeAs(realValues(shaped), host.spec(), edits.model->format->ties);
}

Tensor recordedValue(const ComparisonPlan& plan, const Trace& trace, const LayerOutput& output)
{
    return findOutput(plan, trace, output, {});
}

Tensors deviceValues(const ComparisonPlan& plan, const Trace& trace)
{
    const Graph& graph = plan.graph();
    Tensors values(graph.tensors.size());
    for (const int input : graph.inputs)
        values[input] = interpreted(plan.subject, input, trace.find(input));
    for (const Row& row : plan.rows) {
        if (const int measured = row.output.measured; !plan.subject.isFixed[measured])
            values[measured] = interpreted(plan.subject, measured, findOutput(plan, trace, row.output, {}));
    }
    require(
        std::ranges::any_of(plan.rows, [&](const Row& row) { return static_cast<bool>(values[row.output.measured]); }),
        "the trace has no output of any layer of this model; is it another model's?");
    return values;
}

Recording replayValues(const ComparisonPlan& plan, PassRunner& runner, const Sample& sample, Tensors device)
{
    return replay(plan, runner, sample, std::move(device), nullptr);
}

Recording replayTrace(const ComparisonPlan& plan, PassRunner& runner, const Sample& sample, const Trace& trace)
{
    return replay(plan, runner, sample, deviceValues(plan, trace), &trace);
}

std::set<int> fedByUnknownInputs(const ComparisonPlan& plan, const Tensors& device)
{
    std::set<int> unknown(plan.unknownInputs.begin(), plan.unknownInputs.end());
    const auto isUnknown = [&](int tensor) { return unknown.contains(tensor) && !device[tensor]; };
    for (const Layer& layer : plan.layers.all) {
        for (const int index : layer.nodes) {
            if (const Node& node = plan.graph().nodes[index]; std::ranges::any_of(node.operands(), isUnknown))
                unknown.insert(node.outputs.begin(), node.outputs.end());
            unknown.erase(noIndex);
        }
    }
    return unknown;
}

std::int64_t differingElements(const Tensor& a, const Tensor& b)
{
    if (a.type() != b.type() || a.count() != b.count())
        return a.count();
    const std::size_t size = sizeOf(a.type());
    std::int64_t differing = 0;
    for (std::size_t offset = 0; offset < a.bytes().size(); offset += size)
        differing += std::ranges::equal(a.bytes().subspan(offset, size), b.bytes().subspan(offset, size)) ? 0 : 1;
    return differing;
}

} // namespace layerscope
