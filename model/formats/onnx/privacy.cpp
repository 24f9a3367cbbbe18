#include "model/formats/onnx/privacy.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

namespace layerscope::onnx {
namespace {

void dropNotes(GraphProto& graph);

/// The fields that onnx.proto leaves out of these messages are descriptions and metadata.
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
        node.clear_metadata_props();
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

class Anonymizer {
public:
    void apply(ModelProto& model)
    {
        for (const FunctionProto& function : model.functions())
            m_functions.emplace(function.domain(), function.name());
        apply(*model.mutable_graph());
        for (FunctionProto& function : *model.mutable_functions()) {
            rename(*function.mutable_name());
            rename(*function.mutable_overload());
            renameAll(*function.mutable_input());
            renameAll(*function.mutable_output());
            function.clear_value_info();
            applyToNodes(function);
        }
        renameDomains(model);
        for (FunctionProto& function : *model.mutable_functions()) {
            renameDomain(*function.mutable_domain());
            renameDomains(function);
        }
        for (NodeProto* call : m_calls)
            renameDomain(*call->mutable_domain());
    }

private:
    void rename(std::string& name)
    {
        if (!name.empty())
            name = fmt::format("n{}", m_names.try_emplace(name, m_names.size()).first->second);
    }

    /// A runtime knows its operators by their domain. Any other is the user's own.
    void renameDomain(std::string& domain)
    {
        if (!m_operatorDomains.contains(domain))
            rename(domain);
    }

    template <class Importer>
    void renameDomains(Importer& importer)
    {
        for (OpsetProto& opset : *importer.mutable_opset_import())
            renameDomain(*opset.mutable_domain());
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
            if (m_functions.contains({node.domain(), node.op_type()})) {
                rename(*node.mutable_op_type());
                rename(*node.mutable_overload());
                m_calls.push_back(&node);
            } else {
                m_operatorDomains.insert(node.domain());
            }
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
    std::vector<NodeProto*> m_calls;
    std::set<std::string> m_operatorDomains{"ai.onnx"};
    std::map<std::string, std::size_t> m_names;
};

} // namespace

void dropNotes(ModelProto& model)
{
    dropNotes(*model.mutable_graph());
    for (FunctionProto& function : *model.mutable_functions()) {
        dropNotesOfBody(function);
        for (AttributeProto& fallback : *function.mutable_attribute_proto())
            dropNotes(fallback);
    }
}

void replaceNames(ModelProto& model)
{
    Anonymizer().apply(model);
}

} // namespace layerscope::onnx
