#pragma once

#include "engine/runtime/executor.h"
#include "model/files/trace.h"
#include "model/graph/cut.h"

#include <optional>

namespace layerscope {

struct ReproducerRequest {
    int graph = 0;
    std::vector<int> nodes;
    /// A tensor's value in a fresh run of the whole model. It throws if the run cannot get that far.
    std::function<Tensor(int)> valueOf;
    /// If there is one, the nodes are fed what the device gave them, and its outputs are kept.
    std::shared_ptr<const Trace> device;
    bool scramble = false;
    ExecutionOptions execution;
};

/// A model of a few nodes, with what goes in and what should come out.
struct Reproducer {
    Cut cut;
    /// As it reads back from the bytes that were written, which `model->file` holds.
    ModelPtr model;
    Tensors inputs;
    /// What the engine computes for the written model. Empty if it cannot, and `failure` says why.
    Tensors expected;
    /// One for each output; no value where the device's is not known.
    Tensors device;
    std::optional<Error> failure;
    std::vector<std::string> notes;
};

/// Throws if the nodes' inputs cannot be had, or if they depend on recurrent state that other nodes have written.
Reproducer makeReproducer(const ModelPtr& model, const ReproducerRequest& request, const std::stop_token& stop = {});

/// The fewest nodes that compute the tensor from others that the device recorded.
std::vector<int> smallestPiece(const Model& model, TensorId tensor, const Trace& device);

/// The node itself if it is in `graph`, or else the node there that runs its subgraph. `noIndex` if there is none.
int enclosingNode(const Model& model, NodeId id, int graph);

/// Whether the tensor is still the graph's input in another form: some of it has met no convolution, matrix product
/// or recurrent layer on its way.
bool showsInput(const Graph& graph, int tensor);

} // namespace layerscope
