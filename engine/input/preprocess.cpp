#include "engine/input/preprocess.h"

#include "engine/input/picture_place.h"
#include "model/base/error.h"

#include <algorithm>
#include <cmath>

namespace layerscope {
namespace {

constexpr int rgb = 3;
/// 65535 / 255
constexpr int deepLevelsInOne = 257;

/// The source pixels that make up one resized pixel.
struct Taps {
    int first = 0;
    std::vector<float> weights;
};

std::vector<Taps> tapsAlong(int sourceSize, Extent extent, int targetSize, Resampling resampling)
{
    const double step = extent.length / targetSize;
    const double reach = resampling == Resampling::Antialias ? std::max(step, 1.0) : 1.0;
    std::vector<Taps> all;
    for (int target = 0; target < targetSize; ++target) {
        const double centre = extent.start + (target + 0.5) * step;
        if (resampling == Resampling::Nearest) {
            all.push_back({std::clamp(static_cast<int>(centre), 0, sourceSize - 1), {1}});
            continue;
        }
        Taps taps{.first = std::max(static_cast<int>(std::lround(centre - reach)), 0)};
        const int end = std::min(static_cast<int>(std::lround(centre + reach)), sourceSize);
        float sum = 0;
        for (int source = taps.first; source < end; ++source) {
            taps.weights.push_back(static_cast<float>(std::max(1 - std::abs(source + 0.5 - centre) / reach, 0.0)));
            sum += taps.weights.back();
        }
        for (float& weight : taps.weights)
            weight /= sum;
        all.push_back(std::move(taps));
    }
    return all;
}

/// Fills a rectangle of `target`, whose size is that of the two lists of taps.
template <class Level>
void resample(std::vector<Level> Picture::* levels, const Picture& source, const std::vector<Taps>& across,
              const std::vector<Taps>& down, Picture& target)
{
    const std::size_t left = (target.width - across.size()) / 2;
    const std::size_t top = (target.height - down.size()) / 2;
    std::vector<float> line(static_cast<std::size_t>(source.width) * rgb);
    for (std::size_t y = 0; y < down.size(); ++y) {
        std::ranges::fill(line, 0.0F);
        for (std::size_t tap = 0; tap < down[y].weights.size(); ++tap) {
            const Level* row = &(source.*levels)[(down[y].first + tap) * line.size()];
            for (std::size_t at = 0; at < line.size(); ++at)
                line[at] += down[y].weights[tap] * static_cast<float>(row[at]);
        }
        Level* out = &(target.*levels)[((top + y) * target.width + left) * rgb];
        for (const Taps& taps : across) {
            for (int channel = 0; channel < rgb; ++channel) {
                float sum = 0;
                for (std::size_t tap = 0; tap < taps.weights.size(); ++tap)
                    sum += taps.weights[tap] * line[(taps.first + tap) * rgb + channel];
                *out++ = static_cast<Level>(std::min<long>(std::lround(sum), std::numeric_limits<Level>::max()));
            }
        }
    }
}

/// ITU-R BT.601 luma, which Pillow, OpenCV and TensorFlow all use.
template <class Level>
void makeGrey(std::vector<Level>& levels)
{
    for (auto pixel = levels.begin(); pixel != levels.end(); pixel += rgb)
        std::fill_n(pixel, rgb, static_cast<Level>((299 * pixel[0] + 587 * pixel[1] + 114 * pixel[2] + 500) / 1000));
}

float ofColour(const std::vector<float>& values, int colour)
{
    return values[values.size() == 1 ? 0 : colour];
}

/// Networks of open size halve a picture up to five times and join the results, which fails at other sizes.
int halvableSide(int side)
{
    constexpr int stride = 32;
    return side < stride ? side : (side + stride / 2) / stride * stride;
}

/// Along one axis of the input: its size, how many of its middle pixels are filled, and from which of the picture's.
struct AxisFit {
    std::int64_t size = 0;
    std::int64_t filled = 0;
    Extent taken;
};

std::pair<AxisFit, AxisFit> fitAxes(PictureSize picture, const Preprocessing& plan)
{
    const std::int64_t width = plan.size.width < 0 ? halvableSide(picture.width) : plan.size.width;
    const std::int64_t height = plan.size.height < 0 ? halvableSide(picture.height) : plan.size.height;
    const double zoomAcross = static_cast<double>(width) / picture.width;
    const double zoomDown = static_cast<double>(height) / picture.height;
    const auto fitAxis = [&](int sourceSize, std::int64_t size) {
        AxisFit axis{size, size, {0, static_cast<double>(sourceSize)}};
        if (plan.fit == Fit::Crop) {
            axis.taken.length = static_cast<double>(size) / std::max(zoomAcross, zoomDown);
            axis.taken.start = (sourceSize - axis.taken.length) / 2;
        } else if (plan.fit == Fit::Letterbox) {
            const std::int64_t zoomed = std::llround(sourceSize * std::min(zoomAcross, zoomDown));
            axis.filled = std::min(std::max<std::int64_t>(zoomed, 1), size);
        }
        return axis;
    };
    return {fitAxis(picture.width, width), fitAxis(picture.height, height)};
}

} // namespace

std::pair<Extent, Extent> placeInInput(PictureSize picture, const Preprocessing& plan)
{
    const auto placeOf = [](int sourceSize, const AxisFit& axis) {
        const std::int64_t margin = (axis.size - axis.filled) / 2;
        const auto size = static_cast<double>(axis.size);
        const double step = static_cast<double>(axis.filled) / axis.taken.length / size;
        return Extent{static_cast<double>(margin) / size - axis.taken.start * step, sourceSize * step};
    };
    const auto [columns, rows] = fitAxes(picture, plan);
    return {placeOf(picture.width, columns), placeOf(picture.height, rows)};
}

float Normalization::valueOf(float pixel, int colour) const
{
    return (pixel - ofColour(mean, colour)) / ofColour(deviation, colour);
}

float Normalization::pixelOf(float value, int colour) const
{
    return value * ofColour(deviation, colour) + ofColour(mean, colour);
}

bool Normalization::suits(std::int64_t channels) const
{
    const auto isUsable = [&](const std::vector<float>& values) {
        return (values.size() == 1 || std::ssize(values) == channels) &&
               std::ranges::all_of(values, [](float value) { return std::isfinite(value); });
    };
    return isUsable(mean) && isUsable(deviation) && std::ranges::count(deviation, 0.0F) == 0;
}

Picture fitPicture(const Picture& picture, const Preprocessing& plan)
{
    const auto [columns, rows] = fitAxes({picture.width, picture.height}, plan);
    const std::int64_t width = columns.size;
    const std::int64_t height = rows.size;
    const std::int64_t bytes = byteSizeOf({ElementType::UInt8, {height, width, rgb}});
    require(bytes > 0 && std::in_range<int>(bytes) && !picture.pixels.empty(),
            "a picture of {}×{} cannot be made into {}×{}", picture.width, picture.height, width, height);
    Picture fitted{static_cast<int>(width), static_cast<int>(height),
                   std::vector<std::uint8_t>(bytes, plan.letterboxFill)};

    const auto tapsFor = [&](int sourceSize, const AxisFit& axis) {
        return tapsAlong(sourceSize, axis.taken, static_cast<int>(axis.filled), plan.resampling);
    };
    const std::vector<Taps> across = tapsFor(picture.width, columns);
    const std::vector<Taps> down = tapsFor(picture.height, rows);
    resample(&Picture::pixels, picture, across, down, fitted);
    if (!picture.deepPixels.empty()) {
        fitted.deepPixels.assign(bytes, plan.letterboxFill * deepLevelsInOne);
        resample(&Picture::deepPixels, picture, across, down, fitted);
    }
    if (plan.colours == Colours::Grey) {
        makeGrey(fitted.pixels);
        makeGrey(fitted.deepPixels);
    }
    return fitted;
}

Tensor normalizePicture(const Picture& fitted, const Preprocessing& plan)
{
    const ImageSize size{plan.size.batch, plan.size.channels, fitted.height, fitted.width};
    Tensor tensor = Tensor::uninitialized(imageSpec(size, plan.order, ElementType::Float32));
    const std::span<float> values = tensor.writable<float>();
    const std::int64_t area = size.height * size.width;
    const bool isPlanar = plan.order == AxisOrder::Nchw;
    for (int channel = 0; channel < size.channels; ++channel) {
        const int colour = plan.colours == Colours::Bgr ? rgb - 1 - channel : channel;
        for (std::int64_t pixel = 0; pixel < area; ++pixel) {
            const std::int64_t at = pixel * rgb + colour;
            const float level = fitted.deepPixels.empty() ? static_cast<float>(fitted.pixels[at])
                                                          : static_cast<float>(fitted.deepPixels[at]) / deepLevelsInOne;
            values[isPlanar ? channel * area + pixel : pixel * size.channels + channel] =
                plan.normalization.valueOf(level, colour);
        }
    }
    const std::int64_t perPicture = area * size.channels;
    for (std::int64_t copy = 1; copy < size.batch; ++copy)
        std::ranges::copy(values.first(perPicture), values.begin() + copy * perPicture);

    if (plan.rank == 2)
        return tensor.reshaped({size.height, size.width});
    return plan.rank == 3 ? tensor.reshaped({tensor.shape().begin() + 1, tensor.shape().end()}) : tensor;
}

Tensor renormalized(const Tensor& real, const Preprocessing& plan, const PixelForm& form)
{
    const std::int64_t channels = plan.size.channels;
    const std::int64_t stride = plan.order == AxisOrder::Nchw ? elementsFrom(real.shape(), real.rank() - 2) : 1;
    const auto colourAt = [](Colours colours, std::int64_t channel) {
        return static_cast<int>(colours == Colours::Bgr ? rgb - 1 - channel : channel);
    };
    Tensor other = Tensor::uninitialized({ElementType::Float32, real.shape()});
    const std::span<const float> from = real.values<float>();
    const std::span<float> to = other.writable<float>();
    for (std::int64_t element = 0; element < std::ssize(from); ++element) {
        const std::int64_t channel = element / stride % channels;
        const int colour = colourAt(plan.colours, channel);
        to[element + (colourAt(form.colours, colour) - channel) * stride] =
            form.normalization.valueOf(plan.normalization.pixelOf(from[element], colour), colour);
    }
    return other;
}

} // namespace layerscope
