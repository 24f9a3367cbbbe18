#pragma once

#include "model/tensor/axes.h"

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace layerscope {

/// In pixels and rows.
struct Border {
    std::int64_t left = 0;
    std::int64_t top = 0;
    std::int64_t right = 0;
    std::int64_t bottom = 0;
    /// A row's right border is the next row's left one, as in TIDL. It matters only where no line pitch is given.
    bool shared = false;

    static Border tidl(std::int64_t padW, std::int64_t padH) { return {padW, padH, padW, padH, true}; }
    bool operator==(const Border&) const = default;
};

/// Images of a batch laid side by side as one, across first.
struct Stitching {
    std::int64_t across = 1;
    std::int64_t down = 1;
    std::int64_t gapWidth = 0;
    std::int64_t gapHeight = 0;

    bool operator==(const Stitching&) const = default;
};

/// How a device keeps a tensor. Pitches count elements; one that is not given is the smallest that holds its contents.
struct BufferLayout {
    ElementType type = ElementType::UInt8;
    /// Of the dense tensor, unstitched. It is read as `imageSizeOf` does.
    Shape shape;
    AxisOrder shapeOrder = AxisOrder::Nchw;
    /// Of the buffer, which may differ from the tensor's.
    AxisOrder order = AxisOrder::Nchw;
    Border border;
    Stitching stitching;
    /// Unused channels after the last one.
    std::int64_t channelPadding = 0;
    /// This many channels lie together in each pixel. A planar buffer has a plane for each block, as NC4HW4 does. An
    /// interleaved one has the blocks of a row one after another, as NHCWB16 does.
    std::int64_t channelBlock = 1;
    /// A line pitch that is not given is rounded up to a multiple of this many bytes.
    std::int64_t alignment = 1;
    std::optional<std::int64_t> linePitch;
    /// Planar buffers only.
    std::optional<std::int64_t> channelPitch;
    std::optional<std::int64_t> batchPitch;
    /// Above rank 4: one for each axis between the batch and the last three (TIDL's DIM1 and DIM2), or none.
    Shape dimPitches;

    static BufferLayout dense(const TensorSpec& spec, AxisOrder order);
    bool operator==(const BufferLayout&) const = default;
};

/// The blocks of channels that runtimes use.
inline constexpr std::int64_t usualChannelBlocks[] = {4, 8, 16, 32, 64, 2};

/// "NC4HW4" or "NHCWB16", for channels in blocks.
std::string blockedName(const BufferLayout& layout);

struct ImagePosition {
    std::int64_t image = 0;
    std::int64_t channel = 0;
    std::int64_t y = 0;
    std::int64_t x = 0;

    bool operator==(const ImagePosition&) const = default;
};

enum class CellKind : std::uint8_t { Data, Padding, Slack, BatchGap };

/// "data", "padding", "pitch slack", "batch gap"
std::string_view nameOf(CellKind kind);

struct BufferCell {
    CellKind kind = CellKind::Slack;
    /// Whole for data. Padding has only its channel, which is past the last one for channel padding.
    ImagePosition position;
};

/// One summand of an offset: (index + skipped) × pitch.
struct OffsetTerm {
    std::string_view axis;
    std::int64_t index = 0;
    /// The border, and the images stitched before this one.
    std::int64_t skipped = 0;
    std::int64_t pitch = 1;
};

/// A layout that has been checked, with every pitch worked out. Offsets count elements.
class BufferMap {
public:
    /// Throws, with both numbers, for a pitch below its contents or a size that overflows.
    explicit BufferMap(BufferLayout layout);

    const BufferLayout& layout() const { return m_layout; }
    const ImageSize& size() const { return m_size; }
    bool isPlanar() const { return m_layout.order == AxisOrder::Nchw; }
    /// Of the images that are stitched together, gaps included and border not.
    std::int64_t stitchedWidth() const { return m_width; }
    std::int64_t stitchedHeight() const { return m_height; }

    std::int64_t pixelPitch() const { return m_pixelPitch; }
    std::int64_t linePitch() const { return m_linePitch; }
    /// Of channels in blocks, that from one block to the next.
    std::int64_t channelPitch() const;
    std::int64_t batchPitch() const { return m_outerPitches.front(); }
    /// Of the batch, then of any axes between it and the last three.
    const Shape& outerPitches() const { return m_outerPitches; }
    const Shape& outerSizes() const { return m_outerSizes; }
    /// The elements that one channel or one block of channels takes, or one interleaved image.
    std::int64_t planeSize() const { return m_planeSize; }

    std::int64_t elementCount() const { return m_elementCount; }
    std::int64_t byteSize() const { return bytesFor(m_elementCount); }
    /// Up to the last value; only padding and slack follow.
    std::int64_t bytesNeeded() const;
    /// The share of the buffer that is not data.
    double overhead() const;

    std::int64_t offsetOf(const ImagePosition& position) const;
    /// The arithmetic of `offsetOf`, outermost first.
    std::vector<OffsetTerm> termsOf(const ImagePosition& position) const;
    BufferCell cellAt(std::int64_t offset) const;
    /// Where the plane that holds `position` starts.
    std::int64_t planeStart(const ImagePosition& position) const;

    /// Between a position and its row-major index in the dense tensor.
    std::int64_t elementOf(const ImagePosition& position) const;
    ImagePosition positionOf(std::int64_t element) const;

    /// The bytes of the buffer. What is not data holds the stored value `fill`. Types under a byte are packed.
    std::string pack(const Tensor& tensor, double fill = 0) const;
    /// Throws if there are fewer than `bytesNeeded` bytes.
    Tensor unpack(std::string_view bytes) const;

    /// "planar, pad 1×1 · line pitch 29 · channel pitch 871"
    std::string summary() const;

private:
    std::int64_t bytesFor(std::int64_t elements) const;
    std::int64_t imagesPerPlane() const { return m_layout.stitching.across * m_layout.stitching.down; }
    bool isBlocked() const { return m_layout.channelBlock > 1; }
    std::int64_t blockCount() const;
    void placeLines();
    void placePlanes();
    BufferCell cellInPlane(std::int64_t offset, std::int64_t group, std::int64_t channel) const;
    template <class Copy>
    void forEachRow(Copy copy) const;

    BufferLayout m_layout;
    ImageSize m_size;
    /// The distances between neighbours in the dense tensor.
    ImagePosition m_denseStrides;
    std::int64_t m_width = 0;
    std::int64_t m_height = 0;
    std::int64_t m_pixelPitch = 1;
    std::int64_t m_linePitch = 0;
    std::int64_t m_planeSize = 0;
    Shape m_outerSizes;
    Shape m_outerPitches;
    std::int64_t m_elementCount = 0;
};

/// A file's bytes as a flat tensor, of as many whole elements as they hold.
Tensor elementsIn(std::string_view bytes, ElementType type);

} // namespace layerscope
