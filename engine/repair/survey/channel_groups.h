#pragma once

#include "engine/precision/edits.h"

#include <algorithm>
#include <optional>
#include <vector>

namespace layerscope {

/// Tensors that carry the same channels, from the products that compute them to the products that read them. Between
/// those lie only nodes for which a channel that comes in k times as large goes out k times as large, up to a limit.
struct ChannelGroup {
    std::int64_t channels = 0;
    /// They run along the second axis, and otherwise along the last.
    bool areFirst = false;
    std::vector<int> tensors;
    std::vector<int> producers;
    std::vector<int> readers;
    /// Nothing else writes or reads them, so a channel can be scaled without changing the model's result.
    bool isClosed = true;

    /// How many neighbouring elements of such a tensor are of one channel.
    std::int64_t runIn(const Shape& shape) const { return areFirst ? elementsAfter(shape, 1) : 1; }
};

/// Of the main graph, around these products. `values` are those of a run in float.
std::vector<ChannelGroup> findChannelGroups(const Edits& edits, const std::vector<int>& products,
                                            const Tensors& values);

/// Whether the product's data and result have their channels on the second axis.
bool hasChannelsFirst(const Node& product);

/// Tells which channel each of a product's weights reads, and which it writes.
class WeightLayout {
public:
    /// Nothing if the weights do not suit that many channels.
    static std::optional<WeightLayout> of(const Node& product, const Weights& weights, std::int64_t inputs);

    std::int64_t outputs() const { return m_outputs; }
    std::int64_t inputs() const { return firstInputOf(m_outputs - 1) + m_width; }
    /// Each output reads this many neighbouring inputs, from `firstInputOf` on.
    std::int64_t width() const { return m_width; }
    std::int64_t firstInputOf(std::int64_t output) const { return output / m_outputsInGroup * m_width; }

    /// Calls `visit(element, output, input)` for each weight, in order.
    template <class Visitor>
    void forEach(Visitor visit) const
    {
        const std::int64_t run = std::min(m_outputRun, m_inputRun);
        for (std::int64_t first = 0; first < m_count; first += run) {
            const std::int64_t output = first / m_outputRun % m_outputs;
            const std::int64_t input = firstInputOf(output) + first / m_inputRun % m_width;
            for (std::int64_t element = first; element < first + run; ++element)
                visit(element, output, input);
        }
    }

private:
    std::int64_t m_count = 0;
    std::int64_t m_outputs = 1;
    std::int64_t m_outputsInGroup = 1;
    std::int64_t m_width = 1;
    std::int64_t m_outputRun = 1;
    std::int64_t m_inputRun = 1;
};

} // namespace layerscope
