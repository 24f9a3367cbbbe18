#pragma once

#include "model/graph/model.h"

#include <initializer_list>
#include <string_view>

namespace layerscope {

/// What an operator does to numbers, whichever format names it.
enum class Role : std::uint8_t {
    Other,
    /// A convolution or a matrix product.
    Weighted,
    /// Quantize, dequantize, cast or identity: the same real values come out.
    Converts,
    /// Copies or picks values: reshape, pad, max pool, resize.
    Moves,
    Concatenates,
    AveragePools,
    /// Relu or Clip, which a quantizer folds into the layer before.
    Clamps,
    /// Softmax or sigmoid.
    Squashes,
    /// Makes a discrete choice: arg max, top k, non-maximum suppression.
    Decides,
};

Role roleOf(const Node& node);

/// Whether a quantizer may give such an operator's output the scale of its input.
inline bool passesScaleOn(Role role)
{
    return role == Role::Moves || role == Role::Concatenates || role == Role::AveragePools;
}

/// Equal for operators that do the same, in any format.
std::string familyOf(const Node& node);

/// Whether x86 kernels add this product's terms in pairs. Depthwise ones do not, and no runtime fuses a transposed
/// convolution with its conversions.
bool sumsInPairs(const Graph& graph, const Node& product, const Shape& weights);

/// The axis of an activation's channels.
int activationChannelAxis(const ModelFormat* format, const TensorInfo& tensor, std::size_t rank);

/// For each tensor, whether it is a constant or computed from constants alone.
std::vector<bool> findFixedTensors(const Graph& graph);

enum class Past : std::uint8_t { Conversions, SharedScales };
/// The nodes that read a tensor's values, looking past conversions, which are left out, and perhaps also past those
/// that pass its scale on, which are listed too.
std::vector<int> readersOf(const Graph& graph, int tensor, Past past);

/// The first input of the tensor's producer if that is of one of these kinds, or else `tensor` itself.
int sourceThrough(const Graph& graph, int tensor, std::initializer_list<OpKind> kinds);
/// The tensor whose codes `tensor` dequantizes, or else `tensor` itself.
int codesBehind(const Graph& graph, int tensor);

} // namespace layerscope
