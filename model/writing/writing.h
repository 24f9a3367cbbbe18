#pragma once

#include "model/graph/cut.h"

namespace layerscope {

/// What a format's writer is given. It takes from the file what `model` does not hold, such as metadata.
struct Writing {
    /// It has the indices of `original`, and perhaps more tensors and nodes.
    const Model& model;
    /// As the file was read, to tell what has changed.
    const Model& original;
    /// Null for the whole model.
    const Cut* cut = nullptr;
    Disguise disguise;
    /// Set if the weights are too large for one file. It adds bytes to the file of that name beside the model, and
    /// gives their offset.
    std::function<std::uint64_t(std::string_view bytes)> addToWeightFile;
    std::string weightFileName;

    /// Null for a tensor that has been added.
    const TensorInfo* originalOf(TensorId id) const;
    bool keepsScales(TensorId id) const;
};

/// All of a graph, in the order of its file. A node that has been added comes just before its first reader.
Cut wholeGraph(const Writing& writing, int graph);

/// Those that are new, or have another value than `before`.
std::vector<Attribute> changedAttributes(const Attributes& now, const Attributes& before);

} // namespace layerscope
