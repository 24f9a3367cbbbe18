#pragma once

#include "engine/input/input_set.h"
#include "engine/input/token_inputs.h"
#include "engine/stepping/stream.h"

#include <optional>
#include <vector>

namespace layerscope {

/// What a run is fed, one invocation after another: the samples from a first one on. Text for a model whose growing
/// cache is fed back goes one token at a time, and each line starts with an empty cache.
class InputStream {
public:
    /// What one invocation takes.
    struct Part {
        std::size_t sample = 0;
        /// Its place among the sample's tokens, and their number. Both are 0 for a whole sample.
        std::int64_t token = 0;
        std::int64_t tokens = 0;
        /// Of the first row, if the model takes token ids.
        std::vector<std::int64_t> ids;
    };

    /// Without `feedBack` it ends after the first sample, which it gives whole.
    InputStream(ModelPtr model, int graph, InputSet inputs, std::size_t first,
                std::optional<std::vector<FeedBack>> feedBack);

    /// `previousOutputs` are those of the invocation before, which must have been asked for too.
    Tensors inputsOf(int invocation, const Tensors& previousOutputs);
    const Part& partOf(int invocation) const { return m_parts.at(invocation); }
    bool goesOnAfter(int invocation) const;
    const InputSet& inputs() const { return m_inputs; }

private:
    bool goesByToken(std::size_t sample) const;
    static Part partAfter(const Part& part);

    ModelPtr m_model;
    const Graph& m_graph;
    InputSet m_inputs;
    TokenInputs m_tokens;
    std::size_t m_first;
    std::optional<std::vector<FeedBack>> m_feedBack;
    std::vector<Part> m_parts;
};

/// Whether the graph reads token ids, and hands out a cache of them that grows and can be fed back.
bool keepsTokensInCache(const Model& model, int graph);

} // namespace layerscope
