#pragma once

#include "model/tensor/tensor.h"

#include <optional>
#include <vector>

/// Attention on float32 tensors of shape [batches, heads, positions, size], whose shapes the caller has checked.
/// Consecutive query heads share a key and value head where there are fewer of those.
namespace layerscope {

/// The scores as they are after each step.
enum class ScoreStage : std::uint8_t { Product, Capped, Masked, Softmax };

struct Attention {
    float scale = 1;
    /// Above 0, a score becomes cap × tanh(score / cap).
    float cap = 0;
    /// If set, query i sees only the keys up to i plus this.
    std::optional<std::int64_t> causalOffset;
    /// Added to the scores; each is broadcast to [batches, heads, queries, keys].
    Tensors biases;
    /// For each batch, if given, how many keys are not padding.
    std::vector<std::int64_t> keyCounts;
    std::optional<ScoreStage> keptStage;

    struct Outcome {
        Tensor output;
        /// Only with a `keptStage`.
        Tensor scores;
    };

    Outcome operator()(const Tensor& queries, const Tensor& keys, const Tensor& values, int threads) const;
};

/// Rotates pairs of the first elements of each head. `cosines` and `sines` are [batches, positions, pairs]. A pair is
/// two neighbours if `interleaved`, else one element of each half.
Tensor rotatePairs(const Tensor& heads, const Tensor& cosines, const Tensor& sines, bool interleaved);

/// Attention that sums keys × values into a state instead of keeping them.
struct LinearAttention {
    float scale = 1;
    /// Optional. The logarithm of what the state keeps at each step, in the keys' shape.
    Tensor decay;
    /// Optional, [batches, key heads, positions]. With it a step writes this share of the state's error.
    Tensor rate;

    /// `state` is [batches, key heads, key size, value size], and is updated.
    Tensor operator()(const Tensor& queries, const Tensor& keys, const Tensor& values, Tensor& state) const;
};

} // namespace layerscope
