#include "engine/kernels/sequence/integer_recurrent.h"

#include "engine/kernels/elementwise/code_math.h"
#include "model/tensor/convert.h"

#include <gemmlowp/fixedpoint/fixedpoint.h>

#include <algorithm>

namespace layerscope {
namespace {

/// Gates go into their activations with 3 integer bits.
constexpr int gateIntegerBits = 3;

std::int32_t saturated16(std::int64_t value)
{
    return static_cast<std::int32_t>(std::clamp<std::int64_t>(value, -32768, 32767));
}

template <int IntegerBits>
auto fixed16(std::int32_t code)
{
    return gemmlowp::FixedPoint<std::int16_t, IntegerBits>::FromRaw(static_cast<std::int16_t>(code));
}

template <int IntegerBits>
std::int32_t fixedTanh(std::int32_t code)
{
    return gemmlowp::tanh(fixed16<IntegerBits>(code)).raw();
}

constexpr std::array tanhByIntegerBits{fixedTanh<0>, fixedTanh<1>, fixedTanh<2>, fixedTanh<3>,
                                       fixedTanh<4>, fixedTanh<5>, fixedTanh<6>};

std::int32_t fixedSigmoid(std::int32_t code)
{
    return gemmlowp::logistic(fixed16<gateIntegerBits>(code)).raw();
}

/// Works with 10 more bits than the sums have.
void normalize(const IntegerGate& gate, Codes& sums, Rounding rounding)
{
    constexpr std::int64_t finer = 1024;
    std::int64_t total = 0;
    std::int64_t squares = 0;
    for (const std::int64_t sum : sums) {
        total += sum;
        squares += sum * sum;
    }
    const std::int64_t mean = total * finer / std::ssize(sums);
    const std::int64_t variance = (squares * (finer * finer / std::ssize(sums)) - mean * mean) / (finer * finer);
    const Multiplier inverseDeviation = inverseSquareRoot(variance < 1 ? gate.fallbackVariance : variance);
    for (std::size_t unit = 0; unit < sums.size(); ++unit) {
        const std::int64_t standard =
            inverseDeviation.apply(static_cast<std::int32_t>(sums[unit] * finer - mean), rounding);
        const std::int64_t weighted = roundingShift(standard * gate.normWeights[unit] + gate.normBias[unit], 10);
        sums[unit] = saturated16(gate.normScale.apply(static_cast<std::int32_t>(weighted), rounding));
    }
}

/// One batch of an LSTM, at one step.
struct LstmRow {
    std::span<const std::int32_t> input;
    std::span<std::int32_t> hidden;
    std::span<std::int32_t> memory;
    Rounding rounding;

    /// In steps of 2^−15. Empty for a gate that is missing.
    Codes valuesOf(const std::optional<IntegerGate>& gate, std::int32_t (*activation)(std::int32_t)) const
    {
        if (!gate)
            return {};
        Codes sums;
        for (std::size_t unit = 0; unit < memory.size(); ++unit) {
            std::int64_t sum = saturated16(gate->input(unit, input, rounding));
            sum = saturated16(sum + gate->recurrent(unit, hidden, rounding));
            if (!gate->peephole.empty())
                sum += gate->peepholeScale.apply(gate->peephole[unit] * memory[unit], rounding);
            sums.push_back(saturated16(sum));
        }
        if (!gate->normWeights.empty())
            normalize(*gate, sums, rounding);
        std::ranges::transform(sums, sums.begin(), activation);
        return sums;
    }

    void advance(const IntegerLstm& lstm, ClipCounts& clipped) const
    {
        ClipCounts inside;
        const Codes admit = valuesOf(lstm.gates[0], fixedSigmoid);
        const Codes forget = valuesOf(lstm.gates[1], fixedSigmoid);
        const Codes candidate = valuesOf(lstm.gates[2], fixedTanh<gateIntegerBits>);
        for (std::size_t unit = 0; unit < memory.size(); ++unit) {
            const std::int32_t admitted = (admit.empty() ? 32767 - forget[unit] : admit[unit]) * candidate[unit];
            const std::int64_t sum =
                roundingShift(forget[unit] * memory[unit], 15) + roundingShift(admitted, 15 + lstm.memoryIntegerBits);
            memory[unit] = static_cast<std::int32_t>(lstm.memoryRange.store(sum, inside));
        }
        Codes shown = valuesOf(lstm.gates[3], fixedSigmoid);
        for (std::size_t unit = 0; unit < memory.size(); ++unit) {
            const std::int32_t product = shown[unit] * tanhByIntegerBits[lstm.memoryIntegerBits](memory[unit]);
            shown[unit] = static_cast<std::int32_t>(
                lstm.hiddenRange.store(lstm.hiddenScale.apply(product, rounding), lstm.projection ? inside : clipped));
        }
        for (std::size_t i = 0; i < hidden.size(); ++i) {
            hidden[i] = static_cast<std::int32_t>(
                lstm.projection ? lstm.projectedRange.store((*lstm.projection)(i, shown, rounding), clipped)
                                : shown[i]);
        }
    }
};

Tensor storedLike(const Tensor& model, const Codes& codes)
{
    return convert(Tensor::of(model.shape(), codes), model.type());
}

} // namespace

Codes codesOf(const Tensor& tensor)
{
    return tensor ? toVector<std::int32_t>(tensor) : Codes();
}

std::int32_t IntegerProduct::operator()(std::size_t output, std::span<const std::int32_t> operand,
                                        Rounding rounding) const
{
    std::int64_t sum = bias.empty() ? 0 : bias[output];
    const std::int32_t* row = weights.data() + output * operand.size();
    for (std::size_t i = 0; i < operand.size(); ++i)
        sum += std::int64_t{row[i]} * (operand[i] - operandZeroPoint);
    return scale.apply(static_cast<std::int32_t>(sum), rounding);
}

Tensor IntegerLstm::run(const Tensor& input, CellState& state, Rounding rounding, ClipCounts& clipped) const
{
    const std::int64_t batches = input.shape()[1];
    const std::int64_t depth = input.shape()[2];
    const std::int64_t width = state.hidden.shape()[1];
    const std::int64_t units = state.memory.shape()[1];
    const Codes inputs = codesOf(input);
    Codes hidden = codesOf(state.hidden);
    Codes memory = codesOf(state.memory);
    Tensor outputs = Tensor::uninitialized({ElementType::Int8, {input.shape()[0], batches, width}});
    for (std::int64_t at = 0; at < input.shape()[0] * batches; ++at) {
        const LstmRow row{std::span(inputs).subspan(at * depth, depth),
                          std::span(hidden).subspan(at % batches * width, width),
                          std::span(memory).subspan(at % batches * units, units), rounding};
        row.advance(*this, clipped);
        std::ranges::copy(row.hidden, &outputs.writable<std::int8_t>()[at * width]);
    }
    state = {storedLike(state.hidden, hidden), storedLike(state.memory, memory)};
    return outputs;
}

void IntegerSvdf::run(const Tensor& input, Tensor& state, Tensor& output, Rounding rounding, ClipCounts& clipped) const
{
    const std::int64_t depth = input.shape()[1];
    const std::int64_t filters = state.shape()[1];
    const std::int64_t memory = state.shape()[2];
    const std::int64_t units = output.shape()[1];
    const Codes inputs = codesOf(input);
    Codes history = codesOf(state);
    std::shift_left(history.begin(), history.end(), 1);
    ClipCounts inside;
    for (std::int64_t at = 0; at < input.shape()[0] * filters; ++at) {
        const std::int32_t feature =
            features(at % filters, std::span(inputs).subspan(at / filters * depth, depth), rounding);
        history[(at + 1) * memory - 1] = static_cast<std::int32_t>(stateRange.store(feature, inside));
    }
    const std::int64_t perUnit = filters / units * memory;
    const std::span<std::int8_t> codes = output.writable<std::int8_t>();
    for (std::int64_t at = 0; at < std::ssize(codes); ++at) {
        const std::int32_t steps = time(at % units, std::span(history).subspan(at * perUnit, perUnit), rounding);
        codes[at] = static_cast<std::int8_t>(outputRange.store(steps, clipped));
    }
    state = storedLike(state, history);
}

} // namespace layerscope
