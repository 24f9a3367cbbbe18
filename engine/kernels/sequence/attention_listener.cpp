#include "engine/kernels/sequence/attention_listener.h"

#include <utility>

namespace layerscope {
namespace {

thread_local AttentionListener* waiting = nullptr;

} // namespace

AttentionListener::AttentionListener()
{
    waiting = this;
}

AttentionListener::~AttentionListener()
{
    waiting = nullptr;
}

void AttentionListener::hear(const Attention& rule, const Tensor& queries, const Tensor& keys, const Tensor& values)
{
    AttentionListener* listener = std::exchange(waiting, nullptr);
    if (listener == nullptr)
        return;
    Attention keeping = rule;
    keeping.keptStage = ScoreStage::Softmax;
    listener->m_weights = keeping(queries, keys, values, 1).scores;
}

} // namespace layerscope
