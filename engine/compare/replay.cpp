#include "engine/compare/replay.h"

#include "engine/precision/roles.h"
#include "engine/runtime/fitting.h"

#include <algorithm>

namespace layerscope {
namespace {

/// A dump may have a QDQ layer's value after its QuantizeLinear, after its DequantizeLinear, or before both.
Tensor findOutput(const Graph& graph, const Trace& trace, const LayerOutput& output)
{
    if (Tensor measured = trace.find(output.measured); measured || output.measured == output.tensor)
        return measured;
    for (const int consumer : graph.tensors[output.measured].consumers) {
        const Node& node = graph.nodes[consumer];
        if (node.op == "DequantizeLinear" && !node.outputs.empty() && trace.find(node.outputs.front()))
            return trace.find(node.outputs.front());
    }
    return trace.find(output.tensor);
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

Tensor withScaleOf(const Tensor& device, const Tensor& host)
{
    const bool lacksScale = device && host && !device.quantization() && host.quantization() &&
                            device.type() == host.type() && device.count() == host.count();
    return lacksScale ? device.reshaped(host.shape()).withQuantization(host.quantization()) : device;
}

/// The device's value in the type and shape that the engine's has.
Tensor inPlaceOf(const Tensor& device, const Tensor& host, const Edits& edits, int tensor)
{
    if (!host)
        return device;
    require(device.count() == host.count(), "the trace is of another model or input size: \"{}\" is {}, expected {}",
            tensorLabel(edits.graph(), tensor), shapeText(device.shape()), shapeText(host.shape()));
    Tensor shaped = withScaleOf(device.reshaped(host.shape()).withQuantization(device.quantization()), host);
    if (shaped.type() == host.type() && storageOf(shaped) == storageOf(host))
        return shaped;
    return storeAs(realValues(shaped), host.spec(), tiesOf(edits.model->format));
}

} // namespace

Tensors deviceValues(const ComparisonPlan& plan, const Trace& trace)
{
    const Graph& graph = plan.graph();
    Tensors values(graph.tensors.size());
    for (const int input : graph.inputs)
        values[input] = interpreted(plan.subject, input, trace.find(input));
    for (const Row& row : plan.rows) {
        if (const int measured = row.output.measured; !plan.subject.isFixed[measured])
            values[measured] = interpreted(plan.subject, measured, findOutput(graph, trace, row.output));
    }
    require(
        std::ranges::any_of(plan.rows, [&](const Row& row) { return static_cast<bool>(values[row.output.measured]); }),
        "the trace has no output of any layer of this model; is it another model's?");
    return values;
}

Tensors replay(PassRunner& runner, const Layers& layers, const Sample& sample, const Tensors& device)
{
    const Graph& graph = runner.edits().graph();
    Pass run = runner.begin(sample);
    Tensors replayed(device.size());
    const auto takeFromDevice = [&](int tensor) {
        if (tensor == noIndex)
            return;
        replayed[tensor] = run.values[tensor];
        if (device[tensor])
            run.values[tensor] = inPlaceOf(device[tensor], run.values[tensor], runner.edits(), tensor);
    };
    std::ranges::for_each(graph.inputs, takeFromDevice);
    for (const Layer& layer : layers.all) {
        for (const int node : layer.nodes) {
            runner.runNode(node, run);
            std::ranges::for_each(graph.nodes[node].outputs, takeFromDevice);
        }
    }
    return replayed;
}

Tensors withScalesOf(Tensors device, const Tensors& replayed)
{
    std::ranges::transform(device, replayed, device.begin(), withScaleOf);
    return device;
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
