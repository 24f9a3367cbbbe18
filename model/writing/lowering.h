#pragma once

#include "model/writing/writing.h"

#include <functional>
#include <map>

/// A file cannot say that a node is emulated, so a writer spells such a node out in its format's own operators.
namespace layerscope {

/// Whether the tensor holds real numbers in a narrower form than float32: codes with a scale, or half floats.
bool isNarrow(const TensorInfo& tensor);
/// In float32 or narrower.
bool isReal(const TensorInfo& tensor);

/// How real numbers are held: a type and perhaps steps. The shape is left empty.
using Form = TensorSpec;
Form formOf(const TensorInfo& tensor);

/// Gives its index. It is named after `like`, and has that one's shape unless it is given a value.
int addTensor(Graph& graph, int like, std::string_view role, const Tensor& value = {});
int addTensor(Graph& graph, int like, const Form& form);

/// A node, and by position the forms in which it reads and writes. Other tensors are left as they are stored.
struct NodeForms {
    Node node;
    std::map<std::size_t, Form> inputs;
    std::map<std::size_t, Form> outputs;
};

/// A format's own operators. These may add tensors to the graph.
struct Spelling {
    /// The nodes that read the first tensor and write its values to the second, which has another form.
    std::function<std::vector<Node>(int, int)> convert;
    /// The same for two tensors of one form, and values that are kept to the limits.
    std::function<Node(int, int, const Emulation&)> limit;

    /// The rest is optional. This makes the node itself keep to the limits, and says whether it could.
    std::function<bool(Node&, const Emulation&)> fuseLimits;
    /// A way to run the node on codes. Without one it runs in float32.
    std::function<std::optional<NodeForms>(const Node&)> integerKernel;
    /// Constants are written in the form that is needed, and not converted by a node.
    bool foldsConstants = false;
};

struct WrittenNode {
    Node node;
    /// The file's node that it stands for, or `noIndex` for one that has been added.
    int origin = noIndex;
};

/// The nodes to write for the cut, which is of `model`: the writer's own copy, to which tensors are added. A whole
/// model's inputs and outputs get back the types that the file gave them. Throws for what no file can hold.
std::vector<WrittenNode> lowered(Model& model, const Writing& writing, const Cut& cut, const Spelling& spelling);

/// A constant as the writer will write it, which may be in disguise.
Tensor writtenValue(const Graph& graph, TensorId id, const Disguise& disguise);

} // namespace layerscope
