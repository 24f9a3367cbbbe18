#pragma once

#include "engine/kernels/arithmetic.h"
#include "model/base/error.h"
#include "model/graph/model.h"

#include <algorithm>
#include <functional>
#include <limits>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

namespace layerscope {

/// An input as `prepare` sees it. Before a run, only constants and small computed tensors have a value.
struct Operand {
    /// Of type Unknown for an omitted input.
    TensorSpec spec;
    /// Gives no value if it cannot be known yet.
    std::function<Tensor()> value;
};

/// Thrown by `NodeView::value` during shape inference: the outputs' shapes depend on data.
class ValueUnknown : public std::exception {};

/// What an operator is prepared from. It lives only as long as `prepare`, so a kernel copies what it needs.
class NodeView {
public:
    NodeView(const Model& model, NodeId id, std::span<const Operand> operands);

    const Node& node() const { return m_node; }
    const Graph& graph() const { return m_graph; }
    const Attributes& attributes() const { return m_node.attributes; }
    const ModelFormat& format() const { return m_format; }
    int version() const { return m_node.version; }

    std::size_t inputCount() const { return m_node.inputs.size(); }
    bool hasInput(std::size_t position) const;
    /// Throws if the input is omitted.
    const TensorSpec& input(std::size_t position) const;

    /// For inputs that decide the output's shape or the kernel's constants: axes, sizes, scales. The node is prepared
    /// again whenever such a value changes. Weights are not asked for here; see `DerivedFrom`.
    Tensor value(std::size_t position) const;
    std::vector<std::int64_t> integers(std::size_t position) const;
    /// These two throw unless the input has exactly one element.
    std::int64_t integer(std::size_t position) const;
    double number(std::size_t position) const;
    /// The positions that `value` was asked for.
    const std::vector<std::size_t>& valuesUsed() const { return m_valuesUsed; }

    std::size_t outputCount() const { return m_node.outputs.size(); }
    bool hasOutput(std::size_t position) const;
    /// What the file says. If the format `declaresTensors` its type and quantization hold; its shape is only a hint.
    const TensorInfo& declaredOutput(std::size_t position = 0) const;
    /// The type of an output that holds positions or sizes: the declared one if that holds, or else int64.
    ElementType indexType(std::size_t position = 0) const;

private:
    Tensor singleValue(std::size_t position) const;

    const ModelFormat& m_format;
    const Graph& m_graph;
    const Node& m_node;
    std::span<const Operand> m_operands;
    mutable std::vector<std::size_t> m_valuesUsed;
};

/// One execution of a kernel. Inputs have the specs that `prepare` saw.
class Frame {
public:
    Frame(std::span<const Tensor> inputs, std::span<const TensorSpec> outputs, Arithmetic arithmetic, int threads);

    /// No value for an omitted input.
    const Tensor& input(std::size_t position) const;
    std::size_t inputCount() const { return m_inputs.size(); }
    /// Allocated, uninitialized, at the first call.
    Tensor& output(std::size_t position = 0);
    /// Instead of `output`. The values are shared and take the prepared spec, so a reshape costs nothing.
    void setOutput(std::size_t position, const Tensor& value);
    /// Replaces the variable tensor that is this input, from the next read on. The position after the last input is
    /// the kernel's own state, which its next run gets as one more input.
    void setState(std::size_t inputPosition, Tensor value);

    template <class T>
    std::span<const T> in(std::size_t position) const
    {
        return input(position).values<T>();
    }

    template <class T>
    std::span<T> out(std::size_t position = 0)
    {
        return output(position).writable<T>();
    }

    const Arithmetic& arithmetic() const { return m_arithmetic; }
    int threads() const { return m_threads; }
    ClipCounts& clipped() { return m_clipped; }

    Tensors takeOutputs();
    const std::vector<std::pair<std::size_t, Tensor>>& stateChanges() const { return m_stateChanges; }

private:
    std::span<const Tensor> m_inputs;
    std::span<const TensorSpec> m_specs;
    Tensors m_outputs;
    std::vector<std::pair<std::size_t, Tensor>> m_stateChanges;
    Arithmetic m_arithmetic;
    int m_threads;
    ClipCounts m_clipped;
};

/// A prepared node. One thread at a time runs it, so `run` may keep caches.
struct Kernel {
    /// At least one for each output that the node has. The file's quantization is attached where none is given.
    std::vector<TensorSpec> outputs;
    std::function<void(Frame&)> run;
};

/// Something costly made from an input, such as packed weights. It is made again only for another tensor.
template <class T>
class DerivedFrom {
public:
    template <class Make>
    const T& get(const Tensor& source, Make make)
    {
        if (!m_derived || !m_source.sharesValuesWith(source)) {
            m_derived = std::make_shared<const T>(make());
            m_source = source;
        }
        return *m_derived;
    }

private:
    Tensor m_source;
    std::shared_ptr<const T> m_derived;
};

/// As `DerivedFrom`, for what is made from several inputs.
template <class T>
class DerivedFromInputs {
public:
    explicit DerivedFromInputs(std::vector<std::size_t> positions) : m_positions(std::move(positions)) {}

    template <class Make>
    const T& get(const Frame& frame, Make make)
    {
        Tensors sources;
        for (const std::size_t position : m_positions)
            sources.push_back(frame.input(position));
        if (!m_derived || !std::ranges::equal(sources, m_sources, &Tensor::sharesValuesWith)) {
            m_derived = std::make_shared<const T>(make());
            m_sources = std::move(sources);
        }
        return *m_derived;
    }

private:
    std::vector<std::size_t> m_positions;
    Tensors m_sources;
    std::shared_ptr<const T> m_derived;
};

struct Arity {
    std::size_t least = 1;
    std::size_t most = least;
};

inline constexpr std::size_t anyNumber = std::numeric_limits<std::size_t>::max();

/// Who deals with float16 and bfloat16 inputs.
enum class Halves : std::uint8_t {
    /// The operator sees float32, and its float32 outputs are rounded to the inputs' type.
    Widened,
    /// The operator sees them as they are: data movement, casts, quantization.
    Native,
};

struct Product;

struct OpDefinition {
    /// As `Node::qualifiedOp` gives it.
    std::string_view name;
    Arity inputs;
    /// Checks the node and derives its constants. Throws with what was found and what was expected.
    /// Null for control flow and variables, which the runtime carries out itself.
    Kernel (*prepare)(const NodeView&) = nullptr;
    Halves halves = Halves::Widened;
    /// Set for convolutions and matrix products; see `productOperator`.
    Product (*describe)(const NodeView&) = nullptr;
};

using OpTable = std::span<const OpDefinition>;

} // namespace layerscope
