#include "engine/repair/survey/mean_products.h"

#include "engine/repair/survey/channel_groups.h"
#include "model/graph/model_format.h"

#include <algorithm>
#include <functional>

namespace layerscope {

void MeanTensor::add(const Tensor& real)
{
    if (m_count++ == 0) {
        m_shape = real.shape();
        m_sums.resize(real.count());
    }
    m_hasOneShape &= real.shape() == m_shape;
    if (m_hasOneShape)
        std::ranges::transform(m_sums, real.values<float>(), m_sums.begin(), std::plus());
}

Tensor MeanTensor::mean() const
{
    if (m_count == 0 || !m_hasOneShape)
        return {};
    Tensor mean = Tensor::uninitialized({ElementType::Float32, m_shape});
    std::ranges::transform(m_sums, mean.writable<float>().begin(),
                           [&](double sum) { return static_cast<float>(sum / static_cast<double>(m_count)); });
    return mean;
}

MeanProducts::MeanProducts(const Edits& edits, const std::vector<int>& products, const Tensors& values)
{
    Model linear = *edits.shadow;
    Graph& graph = linear.graphs.front();
    for (const int index : products) {
        Node& node = graph.nodes[index];
        if (!node.facts.activation.fusedName.empty())
            linear.format->removeActivation(node);
        if (node.input(node.facts.bias) != noIndex)
            node.inputs[node.facts.bias] = noIndex;
        describeNode(*linear.format, graph, node);
        Tensors& operands = m_operands[index];
        for (const int input : node.inputs) {
            const bool isGiven = operands.size() == node.facts.data || operands.size() == node.facts.weights;
            operands.push_back(isGiven || input == noIndex ? Tensor() : valueOrConstant(graph, values, input));
        }
    }
    m_linear = std::make_shared<const Model>(std::move(linear));
}

std::vector<double> MeanProducts::of(int node, const Tensor& weights, const Tensor& input) const
{
    const Node& product = m_linear->main().nodes[node];
    Tensors operands = m_operands.at(node);
    operands[product.facts.data] = input;
    operands[product.facts.weights] = weights;
    RecurrentState state;
    const Tensor result = Executor(m_linear).run({0, node}, operands, state).outputs.front();

    const std::size_t axis = hasChannelsFirst(product) ? 1 : result.rank() - 1;
    const std::int64_t run = elementsAfter(result.shape(), axis);
    std::vector<double> means(result.shape().at(axis));
    const double share = static_cast<double>(means.size()) / static_cast<double>(result.count());
    std::int64_t element = 0;
    for (const float value : result.values<float>())
        means[element++ / run % std::ssize(means)] += value * share;
    return means;
}

} // namespace layerscope
