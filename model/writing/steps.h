#pragma once

#include "model/writing/lowering.h"

#include <set>

/// Tidying the nodes that a writer is about to write.
namespace layerscope {

/// Leaves out the steps at these positions, which only copy a tensor, unless both of a step's tensors are ends.
void dropCopies(std::vector<WrittenNode>& steps, const std::set<std::size_t>& copies, const Cut& cut);

/// Leaves out the steps whose results a change has left unread. `original` is the graph as its file has it.
void dropUnread(std::vector<WrittenNode>& steps, const Graph& original, const Cut& cut);

/// For each of the graph's tensors, whether a change has left it without a use. One that never had any is kept.
std::vector<bool> findAbandoned(const Graph& graph, const std::vector<WrittenNode>& steps, const Graph& original);

} // namespace layerscope
