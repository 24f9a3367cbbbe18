#include "engine/kernels/sequence/recurrent.h"

#include "engine/kernels/elementwise/scalar_math.h"
#include "engine/kernels/elementwise/vector_math.h"
#include "model/tensor/convert.h"

#include <algorithm>

namespace layerscope {
namespace {

using Floats = std::vector<float>;

float limited(float value, float limit)
{
    return limit > 0 ? std::clamp(value, -limit, limit) : value;
}

/// One step of a cell, for all batches at once.
class CellStep {
public:
    CellStep(const RecurrentCell& cell, std::int64_t batches, const Floats& input, const Floats& auxiliary)
        : m_cell(cell), m_batches(batches), m_input(roundedToCodes(input, m_batches, cell.inputCodes)),
          m_auxiliary(roundedToCodes(auxiliary, m_batches, cell.inputCodes))
    {
    }

    void advance(Floats& hidden, Floats& memory) const
    {
        const Floats previous = roundedToCodes(hidden, m_batches, m_cell.stateCodes);
        switch (m_cell.kind) {
        case RecurrentCell::Kind::Plain: hidden = gateValues(0, previous); break;
        case RecurrentCell::Kind::Gru: advanceGru(hidden); break;
        case RecurrentCell::Kind::Lstm: hidden = advanceLstm(previous, memory); break;
        }
    }

private:
    Floats product(const WeightMatrix& weights, const Floats& rows, const Floats& bias = {}) const
    {
        Floats products(m_batches * m_cell.units);
        weights.multiply(rows, products, bias);
        return products;
    }

    /// Adds the other terms of a gate to its recurrent one.
    Floats completed(const Gate& gate, Floats sums, const Floats& memory = {}) const
    {
        applyBinary(FastBinary::Add, sums, product(gate.input, m_input), sums);
        if (gate.auxiliary)
            applyBinary(FastBinary::Add, sums, product(*gate.auxiliary, m_auxiliary), sums);
        const auto units = static_cast<std::size_t>(m_cell.units);
        for (std::size_t start = 0; start < sums.size(); start += units) {
            const std::span<float> row = std::span(sums).subspan(start, units);
            for (std::size_t unit = 0; unit < gate.peephole.size(); ++unit)
                row[unit] += gate.peephole[unit] * memory[start + unit];
            if (!gate.normWeights.empty()) {
                standardize(std::span<const float>(row), {.epsilon = 1e-8}, row);
                applyBinary(FastBinary::Multiply, row, gate.normWeights, row);
            }
            if (!gate.bias.empty())
                applyBinary(FastBinary::Add, row, gate.bias, row);
        }
        for (float& sum : sums)
            sum = gate.activation(limited(sum, m_cell.gateLimit));
        return sums;
    }

    /// Empty for a gate that is missing.
    Floats gateValues(std::size_t index, const Floats& previous, const Floats& memory = {}) const
    {
        const std::optional<Gate>& gate = m_cell.gates[index];
        return gate ? completed(*gate, product(gate->recurrent, previous, gate->recurrentBias), memory) : Floats();
    }

    void advanceGru(Floats& hidden) const
    {
        const Floats update = gateValues(0, hidden);
        Floats reset = gateValues(1, hidden);
        const Gate& gate = *m_cell.gates[2];
        applyBinary(FastBinary::Multiply, reset,
                    m_cell.resetsProduct ? product(gate.recurrent, hidden, gate.recurrentBias) : hidden, reset);
        const Floats candidate = m_cell.resetsProduct ? completed(gate, reset) : gateValues(2, reset);
        for (std::size_t i = 0; i < hidden.size(); ++i)
            hidden[i] = (1 - update[i]) * candidate[i] + update[i] * hidden[i];
    }

    Floats advanceLstm(const Floats& previous, Floats& memory) const
    {
        const Floats input = gateValues(0, previous, memory);
        const Floats forget = gateValues(1, previous, memory);
        const Floats candidate = gateValues(2, previous, memory);
        for (std::size_t i = 0; i < memory.size(); ++i) {
            const float kept = forget.empty() ? 1 - input[i] : forget[i];
            const float added = input.empty() ? 1 - forget[i] : input[i];
            memory[i] = limited(kept * memory[i] + added * candidate[i], m_cell.memoryLimit);
        }
        Floats hidden = gateValues(3, previous, memory);
        for (std::size_t i = 0; i < memory.size(); ++i)
            hidden[i] *= m_cell.memoryActivation(memory[i]);
        if (!m_cell.projection)
            return hidden;

        Floats projected(previous.size());
        m_cell.projection->multiply(roundedToCodes(hidden, m_batches, m_cell.stateCodes), projected,
                                    m_cell.projectionBias);
        for (float& value : projected)
            value = limited(value, m_cell.projectionLimit);
        return projected;
    }

    const RecurrentCell& m_cell;
    std::int64_t m_batches;
    Floats m_input;
    Floats m_auxiliary;
};

/// Part `index` of `parts` equal ones. Empty for a tensor without a value.
Floats partOf(const Tensor& tensor, std::int64_t index, std::int64_t parts)
{
    if (!tensor)
        return {};
    const std::span<const float> part =
        tensor.values<float>().subspan(tensor.count() / parts * index, tensor.count() / parts);
    return {part.begin(), part.end()};
}

} // namespace

std::vector<float> roundedToCodes(std::span<const float> rows, std::int64_t rowCount, OperandCodes scheme)
{
    if (!scheme || rows.empty())
        return {rows.begin(), rows.end()};
    const DynamicCodes quantized = quantizeDynamically(rows, rowCount, *scheme);
    Floats rounded = floatsOf(quantized.codes);
    const std::size_t run = rows.size() / quantized.scales.size();
    for (std::size_t i = 0; i < rounded.size(); ++i)
        rounded[i] = (rounded[i] - static_cast<float>(quantized.zeroPoints[i / run])) * quantized.scales[i / run];
    return rounded;
}

std::vector<float> floatsOf(const Tensor& tensor)
{
    return tensor ? toVector<float>(tensor) : Floats();
}

WeightMatrix layerWeights(const Tensor& weights)
{
    return {weights.values<float>(), weights.shape()[1], weights.shape()[0], WeightMatrix::Order::OutputsFirst};
}

Tensor runCell(const RecurrentCell& cell, const Sequence& sequence, CellState& state)
{
    const std::int64_t steps = sequence.input.shape()[0];
    const std::int64_t batches = state.hidden.shape()[0];
    const std::int64_t width = state.hidden.shape()[1];
    Tensor outputs = Tensor::zeros({ElementType::Float32, {steps, batches, width}});
    Floats hidden = floatsOf(state.hidden);
    Floats memory = floatsOf(state.memory);
    for (std::int64_t count = 0; count < steps && batches > 0; ++count) {
        const std::int64_t step = sequence.backward ? steps - 1 - count : count;
        Floats nextHidden = hidden;
        Floats nextMemory = memory;
        CellStep(cell, batches, partOf(sequence.input, step, steps), partOf(sequence.auxiliary, step, steps))
            .advance(nextHidden, nextMemory);
        for (std::int64_t batch = 0; batch < batches; ++batch) {
            if (!sequence.lengths.empty() && step >= sequence.lengths[batch])
                continue;
            std::copy_n(&nextHidden[batch * width], width, &hidden[batch * width]);
            std::copy_n(&nextHidden[batch * width], width,
                        &outputs.writable<float>()[(step * batches + batch) * width]);
            if (state.memory)
                std::copy_n(&nextMemory[batch * cell.units], cell.units, &memory[batch * cell.units]);
        }
    }
    state = {Tensor::of(state.hidden.shape(), hidden),
             state.memory ? Tensor::of(state.memory.shape(), memory) : Tensor()};
    return outputs;
}

} // namespace layerscope
