#pragma once

#include "engine/kernels/products/convolution.h"

#include <cstdint>
#include <span>

namespace layerscope {

/// Weights of 2, 4 or 8 bits as [outputs][blocks][blockSize], with the lowest bits of a byte first. A weight is
/// (code − zero point) × scale, and each block has one of both.
struct BlockMatrix {
    std::int64_t outputs = 0;
    /// The last block may reach past it.
    std::int64_t depth = 0;
    std::int64_t bits = 0;
    std::int64_t blockSize = 0;

    std::span<const std::uint8_t> codes;
    std::span<const float> scales;
    /// Packed like the codes, with each output's starting on a byte; or else as floats; or else the middle code.
    std::span<const std::uint8_t> zeroCodes;
    std::span<const float> zeroPoints;

    std::int64_t blocks() const { return divideUp(depth, blockSize); }
    std::int64_t zeroCodesPerOutput() const { return roundUp(blocks(), 8 / bits); }
    bool hasZeroPoints() const { return !zeroCodes.empty() || !zeroPoints.empty(); }
    /// Only then can it be multiplied.
    bool hasWholeWords() const { return blockSize * bits % 32 == 0; }

    float field(std::span<const std::uint8_t> packed, std::int64_t index) const
    {
        return static_cast<float>((packed[index * bits / 8] >> (index * bits % 8)) & ((1 << bits) - 1));
    }

    /// Writes one for each block of this output, `step` apart.
    void readZeroPoints(std::int64_t output, float* to, std::int64_t step) const;
};

/// Gives the bits that `WeightMatrix::multiply` gives for the decoded weights, but reads the codes where they lie, a
/// few outputs at a time.
void multiplyByBlocks(const BlockMatrix& weights, std::span<const float> rows, std::span<float> products,
                      std::span<const float> bias, const ConvOptions& options);

} // namespace layerscope
