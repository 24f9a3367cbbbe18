#pragma once

#include "model/graph/model.h"

#include <functional>

/// A file cannot say that a node is emulated, so a writer spells such a node out in its format's own operators.
namespace layerscope {

/// Whether the tensor holds real numbers in a narrower form than float32: codes with a scale, or half floats.
bool isNarrow(const TensorInfo& tensor);

/// Gives its index. It is named after `like`, and has that one's shape unless it is given a value.
int addTensor(Graph& graph, int like, std::string_view role, const Tensor& value = {});

/// Each gives a node that reads the first tensor and writes the second, and may add constants to the graph.
struct Spelling {
    /// From a narrow tensor to a float32 one. It may give no node, and make the second tensor a constant instead.
    std::function<std::optional<Node>(int, int)> widen;
    std::function<Node(int, int)> narrow;
    std::function<Node(int, int, const Emulation&)> limit;
};

/// The nodes that do what an emulated one does, in order. The one that is left of it still has its `emulation`.
/// Adds tensors to the node's graph. Throws for what no file can hold.
std::vector<Node> lowered(Model& model, NodeId id, const Spelling& spelling);

} // namespace layerscope
