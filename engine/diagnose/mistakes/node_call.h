#pragma once

#include "engine/precision/edits.h"

namespace layerscope {

/// One node with its inputs, apart from its model, so that either can be changed before it runs.
struct NodeCall {
    /// It has one graph, and that has one node.
    Model model;
    /// One for each of the node's inputs.
    Tensors operands;
    ExecutionOptions execution;

    Node& node() { return model.graphs.front().nodes.front(); }
    const Node& node() const { return model.main().nodes.front(); }
    /// A copy with another input, or without it if there is no value.
    NodeCall with(std::size_t position, const Tensor& value) const;
    /// Throws if the node cannot run.
    Tensors run() const;
};

/// A node in the two forms in which it can be run.
struct CallForms {
    /// As the model has it.
    NodeCall stored;
    /// On real values, with its results left unrounded.
    NodeCall real;
    /// For each of `real`'s inputs, the codes that it stands for, if any.
    Tensors codes;
    /// How the layer's first result is kept.
    Storage storage;
};

/// `values` are those of a run, by inlined index. State is as at the start.
NodeCall storedCall(const Edits& edits, int node, const Tensors& values);
CallForms formsOf(const Edits& edits, int node, const Tensors& values);

} // namespace layerscope
