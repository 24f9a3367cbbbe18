#include "engine/kernels/workers.h"
#include "engine/repair/remedies/remedies.h"
#include "engine/shipping/shipping.h"

#include <algorithm>
#include <deque>

namespace layerscope {
namespace {

/// Each packs the weights for itself.
constexpr std::size_t mostWorkers = 4;

/// Takes all of a batch through one node before the next, and holds only the tensors that are still to be read.
class BatchRun {
public:
    BatchRun(const Edits& edits, const std::vector<Sample>& batch, std::stop_token stop)
        : m_edits(asShipped(*shippedModel(edits), edits.execution)), m_stop(std::move(stop)), m_states(batch.size())
    {
        // Inputs spread over threads better than one node's work does.
        const auto model = std::make_shared<const Model>(m_edits.inlining->source);
        while (m_executors.size() <
               std::min<std::size_t>({mostWorkers, batch.size(), static_cast<std::size_t>(edits.execution.threads)}))
            m_executors.emplace_back(model, ExecutionOptions{edits.execution.arithmetic});
        for (const Sample& sample : batch)
            m_values.push_back(initialValues(graph(), m_edits.inputsFor(sample)));
        for (const TensorInfo& tensor : graph().tensors)
            m_readersLeft.push_back(tensor.consumers.size());
    }

    const Graph& graph() const { return m_edits.inlining->source.main(); }

    /// Of the first input.
    Tensors operandsOf(int node) const { return operandsOf(node, 0); }

    Tensor meanOf(int tensor) const
    {
        MeanTensor mean;
        for (const Tensors& values : m_values)
            mean.add(restored(values[tensor]));
        return mean.mean();
    }

    /// With `bias`, if it has a value, in place of the node's own.
    void run(int index, const Tensor& bias)
    {
        const Node& node = graph().nodes[index];
        const bool isFixed = node.output() != noIndex && m_edits.isFixed[node.output()];
        const std::size_t workers = isFixed ? 1 : m_executors.size();
        forEachWorker(workers, [&](std::size_t worker) {
            Tensors outputs;
            for (std::size_t input = worker; input < m_values.size(); input += workers) {
                if (input == 0 || !isFixed) {
                    Tensors operands = operandsOf(index, input);
                    if (bias)
                        operands[node.facts.bias] = bias;
                    outputs = m_executors[worker].run({0, index}, operands, m_states[input], m_stop).outputs;
                }
                for (std::size_t position = 0; position < outputs.size(); ++position) {
                    if (node.outputs[position] != noIndex)
                        m_values[input][node.outputs[position]] = outputs[position];
                }
            }
        });
        const std::vector<int> operands = node.operands();
        for (const int tensor : std::set(operands.begin(), operands.end())) {
            if (tensor != noIndex && --m_readersLeft[tensor] == 0)
                std::ranges::for_each(m_values, [&](Tensors& values) { values[tensor] = {}; });
        }
    }

private:
    Tensors operandsOf(int node, std::size_t input) const
    {
        return m_executors.front().gatherOperands({0, node}, m_states[input],
                                                  [&](int tensor) { return m_values[input][tensor]; });
    }

    Edits m_edits;
    std::deque<Executor> m_executors;
    std::stop_token m_stop;
    std::vector<Tensors> m_values;
    std::vector<RecurrentState> m_states;
    std::vector<std::size_t> m_readersLeft;
};

/// An integer kernel adds its bias to the raw sum, so its step is that of the data times that of the weights.
Tensor asOperand(const Tensor& bias, const Tensors& operands, const OpFacts& slots)
{
    const Tensor& own = operands[slots.bias];
    const QuantizationPtr& data = operands[slots.data].quantization();
    const QuantizationPtr& weights = operands[slots.weights].quantization();
    if (!isInteger(own.type()) || !data || !weights)
        return storeAs(bias.reshaped(own.shape()), own.spec(), Ties::ToEven);
    Quantization steps;
    for (const float scale : weights->scales)
        steps.scales.push_back(scale * data->scale());
    steps.zeroPoints.resize(steps.scales.size());
    return quantize(bias.reshaped({bias.count()}), own.type(), std::make_shared<const Quantization>(std::move(steps)),
                    Ties::ToEven)
        .reinterpreted(own.spec());
}

} // namespace

std::set<int> correctBiases(const Survey& survey, const FloatNetwork& network, Edits& edits,
                            const std::stop_token& stop)
{
    std::set<int> changed;
    BatchRun batch(edits, survey.batch, stop);
    for (const int index : batch.graph().order) {
        const Node& node = batch.graph().nodes[index];
        const auto wanted = network.meanSums.find(index);
        if (wanted == network.meanSums.end() || node.input(node.facts.bias) == noIndex) {
            batch.run(index, {});
            continue;
        }
        const Tensors operands = batch.operandsOf(index);
        const std::vector<double> given = survey.meanProducts->of(index, realValues(operands[node.facts.weights]),
                                                                  batch.meanOf(node.input(node.facts.data)));
        Tensor& bias = edits.weights.at(index).bias;
        bias = Tensor::uninitialized({ElementType::Float32, bias.shape()});
        std::ranges::transform(wanted->second, given, bias.writable<float>().begin(),
                               [](double sum, double product) { return static_cast<float>(sum - product); });
        batch.run(index, asOperand(bias, operands, node.facts));
        changed.insert(index);
    }
    return changed;
}

} // namespace layerscope
