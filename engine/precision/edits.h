#pragma once

#include "engine/input/input_set.h"
#include "engine/precision/inlining.h"
#include "engine/runtime/executor.h"
#include "engine/runtime/storage.h"
#include "model/graph/dynamic_layers.h"

#include <map>
#include <set>

namespace layerscope {

/// A weighted node's constants, in the layout that its model has them.
struct Weights {
    Tensor values;
    /// No value if there is none.
    Tensor bias;
    int channelAxis = 0;
};

/// A change of precision: a storage for each tensor, and weights by node. The float reference, a simulation and a
/// what-if are each one of these, and `editedModel` makes a model of it for the engine, Explain and the writers.
struct Edits {
    /// The model without the edits, and with its subgraphs inlined. Every index here is one of its main graph.
    ModelPtr model;
    std::shared_ptr<const Inlining> inlining;
    /// Its `floatShadow`.
    ModelPtr shadow;
    /// These three have an entry for each tensor.
    std::vector<Interval> activations;
    std::vector<bool> isFixed;
    /// The insides of a dynamic layer, whose units change with its precision.
    std::vector<bool> isUnitless;
    DynamicLayers dynamicLayers;
    /// By node: the `ModelFormat::unpackWeights` of each product that may have them.
    std::map<int, Constant> unpacked;

    std::vector<Storage> storage;
    /// For each node: it computes in float32, and its outputs are then rounded to their storage.
    std::vector<bool> isEmulated;
    /// By node: what an emulated one computes with instead of its own constants.
    std::map<int, Weights> weights;
    /// The emulated products that have `Emulation::roundsData`.
    std::set<int> roundsData;
    ExecutionOptions execution;

    const Graph& graph() const { return model->main(); }
    /// Float32 values as that tensor's storage holds them.
    Tensor stored(int tensor, const Tensor& real) const;
    /// The sample's tensors as the edited model takes them.
    Tensors inputsFor(const Sample& sample) const;
    /// Also emulates the nodes that write and read the tensor.
    void setStorage(int tensor, const Storage& changed);
    void setWeights(int node, Weights changed);
    /// Whether the product takes floats, and rounds them to 8 bits in a range that it finds while it runs.
    bool quantizesInRun(int node) const;
};

Edits asShipped(const Model& model, const ExecutionOptions& execution);
/// Every node emulated, and nothing rounded.
Edits inFloat(Edits edits);
/// The same weights, and no tensor rounded. A node that rounds inside, between float tensors, still does.
Edits unrounded(Edits edits);

/// A weighted node's constants as they are stored (codes, if they are quantized), or as real values.
/// Nothing for another node. `values` are those of a run, which holds the constants that nodes compute.
std::optional<Weights> storedWeights(const Edits& edits, const Tensors& values, int node);
std::optional<Weights> realWeights(const Edits& edits, const Tensors& values, int node);

} // namespace layerscope
