#include "engine/stepping/input_stream.h"

#include "engine/text/sentences.h"
#include "model/tensor/convert.h"

#include <algorithm>
#include <utility>

namespace layerscope {
namespace {

bool isOpenAfterBatch(const TensorInfo& input)
{
    const Shape shape = input.declaredShape.value_or(Shape{openDimension});
    return std::ranges::count(std::span(shape).subspan(shape.size() > 1 ? 1 : 0), openDimension) > 0;
}

bool feedsGrowingCache(const Graph& graph, const TokenInputs& tokens, const std::vector<FeedBack>& pairs)
{
    const auto isOpen = [&](std::size_t position) { return isOpenAfterBatch(graph.tensors[graph.inputs[position]]); };
    return tokens.ids() && isOpen(*tokens.ids()) && std::ranges::any_of(pairs, [&](const FeedBack& pair) {
               return tokens.roleOf(pair.input) == TokenRole::Cache && isOpen(pair.input);
           });
}

} // namespace

InputStream::InputStream(ModelPtr model, int graph, InputSet inputs, std::size_t first,
                         std::optional<std::vector<FeedBack>> feedBack)
    : m_model(std::move(model)), m_graph(m_model->graphs.at(graph)), m_inputs(std::move(inputs)),
      m_tokens(*m_model, graph), m_first(first), m_feedBack(std::move(feedBack))
{
}

/// Arrays are cut as their maker wanted, and a mask or positions from a file fit only the whole text.
bool InputStream::goesByToken(std::size_t sample) const
{
    if (!m_feedBack || !feedsGrowingCache(m_graph, m_tokens, *m_feedBack))
        return false;
    const std::vector<Path>& files = m_inputs.files.at(sample);
    for (std::size_t position = 0; position < files.size(); ++position) {
        if (m_tokens.canMake(position) && !files[position].empty())
            return false;
    }
    return holdsSentences(files.at(*m_tokens.ids()));
}

InputStream::Part InputStream::partAfter(const Part& part)
{
    return part.token + 1 < part.tokens ? Part{part.sample, part.token + 1} : Part{part.sample + 1};
}

bool InputStream::goesOnAfter(int invocation) const
{
    return m_feedBack && partAfter(partOf(invocation)).sample < m_inputs.names.size();
}

Tensors InputStream::inputsOf(int invocation, const Tensors& previousOutputs)
{
    Part part = invocation == 0 ? Part{m_first} : partAfter(partOf(invocation - 1));
    Tensors values = m_inputs.load(part.sample).tensors;
    const bool isByToken = part.token > 0 || goesByToken(part.sample);
    if (isByToken ? part.token > 0 : invocation > 0)
        values = withFeedBack(std::move(values), previousOutputs, m_feedBack.value());
    if (const std::optional<std::size_t> position = m_tokens.ids()) {
        Tensor& ids = values[*position];
        part.ids = toIntegers(ids);
        part.ids.resize(std::min(ids.rank() == 0 ? 1 : ids.shape().back(), ids.count()));
        if (!part.ids.empty() && isByToken) {
            part.tokens = std::ssize(part.ids);
            part.ids = {part.ids.at(part.token)};
            ids = convert(Tensor::of(Shape(ids.rank(), 1), part.ids), ids.type());
            for (std::size_t other = 0; other < values.size(); ++other) {
                if (m_tokens.canMake(other) && m_tokens.roleOf(other) != TokenRole::Cache)
                    values[other] = {};
            }
            std::vector<std::string> alreadyNoted;
            m_tokens.complete(values, nullptr, {}, alreadyNoted);
        } else if (invocation > 0) {
            values = m_tokens.continued(std::move(values), m_inputs.files.at(part.sample));
        }
    }
    m_parts.resize(invocation);
    m_parts.push_back(std::move(part));
    return values;
}

bool keepsTokensInCache(const Model& model, int graph)
{
    return feedsGrowingCache(model.graphs[graph], TokenInputs(model, graph), guessFeedBack(model.graphs[graph]));
}

} // namespace layerscope
