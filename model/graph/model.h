#pragma once

#include "model/base/files.h"
#include "model/graph/attributes.h"
#include "model/graph/constant.h"
#include "model/graph/op_facts.h"
#include "model/tensor/tensor.h"

#include <compare>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace layerscope {

struct ModelFormat;

/// An omitted operand, or no node, tensor or graph at all.
inline constexpr int noIndex = -1;

struct TensorInfo {
    std::string name;
    ElementType type = ElementType::Unknown;
    /// The best that is known: the file's, then what inference adds. Sizes may be `openDimension`.
    std::optional<Shape> shape;
    /// As the file declares it, open dimensions included (TFLite's shape_signature, or else its shape).
    std::optional<Shape> declaredShape;
    /// For a graph input with open sizes: a shape that the model can run, to make values up in.
    std::optional<Shape> runnableShape;
    /// ONNX's symbol for each declared dimension, or "". Empty if there are none.
    std::vector<std::string> dimensionNames;
    /// For ONNX, taken from the nodes that give this tensor's codes a constant scale.
    QuantizationPtr quantization;
    /// Set for weights, always dense, and for the output of an ONNX Constant node.
    Constant constant;
    /// TFLite recurrent state: an input that its node overwrites, kept between runs.
    bool isVariable = false;
    bool isStoredSparse = false;

    /// Filled in by `connect`. Each consumer is listed once, in node order.
    int producer = noIndex;
    std::vector<int> consumers;

    bool hasFixedShape() const;
    /// The constant, with this tensor's quantization attached.
    Tensor constantValue() const;
    /// Throws unless the shape is fixed.
    TensorSpec spec() const;
    /// As a file or a device packs it; 0 if the shape is not fixed.
    std::int64_t byteSize() const;
};

/// How a node of an edited model computes: in float32, whatever its tensors' types, to which its results are rounded.
struct Emulation {
    /// The limits of an activation that a quantizer left to the range of the first output.
    float lowest = -std::numeric_limits<float>::infinity();
    float highest = std::numeric_limits<float>::infinity();
    /// bfloat16 is made by dropping bits instead of rounding.
    bool truncates = false;
    /// A product first rounds its data to 8 bits, in the range that the data has in this run.
    bool roundsData = false;
};

struct Node {
    /// "CONV_2D", a TFLite custom code, or "Conv".
    std::string op;
    /// "" for a standard operator, `customDomain` for a TFLite custom one, or an ONNX domain.
    std::string domain;
    /// ONNX only, and may be empty.
    std::string name;
    /// The module that the file's metadata places it in, as a path such as "encoder/layer.3". Mostly empty.
    std::string modulePath;
    /// TFLite's operator version, or the ONNX opset of the domain.
    int version = 1;
    /// Indices into the graph's tensors; `noIndex` where omitted.
    std::vector<int> inputs;
    std::vector<int> outputs;
    /// TFLite's int8 LSTM keeps scales in these.
    std::vector<int> intermediates;
    /// ONNX: tensors of this graph that the subgraphs read without their being inputs.
    std::vector<int> captured;
    /// Indices into the model's graphs. If: then, else. WHILE: condition, body. Others have one.
    std::vector<int> subgraphs;
    /// An ONNX local function: `subgraphs[0]` is its body, with this node's attributes filled in.
    bool callsFunction = false;
    Attributes attributes;
    /// Why the node's meaning is not known, such as a version or an option that is newer than Layerscope. Such a node
    /// is shown but never run. Empty for all others.
    std::string notUnderstood;
    /// Filled in by `connect`.
    OpFacts facts;
    /// Never set in a model as its file has it.
    std::optional<Emulation> emulation;

    /// `noIndex` past the end.
    int input(std::size_t position) const { return position < inputs.size() ? inputs[position] : noIndex; }
    int output(std::size_t position = 0) const { return position < outputs.size() ? outputs[position] : noIndex; }
    /// Everything that the node reads: `inputs`, then `captured`.
    std::vector<int> operands() const;
    /// The operator, after its domain if that is an ONNX one: "com.microsoft.QGemm".
    std::string qualifiedOp() const;
};

inline constexpr std::string_view customDomain = "custom";

/// A tensor of an ONNX subgraph that stands for one of the graph just outside it.
struct Capture {
    int outer = noIndex;
    int inner = noIndex;
};

struct Graph {
    std::string name;
    std::vector<TensorInfo> tensors;
    /// In file order.
    std::vector<Node> nodes;
    /// ONNX initializers are never among the inputs of the main graph.
    std::vector<int> inputs;
    std::vector<int> outputs;
    std::vector<Capture> captures;

    /// Filled in by `connect`: every node, each after its producers and otherwise in file order.
    /// The last `nodesInCycles` of them wait on a cycle, and cannot be run.
    std::vector<int> order;
    int nodesInCycles = 0;
};

struct NamedIndex {
    std::string name;
    int index = noIndex;
};

struct Signature {
    std::string key;
    int graph = 0;
    std::vector<NamedIndex> inputs;
    std::vector<NamedIndex> outputs;
};

struct Property {
    std::string name;
    std::string value;
};

/// What a model's own metadata says about feeding it and reading it.
struct UsageHints {
    /// For the first input, in pixel units: (pixel − mean) / deviation. One entry, or one per channel.
    std::vector<float> mean;
    std::vector<float> deviation;
    std::vector<std::string> labels;
};

/// The file as it was read, for loading weights and for writing parts of it out again.
class ModelFile;

/// One shape for every format. Indices are the file's own; graph 0 is the main one.
struct Model {
    const ModelFormat* format = nullptr;
    Path path;
    std::int64_t fileSize = 0;
    std::shared_ptr<const ModelFile> file;
    std::vector<Graph> graphs;
    std::vector<Signature> signatures;
    /// Producer, description, opsets and metadata, as text to show.
    std::vector<Property> properties;
    UsageHints hints;

    const Graph& main() const { return graphs.front(); }
};

using ModelPtr = std::shared_ptr<const Model>;

struct TensorId {
    int graph = 0;
    int tensor = noIndex;

    auto operator<=>(const TensorId&) const = default;
};

struct NodeId {
    int graph = 0;
    int node = noIndex;

    auto operator<=>(const NodeId&) const = default;
};

/// Checks every index, then fills in facts, producers, consumers and orders. Whoever builds a model calls it last.
void connect(Model& model);

std::string_view nameOf(const ModelFormat* format);
/// "model.tflite"
std::string plainFileName(const ModelFormat* format);
/// "#8 CONV_2D"
std::string nodeLabel(const Graph& graph, int node);
/// The name, or "#index" for a tensor without one.
std::string tensorLabel(const Graph& graph, int tensor);
/// By name or "#index". Throws if there is none.
int findTensor(const Graph& graph, std::string_view nameOrIndex);

} // namespace layerscope
