#include "engine/tensors/error_sums.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>

namespace layerscope {
namespace {

inline void addPair(ErrorSums& sums, double reference, double value)
{
    // The same infinity on both sides, as in an attention mask, is no error.
    if (std::isinf(reference) && reference == value) [[unlikely]]
        return;
    const double difference = reference - value;
    sums.signal += reference * reference;
    sums.energy += value * value;
    sums.product += reference * value;
    sums.noise += difference * difference;
    sums.maxAbs = std::max(sums.maxAbs, std::abs(difference));
}

ErrorSums errorOfRun(const float* reference, const float* value, std::int64_t count)
{
    ErrorSums sums{.count = count};
    for (std::int64_t i = 0; i < count; ++i)
        addPair(sums, reference[i], value[i]);
    return sums;
}

bool areComparable(const Tensor& reference, const Tensor& value)
{
    return reference && value && reference.count() == value.count() && reference.count() > 0;
}

} // namespace

ErrorSums& ErrorSums::operator+=(const ErrorSums& other)
{
    count += other.count;
    signal += other.signal;
    energy += other.energy;
    product += other.product;
    noise += other.noise;
    maxAbs = std::max(maxAbs, other.maxAbs);
    return *this;
}

double ErrorSums::sqnrDb() const
{
    return noise == 0 ? std::numeric_limits<double>::infinity() : 10 * std::log10(signal / noise);
}

double ErrorSums::cosine() const
{
    if (signal == 0 || energy == 0)
        return signal == energy ? 1 : 0;
    return product / (std::sqrt(signal) * std::sqrt(energy));
}

std::optional<ErrorFigures> ErrorSums::figures() const
{
    if (count == 0)
        return {};
    return ErrorFigures{sqnrDb(), noise / static_cast<double>(count), std::isnan(noise) ? noise : maxAbs, cosine()};
}

ErrorSums errorBetween(const Tensor& reference, const Tensor& value)
{
    if (!areComparable(reference, value))
        return {};
    return errorOfRun(reference.values<float>().data(), value.values<float>().data(), reference.count());
}

PartSums errorsAlong(const Tensor& reference, const Tensor& value, int axis)
{
    if (!areComparable(reference, value))
        return {};
    if (reference.rank() == 0)
        return {errorBetween(reference, value)};
    PartSums parts(reference.shape().at(axis));
    const std::int64_t inner = elementsAfter(reference.shape(), axis);
    const float* expected = reference.values<float>().data();
    const float* found = value.values<float>().data();
    for (std::int64_t element = 0; element < reference.count();) {
        for (ErrorSums& part : parts) {
            if (inner == 1)
                addPair(part, expected[element], found[element]);
            else
                part += errorOfRun(expected + element, found + element, inner);
            element += inner;
        }
    }
    for (ErrorSums& part : parts)
        part.count = reference.count() / std::ssize(parts);
    return parts;
}

ErrorSums sumOf(std::span<const ErrorSums> parts)
{
    ErrorSums sum;
    for (const ErrorSums& part : parts)
        sum += part;
    return sum;
}

void addParts(PartSums& sums, const PartSums& more)
{
    sums.resize(std::max(sums.size(), more.size()));
    for (std::size_t part = 0; part < more.size(); ++part)
        sums[part] += more[part];
}

double boundedDb(double db)
{
    return std::isnan(db) ? -flawlessDb : std::clamp(db, -flawlessDb, flawlessDb);
}

std::string decibelText(double db)
{
    if (std::isnan(db))
        return "not a number";
    return db == std::numeric_limits<double>::infinity() ? "exact" : fmt::format("{:.1f} dB", db);
}

} // namespace layerscope
