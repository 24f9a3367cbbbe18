#include "model/tensor/buffer_layout.h"

#include "model/base/error.h"
#include "model/base/limits.h"
#include "model/base/text.h"
#include "model/tensor/convert.h"
#include "model/tensor/packed.h"

#include <algorithm>
#include <cstring>
#include <numeric>

namespace layerscope {
namespace {

std::int64_t stitchedExtent(std::int64_t extent, std::int64_t images, std::int64_t gap)
{
    return checkedSum(checkedProduct(extent, images), checkedProduct(gap, images - 1));
}

void checkSigns(const BufferLayout& layout)
{
    const Border& border = layout.border;
    const Stitching& stitching = layout.stitching;
    const std::int64_t leastBorder = std::min({border.left, border.top, border.right, border.bottom});
    const std::int64_t leastGap = std::min(stitching.gapWidth, stitching.gapHeight);
    require(leastBorder >= 0, "a border is {}, expected 0 or more", leastBorder);
    require(leastGap >= 0, "a gap between images is {}, expected 0 or more", leastGap);
    require(layout.channelPadding >= 0, "the channel padding is {}, expected 0 or more", layout.channelPadding);
    require(layout.channelBlock >= 1, "the channel block is {}, expected 1 or more", layout.channelBlock);
    require(layout.channelBlock == 1 || layout.order == AxisOrder::Nchw || (border.left == 0 && border.right == 0),
            "an interleaved buffer with blocks of {} channels cannot have a border beside its rows",
            layout.channelBlock);
    require(layout.alignment >= 1, "the alignment is {}, expected 1 or more", layout.alignment);
    require(stitching.across >= 1 && stitching.down >= 1, "{}×{} images are stitched, expected 1×1 or more",
            stitching.across, stitching.down);
    require(sizeOf(layout.type) > 0, "a buffer cannot hold elements of type {}", nameOf(layout.type));
}

/// Copies `count` elements of `size` bytes; the steps count elements.
void copyStrided(std::byte* to, std::int64_t toStep, const std::byte* from, std::int64_t fromStep, std::int64_t count,
                 std::size_t size)
{
    if (toStep == 1 && fromStep == 1) {
        std::memcpy(to, from, count * size);
        return;
    }
    for (std::int64_t i = 0; i < count; ++i)
        std::memcpy(to + i * toStep * size, from + i * fromStep * size, size);
}

} // namespace

BufferLayout BufferLayout::dense(const TensorSpec& spec, AxisOrder order)
{
    return {.type = spec.type, .shape = spec.shape, .shapeOrder = order, .order = order};
}

std::string blockedName(const BufferLayout& layout)
{
    return layout.order == AxisOrder::Nchw ? fmt::format("NC{0}HW{0}", layout.channelBlock)
                                           : fmt::format("NHCWB{}", layout.channelBlock);
}

std::string_view nameOf(CellKind kind)
{
    constexpr std::string_view names[] = {"data", "padding", "pitch slack", "batch gap"};
    return names[static_cast<std::size_t>(kind)];
}

BufferMap::BufferMap(BufferLayout layout) : m_layout(std::move(layout))
{
    checkSigns(m_layout);
    layerscope::elementCount(m_layout.shape);
    m_size = imageSizeOf(m_layout.shape, m_layout.shapeOrder);
    const Shape strides = denseStrides(imageSpec(m_size, m_layout.shapeOrder, m_layout.type).shape);
    const ImageSize sorted = imageSizeOf(strides, m_layout.shapeOrder);
    m_denseStrides = {sorted.batch, sorted.channels, sorted.height, sorted.width};
    placeLines();
    placePlanes();
    require(byteSize() <= limits::tensorBytes, "the buffer takes {}, over the limit of {}", bytesText(byteSize()),
            bytesText(limits::tensorBytes));
}

std::int64_t BufferMap::blockCount() const
{
    return divideUp(checkedSum(m_size.channels, m_layout.channelPadding), m_layout.channelBlock);
}

std::int64_t BufferMap::channelPitch() const
{
    if (isPlanar())
        return m_planeSize;
    return isBlocked() ? m_width * m_pixelPitch : 1;
}

void BufferMap::placeLines()
{
    const Border& border = m_layout.border;
    const Stitching& stitching = m_layout.stitching;
    m_width = stitchedExtent(m_size.width, stitching.across, stitching.gapWidth);
    m_height = stitchedExtent(m_size.height, stitching.down, stitching.gapHeight);
    m_pixelPitch = isPlanar() || isBlocked() ? m_layout.channelBlock : blockCount();

    const std::int64_t perPixel = checkedProduct(m_layout.channelBlock, isPlanar() ? 1 : blockCount());
    const auto lineWith = [&](std::int64_t pixels) { return checkedProduct(checkedSum(m_width, pixels), perPixel); };
    const std::int64_t bothSides = lineWith(checkedSum(border.left, border.right));
    const std::int64_t tight = border.shared ? lineWith(std::max(border.left, border.right)) : bothSides;
    const std::int64_t alignmentBits = checkedProduct(m_layout.alignment, 8);
    const std::int64_t step = alignmentBits / std::gcd(alignmentBits, std::int64_t{bitsOf(m_layout.type)});
    m_linePitch =
        m_layout.linePitch.value_or(m_layout.alignment == 1 ? tight : checkedProduct(divideUp(tight, step), step));
    const std::int64_t least = lineWith(border.left);
    require(m_linePitch >= least, "the line pitch is {}, below the {} elements of a row ({} wide{})", m_linePitch,
            least, m_width, border.left > 0 ? fmt::format(", after a border of {}", border.left) : "");

    // Where rows share their border, the last row's right border still needs room of its own.
    const std::int64_t rows = checkedSum(m_height, checkedSum(border.top, border.bottom));
    m_planeSize = checkedSum(checkedProduct(rows, m_linePitch), std::max<std::int64_t>(bothSides - m_linePitch, 0));
}

void BufferMap::placePlanes()
{
    const Border& border = m_layout.border;
    const std::int64_t rowData = (border.left + m_width) * m_layout.channelBlock * (isPlanar() ? 1 : blockCount());
    const std::int64_t planeData = m_height == 0 ? 0 : (border.top + m_height - 1) * m_linePitch + rowData;
    if (m_layout.channelPitch) {
        require(isPlanar(), "a channel pitch of {} needs a planar (nchw) buffer", *m_layout.channelPitch);
        m_planeSize = *m_layout.channelPitch;
        require(m_planeSize >= planeData, "the channel pitch is {}, below the {} elements of a channel", m_planeSize,
                planeData);
    }

    const Shape& shape = m_layout.shape;
    const std::int64_t stitched = checkedProduct(m_layout.stitching.across, m_layout.stitching.down);
    const bool hasInnerAxes = shape.size() > 4 && stitched == 1;
    m_outerSizes = hasInnerAxes ? Shape(shape.begin(), shape.end() - 3) : Shape{divideUp(m_size.batch, stitched)};
    const Shape& given = m_layout.dimPitches;
    require(given.empty() || given.size() + 1 == m_outerSizes.size(), "{} pitches after the batch's, expected {}",
            given.size(), m_outerSizes.size() - 1);

    const std::int64_t planes = isPlanar() ? blockCount() : 1;
    m_elementCount = checkedProduct(planes, m_planeSize);
    const std::int64_t lastPlane = std::max<std::int64_t>(m_size.channels - 1, 0) / m_layout.channelBlock;
    std::int64_t data = (isPlanar() ? lastPlane * m_planeSize : 0) + planeData;
    m_outerPitches.resize(m_outerSizes.size());
    for (std::size_t axis = m_outerSizes.size(); axis-- > 0;) {
        const std::int64_t pitch = axis == 0       ? m_layout.batchPitch.value_or(m_elementCount)
                                   : given.empty() ? m_elementCount
                                                   : given[axis - 1];
        require(pitch >= std::min(data, m_elementCount), "the batch pitch is {}, below the {} elements of an image",
                pitch, data);
        m_outerPitches[axis] = pitch;
        m_elementCount = checkedProduct(m_outerSizes[axis], pitch);
        data += std::max<std::int64_t>(m_elementCount - pitch, 0);
    }
}

std::int64_t BufferMap::bytesFor(std::int64_t elements) const
{
    return divideUp(checkedProduct(elements, bitsOf(m_layout.type)), 8);
}

std::int64_t BufferMap::bytesNeeded() const
{
    if (layerscope::elementCount(m_layout.shape) == 0)
        return 0;
    return bytesFor(offsetOf({m_size.batch - 1, m_size.channels - 1, m_size.height - 1, m_size.width - 1}) + 1);
}

double BufferMap::overhead() const
{
    const auto data = static_cast<double>(layerscope::elementCount(m_layout.shape));
    return m_elementCount == 0 ? 0 : 1 - data / static_cast<double>(m_elementCount);
}

std::vector<OffsetTerm> BufferMap::termsOf(const ImagePosition& position) const
{
    const Stitching& stitching = m_layout.stitching;
    const std::int64_t tile = position.image % imagesPerPlane();
    const Shape outer = layerscope::positionOf(m_outerSizes, position.image / imagesPerPlane());
    std::vector<OffsetTerm> terms;
    for (std::size_t axis = 0; axis < outer.size(); ++axis)
        terms.push_back({axis == 0 ? "n" : "d", outer[axis], 0, m_outerPitches[axis]});
    const std::int64_t above = tile / stitching.across * (m_size.height + stitching.gapHeight);
    const std::int64_t before = tile % stitching.across * (m_size.width + stitching.gapWidth);
    terms.push_back({"y", position.y, m_layout.border.top + above, m_linePitch});
    terms.push_back({"x", position.x, m_layout.border.left + before, m_pixelPitch});
    if (isBlocked()) {
        terms.insert(terms.end() - (isPlanar() ? 2 : 1),
                     {"block", position.channel / m_layout.channelBlock, 0, channelPitch()});
        terms.push_back({"lane", position.channel % m_layout.channelBlock});
    } else {
        terms.insert(terms.end() - (isPlanar() ? 2 : 0), {"c", position.channel, 0, channelPitch()});
    }
    return terms;
}

std::int64_t BufferMap::offsetOf(const ImagePosition& position) const
{
    std::int64_t offset = 0;
    for (const OffsetTerm& term : termsOf(position))
        offset += (term.index + term.skipped) * term.pitch;
    return offset;
}

std::int64_t BufferMap::planeStart(const ImagePosition& position) const
{
    const std::int64_t firstImage = position.image - position.image % imagesPerPlane();
    const std::int64_t firstChannel = isPlanar() ? position.channel - position.channel % m_layout.channelBlock : 0;
    return offsetOf({firstImage, firstChannel, -m_layout.border.top, -m_layout.border.left});
}

BufferCell BufferMap::cellAt(std::int64_t offset) const
{
    if (offset < 0 || offset >= m_elementCount || m_planeSize == 0 || m_linePitch == 0 || m_pixelPitch == 0)
        return {};
    std::int64_t group = 0;
    for (std::size_t axis = 0; axis < m_outerSizes.size(); ++axis) {
        if (m_outerPitches[axis] == 0 || offset / m_outerPitches[axis] >= m_outerSizes[axis])
            return {};
        group = group * m_outerSizes[axis] + offset / m_outerPitches[axis];
        offset %= m_outerPitches[axis];
    }
    const std::int64_t plane = offset / m_planeSize;
    if (plane >= (isPlanar() ? blockCount() : 1))
        return {};
    if (isPlanar() || !isBlocked())
        return cellInPlane(offset % m_planeSize, group, plane * m_layout.channelBlock);
    const std::int64_t block = m_width == 0 ? blockCount() : offset % m_linePitch / channelPitch();
    if (block >= blockCount())
        return {};
    return cellInPlane(offset - block * channelPitch(), group, block * m_layout.channelBlock);
}

BufferCell BufferMap::cellInPlane(std::int64_t offset, std::int64_t group, std::int64_t channel) const
{
    const Border& border = m_layout.border;
    const Stitching& stitching = m_layout.stitching;
    const std::int64_t y = offset / m_linePitch - border.top;
    const std::int64_t x = offset % m_linePitch / m_pixelPitch - border.left;
    channel += offset % m_linePitch % m_pixelPitch;

    const bool endsTheLastRow =
        y == m_height + border.bottom &&
        offset % m_linePitch + m_linePitch < (border.left + m_width + border.right) * m_pixelPitch;
    if ((y >= m_height + border.bottom && !endsTheLastRow) || x >= m_width + border.right)
        return {};
    if (y < 0 || y >= m_height || x < 0 || x >= m_width || channel >= m_size.channels)
        return {CellKind::Padding, {.channel = channel}};

    const std::int64_t tileWidth = m_size.width + stitching.gapWidth;
    const std::int64_t tileHeight = m_size.height + stitching.gapHeight;
    if (x % tileWidth >= m_size.width || y % tileHeight >= m_size.height)
        return {CellKind::BatchGap};
    const std::int64_t image = group * imagesPerPlane() + y / tileHeight * stitching.across + x / tileWidth;
    if (image >= m_size.batch)
        return {};
    return {CellKind::Data, {image, channel, y % tileHeight, x % tileWidth}};
}

std::int64_t BufferMap::elementOf(const ImagePosition& position) const
{
    return position.image * m_denseStrides.image + position.channel * m_denseStrides.channel +
           position.y * m_denseStrides.y + position.x * m_denseStrides.x;
}

ImagePosition BufferMap::positionOf(std::int64_t element) const
{
    const AxisOrder order = m_layout.shapeOrder;
    const ImageSize sorted = imageSizeOf(layerscope::positionOf(imageShape(m_size, order), element), order);
    return {sorted.batch, sorted.channels, sorted.height, sorted.width};
}

/// Calls `copy(offset, element)` for the first pixel of each row of each channel.
template <class Copy>
void BufferMap::forEachRow(Copy copy) const
{
    if (layerscope::elementCount(m_layout.shape) == 0)
        return;
    for (std::int64_t image = 0; image < m_size.batch; ++image) {
        const std::int64_t start = offsetOf({.image = image});
        for (std::int64_t y = 0; y < m_size.height; ++y) {
            for (std::int64_t channel = 0; channel < m_size.channels; ++channel) {
                const std::int64_t lane = channel % m_layout.channelBlock;
                copy(start + channel / m_layout.channelBlock * channelPitch() + lane + y * m_linePitch,
                     elementOf({image, channel, y, 0}));
            }
        }
    }
}

std::string BufferMap::pack(const Tensor& tensor, double fill) const
{
    require(tensor.type() == m_layout.type && tensor.shape() == m_layout.shape,
            "the tensor is {} {}, but the layout is for {} {}", nameOf(tensor.type()), shapeText(tensor.shape()),
            nameOf(m_layout.type), shapeText(m_layout.shape));
    const std::size_t size = sizeOf(m_layout.type);
    Tensor buffer = Tensor::zeros({m_layout.type, {m_elementCount}});
    std::byte* target = buffer.writableBytes().data();
    if (fill != 0)
        copyStrided(target, 1, convert(Tensor::of<double>({}, {fill}), m_layout.type).bytes().data(), 0, m_elementCount,
                    size);
    forEachRow([&](std::int64_t offset, std::int64_t element) {
        copyStrided(target + offset * size, m_pixelPitch, &tensor.bytes()[element * size], m_denseStrides.x,
                    m_size.width, size);
    });
    return packedBytes(buffer);
}

Tensor BufferMap::unpack(std::string_view bytes) const
{
    require(std::ssize(bytes) >= bytesNeeded(), "{} bytes, but {} of shape {} needs {} in this layout", bytes.size(),
            nameOf(m_layout.type), shapeText(m_layout.shape), bytesNeeded());
    const std::size_t size = sizeOf(m_layout.type);
    const Tensor widened = bitsOf(m_layout.type) < 8 ? elementsIn(bytes, m_layout.type) : Tensor();
    const std::byte* source = widened ? widened.bytes().data() : reinterpret_cast<const std::byte*>(bytes.data());
    Tensor tensor = Tensor::uninitialized({m_layout.type, m_layout.shape});
    std::byte* target = tensor.writableBytes().data();
    forEachRow([&](std::int64_t offset, std::int64_t element) {
        copyStrided(target + element * size, m_denseStrides.x, source + offset * size, m_pixelPitch, m_size.width,
                    size);
    });
    return tensor;
}

std::string BufferMap::summary() const
{
    const Border& border = m_layout.border;
    std::string text = isPlanar() ? "planar" : "interleaved";
    if (isBlocked())
        text += fmt::format(", channels in blocks of {} ({})", m_layout.channelBlock, blockedName(m_layout));
    if (border.left != border.right || border.top != border.bottom)
        text += fmt::format(", pad {} left, {} top, {} right, {} bottom", border.left, border.top, border.right,
                            border.bottom);
    else if (border.left + border.top > 0)
        text += fmt::format(", pad {}×{}", border.left, border.top);
    if (m_layout.channelPadding > 0)
        text += ", " + plural(m_layout.channelPadding, "spare channel");
    if (imagesPerPlane() > 1)
        text += fmt::format(", stitched {}×{}", m_layout.stitching.across, m_layout.stitching.down);
    text += fmt::format(" · line pitch {}", m_linePitch);
    if (isPlanar())
        text += fmt::format(" · {} pitch {}", isBlocked() ? "block" : "channel", m_planeSize);
    if (m_outerSizes.front() > 1)
        text += fmt::format(" · batch pitch {}", batchPitch());
    return text;
}

Tensor elementsIn(std::string_view bytes, ElementType type)
{
    const int bits = bitsOf(type);
    require(bits > 0, "a file cannot hold elements of type {}", nameOf(type));
    const TensorSpec spec{type, {std::ssize(bytes) * 8 / bits}};
    return fromPackedBytes(spec, bytes.substr(0, packedSizeOf(spec)));
}

} // namespace layerscope
