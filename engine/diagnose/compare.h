#pragma once

#include "engine/compare/comparison.h"
#include "engine/diagnose/mixed_precision.h"
#include "engine/precision/simulation.h"
#include "engine/precision/what_if.h"

namespace layerscope {

struct DeviceRun;
struct Measurements;

/// Of a larger data set, the layers are measured on so many inputs unless the user asks for more.
inline constexpr std::size_t usualLayerInputs = 100;

/// With none of `twin`, `scheme` and `device`, the model is compared with itself in float.
struct ComparisonRequest {
    ModelPtr model;
    ModelPtr twin;
    std::optional<Scheme> scheme;
    /// For the scheme; by default, the inputs that are compared.
    std::optional<InputSet> calibrationInputs;
    std::shared_ptr<const Trace> device;
    /// A second dump, for `device` to be compared with bit for bit.
    std::shared_ptr<const Trace> referenceDevice;
    /// What `device` is the trace of, if the device was run on these inputs.
    std::shared_ptr<const DeviceRun> deviceRun;
    /// Becomes `Comparison::against`.
    std::string against;
    /// The first of `Comparison::notes`.
    std::vector<std::string> notes;
    std::vector<WhatIf> whatIfs;
    ExecutionOptions execution;
    /// The input whose tensors the result keeps.
    std::size_t shownInput = 0;
    /// Each is "A=B": a tensor of the model, or the number of its node, and its partner in the twin.
    std::vector<std::string> pairs;
    /// Overrules the task that is recognized.
    std::optional<TaskKind> task;
    /// The labels; empty for none.
    Path truth;
    std::size_t layerInputs = usualLayerInputs;
    /// By inlined node: what the model's own float form computes with, in place of its dequantized weights.
    std::map<int, Weights> originalWeights;
    /// Given the figures as they come, on the calling thread.
    std::function<void(const Comparison&)> early;
};

/// Throws for a request that cannot be met at all. A node that cannot run and an input that cannot be read are
/// reported in the result.
Comparison compare(const ComparisonRequest& request, const InputSet& inputs, const Progress& progress = {});

/// All that a comparison measures, before any layer is blamed.
Measurements measure(const ComparisonRequest& request, const InputSet& inputs, const Progress& progress = {});

/// The model as the request has it measured: simulated, and with its what-ifs made.
Edits editsFor(const ComparisonRequest& request, const InputSet& inputs, const Progress& progress = {});

/// The same figures and findings, with the tensors and best classes of another input. Not for a device's trace.
Comparison withInputShown(Comparison comparison, const InputSet& inputs, std::size_t input,
                          const std::stop_token& stop = {});

/// The changes that can be tried on a layer of this comparison, given by its main node.
std::vector<Change> possibleChanges(const Comparison& comparison, NodeId node);

/// A small set of layers whose raising brings `Comparison::outputDb` to the target.
MixedPrecision suggestMixedPrecision(const ComparisonRequest& request, const InputSet& inputs,
                                     const MixedPrecisionGoal& goal, const Progress& progress = {});

} // namespace layerscope
