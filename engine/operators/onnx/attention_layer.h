#pragma once

#include "engine/kernels/sequence/attention.h"
#include "engine/operators/shared/moving.h"

/// What ONNX's attention operators and ONNX Runtime's have in common. The arithmetic is float32 for every float type.
namespace layerscope {

/// A tensor of shape [batches, heads, positions, size], or packed as [batches, positions, heads × size].
struct Heads {
    std::int64_t batches = 0;
    std::int64_t count = 0;
    std::int64_t positions = 0;
    std::int64_t size = 0;
    bool packed = false;
    ElementType type = ElementType::Float32;

    /// `packedCount` is the number of heads if the tensor is packed.
    Heads(const TensorSpec& tensor, std::int64_t packedCount, std::string_view role);

    Shape shape() const { return {batches, count, positions, size}; }
    TensorSpec spec() const;
    /// To and from float32 of `shape()`.
    Tensor unpack(const Tensor& input) const;
    Tensor pack(const Tensor& heads) const;
};

/// Queries, keys and values whose shapes fit together.
struct AttentionLayer {
    Heads queries;
    Heads keys;
    Heads values;
    Heads output;
    float scale = 1;
    /// The input that holds the past keys; the past values follow it.
    std::size_t pastPosition = anyNumber - 1;
    std::int64_t past = 0;

    AttentionLayer(const NodeView& node, Heads queryHeads, Heads keyHeads, Heads valueHeads);

    /// Checks the past keys and values, if the node has them.
    void takePast(const NodeView& node, std::size_t position);
    std::int64_t keyCount() const { return checkedSum(past, keys.positions); }
    /// The result, then all keys and all values.
    std::vector<TensorSpec> outputs() const;
    /// Takes unpacked heads. Sets `outputs`, and a fourth if the rule keeps scores.
    void run(Frame& frame, const Attention& rule, const Tensor& q, const Tensor& k, const Tensor& v) const;
};

/// `earlier`, then `later`, along axis 2, as float32. Where `earlier` has no value, zeros fill its place.
Tensor appended(const Tensor& earlier, const Tensor& later, std::int64_t earlierSize);

/// Turns unpacked heads by the rows of the two tables that `positions` names, one for each batch and position.
Tensor rotatedAt(const Tensor& heads, const Tensor& cosines, const Tensor& sines, const Shape& positions,
                 bool interleaved);

} // namespace layerscope
