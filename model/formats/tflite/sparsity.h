#pragma once

#include "model/tensor/tensor.h"

#include <vector>

namespace layerscope {

/// One level of the tree in which a sparse tensor is stored: dense, or compressed rows.
struct SparseLevel {
    bool isDense = true;
    std::int64_t denseSize = 0;
    std::vector<std::int64_t> segments;
    std::vector<std::int64_t> indices;
};

struct Sparsity {
    /// The dimension that each level walks. Those from the rank on are block dimensions.
    std::vector<std::int64_t> traversalOrder;
    /// The dimension that each block dimension divides.
    std::vector<std::int64_t> blockMap;
    std::vector<SparseLevel> levels;
};

/// Spreads the stored values over a tensor of zeros. Throws if the layout does not fit them or the shape.
Tensor densify(const Tensor& stored, const Sparsity& sparsity, const Shape& shape);

} // namespace layerscope
