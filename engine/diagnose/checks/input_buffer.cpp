#include "engine/diagnose/checks/pictures.h"
#include "engine/diagnose/thresholds.h"
#include "model/base/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <tuple>

// A corrupt buffer reaches both sides alike, so no figure shows it. It shows in being smoother when read another way.
namespace layerscope {
namespace {

/// The mean difference of values that lie `distance` apart, from a few thousand of them.
double roughnessAt(std::span<const float> values, std::size_t distance)
{
    constexpr std::size_t mostPairs = 8192;
    // An odd stride falls on every channel and column in turn.
    const std::size_t stride = values.size() / mostPairs * 6 + 1;
    double sum = 0;
    double count = 0;
    for (std::size_t element = distance; element < values.size(); element += stride, ++count)
        sum += std::abs(values[element] - values[element - distance]);
    return sum / count;
}

/// The distances to the next pixel and to the next row.
std::pair<std::size_t, std::size_t> stepsOf(const Shape& shape, int channelAxis)
{
    return channelAxis == 3 ? std::pair(shape[3], shape[2] * shape[3]) : std::pair(std::int64_t{1}, shape[3]);
}

/// The mean difference between the first two channels of a pixel.
double roughnessOfColours(std::span<const float> values, const Shape& shape, int channelAxis)
{
    const std::int64_t pixels = channelAxis == 3 ? shape[1] * shape[2] : shape[2] * shape[3];
    const auto [toPixel, toChannel] =
        channelAxis == 3 ? std::pair(shape[3], std::int64_t{1}) : std::pair(std::int64_t{1}, pixels);
    double sum = 0;
    for (std::int64_t pixel = 0; pixel < pixels; ++pixel)
        sum += std::abs(values[pixel * toPixel + toChannel] - values[pixel * toPixel]);
    return sum / static_cast<double>(pixels);
}

/// The same values as a picture whose channels lie at the other end.
Shape inOtherLayout(const Shape& s, int channelAxis)
{
    return channelAxis == 3 ? Shape{s[0], s[3], s[1], s[2]} : Shape{s[0], s[2], s[3], s[1]};
}

/// The distance between rows, near that of this shape, at which the values are smoothest; and how rough they then are.
std::pair<double, std::size_t> smoothestPitch(std::span<const float> values, const Shape& shape, int channelAxis)
{
    const auto [pixel, row] = stepsOf(shape, channelAxis);
    const std::size_t reach = std::min<std::size_t>(thresholds::mostPitchPadding * pixel, row - pixel);
    std::pair<double, std::size_t> best{roughnessAt(values, row), row};
    for (std::size_t pitch = row - std::min(reach, row / 2); pitch <= row + reach; ++pitch)
        best = std::min(best, {roughnessAt(values, pitch), pitch});
    return best;
}

std::optional<Finding> otherLayout(const ComparisonPlan& plan, const CheckedInput& picture, const Tensor& real,
                                   bool mayBePadded)
{
    const std::span<const float> values = real.values<float>();
    const Shape other = inOtherLayout(real.shape(), picture.channelAxis);
    const auto [pixel, row] = stepsOf(other, 4 - picture.channelAxis);
    const auto [ownPixel, ownRow] = stepsOf(real.shape(), picture.channelAxis);
    const double asGiven = roughnessAt(values, ownPixel) + roughnessAt(values, ownRow);
    const double alongRows = roughnessAt(values, pixel);
    // A NaN or an infinity in the picture makes the figures meaningless.
    const auto isPlainlyLess = [&](double otherwise) {
        return std::isfinite(asGiven) && asGiven > thresholds::scrambledRoughness * otherwise;
    };
    if (real.shape()[picture.channelAxis] == 1 || !isPlainlyLess(alongRows))
        return {};
    auto [acrossRows, pitch] = std::pair(roughnessAt(values, row), row);
    if (mayBePadded && !isPlainlyLess(alongRows + acrossRows)) {
        std::tie(acrossRows, pitch) = smoothestPitch(values, other, 4 - picture.channelAxis);
        // A grey pattern is smooth at its period in any layout, and padding alone may explain it better.
        if (pitch <= row || roughnessOfColours(values, real.shape(), picture.channelAxis) < alongRows / 2 ||
            smoothestPitch(values, real.shape(), picture.channelAxis).first <= acrossRows)
            return {};
    }
    if (!isPlainlyLess(alongRows + acrossRows))
        return {};
    const std::string_view expected = picture.channelAxis == 3 ? "NHWC" : "NCHW";
    const std::string_view found = picture.channelAxis == 3 ? "NCHW" : "NHWC";
    Finding finding = inputFinding(plan, picture, "input-layout", fmt::format("The input looks like {} data", found));
    finding.message =
        fmt::format("The model takes {}, but read as {}{} the picture is {:.1f} times smoother.", expected, found,
                    pitch == row ? "" : fmt::format(" with rows of {} values instead of {},", pitch, row),
                    asGiven / (alongRows + acrossRows));
    finding.remedy = fmt::format("Transpose the picture to {} instead of reshaping it{}.", expected,
                                 pitch == row ? "" : ", and leave out the padding of its rows");
    return finding;
}

std::optional<Finding> otherPitch(const ComparisonPlan& plan, const CheckedInput& picture, const Tensor& real)
{
    const std::span<const float> values = real.values<float>();
    const auto [pixel, row] = stepsOf(real.shape(), picture.channelAxis);
    const double asGiven = roughnessAt(values, row);
    if (!std::isfinite(asGiven) || !(asGiven > thresholds::scrambledRoughness * roughnessAt(values, pixel)))
        return {};
    const auto [least, pitch] = smoothestPitch(values, real.shape(), picture.channelAxis);
    if (!(least > 0) || asGiven <= thresholds::scrambledRoughness * least)
        return {};
    Finding finding = inputFinding(plan, picture, "input-pitch", "The input's rows look sheared");
    finding.message =
        fmt::format("The model takes rows of {} values, but with a pitch of {} the picture is {:.1f} times smoother.",
                    row, pitch, asGiven / least);
    finding.remedy = "Copy the picture row by row, without the padding or stride of the buffer that it comes from.";
    return finding;
}

/// Of bytes that are made unsigned by flipping some bits.
struct Jumps {
    /// Of neighbours. Black next to white is no jump, as drawings have that.
    double share = 0;
    /// Of the jumps, those in the upper half of their possible sizes.
    double steepShare = 0;
    /// The bytes' deviation.
    double contrast = 0;
};

Jumps jumpsOf(std::span<const std::uint8_t> bytes, std::size_t pixel, std::uint8_t flipped)
{
    double jumps = 0;
    double steep = 0;
    double sum = 0;
    double squares = 0;
    for (std::size_t element = pixel; element < bytes.size(); ++element) {
        const auto [low, high] = std::minmax({bytes[element] ^ flipped, bytes[element - pixel] ^ flipped});
        if (high - low > thresholds::wrappingJump && low > 0 && high < 255) {
            ++jumps;
            steep += 2 * (high - low) > thresholds::wrappingJump + 256 ? 1 : 0;
        }
        sum += high;
        squares += high * high;
    }
    const auto count = static_cast<double>(bytes.size());
    return {jumps / count, steep / std::max(jumps, 1.0),
            std::sqrt(std::max(squares / count - std::pow(sum / count, 2), 0.0))};
}

std::optional<Finding> otherSign(const ComparisonPlan& plan, const CheckedInput& picture, const Tensor& codes,
                                 const Shape& shape)
{
    if (codes.type() != ElementType::Int8 && codes.type() != ElementType::UInt8)
        return {};
    const bool isSigned = codes.type() == ElementType::Int8;
    const std::size_t pixel = stepsOf(shape, picture.channelAxis).first;
    const Jumps asGiven = jumpsOf(codes.values<std::uint8_t>(), pixel, isSigned ? 0x80 : 0);
    const Jumps mended = jumpsOf(codes.values<std::uint8_t>(), pixel, isSigned ? 0 : 0x80);
    if (asGiven.share < std::max(thresholds::leastWrappingShare, thresholds::plainlyMoreJumps * mended.share) ||
        asGiven.steepShare < thresholds::leastSteepShare || mended.contrast < thresholds::leastContrast)
        return {};
    Finding finding = inputFinding(plan, picture, "input-sign",
                                   isSigned ? "The input looks like uint8 bytes read as int8"
                                            : "The input looks like int8 bytes read as uint8");
    finding.message = fmt::format("It wraps at mid-grey: {} of neighbouring pixels jump by nearly the whole range, and "
                                  "hardly any do with the other sign.",
                                  percentText(asGiven.share));
    finding.remedy = isSigned ? "Subtract 128 from each pixel instead of casting it."
                              : "Add 128 to each value instead of casting it.";
    return finding;
}

} // namespace

Findings checkInputBuffer(const Measurements& measurements, const Progress& /*progress*/)
{
    const ComparisonPlan& plan = measurements.plan;
    Findings findings;
    for (const CheckedInput& input : checkedInputs(measurements)) {
        const auto faultOf = [&](const Sample& sample) -> std::optional<Finding> {
            if (!input.isPicture() || sample.real[input.position].count() == 0)
                return {};
            const Tensor real = input.realIn(sample);
            std::optional<Finding> fault = otherLayout(plan, input, real, cameAsArray(sample));
            if (!fault && cameAsArray(sample))
                fault = otherSign(plan, input, sample.tensors[input.position], real.shape());
            return fault || !cameAsArray(sample) ? fault : otherPitch(plan, input, real);
        };
        if (std::optional<Finding> finding = commonFault(measurements, faultOf)) {
            finding->view = BestView::Values;
            findings.push_back(std::move(*finding));
        }
    }
    return findings;
}

} // namespace layerscope
