#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace layerscope {

/// The Fourier transform of 16-bit samples, rounded at every stage as the fixed-point build of Kiss FFT rounds it,
/// which Debian does not ship. The result is divided by the length.
class FixedFourier {
public:
    /// Throws unless the length is a power of two.
    explicit FixedFourier(std::int64_t length);

    /// The samples are padded with zeros. `spectrum` gets length / 2 + 1 pairs of a real and an imaginary part.
    void transform(std::span<const std::int16_t> samples, std::span<std::int16_t> spectrum) const;

    struct Pair {
        std::int16_t real = 0;
        std::int16_t imaginary = 0;
    };

private:
    /// Of every `stride`th of `in`.
    void transformPairs(const Pair* in, std::size_t stride, std::span<Pair> out) const;

    std::vector<Pair> m_turns;
    /// These untangle the transform of the samples, taken two at a time as complex numbers.
    std::vector<Pair> m_untangling;
};

} // namespace layerscope
