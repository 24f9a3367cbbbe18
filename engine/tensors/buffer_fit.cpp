#include "engine/tensors/buffer_fit.h"

#include "engine/kernels/movement/strided_copy.h"
#include "model/base/error.h"
#include "model/tensor/convert.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>
#include <span>
#include <string_view>

namespace layerscope {
namespace {

constexpr std::int64_t mostSamples = 256;
constexpr std::int64_t widestAlignment = 4096;
constexpr std::int64_t widestBorder = 3;
/// Any pitch is tried up to twice the tight one, within these numbers of further elements.
constexpr std::int64_t leastSlackTried = 64;
constexpr std::int64_t mostSlackTried = 1024;

std::string_view bytesOf(const Tensor& tensor)
{
    return {reinterpret_cast<const char*>(tensor.bytes().data()), tensor.bytes().size()};
}

/// `tight` rounded up to each power of two, and the pitch that the buffer's size implies.
std::set<std::int64_t> likelyPitches(std::int64_t tight, std::int64_t unit, std::int64_t implied)
{
    std::set<std::int64_t> pitches{implied};
    for (std::int64_t alignment = 2; alignment <= widestAlignment; alignment *= 2) {
        pitches.insert(roundUp(tight, alignment));
        if (alignment <= leastSlackTried)
            pitches.insert(roundUp(tight, alignment * unit));
    }
    std::erase_if(pitches, [&](std::int64_t pitch) { return pitch <= tight; });
    return pitches;
}

/// Keeps the best of the layouts that it is shown, and of equal ones the first.
class LayoutSearch {
public:
    LayoutSearch(const Tensor& expected, const Tensor& buffer)
        : m_shape(expected.shape()), m_buffer(buffer.values<float>()), m_isWhole(buffer.count() > expected.count())
    {
        const std::int64_t count = expected.count();
        // A step that shares no factor with the count meets every row and column in turn.
        std::int64_t step = count * 618 / 1000;
        while (std::gcd(step, count) > 1)
            ++step;
        for (std::int64_t sample = 0; sample < std::min(count, mostSamples); ++sample) {
            const std::int64_t element = (sample + 1) * step % count;
            if (const double value = expected.values<float>()[element]; std::isfinite(value))
                m_samples.push_back({element, value});
        }
        for (const Sampled& sample : m_samples)
            m_mean += sample.value / static_cast<double>(m_samples.size());
        for (const Sampled& sample : m_samples)
            m_variance += std::pow(sample.value - m_mean, 2) / static_cast<double>(m_samples.size());
    }

    void run(AxisOrder order)
    {
        if (m_variance == 0)
            return;
        tryAs(m_shape, m_shape.size() >= 4 ? order : AxisOrder::Nchw);
        if (m_shape.size() != 3)
            return;
        // A sequence has its channels either last or before its steps.
        tryAs(m_shape, AxisOrder::Nhwc);
        tryAs({m_shape[0], m_shape[1], m_shape[2], 1}, AxisOrder::Nchw);
    }

    const std::optional<BufferLayout>& best() const { return m_best; }
    double score() const { return m_score; }

private:
    struct Sampled {
        std::int64_t element = 0;
        double value = 0;
        ImagePosition position;
    };

    void tryAs(const Shape& shape, AxisOrder shapeOrder)
    {
        BufferLayout plain = BufferLayout::dense({ElementType::Float32, shape}, shapeOrder);
        const BufferMap dense(plain);
        for (Sampled& sample : m_samples)
            sample.position = dense.positionOf(sample.element);
        tryOrder(plain);
        plain.order = shapeOrder == AxisOrder::Nchw ? AxisOrder::Nhwc : AxisOrder::Nchw;
        if (dense.size().channels > 1)
            tryOrder(plain);
    }

    void tryOrder(const BufferLayout& plain)
    {
        const BufferMap tight(plain);
        const std::int64_t channels = tight.size().channels;
        tryLikelyPitches(plain);
        tryEverySlack(tight);
        BufferLayout layout = plain;
        if (!tight.isPlanar()) {
            for (const std::int64_t pitch : likelyPitches(channels, 1, channels * size() / tight.elementCount())) {
                layout.channelPadding = pitch - channels;
                tryLikelyPitches(layout);
            }
        }
        layout = plain;
        for (const std::int64_t block : usualChannelBlocks) {
            layout.channelBlock = block;
            if (m_shape.size() > 2 && (tight.isPlanar() || channels > block))
                tryLikelyPitches(layout);
        }
        layout = plain;
        for (std::int64_t pad = 1; pad <= widestBorder && m_shape.size() > 3; ++pad) {
            for (const bool shared : {false, true}) {
                layout.border = {pad, pad, pad, pad, shared};
                tryLikelyPitches(layout);
            }
        }
    }

    /// The layout as it is, with aligned lines, with aligned planes, and with both.
    void tryLikelyPitches(BufferLayout layout)
    {
        const Result<BufferMap> tight = attempt([&] { return BufferMap(layout); });
        if (!tight || !tryPlanes(layout, true) || tight->size().height == 1)
            return;
        const bool isPlain = layout.channelBlock == 1 && layout.channelPadding == 0 && layout.border.top == 0;
        const std::int64_t lines = tight->elementCount() / tight->linePitch();
        for (const std::int64_t pitch : likelyPitches(tight->linePitch(), tight->pixelPitch(), size() / lines)) {
            layout.linePitch = pitch;
            if (!tryPlanes(layout, isPlain))
                return;
        }
    }

    /// False if the buffer is too short even for tight planes.
    bool tryPlanes(BufferLayout layout, bool triesAlignments)
    {
        const Result<BufferMap> tight = attempt([&] { return BufferMap(layout); });
        if (!tight || !consider(layout))
            return false;
        const std::int64_t planes = tight->elementCount() / tight->planeSize();
        const std::int64_t implied = size() / planes;
        for (const std::int64_t pitch : likelyPitches(tight->planeSize(), tight->linePitch(), implied)) {
            (tight->isPlanar() ? layout.channelPitch : layout.batchPitch) = pitch;
            if (planes > 1 && (triesAlignments || pitch == implied))
                consider(layout);
        }
        return true;
    }

    void tryEverySlack(const BufferMap& tight)
    {
        const auto tryUpTo = [&](std::int64_t pitch, auto widen) {
            BufferLayout layout = tight.layout();
            for (std::int64_t slack = 1; slack <= std::clamp(pitch, leastSlackTried, mostSlackTried); ++slack) {
                widen(layout, slack);
                if (!consider(layout))
                    return;
            }
        };
        const ImageSize& image = tight.size();
        if (image.height > 1)
            tryUpTo(tight.linePitch(), [&](BufferLayout& l, std::int64_t by) { l.linePitch = tight.linePitch() + by; });
        if (tight.isPlanar() && image.channels > 1)
            tryUpTo(tight.planeSize(),
                    [&](BufferLayout& l, std::int64_t by) { l.channelPitch = tight.planeSize() + by; });
        if (!tight.isPlanar() || image.batch > 1)
            tryUpTo(image.channels, [](BufferLayout& l, std::int64_t by) { l.channelPadding = by; });
    }

    /// Scores the variance that the layout explains. False if a whole buffer is too short for it.
    bool consider(const BufferLayout& layout)
    {
        constexpr double hopeless = -16;
        constexpr double worstSample = 8;
        constexpr double clearGain = 1.01;
        const Result<BufferMap> map = attempt([&] { return BufferMap(layout); });
        if (!map || (m_isWhole && map->bytesNeeded() > size() * std::int64_t{sizeof(float)}))
            return false;
        double score = 0;
        for (const Sampled& sample : m_samples) {
            const std::int64_t offset = map->offsetOf(sample.position);
            if (offset >= size())
                continue;
            const double error = m_buffer[offset] - sample.value;
            const double gain = (std::pow(sample.value - m_mean, 2) - 2 * error * error) / m_variance;
            score += gain > -worstSample ? gain : -worstSample;
            if (score < hopeless)
                return true;
        }
        if (score > clearGain * m_score) {
            m_score = score;
            m_best = layout;
        }
        return true;
    }

    std::int64_t size() const { return std::ssize(m_buffer); }

    Shape m_shape;
    std::span<const float> m_buffer;
    bool m_isWhole;
    std::vector<Sampled> m_samples;
    double m_mean = 0;
    double m_variance = 0;
    std::optional<BufferLayout> m_best;
    double m_score = 0;
};

} // namespace

std::optional<BufferLayout> fittingLayout(const Tensor& expected, const Tensor& buffer, AxisOrder order)
{
    LayoutSearch search(expected, buffer);
    search.run(order);
    return search.best();
}

std::vector<std::int64_t> offsetsIn(BufferLayout layout)
{
    layout.type = ElementType::Int32;
    const BufferMap map(std::move(layout));
    Tensor places = Tensor::uninitialized({ElementType::Int32, {map.elementCount()}});
    const std::span<std::int32_t> numbers = places.writable<std::int32_t>();
    std::iota(numbers.begin(), numbers.end(), 0);
    return toIntegers(map.unpack(bytesOf(places)));
}

FittedDump fitDump(const Tensor& dump, const Tensor& expected, AxisOrder order)
{
    const QuantizationPtr& scale =
        dump.quantization() || dump.type() != expected.type() ? dump.quantization() : expected.quantization();
    Tensors readings{dump.reshaped({dump.count()}).withQuantization(scale)};
    for (const ElementType type : {ElementType::Float32, ElementType::Float16}) {
        if (dump.rank() == 1 && type != dump.type())
            readings.push_back(elementsIn(bytesOf(dump), type));
    }

    const Tensor real = realValues(expected);
    Tensor flat = readings.front();
    std::optional<BufferLayout> layout;
    double best = 0;
    for (const Tensor& reading : readings) {
        if (reading.count() <= expected.count())
            continue;
        const Tensor buffer = realValues(reading);
        LayoutSearch search(real, buffer);
        search.run(order);
        if (search.score() > best) {
            best = search.score();
            flat = reading;
            layout = search.best();
            layout->type = reading.type();
        }
    }
    const std::vector<std::int64_t> offsets = offsetsIn(layout.value_or(BufferLayout::dense(real.spec(), order)));
    return {takeAlong(flat, 0, offsets).reshaped(expected.shape()).withQuantization(flat.quantization()), layout};
}

} // namespace layerscope
