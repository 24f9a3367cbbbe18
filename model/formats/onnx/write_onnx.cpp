#include "model/formats/onnx/write_onnx.h"

#include "model/base/error.h"
#include "model/formats/onnx/proto_model.h"
#include "model/formats/onnx/read_onnx.h"
#include "model/tensor/packed.h"

#include <algorithm>
#include <set>

namespace layerscope {
namespace onnx {
namespace {

void store(const Tensor& value, TensorProto& target)
{
    std::string name = target.name();
    target.Clear();
    target.set_name(std::move(name));
    target.mutable_dims()->Add(value.shape().begin(), value.shape().end());
    target.set_data_type(onnxDataTypeOf(value.type()));
    target.set_raw_data(packedBytes(value));
}

void dropNotes(GraphProto& graph);

/// Exporters fill descriptions and metadata with source paths. Fields that onnx.proto leaves out are of that kind.
template <class Message>
void dropOwnNotes(Message& message)
{
    if constexpr (requires { message.clear_doc_string(); })
        message.clear_doc_string();
    message.mutable_unknown_fields()->clear();
}

void dropNotes(AttributeProto& attribute)
{
    attribute.clear_doc_string();
    if (attribute.has_t())
        dropOwnNotes(*attribute.mutable_t());
    if (attribute.has_g())
        dropNotes(*attribute.mutable_g());
    std::ranges::for_each(*attribute.mutable_tensors(), dropOwnNotes<TensorProto>);
    for (GraphProto& graph : *attribute.mutable_graphs())
        dropNotes(graph);
}

template <class Body>
void dropNotesOfBody(Body& body)
{
    dropOwnNotes(body);
    std::ranges::for_each(*body.mutable_value_info(), dropOwnNotes<ValueInfoProto>);
    for (NodeProto& node : *body.mutable_node()) {
        dropOwnNotes(node);
        for (AttributeProto& attribute : *node.mutable_attribute())
            dropNotes(attribute);
    }
}

void dropNotes(GraphProto& graph)
{
    dropNotesOfBody(graph);
    std::ranges::for_each(*graph.mutable_input(), dropOwnNotes<ValueInfoProto>);
    std::ranges::for_each(*graph.mutable_output(), dropOwnNotes<ValueInfoProto>);
    std::ranges::for_each(*graph.mutable_initializer(), dropOwnNotes<TensorProto>);
}

void dropNotes(ModelProto& model)
{
    dropNotes(*model.mutable_graph());
    for (FunctionProto& function : *model.mutable_functions()) {
        dropNotesOfBody(function);
        for (AttributeProto& fallback : *function.mutable_attribute_proto())
            dropNotes(fallback);
    }
}

/// Replaces every name by a number.
class Anonymizer {
public:
    void apply(ModelProto& model)
    {
        for (const FunctionProto& function : model.functions())
            m_functions.emplace(function.domain(), function.name());
        apply(*model.mutable_graph());
        for (FunctionProto& function : *model.mutable_functions()) {
            rename(*function.mutable_name());
            renameAll(*function.mutable_input());
            renameAll(*function.mutable_output());
            function.clear_value_info();
            applyToNodes(function);
        }
    }

private:
    void rename(std::string& name)
    {
        if (!name.empty())
            name = fmt::format("n{}", m_names.try_emplace(name, m_names.size()).first->second);
    }

    void renameAll(google::protobuf::RepeatedPtrField<std::string>& names)
    {
        for (std::string& name : names)
            rename(name);
    }

    template <class Body>
    void applyToNodes(Body& body)
    {
        for (NodeProto& node : *body.mutable_node()) {
            node.clear_name();
            if (m_functions.contains({node.domain(), node.op_type()}))
                rename(*node.mutable_op_type());
            renameAll(*node.mutable_input());
            renameAll(*node.mutable_output());
            for (AttributeProto& attribute : *node.mutable_attribute()) {
                if (attribute.has_t())
                    attribute.mutable_t()->clear_name();
                if (attribute.has_g())
                    apply(*attribute.mutable_g());
            }
        }
    }

    void apply(GraphProto& graph)
    {
        rename(*graph.mutable_name());
        graph.clear_value_info();
        for (auto* values : {graph.mutable_input(), graph.mutable_output()}) {
            for (ValueInfoProto& value : *values) {
                rename(*value.mutable_name());
                if (!value.type().tensor_type().has_shape())
                    continue;
                for (DimensionProto& dimension :
                     *value.mutable_type()->mutable_tensor_type()->mutable_shape()->mutable_dim())
                    dimension.clear_dim_param();
            }
        }
        for (TensorProto& weight : *graph.mutable_initializer())
            rename(*weight.mutable_name());
        applyToNodes(graph);
    }

    std::set<std::pair<std::string, std::string>> m_functions;
    std::map<std::string, std::size_t> m_names;
};

class Writer {
public:
    Writer(const Model& model, const Cut& cut, const Disguise& disguise)
        : m_model(model), m_cut(cut), m_disguise(disguise), m_proto(model.file)
    {
    }

    std::string write()
    {
        require(m_cut.graph == 0, "only nodes of the main graph can be written; choose the node that calls this graph");
        const ModelProto& source = m_proto.root();
        // From version 4 on, initializers need not be listed as inputs.
        m_written.set_ir_version(std::max<std::int64_t>(source.ir_version(), 4));
        m_written.set_producer_name("Layerscope");
        *m_written.mutable_opset_import() = source.opset_import();
        if (source.opset_import().empty())
            m_written.add_opset_import()->set_version(1);

        GraphProto& graph = *m_written.mutable_graph();
        graph.set_name(source.graph().name().empty() ? "main" : source.graph().name());
        for (const int node : m_cut.nodes)
            completeNode(*graph.add_node() = source.graph().node(node), {0, node});
        addWeights(graph);
        for (const int input : m_cut.inputs)
            describe(input, *graph.add_input());
        for (const int output : m_cut.outputs)
            describe(output, *graph.add_output());

        dropNotes(m_written);
        if (m_disguise.replacesNames)
            Anonymizer().apply(m_written);
        require(std::in_range<int>(m_written.ByteSizeLong()),
                "the weights of these nodes are over the limit of 2 GiB; choose fewer");
        return m_written.SerializeAsString();
    }

private:
    void addWeight(GraphProto& graph, TensorId id, const Tensor& value) const
    {
        TensorProto& weight = *graph.add_initializer();
        weight.set_name(m_model.graphs[id.graph].tensors[id.tensor].name);
        store(m_disguise.valueOf(id, value), weight);
    }

    void addWeights(GraphProto& written) const
    {
        const Graph& graph = m_model.main();
        const std::set<int> nodes(m_cut.nodes.begin(), m_cut.nodes.end());
        std::set<int> weights;
        for (const int node : m_cut.nodes) {
            for (const int operand : graph.nodes[node].operands()) {
                if (operand != noIndex && graph.tensors[operand].constant &&
                    !nodes.contains(graph.tensors[operand].producer))
                    weights.insert(operand);
            }
        }
        for (const int weight : weights)
            addWeight(written, {0, weight}, graph.tensors[weight].constant.value());
        for (const int frozen : m_cut.frozen)
            addWeight(written, {0, frozen}, m_cut.values.at(frozen));
    }

    void describe(int tensor, ValueInfoProto& target) const
    {
        const TensorInfo& info = m_model.main().tensors[tensor];
        const auto value = m_cut.values.find(tensor);
        const bool hasValue = value != m_cut.values.end();
        target.set_name(info.name);
        const int dataType = onnxDataTypeOf(hasValue ? value->second.type() : info.type);
        if (dataType == 0)
            return;
        TensorTypeProto& type = *target.mutable_type()->mutable_tensor_type();
        type.set_elem_type(dataType);
        if (!hasValue && !info.shape)
            return;
        ShapeProto& shape = *type.mutable_shape();
        for (const std::int64_t size : hasValue ? value->second.shape() : *info.shape) {
            DimensionProto& dimension = *shape.add_dim();
            if (size != openDimension)
                dimension.set_dim_value(size);
        }
    }

    /// Makes a copied node independent of other files, and adds the function that it calls.
    void completeNode(NodeProto& copy, NodeId id)
    {
        const Graph& graph = m_model.graphs[id.graph];
        const Node& node = graph.nodes[id.node];
        if (node.callsFunction)
            addFunction(copy, node.subgraphs.front());
        // The reader has put the "then" branch first.
        std::size_t nextSubgraph = std::ranges::count(copy.attribute(), "then_branch", &AttributeProto::name);
        for (AttributeProto& attribute : *copy.mutable_attribute()) {
            const int output = node.outputs.empty() ? noIndex : node.outputs.front();
            if (attribute.has_g() && !node.callsFunction) {
                completeGraph(*attribute.mutable_g(),
                              node.subgraphs.at(attribute.name() == "then_branch" ? 0 : nextSubgraph++));
            } else if (output != noIndex && graph.tensors[output].constant && attribute.ref_attr_name().empty() &&
                       graph.tensors[output].type != ElementType::String) {
                constexpr int tensorKind = 4;
                attribute.Clear();
                attribute.set_name("value");
                attribute.set_type(tensorKind);
                store(m_disguise.valueOf({id.graph, output}, graph.tensors[output].constant.value()),
                      *attribute.mutable_t());
            } else if (isExternal(attribute.t())) {
                store(m_proto.decode(attribute.t()), *attribute.mutable_t());
            }
        }
    }

    void completeGraph(GraphProto& copy, int index)
    {
        const Graph& graph = m_model.graphs[index];
        copy.clear_initializer();
        copy.clear_sparse_initializer();
        std::set<std::string> weights;
        for (int tensor = 0; tensor < std::ssize(graph.tensors); ++tensor) {
            if (const TensorInfo& info = graph.tensors[tensor]; info.constant && info.producer == noIndex) {
                addWeight(copy, {index, tensor}, info.constant.value());
                weights.insert(info.name);
            }
        }
        auto& inputs = *copy.mutable_input();
        inputs.erase(std::remove_if(inputs.begin(), inputs.end(),
                                    [&](const ValueInfoProto& input) { return weights.contains(input.name()); }),
                     inputs.end());
        for (int node = 0; node < copy.node_size(); ++node)
            completeNode(*copy.mutable_node(node), {index, node});
    }

    void addFunction(const NodeProto& call, int body)
    {
        const FunctionProto* function = m_proto.functionCalledBy(call);
        if (!m_functions.insert(function).second)
            return;
        FunctionProto copy = *function;
        for (int node = 0; node < copy.node_size(); ++node)
            completeNode(*copy.mutable_node(node), {body, node});
        *m_written.add_functions() = std::move(copy);
    }

    const Model& m_model;
    const Cut& m_cut;
    const Disguise& m_disguise;
    ProtoModel m_proto;
    ModelProto m_written;
    std::set<const FunctionProto*> m_functions;
};

} // namespace
} // namespace onnx

std::string writeOnnx(const Model& model, const Cut& cut, const Disguise& disguise)
{
    return onnx::Writer(model, cut, disguise).write();
}

} // namespace layerscope
