#pragma once

#include "engine/kernels/sequence/attention.h"

namespace layerscope {

/// While it lives, it keeps the weights of the first attention that its thread computes. A fused operator has no tensor
/// for them.
class AttentionListener {
public:
    AttentionListener();
    ~AttentionListener();
    AttentionListener(const AttentionListener&) = delete;
    AttentionListener& operator=(const AttentionListener&) = delete;

    /// [batches, heads, queries, keys], after the softmax. No value if there was no attention.
    const Tensor& weights() const { return m_weights; }

    /// For the kernel to call. It costs nothing while nobody listens.
    static void hear(const Attention& rule, const Tensor& queries, const Tensor& keys, const Tensor& values);

private:
    Tensor m_weights;
};

} // namespace layerscope
