#include "model/formats/executorch/read_method.h"

#include "model/base/text.h"
#include "model/formats/executorch/format.h"
#include "model/formats/executorch/method_values.h"
#include "model/formats/executorch/operator_facts.h"
#include "model/formats/executorch/read_xnnpack.h"
#include "model/graph/node_limit.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <tuple>
#include <utility>

namespace layerscope::pte {
namespace {

std::uint64_t offsetOf(const flat::Allocation& allocation)
{
    return std::uint64_t{allocation.offset_high()} << 32 | allocation.offset_low();
}

/// Short text as it is, and anything else by its size.
std::string optionText(const flatbuffers::Vector<std::uint8_t>* bytes)
{
    constexpr std::size_t longestText = 200;
    const bool isText = bytes != nullptr && bytes->size() <= longestText &&
                        std::all_of(bytes->begin(), bytes->end(), [](std::uint8_t c) { return c >= ' ' && c <= '~'; });
    return isText ? std::string(bytes->begin(), bytes->end()) : bytesText(countOf(bytes));
}

/// A value that is written again becomes a new tensor, so that each tensor has one producer.
class MethodReader {
public:
    MethodReader(FlatProgram& program, const flat::Method& method)
        : m_program(program), m_method(method), m_values(program, method), m_graph{.name = textOf(method.name())}
    {
    }

    MethodGraph read()
    {
        // An input that is no tensor was fixed by the export.
        for (const int value : listOf<int>(m_method.inputs())) {
            if (m_values.tensorAt(value) == nullptr)
                continue;
            m_graph.inputs.push_back(define(value, noIndex));
            TensorInfo& input = m_graph.tensors.back();
            if (input.declaredShape != input.shape)
                input.runnableShape = input.shape;
        }
        int count = 0;
        for (const flat::Chain* chain : tablesOf(m_method.chains())) {
            for (const flat::Instruction* instruction : tablesOf(chain->instructions()))
                naming(fmt::format("instruction {}", count++), [&] { readInstruction(*instruction); });
        }
        for (const int value : listOf<int>(m_method.outputs())) {
            if (m_values.tensorAt(value) != nullptr || m_values.isNumber(value))
                m_graph.outputs.push_back(tensorOf(value));
        }
        holdUntilNow(m_graph.outputs);
        holdUntilNow(m_state);
        return {std::move(m_graph), std::move(m_placements)};
    }

private:
    /// An arena, an offset, and a size in bytes.
    using Place = std::tuple<std::uint32_t, std::uint64_t, std::int64_t>;

    int nextNode() const { return static_cast<int>(m_graph.nodes.size()); }

    int addTensor(TensorInfo tensor)
    {
        requireWithinNodeLimit(m_graph.tensors.size() / 8);
        m_graph.tensors.push_back(std::move(tensor));
        return static_cast<int>(m_graph.tensors.size()) - 1;
    }

    void addNode(Node node)
    {
        if (m_hasJumped && node.notUnderstood.empty())
            node.notUnderstood = "it comes after a jump, and a program's branches and loops are not followed";
        requireWithinNodeLimit(m_graph.nodes.size() + 1);
        m_graph.nodes.push_back(std::move(node));
        holdUntilNow(m_graph.nodes.back().inputs);
        holdUntilNow(m_graph.nodes.back().outputs);
    }

    void holdUntilNow(const std::vector<int>& tensors)
    {
        for (const int tensor : tensors) {
            if (const auto found = m_placementOf.find(tensor); found != m_placementOf.end())
                m_placements[found->second].lastNode = nextNode() - 1;
        }
    }

    std::optional<Place> placeOf(int value) const
    {
        const flat::TensorValue* stored = m_values.tensorAt(value);
        const std::int64_t size = stored && stored->allocation() ? m_values.describe(value).byteSize() : 0;
        if (size == 0)
            return std::nullopt;
        return Place{stored->allocation()->arena(), offsetOf(*stored->allocation()), size};
    }

    /// A new tensor for the value, which is in its planned place from `firstNode` on.
    int define(int value, int firstNode)
    {
        TensorInfo info = m_values.describe(value);
        if (const int earlier = m_versions[info.name]++; earlier > 0)
            info.name += fmt::format(".{}", earlier);
        const int tensor = m_tensorOf[value] = addTensor(std::move(info));
        if (const std::optional<Place> place = placeOf(value)) {
            const auto [arena, offset, size] = *place;
            m_occupants[*place] = tensor;
            m_placementOf[tensor] = m_placements.size();
            m_placements.push_back({tensor, arena, offset, static_cast<std::uint64_t>(size), firstNode, firstNode});
        }
        return tensor;
    }

    int written(int value, int firstNode)
    {
        if (m_values.isNumber(value))
            m_computedNumbers.insert(value);
        return define(value, firstNode);
    }

    /// The export leaves out the instruction of a view, and plans it into the place of the tensor that it shows.
    int viewedBy(int value) const
    {
        const std::optional<Place> place = placeOf(value);
        const auto found = place ? m_occupants.find(*place) : m_occupants.end();
        return found == m_occupants.end() ? noIndex : found->second;
    }

    /// The tensor that an instruction gets when it reads the value.
    int tensorOf(int value)
    {
        if (m_values.isNull(value))
            return noIndex;
        if (const auto known = m_tensorOf.find(value); known != m_tensorOf.end()) {
            m_read.insert(known->second);
            return known->second;
        }
        if (const int viewed = viewedBy(value); viewed != noIndex) {
            const int view = m_tensorOf[value] = addTensor(m_values.describe(value));
            m_placementOf[view] = m_placementOf.at(viewed);
            m_read.insert(viewed);
            addNode({.op = viewOperator,
                     .inputs = {viewed},
                     .outputs = {view},
                     .attributes = {{"size", *m_graph.tensors[view].shape}}});
            return view;
        }
        const int tensor = m_state.emplace_back(define(value, noIndex));
        TensorInfo& info = m_graph.tensors[tensor];
        info.constant = m_values.constantAt(value);
        info.isVariable = !info.constant;
        m_read.insert(tensor);
        return tensor;
    }

    void readInstruction(const flat::Instruction& instruction)
    {
        if (const auto* kernel = instruction.call_as_KernelCall()) {
            readKernelCall(*kernel);
        } else if (const auto* delegate = instruction.call_as_DelegateCall()) {
            readDelegateCall(*delegate);
        } else if (const auto* move = instruction.call_as_MoveCall()) {
            Node node{.op = "MoveCall", .inputs = {tensorOf(move->source())}};
            node.outputs = {written(move->target(), nextNode())};
            addNode(std::move(node));
        } else if (const auto* jump = instruction.call_as_JumpFalseCall()) {
            addNode({.op = "JumpFalseCall",
                     .inputs = {tensorOf(jump->condition())},
                     .attributes = {{"to_instruction", std::int64_t{jump->destination()}}}});
            m_hasJumped = true;
        } else {
            require(instruction.call_type() == flat::Call::FreeCall, "it is of kind {}, which is not known",
                    static_cast<int>(instruction.call_type()));
        }
    }

    void readKernelCall(const flat::KernelCall& call)
    {
        const flat::Operator& op = entryOf(m_method.operators(), call.operator_index(), "operator");
        const std::string overload = textOf(op.overload());
        Node node{.op = overload.empty() ? textOf(op.name()) : fmt::format("{}.{}", textOf(op.name()), overload)};
        std::vector<int> arguments = listOf<int>(call.arguments());
        require(!arguments.empty(), "it calls {} without arguments", printable(node.op));
        std::vector<int> results = m_values.membersOf(arguments.back());
        std::erase_if(results, [this](int value) { return m_values.isNull(value); });
        arguments.pop_back();
        // The kernel is handed the tensors that it is to write, after its own arguments.
        const auto isNewResult = [&](int value) {
            return std::ranges::count(results, value) > 0 && !m_tensorOf.contains(value);
        };
        const std::vector<Parameter> parameters = parametersOf(node.op);
        while (arguments.size() > parameters.size() &&
               std::ranges::all_of(m_values.membersOf(arguments.back()), isNewResult) &&
               !m_values.membersOf(arguments.back()).empty())
            arguments.pop_back();

        if (!parameters.empty() && parameters.size() != arguments.size()) {
            node.notUnderstood =
                fmt::format("it has {}, expected {}", plural(std::ssize(arguments), "argument"), parameters.size());
        }
        for (std::size_t position = 0; position < arguments.size(); ++position) {
            if (parameters.size() == arguments.size())
                addArgument(node, parameters[position], arguments[position]);
            else
                addUnknownArgument(node, position, arguments[position]);
        }
        // A kernel that is not training leaves its statistics empty.
        while (results.size() > 1 && m_values.describe(results.back()).shape == Shape{0})
            results.pop_back();
        for (const int value : results)
            node.outputs.push_back(written(value, nextNode()));
        addNode(std::move(node));
    }

    bool isComputed(int value) const { return m_computedNumbers.contains(value); }

    void addArgument(Node& node, const Parameter& parameter, int value)
    {
        const std::vector<int> members = m_values.membersOf(value);
        if (parameter.input != noInput) {
            node.inputs.resize(std::max(node.inputs.size(), parameter.input + members.size()), noIndex);
            for (std::size_t i = 0; i < members.size(); ++i)
                node.inputs[parameter.input + i] = tensorOf(members[i]);
            return;
        }
        std::optional<AttributeValue> attribute = m_values.attributeAt(value);
        if (!attribute)
            return;
        const auto computed = [this](int member) { return isComputed(member); };
        auto* sizes = std::get_if<Shape>(&*attribute);
        const auto count = std::ranges::count_if(members, computed);
        // One size of a new shape follows from the others.
        if (count == 1 && sizes != nullptr && parameter.name == "size" && std::ranges::count(*sizes, -1) == 0)
            sizes->at(std::ranges::find_if(members, computed) - members.begin()) = -1;
        else if (count > 0)
            node.notUnderstood = fmt::format("its argument {} is computed during the run", parameter.name);
        node.attributes.set(std::string(parameter.name), std::move(*attribute));
    }

    void addUnknownArgument(Node& node, std::size_t position, int value)
    {
        for (const int member : m_values.membersOf(value)) {
            if (member != noIndex && (isComputed(member) || m_values.tensorAt(member) != nullptr))
                node.inputs.push_back(tensorOf(member));
        }
        if (std::optional<AttributeValue> attribute = m_values.attributeAt(value); attribute && !isComputed(value))
            node.attributes.set(fmt::format("argument {}", position), std::move(*attribute));
    }

    void readDelegateCall(const flat::DelegateCall& call)
    {
        const flat::Delegate& delegate = entryOf(m_method.delegates(), call.delegate_index(), "delegate");
        const std::string backend = textOf(delegate.backend());
        const StoredBytes bytes = m_program.payloadOf(delegate);
        const std::vector<int> arguments = listOf<int>(call.arguments());
        Payload payload;
        if (backend == "XnnpackBackend")
            payload = readXnnpack(m_program, bytes, fmt::format("call_{}/", m_calls));

        const int first = payload.graph.nodes.empty() ? addCompiledNode(delegate, bytes, arguments, payload.whyNotRead)
                                                      : addPayload(std::move(payload), arguments);
        for (int node = first; node < nextNode(); ++node) {
            m_graph.nodes[node].attributes.set(backendAttribute, backend);
            m_graph.nodes[node].attributes.set(callAttribute, m_calls);
        }
        ++m_calls;
        // The runtime holds all of a call's tensors for as long as it takes.
        for (const int value : arguments) {
            if (const auto known = m_tensorOf.find(value); known != m_tensorOf.end())
                holdUntilNow({known->second});
        }
        for (const flat::Scratch* scratch : tablesOf(call.scratch())) {
            if (const flat::Allocation* place = scratch->allocation())
                m_placements.push_back(
                    {noIndex, place->arena(), offsetOf(*place), scratch->size(), first, nextNode() - 1});
        }
    }

    /// The file does not say where a call's outputs begin. One may reuse the place of an earlier tensor, which makes it
    /// look like a view; but that tensor has then been read.
    bool looksLikeOutput(int value) const
    {
        const flat::TensorValue* stored = m_values.tensorAt(value);
        if (stored == nullptr || hasStoredValues(*stored) || m_tensorOf.contains(value))
            return false;
        const int viewed = viewedBy(value);
        return viewed == noIndex || m_read.contains(viewed);
    }

    /// These two give the index of the call's first node.
    int addCompiledNode(const flat::Delegate& delegate, const StoredBytes& payload, const std::vector<int>& arguments,
                        const std::string& whyNotRead)
    {
        Node node{.op = textOf(delegate.backend()), .domain = std::string(customDomain), .notUnderstood = whyNotRead};
        node.attributes.set("payload", bytesText(static_cast<std::int64_t>(payload.range.size)));
        if (!whyNotRead.empty())
            node.attributes.set("payload_not_read", whyNotRead);
        for (const flat::CompileOption* option : tablesOf(delegate.options()))
            node.attributes.set("option " + textOf(option->key()), optionText(option->value()));
        std::size_t inputs = arguments.empty() ? 0 : arguments.size() - 1;
        while (inputs > 1 && looksLikeOutput(arguments[inputs - 1]))
            --inputs;
        for (std::size_t position = 0; position < inputs; ++position)
            addUnknownArgument(node, position, arguments[position]);
        for (std::size_t position = inputs; position < arguments.size(); ++position)
            node.outputs.push_back(written(arguments[position], nextNode()));
        addNode(std::move(node));
        return nextNode() - 1;
    }

    /// Makes a tensor of the payload one with the method's, or else gives the node that joins them.
    std::optional<Node> join(const PayloadArgument& argument, int value, int outer, TensorInfo& inner, int& joined)
    {
        require(outer != noIndex, "argument {} is empty, but its payload needs it", argument.position);
        if (inner.quantization && inner.type == m_graph.tensors[outer].type)
            m_graph.tensors[outer].quantization = inner.quantization;
        const Shape order = m_values.unusualOrderAt(value);
        joined = order.empty() ? outer : addTensor(std::move(inner));
        if (order.empty())
            return std::nullopt;
        if (!argument.isOutput)
            return Node{
                .op = dimOrderOperator, .inputs = {outer}, .outputs = {joined}, .attributes = {{"perm", order}}};
        Shape inverse(order.size());
        for (std::size_t axis = 0; axis < order.size(); ++axis)
            inverse[order[axis]] = static_cast<std::int64_t>(axis);
        return Node{.op = dimOrderOperator, .inputs = {joined}, .outputs = {outer}, .attributes = {{"perm", inverse}}};
    }

    int addPayload(Payload payload, const std::vector<int>& arguments)
    {
        std::vector<int> tensors(payload.graph.tensors.size(), noIndex);
        std::vector<Node> before;
        std::vector<Node> after;
        // Inputs come first, as reading one may add a view, and an output may take the place that it shows.
        std::ranges::stable_sort(payload.arguments, {}, &PayloadArgument::isOutput);
        for (const PayloadArgument& argument : payload.arguments) {
            require(argument.position < arguments.size(), "its payload names argument {}, but there are {}",
                    argument.position, arguments.size());
            const int value = arguments[argument.position];
            const int outer = argument.isOutput ? written(value, nextNode()) : tensorOf(value);
            if (auto node =
                    join(argument, value, outer, payload.graph.tensors[argument.tensor], tensors[argument.tensor]))
                (argument.isOutput ? after : before).push_back(std::move(*node));
        }
        for (std::size_t inner = 0; inner < tensors.size(); ++inner) {
            if (tensors[inner] == noIndex)
                tensors[inner] = addTensor(std::move(payload.graph.tensors[inner]));
        }
        for (Node& node : payload.graph.nodes) {
            for (std::vector<int>* list : {&node.inputs, &node.outputs}) {
                for (int& tensor : *list)
                    tensor = tensor == noIndex ? noIndex : tensors[tensor];
            }
        }
        const int first = nextNode();
        for (std::vector<Node>* nodes : {&before, &payload.graph.nodes, &after}) {
            for (Node& node : *nodes)
                addNode(std::move(node));
        }
        return first;
    }

    FlatProgram& m_program;
    const flat::Method& m_method;
    MethodValues m_values;
    Graph m_graph;
    std::vector<Placement> m_placements;
    /// By value: the latest tensor.
    std::map<int, int> m_tensorOf;
    std::set<int> m_computedNumbers;
    std::map<std::string, int> m_versions;
    /// The latest tensor in each place.
    std::map<Place, int> m_occupants;
    /// By tensor.
    std::map<int, std::size_t> m_placementOf;
    std::set<int> m_read;
    /// Tensors that have a value before the run, and keep it afterwards.
    std::vector<int> m_state;
    std::int64_t m_calls = 0;
    bool m_hasJumped = false;
};

} // namespace

MethodGraph readMethod(FlatProgram& program, const flat::Method& method)
{
    MethodGraph read = MethodReader(program, method).read();
    for (const Node& node : read.graph.nodes)
        attachScales(read.graph, node);
    return read;
}

} // namespace layerscope::pte
