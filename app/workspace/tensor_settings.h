#pragma once

#include "app/workspace/settings.h"
#include "model/trace/raw_dump.h"
#include "views/tensor/tensor_subject.h"

#include <memory>
#include <stop_token>

namespace layerscope {

OptionTable inspectorOptions();
/// The flags that spell out a buffer's layout, for the commands that read or write one.
OptionTable layoutOptions();

/// `shape` is in `shapeOrder`, and so is the buffer unless `--order` says otherwise.
RawFormat rawFormatOf(const Settings& settings, ElementType type, const Shape& shape, AxisOrder shapeOrder);

/// What `--artifacts` names, or else `--evidence` if that is TIDL's. Empty if neither.
Path artifactsPath(const Settings& settings);
/// Null for an empty path. Reads files.
std::shared_ptr<const TidlArtifacts> loadArtifacts(const Path& path);

/// What is known about a tensor besides its model. Every part may be missing.
struct TensorSources {
    Tensor values;
    /// The user has replaced them, so they are shown whatever the comparison holds.
    bool isChanged = false;
    std::shared_ptr<const Comparison> comparison;
    std::shared_ptr<const TidlArtifacts> artifacts;
    bool measuresChannels = true;
};

/// Measures the values, so it is not for the UI thread. Where the comparison's own side is not the model as it
/// runs here (a device, a simulation, a what-if), its values are the ones shown.
TensorSubject describeTensor(const Model& model, TensorId id, const TensorSources& sources,
                             const std::stop_token& stop);

/// "Weights", "Bias", "Input 2": what this input is to its node.
std::string operandName(const Graph& graph, int node, std::size_t position);

} // namespace layerscope
