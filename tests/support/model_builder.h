#pragma once

#include "model/base/error.h"
#include "model/graph/model.h"

#include <functional>

namespace layerscope::test {

/// Builds a model in memory. The methods that add a tensor return its index.
class ModelBuilder {
public:
    explicit ModelBuilder(const ModelFormat* format, int version = 21);

    int input(const TensorSpec& spec);
    int constant(const Tensor& value);
    /// A computed tensor. TFLite needs its type and quantization; the shape is left open.
    int tensor(ElementType type = ElementType::Float32, QuantizationPtr quantization = {});
    Node& node(const std::string& op, std::vector<int> inputs, std::vector<int> outputs, Attributes attributes = {});
    /// A node with one new output of the first input's type and quantization.
    int apply(const std::string& op, std::vector<int> inputs, Attributes attributes = {});
    void output(int index);

    /// Later calls add to a new subgraph, whose index this returns.
    int beginSubgraph();
    /// The graph being added to.
    Graph& graph() { return m_model.graphs.back(); }

    ModelPtr build() const;

private:
    Model m_model;
    int m_version;
};

/// Runs one node on these inputs (no value for an omitted one). TFLite outputs need their type and quantization.
Tensors runNode(const ModelFormat* format, const std::string& op, const Tensors& inputs, Attributes attributes = {},
                const std::vector<TensorSpec>& outputs = {{ElementType::Float32}});

/// The message of what `work` throws, or "" if it does not.
std::string refusalOf(const std::function<void()>& work);

} // namespace layerscope::test
