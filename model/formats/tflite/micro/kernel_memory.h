#pragma once

#include "model/graph/model.h"

#include <cstdint>
#include <vector>

/// What TFLite Micro's reference kernels ask of the arena on a 32-bit target.
namespace layerscope::micro {

inline constexpr std::int64_t bufferAlignment = 16;

/// A tensor as TFLite Micro sees it, which is with the shape in the file.
struct StoredTensor {
    ElementType type = ElementType::Unknown;
    Shape shape;
    /// Its values are in the FlatBuffer, or a kernel holds them.
    bool hasPlace = false;
    bool isVariable = false;

    std::int64_t count() const { return elementCount(shape); }
    /// Nothing is packed.
    std::int64_t bytes() const;
    /// 0 for an axis that it lacks.
    std::int64_t size(std::size_t axis) const { return axis < shape.size() ? shape[axis] : 0; }
};

struct KernelSite {
    const Graph& graph;
    const std::vector<StoredTensor>& tensors;
    const Node& node;

    /// An omitted one has no elements.
    const StoredTensor& at(int tensor) const;
    const StoredTensor& input(std::size_t position) const { return at(node.input(position)); }
    const StoredTensor& output() const { return at(node.output()); }
};

bool hasKernel(const Node& node);

/// The sizes of the buffers that it needs while it runs, in the order that it asks for them.
std::vector<std::int64_t> scratchBuffers(const KernelSite& site);

/// Its options and what it works out once, with their padding.
std::int64_t keptBytes(const KernelSite& site);

} // namespace layerscope::micro
