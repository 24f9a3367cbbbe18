#include "model/formats/onnx/read_onnx.h"

#include "model/base/error.h"
#include "model/base/text.h"
#include "model/formats/onnx/derive_quantization.h"
#include "model/formats/onnx/operator_facts.h"
#include "model/formats/onnx/proto_model.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <unordered_map>

namespace layerscope {
namespace onnx {
namespace {

template <class T>
using List = google::protobuf::RepeatedPtrField<T>;

/// Functions that call each other can multiply a small file into an endless one.
constexpr std::size_t mostNodesFromFunctions = limits::nodes / 4;

enum AttributeKind : std::uint8_t { Float = 1, Int = 2, Text = 3, Floats = 6, Ints = 7, Texts = 8 };

/// An attribute under the name that its node gives it, after any reference to the caller's has been followed.
struct BoundAttribute {
    std::string_view name;
    const AttributeProto* value;
};

/// What the graphs inside one function call, or inside the model itself, have in common.
struct Context {
    const List<OpsetProto>* opsets = nullptr;
    std::vector<BoundAttribute> arguments;
    const FunctionProto* function = nullptr;
    const Context* caller = nullptr;
};

/// A graph being read, and the names that its nodes can see.
class Scope {
public:
    Scope(Graph& graph, Scope* outer) : m_graph(graph), m_outer(outer) {}

    Graph& graph() { return m_graph; }

    /// The graph's own tensor of that name, added if it is new. The name must outlive the scope.
    int declare(std::string_view name)
    {
        const auto [entry, isNew] = m_tensors.try_emplace(name, static_cast<int>(m_graph.tensors.size()));
        if (isNew)
            m_graph.tensors.push_back({.name = std::string(name)});
        return entry->second;
    }

    /// From now on the name stands for an omitted operand.
    void omit(std::string_view name) { m_tensors[name] = noIndex; }

    /// A name from further out is captured by every graph on the way. One that nothing defines gets a tensor too.
    int use(std::string_view name)
    {
        if (name.empty())
            return noIndex;
        if (m_tensors.contains(name) || !m_outer || !m_outer->sees(name))
            return declare(name);
        const int outer = m_outer->use(name);
        if (outer == noIndex)
            return noIndex;
        const int inner = declare(name);
        m_graph.tensors[inner] = m_outer->m_graph.tensors[outer];
        m_graph.tensors[inner].constant = {};
        m_graph.captures.push_back({outer, inner});
        return inner;
    }

    TensorInfo* findOwn(std::string_view name)
    {
        const auto found = m_tensors.find(name);
        return found == m_tensors.end() || found->second == noIndex ? nullptr : &m_graph.tensors[found->second];
    }

private:
    bool sees(std::string_view name) const { return m_tensors.contains(name) || (m_outer && m_outer->sees(name)); }

    Graph& m_graph;
    Scope* m_outer;
    std::unordered_map<std::string_view, int> m_tensors;
};

void setShape(TensorInfo& tensor, Shape shape)
{
    if (shape.size() > limits::rank)
        fail("\"{}\" has rank {}, over the limit of {}", printable(tensor.name), shape.size(), limits::rank);
    for (std::int64_t& size : shape)
        size = std::max(size, openDimension);
    tensor.declaredShape = shape;
    tensor.shape = std::move(shape);
}

void describe(TensorInfo& tensor, const TypeProto& type)
{
    if (!type.has_tensor_type()) {
        // Sequences, maps and optionals.
        if (!type.unknown_fields().empty())
            tensor.type = ElementType::Variant;
        return;
    }
    tensor.type = elementTypeOfOnnx(type.tensor_type().elem_type());
    if (!type.tensor_type().has_shape())
        return;
    Shape shape;
    tensor.dimensionNames.clear();
    for (const DimensionProto& dimension : type.tensor_type().shape().dim()) {
        shape.push_back(dimension.has_dim_value() ? dimension.dim_value() : openDimension);
        tensor.dimensionNames.push_back(dimension.dim_param());
    }
    if (std::ranges::all_of(tensor.dimensionNames, &std::string::empty))
        tensor.dimensionNames.clear();
    setShape(tensor, std::move(shape));
}

void describeAll(Scope& scope, const List<ValueInfoProto>& values)
{
    for (const ValueInfoProto& value : values) {
        if (TensorInfo* tensor = scope.findOwn(value.name()); tensor && !tensor->constant)
            describe(*tensor, value.type());
    }
}

void setConstant(TensorInfo& tensor, const TensorSpec& spec, Constant constant)
{
    tensor.type = spec.type;
    tensor.dimensionNames.clear();
    setShape(tensor, spec.shape);
    tensor.constant = std::move(constant);
}

/// The oldest files leave the kind out, and some writers leave out a value that is zero or empty.
std::optional<AttributeValue> plainValue(const AttributeProto& attribute)
{
    const int kind = attribute.type();
    const bool isUntold = kind == 0;
    if (kind == Float || (isUntold && attribute.has_f()))
        return double{attribute.f()};
    if (kind == Int || (isUntold && attribute.has_i()))
        return attribute.i();
    if (kind == Text || (isUntold && attribute.has_s()))
        return attribute.s();
    if (kind == Floats || (isUntold && !attribute.floats().empty()))
        return std::vector<double>(attribute.floats().begin(), attribute.floats().end());
    if (kind == Ints || (isUntold && !attribute.ints().empty()))
        return std::vector<std::int64_t>(attribute.ints().begin(), attribute.ints().end());
    if (kind == Texts || (isUntold && !attribute.strings().empty()))
        return std::vector<std::string>(attribute.strings().begin(), attribute.strings().end());
    return std::nullopt;
}

/// The value of a Constant node that is given as plain numbers.
Tensor plainConstant(std::string_view name, const AttributeProto& attribute)
{
    if (name == "value_float")
        return Tensor::of<float>({}, {attribute.f()});
    if (name == "value_int")
        return Tensor::of<std::int64_t>({}, {attribute.i()});
    if (name == "value_floats")
        return Tensor::of<float>({attribute.floats_size()}, {attribute.floats().begin(), attribute.floats().end()});
    if (name == "value_ints")
        return Tensor::of<std::int64_t>({attribute.ints_size()}, {attribute.ints().begin(), attribute.ints().end()});
    return {};
}

std::vector<BoundAttribute> bindAttributes(const NodeProto& node, const Context& context)
{
    std::vector<BoundAttribute> bound;
    for (const AttributeProto& attribute : node.attribute()) {
        const auto argument = std::ranges::find(context.arguments, attribute.ref_attr_name(), &BoundAttribute::name);
        if (attribute.ref_attr_name().empty())
            bound.push_back({attribute.name(), &attribute});
        else if (argument != context.arguments.end())
            bound.push_back({attribute.name(), argument->value});
    }
    return bound;
}

int opsetOf(const std::string& domain, const Context& context)
{
    for (const OpsetProto& opset : *context.opsets) {
        if (domainOf(opset.domain()) == domain)
            return static_cast<int>(std::clamp<std::int64_t>(opset.version(), 0, std::numeric_limits<int>::max()));
    }
    return context.caller ? opsetOf(domain, *context.caller) : 1;
}

/// PyTorch's dynamo exporter lists the model, the modules around a node by their full names, and the operation:
/// "['', 'encoder', 'encoder.layer.3', 'linear_2']" is in "encoder/layer.3".
std::string modulePathOf(const NodeProto& node)
{
    const auto scopes = std::ranges::find(node.metadata_props(), "pkg.torch.onnx.name_scopes", &EntryProto::key);
    if (scopes == node.metadata_props().end())
        return {};
    const std::vector<std::string_view> parts = split(scopes->value(), '\'');
    std::vector<std::string_view> path;
    for (std::size_t at = 3; at + 2 < parts.size(); at += 2) {
        const std::string outer = std::string(parts[at - 2]).append(".");
        path.push_back(parts[at].substr(parts[at].starts_with(outer) ? outer.size() : 0));
    }
    return fmt::to_string(fmt::join(path, "/"));
}

class Reader {
public:
    explicit Reader(const ModelFilePtr& file) : m_proto(std::make_shared<const ProtoModel>(file)) {}

    Model read()
    {
        const ModelProto& root = m_proto->root();
        // The opsets follow the graph, so a file that is cut between them still parses.
        require(root.ir_version() < 3 || !root.opset_import().empty(),
                "an ONNX model that is truncated or damaged: it imports no opset");
        readGraph(root.graph(), nullptr, {.opsets = &root.opset_import()});
        readProperties();
        deriveQuantization(m_model);
        return std::move(m_model);
    }

private:
    /// Graphs are numbered as they are met, so an outer one comes before those inside it.
    template <class Fill>
    int addGraph(const std::string& name, Scope* outer, Fill fill)
    {
        require(++m_depth <= limits::graphNesting, "graphs nest more than {} deep", limits::graphNesting);
        const std::size_t index = m_model.graphs.size();
        m_model.graphs.emplace_back();
        Graph graph{.name = name};
        Scope scope(graph, outer);
        fill(scope);
        m_model.graphs[index] = std::move(graph);
        --m_depth;
        return static_cast<int>(index);
    }

    int readGraph(const GraphProto& stored, Scope* outer, const Context& context)
    {
        return addGraph(stored.name(), outer, [&](Scope& scope) {
            Graph& graph = scope.graph();
            for (const ValueInfoProto& input : stored.input())
                graph.inputs.push_back(scope.declare(input.name()));
            for (const TensorProto& weight : stored.initializer())
                setLazyConstant(graph, scope.declare(weight.name()), weight);
            for (const SparseTensorProto& weight : stored.sparse_initializer())
                setLazyConstant(graph, scope.declare(weight.values().name()), weight);
            std::erase_if(graph.inputs, [&](int input) { return static_cast<bool>(graph.tensors[input].constant); });

            declareOutputs(scope, stored.node());
            for (const auto* values : {&stored.value_info(), &stored.output(), &stored.input()})
                describeAll(scope, *values);
            readNodes(scope, stored.node(), context);
            for (const ValueInfoProto& output : stored.output())
                graph.outputs.push_back(scope.use(output.name()));
        });
    }

    int readFunction(const FunctionProto& function, const Node& call, Context context)
    {
        for (const Context* caller = context.caller; caller; caller = caller->caller) {
            if (caller->function == &function)
                fail("the function \"{}\" calls itself", printable(function.name()));
        }
        m_nodesFromFunctions += 1 + function.input_size() / 4;
        for (const AttributeProto& fallback : function.attribute_proto())
            context.arguments.push_back({fallback.name(), &fallback});

        return addGraph(function.name(), nullptr, [&](Scope& scope) {
            for (int position = 0; position < function.input_size(); ++position) {
                if (position < std::ssize(call.inputs))
                    scope.graph().inputs.push_back(scope.declare(function.input(position)));
                if (call.input(position) == noIndex)
                    scope.omit(function.input(position));
            }
            declareOutputs(scope, function.node());
            describeAll(scope, function.value_info());
            readNodes(scope, function.node(), context);
            for (int position = 0; position < function.output_size() && position < std::ssize(call.outputs); ++position)
                scope.graph().outputs.push_back(scope.use(function.output(position)));
        });
    }

    static void declareOutputs(Scope& scope, const List<NodeProto>& nodes)
    {
        for (const NodeProto& node : nodes) {
            for (const std::string& output : node.output()) {
                if (!output.empty())
                    scope.declare(output);
            }
        }
    }

    void readNodes(Scope& scope, const List<NodeProto>& nodes, const Context& context)
    {
        if (context.function)
            m_nodesFromFunctions += nodes.size();
        require(m_nodesFromFunctions <= mostNodesFromFunctions, "its functions expand to more than {} nodes",
                mostNodesFromFunctions);
        scope.graph().nodes.reserve(nodes.size());
        for (const NodeProto& node : nodes)
            scope.graph().nodes.push_back(readNode(scope, node, context));
    }

    Node readNode(Scope& scope, const NodeProto& stored, const Context& context)
    {
        Node node{.op = stored.op_type(), .domain = domainOf(stored.domain()), .name = stored.name()};
        node.modulePath = modulePathOf(stored);
        node.version = opsetOf(node.domain, context);
        for (const std::string& input : stored.input())
            node.inputs.push_back(scope.use(input));
        for (const std::string& output : stored.output())
            node.outputs.push_back(scope.use(output));

        const std::vector<BoundAttribute> attributes = bindAttributes(stored, context);
        const bool isConstant = node.op == "Constant" && node.domain.empty();
        std::vector<std::string_view> names;
        for (const auto& [name, value] : attributes) {
            names.push_back(name);
            if (isConstant && !node.outputs.empty() && node.outputs.front() != noIndex)
                readConstantNode(scope.graph(), node.outputs.front(), name, *value);
            if (std::optional<AttributeValue> plain = plainValue(*value))
                node.attributes.set(std::string(name), std::move(*plain));
            else if (value->has_t() && !isConstant)
                node.attributes.set(std::string(name), tensorValue(value->t()));
        }

        if (const FunctionProto* function = m_proto->functionCalledBy(stored)) {
            node.callsFunction = true;
            node.subgraphs = {
                readFunction(*function, node, {&function->opset_import(), attributes, function, &context})};
        } else {
            readSubgraphs(scope, node, attributes, context);
            node.notUnderstood = whatIsNotUnderstood(node, names);
        }
        return node;
    }

    void readSubgraphs(Scope& scope, Node& node, const std::vector<BoundAttribute>& attributes, const Context& context)
    {
        std::set<int> captured;
        for (const auto& [name, value] : attributes) {
            if (!value->has_g())
                continue;
            const int subgraph = readGraph(value->g(), &scope, context);
            node.subgraphs.insert(name == "then_branch" ? node.subgraphs.begin() : node.subgraphs.end(), subgraph);
            for (const Capture& capture : m_model.graphs[subgraph].captures)
                captured.insert(capture.outer);
        }
        node.captured.assign(captured.begin(), captured.end());
    }

    /// One that cannot be decoded is kept as the reason, so that the model still opens.
    AttributeValue tensorValue(const TensorProto& stored) const
    {
        const Result<Tensor> decoded = attempt([&] { return m_proto->decode(stored); });
        return decoded ? AttributeValue(*decoded) : AttributeValue(decoded.error().message());
    }

    void readConstantNode(Graph& graph, int output, std::string_view name, const AttributeProto& value)
    {
        if (value.has_t())
            setLazyConstant(graph, output, value.t());
        else if (value.has_sparse_tensor())
            setLazyConstant(graph, output, value.sparse_tensor());
        else if (const Tensor plain = plainConstant(name, value))
            setConstant(graph.tensors[output], plain.spec(), Constant(plain));
    }

    template <class Stored>
    void setLazyConstant(Graph& graph, int index, const Stored& stored)
    {
        constexpr bool isSparse = std::is_same_v<Stored, SparseTensorProto>;
        const TensorProto* values = nullptr;
        if constexpr (isSparse)
            values = &stored.values();
        else
            values = &stored;
        if (isExternal(*values)) {
            if (const auto file = attempt([&] { return m_proto->externalFileOf(*values); }))
                m_externalData.insert(pathText((*file)->path().filename()));
            else
                m_externalData.insert("unusable: " + file.error().message());
        }
        graph.tensors[index].isStoredSparse = isSparse;
        setConstant(graph.tensors[index],
                    {elementTypeOfOnnx(values->data_type()), {stored.dims().begin(), stored.dims().end()}},
                    Constant([proto = m_proto, pointer = &stored] { return proto->decode(*pointer); }));
    }

    void readProperties()
    {
        const ModelProto& root = m_proto->root();
        const auto add = [&](const std::string& name, std::string_view value) {
            if (!trimmed(value).empty())
                m_model.properties.push_back({name, std::string(trimmed(value))});
        };
        add("Producer", root.producer_name() + ' ' + root.producer_version());
        add("Description", root.doc_string());
        add("Domain", root.domain());
        add("Model version", root.model_version() == 0 ? "" : std::to_string(root.model_version()));
        add("IR version", std::to_string(root.ir_version()));
        std::vector<std::string> opsets;
        for (const OpsetProto& opset : root.opset_import())
            opsets.push_back(
                fmt::format("{} {}", opset.domain().empty() ? "ai.onnx" : opset.domain(), opset.version()));
        add("Opsets", fmt::to_string(fmt::join(opsets, ", ")));
        if (!m_externalData.empty()) {
            const std::size_t others = m_externalData.size() - 1;
            add("External data", *m_externalData.rbegin() + (others > 0 ? fmt::format(", and {} more", others) : ""));
        }
        for (const EntryProto& entry : root.metadata_props())
            add(entry.key(), entry.value());
    }

    std::shared_ptr<const ProtoModel> m_proto;
    std::set<std::string> m_externalData;
    Model m_model;
    int m_depth = 0;
    std::size_t m_nodesFromFunctions = 0;
};

} // namespace
} // namespace onnx

Model readOnnx(const ModelFilePtr& file)
{
    return onnx::Reader(file).read();
}

} // namespace layerscope
