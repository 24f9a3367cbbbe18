#pragma once

#include "engine/tensors/statistics.h"
#include "model/graph/model.h"
#include "model/tidl/tidl_artifacts.h"
#include "model/tidl/tidl_params.h"

#include <optional>
#include <string>
#include <vector>

namespace layerscope {

enum class LayoutKind : std::uint8_t { Dense, Tidl, Recorded, Custom };

/// "dense", "tidl", "recorded", "custom"
std::string_view nameOf(LayoutKind kind);

/// One way that a device may hold a tensor.
struct DeviceBuffer {
    LayoutKind kind = LayoutKind::Dense;
    BufferLayout layout;
    /// The device's own, where it has chosen another type or scale than the model.
    QuantizationPtr quantization;
    /// What the artifacts say, for a recorded buffer.
    std::optional<TidlParams> recorded;
};

/// Where a layout comes from, and how far it can be trusted.
std::string_view provenanceOf(LayoutKind kind);

/// The layouts that suit a tensor, the most telling first: the one that `artifacts` (if any) record, a TIDL-style one
/// with the border that its consumers' kernels need, and the dense one. For a weight the dense one comes first.
std::vector<DeviceBuffer> deviceBuffersOf(const Model& model, TensorId id, const TensorSpec& spec,
                                          const TidlArtifacts* artifacts);

/// The bytes that feed a device: converted to the buffer's type and scale, with the zero point in the border.
std::string packForDevice(const Tensor& tensor, const DeviceBuffer& buffer);

/// What TIDL's fields need beyond the tensor itself.
struct TensorOrigin {
    /// The tensor's index in its graph.
    std::optional<int> index;
    /// For the output of a quantized convolution or product: the right shift nearest to each channel's multiplier.
    std::vector<double> roundBits;
};

TensorOrigin originOf(const Graph& graph, int tensor);

/// All fields. Those of a recorded buffer are the artifacts' own.
TidlParams tidlParamsOf(const TensorSpec& spec, const TensorOrigin& origin, const DeviceBuffer& buffer,
                        const std::optional<ValueRange>& observed);

/// The float tensor that a QuantizeLinear made this one from, or else the tensor itself.
int beforeQuantization(const Graph& graph, int tensor);
/// The codes behind a dequantized tensor, or else the tensor itself.
int storedTensorOf(const Graph& graph, int tensor);

} // namespace layerscope
