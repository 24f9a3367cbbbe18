#pragma once

#include "engine/kernels/movement/blocks.h"
#include "model/base/error.h"

#include <kissfft/kissfft.hh>

/// Fourier transforms.
namespace layerscope {

using Complex = std::complex<double>;

/// The last axis holds the real part, and perhaps the imaginary one.
Tensor complexOf(const Tensor& parts);

/// Undoes `complexOf`. One part leaves the real numbers.
Tensor partsOf(const Tensor& numbers, ElementType type, std::int64_t parts = 2);

/// A discrete Fourier transform. The input is cut to `length`, or padded with zeros.
struct Fourier {
    std::int64_t length = 0;
    bool inverse = false;
    /// The spectrum is that of real numbers, so only its first half is kept.
    bool oneSided = false;

    std::int64_t outputLength() const
    {
        require(length > 0, "the transform's length is {}, expected 1 or more", length);
        return oneSided && !inverse ? length / 2 + 1 : length;
    }

    Tensor along(const Tensor& numbers, std::size_t axis) const
    {
        Shape shape = numbers.shape();
        const std::int64_t given = std::exchange(shape[axis], outputLength());
        const std::int64_t inner = elementsAfter(shape, axis);
        Tensor result = Tensor::uninitialized({ElementType::Complex128, shape});
        Tensor buffers = Tensor::zeros({ElementType::Complex128, {2, length}});
        Complex* line = buffers.writable<Complex>().data();
        Complex* transformed = line + length;
        const kissfft<double> plan(length, inverse);
        const bool mirrors = inverse && oneSided;
        for (std::int64_t at = 0; at < result.count() / shape[axis]; ++at) {
            for (std::int64_t i = 0; i < std::min(given, mirrors ? length / 2 + 1 : length); ++i) {
                line[i] = numbers.values<Complex>()[(at / inner * given + i) * inner + at % inner];
                if (mirrors && i > 0)
                    line[length - i] = std::conj(line[i]);
            }
            plan.transform(line, transformed);
            for (std::int64_t i = 0; i < shape[axis]; ++i) {
                result.writable<Complex>()[(at / inner * shape[axis] + i) * inner + at % inner] =
                    transformed[i] / static_cast<double>(inverse ? length : 1);
            }
        }
        return result;
    }
};

} // namespace layerscope
