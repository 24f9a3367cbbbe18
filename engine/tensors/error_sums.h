#pragma once
#include "model/tensor/tensor.h"
#include <optional>
#include <string>

namespace layerscope {

/// In real units. SQNR is 10 log10(sum(ref²) / sum((ref − x)²)), and infinite where the two are equal.
struct ErrorFigures {
    double sqnrDb = 0;
    double mse = 0;
    double maxAbs = 0;
    double cosine = 0;
};

/// What error figures are made from. Sums over parts or over inputs add up.
struct ErrorSums {
    std::int64_t count = 0;
    /// The sums of ref², x², ref × x and (ref − x)².
    double signal = 0;
    double energy = 0;
    double product = 0;
    double noise = 0;
    double maxAbs = 0;

    ErrorSums& operator+=(const ErrorSums& other);

    double sqnrDb() const;
    double cosine() const;
    /// The factor by which the values are best explained as a multiple of the reference.
    double gain() const { return product / signal; }
    /// Nothing if nothing was measured.
    std::optional<ErrorFigures> figures() const;
};

using PartSums = std::vector<ErrorSums>;

/// Both tensors are float32. Nothing is measured unless they have the same number of elements.
ErrorSums errorBetween(const Tensor& reference, const Tensor& value);
/// One for each index along an axis of the reference.
PartSums errorsAlong(const Tensor& reference, const Tensor& value, int axis);

ErrorSums sumOf(std::span<const ErrorSums> parts);
void addParts(PartSums& sums, const PartSums& more);

/// Beyond this an error is float rounding, and how far beyond means nothing.
inline constexpr double flawlessDb = 80;
/// Within ±`flawlessDb`, so that figures can be subtracted and averaged. A NaN is the worst.
double boundedDb(double db);

/// "7.9 dB", "exact" or "not a number".
std::string decibelText(double db);

} // namespace layerscope
