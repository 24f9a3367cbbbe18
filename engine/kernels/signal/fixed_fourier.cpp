#include "engine/kernels/signal/fixed_fourier.h"

#include "model/base/error.h"

#include <bit>
#include <cmath>
#include <numbers>

namespace layerscope {
namespace {

using Pair = FixedFourier::Pair;

constexpr std::int64_t longestTransform = 1 << 16;
constexpr std::int64_t one = 32767;

Pair pairOf(std::int64_t real, std::int64_t imaginary)
{
    return {static_cast<std::int16_t>(real), static_cast<std::int16_t>(imaginary)};
}

Pair operator+(Pair a, Pair b)
{
    return pairOf(a.real + b.real, a.imaginary + b.imaginary);
}

Pair operator-(Pair a, Pair b)
{
    return pairOf(a.real - b.real, a.imaginary - b.imaginary);
}

Pair operator*(Pair a, Pair b)
{
    const auto rounded = [](std::int64_t product) { return (product + (1 << 14)) >> 15; };
    const std::int64_t real = a.real;
    const std::int64_t imaginary = a.imaginary;
    return pairOf(rounded(real * b.real - imaginary * b.imaginary), rounded(real * b.imaginary + imaginary * b.real));
}

Pair operator/(Pair a, int divisor)
{
    return a * pairOf(one / divisor, 0);
}

Pair turnBy(double angle)
{
    const auto fixed = [](double value) { return static_cast<std::int64_t>(std::floor(0.5 + one * value)); };
    return pairOf(fixed(std::cos(angle)), fixed(std::sin(angle)));
}

} // namespace

FixedFourier::FixedFourier(std::int64_t length)
{
    require(length >= 4 && length <= longestTransform && std::has_single_bit(static_cast<std::uint64_t>(length)),
            "the transform's length is {}, expected a power of two from 4 to {}", length, longestTransform);
    const std::int64_t pairs = length / 2;
    for (std::int64_t at = 0; at < pairs; ++at) {
        const double share = static_cast<double>(at) / static_cast<double>(pairs);
        m_turns.push_back(turnBy(-2 * std::numbers::pi * share));
        m_untangling.push_back(turnBy(-std::numbers::pi * (share + 0.5)));
    }
}

void FixedFourier::transformPairs(const Pair* in, std::size_t stride, std::span<Pair> out) const
{
    if (out.size() == 1) {
        out[0] = *in;
        return;
    }
    if (out.size() == 2) {
        const Pair turned = in[stride] / 2 * m_turns[0];
        out[0] = *in / 2 + turned;
        out[1] = *in / 2 - turned;
        return;
    }
    const std::size_t quarter = out.size() / 4;
    for (std::size_t part = 0; part < 4; ++part)
        transformPairs(in + part * stride, 4 * stride, out.subspan(part * quarter, quarter));
    for (std::size_t at = 0; at < quarter; ++at) {
        const auto turned = [&](std::size_t part) {
            return out[at + part * quarter] / 4 * m_turns[at * part * stride];
        };
        const Pair evenSum = out[at] / 4 + turned(2);
        const Pair evenDifference = out[at] / 4 - turned(2);
        const Pair oddSum = turned(1) + turned(3);
        const Pair oddDifference = turned(1) - turned(3);
        const Pair across = pairOf(oddDifference.imaginary, -oddDifference.real);
        out[at] = evenSum + oddSum;
        out[at + quarter] = evenDifference + across;
        out[at + 2 * quarter] = evenSum - oddSum;
        out[at + 3 * quarter] = evenDifference - across;
    }
}

void FixedFourier::transform(std::span<const std::int16_t> samples, std::span<std::int16_t> spectrum) const
{
    const std::size_t count = m_turns.size();
    std::vector<Pair> pairs(count);
    for (std::size_t at = 0; at < samples.size() && at < 2 * count; ++at)
        (at % 2 == 0 ? pairs[at / 2].real : pairs[at / 2].imaginary) = samples[at];
    std::vector<Pair> tangled(count);
    transformPairs(pairs.data(), 1, tangled);

    const auto set = [&](std::size_t bin, int real, int imaginary) {
        spectrum[2 * bin] = static_cast<std::int16_t>(real);
        spectrum[2 * bin + 1] = static_cast<std::int16_t>(imaginary);
    };
    const Pair ends = tangled[0] / 2;
    set(0, ends.real + ends.imaginary, 0);
    set(count, ends.real - ends.imaginary, 0);
    for (std::size_t bin = 1; bin <= count / 2; ++bin) {
        const Pair own = tangled[bin] / 2;
        const Pair mirrored = pairOf(tangled[count - bin].real, -tangled[count - bin].imaginary) / 2;
        const Pair even = own + mirrored;
        const Pair odd = (own - mirrored) * m_untangling[bin];
        set(bin, (even.real + odd.real) >> 1, (even.imaginary + odd.imaginary) >> 1);
        set(count - bin, (even.real - odd.real) >> 1, (odd.imaginary - even.imaginary) >> 1);
    }
}

} // namespace layerscope
