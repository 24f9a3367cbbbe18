#pragma once

#include "model/tensor/buffer_layout.h"

#include <cstdint>
#include <optional>
#include <vector>

/// The layout of a device's buffer, told from the values that it should hold.
namespace layerscope {

/// The layout in which the buffer is most like `expected`, which has its channels as `order` says. Both are float32.
/// A buffer of the tensor's own size may be the start of a longer one. Nothing if it is like them in no layout.
std::optional<BufferLayout> fittingLayout(const Tensor& expected, const Tensor& buffer, AxisOrder order);

/// For each element of the dense tensor, its place in the buffer.
std::vector<std::int64_t> offsetsIn(BufferLayout layout);

struct FittedDump {
    /// In the shape of the tensor, and in the type that the dump turned out to have.
    Tensor values;
    /// Nothing if none fits. The values are then the dump's first.
    std::optional<BufferLayout> layout;
};

/// For a dump with more elements than the tensor. A flat one may also hold floats of either size.
FittedDump fitDump(const Tensor& dump, const Tensor& expected, AxisOrder order);

} // namespace layerscope
