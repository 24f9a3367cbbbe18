#pragma once

#include "engine/stepping/run_tokens.h"
#include "model/graph/model.h"

#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace layerscope {

/// The tokens along the last two axes of attention scores.
struct AttentionAxes {
    /// Those that attend, and those that they attend to.
    std::vector<std::string> queries;
    std::vector<std::string> keys;
};

/// Nothing unless the last two sizes are those of the tokens.
std::optional<AttentionAxes> attentionAxes(const Shape& scores, const RunTokens& tokens);

/// Whether the tensor is on the way from a matrix product through a softmax to the next product.
bool holdsAttentionScores(const Graph& graph, int tensor);

/// The node that may have computed the tensor by an attention of its own, or `noIndex`.
int fusedAttentionBehind(const Graph& graph, int tensor);

/// Runs that node again, for the weights that it gives its keys: [batches, heads, queries, keys]. No value if it has
/// none.
Tensor attentionInside(const ModelPtr& model, NodeId id, const std::function<Tensor(int)>& valueOf);

} // namespace layerscope
