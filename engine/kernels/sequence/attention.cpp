#include "engine/kernels/sequence/attention.h"

#include "engine/kernels/elementwise/vector_math.h"
#include "engine/kernels/movement/strided_copy.h"
#include "engine/kernels/parallel.h"
#include "engine/kernels/products/matrix.h"
#include "engine/kernels/sequence/attention_listener.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <span>

namespace layerscope {
namespace {

/// Block `index` of those that the axes from `firstAxis` on span.
std::span<const float> blockOf(const Tensor& tensor, std::size_t firstAxis, std::int64_t index)
{
    const std::int64_t size = elementsAfter(tensor.shape(), firstAxis - 1);
    return tensor.values<float>().subspan(index * size, size);
}

std::span<float> writableBlockOf(Tensor& tensor, std::size_t firstAxis, std::int64_t index)
{
    const std::int64_t size = elementsAfter(tensor.shape(), firstAxis - 1);
    return tensor.writable<float>().subspan(index * size, size);
}

/// Applies the biases and the masks to one head's scores.
void maskScores(const Attention& rule, const Shape& shape, std::int64_t head, std::span<float> scores)
{
    const std::int64_t batch = head / shape[1];
    const std::int64_t keys = shape[3];
    for (const Tensor& whole : rule.biases) {
        const StridedView all = StridedView::of(whole.shape()).broadcastTo(shape);
        const Tensor bias = copyOfView(whole, all.sliced(0, batch, 1).sliced(1, head % shape[1], 1));
        applyBinary(FastBinary::Add, scores, bias.values<float>(), scores);
    }
    for (std::int64_t query = 0; query < shape[2]; ++query) {
        std::int64_t seen = rule.keyCounts.empty() ? keys : rule.keyCounts[batch];
        if (rule.causalOffset)
            seen = std::min(seen, query + *rule.causalOffset + 1);
        std::ranges::fill(scores.subspan(query * keys, keys).subspan(std::clamp<std::int64_t>(seen, 0, keys)),
                          -std::numeric_limits<float>::infinity());
    }
}

/// result = weights × state, where the state has a row for each weight.
void readState(std::span<const float> state, std::span<const float> weights, float scale, std::span<float> result)
{
    std::ranges::fill(result, 0);
    for (std::size_t row = 0; row < weights.size(); ++row) {
        for (std::size_t column = 0; column < result.size(); ++column)
            result[column] += scale * weights[row] * state[row * result.size() + column];
    }
}

} // namespace

Attention::Outcome Attention::operator()(const Tensor& queries, const Tensor& keys, const Tensor& values,
                                         int threads) const
{
    AttentionListener::hear(*this, queries, keys, values);
    const Shape& q = queries.shape();
    const Shape shape{q[0], q[1], q[2], keys.shape()[2]};
    const std::int64_t valueSize = values.shape()[3];
    Outcome outcome{Tensor::zeros({ElementType::Float32, {q[0], q[1], q[2], valueSize}})};
    if (keptStage)
        outcome.scores = Tensor::uninitialized({ElementType::Float32, shape});
    if (elementCount(shape) == 0)
        return outcome;

    parallelFor(threads, q[0] * q[1], 1, [&](std::int64_t first, std::int64_t last) {
        Tensor products = Tensor::uninitialized({ElementType::Float32, {shape[2], shape[3]}});
        const std::span<float> scores = products.writable<float>();
        std::vector<float> weights(scores.size());
        std::optional<WeightMatrix> keyMatrix;
        std::optional<WeightMatrix> valueMatrix;
        for (std::int64_t head = first; head < last; ++head) {
            const auto reached = [&](ScoreStage stage, std::span<const float> now) {
                if (stage == keptStage)
                    std::ranges::copy(now, writableBlockOf(outcome.scores, 2, head).begin());
            };
            if (const std::int64_t group = q[1] / keys.shape()[1]; head == first || head % group == 0) {
                keyMatrix.emplace(blockOf(keys, 2, head / group), q[3], shape[3], WeightMatrix::Order::OutputsFirst);
                valueMatrix.emplace(blockOf(values, 2, head / group), shape[3], valueSize,
                                    WeightMatrix::Order::InputsFirst);
            }
            keyMatrix->multiply(blockOf(queries, 2, head), scores);
            for (float& score : scores)
                score *= scale;
            reached(ScoreStage::Product, scores);
            for (float& score : cap > 0 ? scores : std::span<float>())
                score = cap * std::tanh(score / cap);
            reached(ScoreStage::Capped, scores);
            maskScores(*this, shape, head, scores);
            reached(ScoreStage::Masked, scores);
            for (std::int64_t query = 0; query < shape[2]; ++query)
                softmax(blockOf(products, 1, query), 1, false, std::span(weights).subspan(query * shape[3], shape[3]));
            reached(ScoreStage::Softmax, weights);
            valueMatrix->multiply(weights, writableBlockOf(outcome.output, 2, head));
        }
    });
    return outcome;
}

Tensor rotatePairs(const Tensor& heads, const Tensor& cosines, const Tensor& sines, bool interleaved)
{
    const Shape& shape = heads.shape();
    const std::int64_t pairs = cosines.shape()[2];
    Tensor rotated = heads.clone();
    for (std::int64_t row = 0; row * shape[3] < heads.count(); ++row) {
        const std::int64_t position = row / (shape[1] * shape[2]) * shape[2] + row % shape[2];
        const std::span<const float> cosine = blockOf(cosines, 2, position);
        const std::span<const float> sine = blockOf(sines, 2, position);
        const std::span<float> head = writableBlockOf(rotated, 3, row);
        for (std::int64_t pair = 0; pair < pairs; ++pair) {
            float& x = head[interleaved ? 2 * pair : pair];
            float& y = head[interleaved ? 2 * pair + 1 : pairs + pair];
            const float turnedX = cosine[pair] * x - sine[pair] * y;
            y = sine[pair] * x + cosine[pair] * y;
            x = turnedX;
        }
    }
    return rotated;
}

Tensor LinearAttention::operator()(const Tensor& queries, const Tensor& keys, const Tensor& values, Tensor& state) const
{
    const Shape& q = queries.shape();
    const std::int64_t steps = q[2];
    const std::int64_t group = q[1] / keys.shape()[1];
    const auto valueSize = static_cast<std::size_t>(values.shape()[3]);
    Tensor output = Tensor::uninitialized({ElementType::Float32, {q[0], q[1], steps, values.shape()[3]}});
    std::vector<float> written(valueSize);
    for (std::int64_t at = 0; at < elementsBetween(keys.shape(), 0, 3); ++at) {
        const std::span<float> sums = writableBlockOf(state, 2, at / steps);
        const std::span<const float> key = blockOf(keys, 3, at);
        for (std::size_t row = 0; decay && row < key.size(); ++row) {
            const float kept = std::exp(blockOf(decay, 3, at)[row]);
            for (float& sum : sums.subspan(row * valueSize, valueSize))
                sum *= kept;
        }
        readState(sums, rate ? key : std::span<const float>(), -1, written);
        applyBinary(FastBinary::Add, written, blockOf(values, 3, at), written);
        const float share = rate ? rate.values<float>()[at] : 1;
        for (std::size_t i = 0; i < sums.size(); ++i)
            sums[i] += key[i / valueSize] * (share * written[i % valueSize]);
        for (std::int64_t member = 0; member < group; ++member) {
            const std::int64_t row = (at / steps * group + member) * steps + at % steps;
            readState(sums, blockOf(queries, 3, row), scale, writableBlockOf(output, 3, row));
        }
    }
    return output;
}

} // namespace layerscope
