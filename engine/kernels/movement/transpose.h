#pragma once

#include <cstddef>
#include <cstdint>

namespace layerscope {

/// A matrix of 4-byte cells, and room for its transpose. Strides count the bytes from one row to the next.
struct CellTransposition {
    const std::byte* from = nullptr;
    std::int64_t fromStride = 0;
    std::byte* to = nullptr;
    std::int64_t toStride = 0;
    /// Of the source.
    std::int64_t rows = 0;
    std::int64_t columns = 0;
};

void transposeCells(const CellTransposition& matrix);

} // namespace layerscope
