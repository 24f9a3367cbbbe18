#pragma once

#include "model/base/files.h"

#include <cstddef>
#include <limits>
#include <memory>

/// Where the values of every tensor live: activations, weights, packed weights and traces alike.
namespace layerscope {

struct MemoryBudget {
    std::int64_t bytes = std::numeric_limits<std::int64_t>::max();
    /// Tensors that do not fit go to nameless files here, and are in memory only while they are used.
    Path overflowFolder;
};

/// Holds for tensors that are made from now on.
void setMemoryBudget(const MemoryBudget& budget);
std::int64_t memoryBudgetBytes();

/// Aligned for vector instructions. Throws if neither the memory nor the folder has room.
std::shared_ptr<std::byte> allocateValues(std::int64_t bytes);

} // namespace layerscope
