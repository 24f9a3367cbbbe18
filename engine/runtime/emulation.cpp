#include "engine/runtime/emulation.h"

#include "engine/runtime/calls.h"
#include "engine/runtime/fitting.h"
#include "model/graph/model_format.h"

#include <algorithm>

namespace layerscope {

void widen(TensorInfo& tensor)
{
    if (tensor.constant)
        tensor.constant = Constant([stored = tensor] { return realValues(stored.constantValue()); });
    tensor.type = ElementType::Float32;
    tensor.quantization = {};
}

Model withFloatTensors(Model model)
{
    for (Graph& graph : model.graphs) {
        for (TensorInfo& tensor : graph.tensors) {
            if (!storageOf(tensor).isExact())
                widen(tensor);
        }
    }
    return model;
}

Tensor widened(const Tensor& value)
{
    return storageOf(value).isExact() ? value : restored(value);
}

Tensor roundedInRun(const Tensor& data, const Node& product, const ModelFormat& format)
{
    if (data.type() != ElementType::Float32 || data.rank() == 0 || data.count() == 0)
        return data;
    const bool isMatrix = product.facts.kind == OpKind::MatrixProduct;
    const std::int64_t rowLength = isMatrix ? data.shape().back() : elementsAfter(data.shape(), 0);
    const std::int64_t length = format.roundsDataByRow ? rowLength : data.count();
    Tensor rounded = Tensor::uninitialized(data.spec());
    for (std::int64_t first = 0; first < data.count(); first += length) {
        Tensor row = Tensor::uninitialized({ElementType::Float32, {length}});
        std::ranges::copy(data.values<float>().subspan(first, length), row.writable<float>().begin());
        row = restored(
            store(row, storageCovering(extremesOf(row), ElementType::UInt8, Symmetry::Asymmetric), format.ties));
        std::ranges::copy(row.values<float>(), rounded.writable<float>().begin() + first);
    }
    return rounded;
}

Tensor asDeclared(const Tensor& value, const TensorInfo& declared)
{
    const bool applies = value && declared.quantization && declared.type == value.type();
    return applies ? value.withQuantization(declared.quantization) : value;
}

Tensor roundedTo(const TensorInfo& declared, const Tensor& value, const Emulation& emulation, Ties ties,
                 ClipCounts& clipped)
{
    // Rows gathered from a table of codes get their scale only from the tensor that holds them.
    if (!holdsReals(value) || (isInteger(declared.type) && !declared.quantization))
        return asDeclared(value, declared);
    Storage storage = storageOf(declared);
    if (!storage.isExact() && storage == storageOf(value))
        return value;
    storage.truncates = emulation.truncates && storage.type == ElementType::BFloat16;
    return store(clamped(widened(value), {emulation.lowest, emulation.highest}), storage, ties, clipped);
}

BodyRun handedOver(const Model& model, NodeId caller, BodyRun run)
{
    const std::optional<Emulation>& emulation = model.graphs[caller.graph].nodes[caller.node].emulation;
    const Graph& graph = model.graphs[run.graph];
    ClipCounts clipped;
    for (std::size_t position = 0; position < std::min(run.inputs.size(), graph.inputs.size()); ++position) {
        const TensorInfo& declared = graph.tensors[graph.inputs[position]];
        Tensor& value = run.inputs[position];
        value = emulation ? roundedTo(declared, value, *emulation, model.format->ties, clipped)
                          : asDeclared(value, declared);
    }
    return run;
}

} // namespace layerscope
