#include "model/formats/onnx/derive_quantization.h"

#include "model/base/error.h"
#include "model/formats/onnx/read_onnx.h"
#include "model/graph/dynamic_layers.h"
#include "model/tensor/convert.h"
#include "model/writing/lowering.h"

namespace layerscope::onnx {
namespace {

/// A tensor of codes, and the position among the node's inputs of its scale.
struct CodedTensor {
    int tensor = noIndex;
    std::size_t scalePosition = 0;
    std::int64_t axis = 0;
    std::int64_t blockSize = 0;
    /// For when there is no zero point to tell the type by.
    ElementType type = ElementType::Unknown;
    std::size_t zeroPointPosition = scalePosition + 1;
};

std::vector<CodedTensor> codedTensorsOf(const Node& node)
{
    const Attributes& attributes = node.attributes;
    const int output = node.outputs.empty() ? noIndex : node.outputs.front();
    if (node.op == "QuantizeLinear") {
        const std::int64_t dataType = attributes.integer("output_dtype");
        return {{output, 1, attributes.integer("axis", 1), attributes.integer("block_size"),
                 dataType == 0 ? ElementType::UInt8 : elementTypeOfOnnx(dataType)}};
    }
    if (node.op == "DequantizeLinear")
        return {{node.input(0), 1, attributes.integer("axis", 1), attributes.integer("block_size")}};
    if (node.op == "QGemm")
        return {{node.input(0), 1}, {node.input(3), 4, attributes.flag("transB") ? 0 : 1}, {output, 7}};
    if (node.op == "DynamicQuantizeMatMul")
        return {{node.input(1), 2, -1}};
    if (node.op == "QAttention")
        return {{.tensor = node.input(0), .scalePosition = 3, .zeroPointPosition = 6},
                {.tensor = node.input(1), .scalePosition = 4, .axis = -1, .zeroPointPosition = 7}};
    if (node.op == "QLinearMatMul")
        return {{node.input(0), 1, -2}, {node.input(3), 4, -1}, {output, 6, -2}};
    if (!node.op.starts_with("QLinear"))
        return {};

    // The others take (codes, scale, zero point) for each operand, and a scale and zero point for the output.
    const bool isOutputFirst = node.op == "QLinearConcat";
    const bool isBinary = node.op == "QLinearConv" || node.op == "QLinearAdd" || node.op == "QLinearMul";
    if (node.op == "QLinearWhere")
        return {{node.input(1), 2}, {node.input(4), 5}, {output, 7}};
    if (!isOutputFirst)
        return isBinary ? std::vector<CodedTensor>{{node.input(0), 1}, {node.input(3), 4}, {output, 6}}
                        : std::vector<CodedTensor>{{node.input(0), 1}, {output, 3}};
    std::vector<CodedTensor> coded{{output, 0}};
    for (std::size_t position = 2; position < node.inputs.size(); position += 3)
        coded.push_back({node.input(position), position + 1});
    return coded;
}

class Deriver {
public:
    /// `constants` has an entry for each tensor, with the values of captured constants too.
    Deriver(Graph& graph, const std::vector<Constant>& constants) : m_graph(graph), m_constants(constants) {}

    /// What is missing or malformed is left for the node to report when it runs.
    void derive(const Node& node)
    {
        for (const CodedTensor& coded :
             attempt([&] { return codedTensorsOf(node); }).value_or(std::vector<CodedTensor>()))
            std::ignore = attempt([&] { attachScales(node, coded); });
        if (node.op == "QLinearConv")
            attachBiasScales(node, node.input(8), 1);
        else if (node.op == "QGemm")
            attachBiasScales(node, node.input(6),
                             attempt([&] { return node.attributes.number("alpha", 1); }).value_or(1));
    }

private:
    void attachScales(const Node& node, const CodedTensor& coded)
    {
        if (coded.tensor == noIndex || m_graph.tensors[coded.tensor].quantization)
            return;
        TensorInfo& tensor = m_graph.tensors[coded.tensor];
        const int scale = node.input(coded.scalePosition);
        const int zeroPoint = node.input(coded.zeroPointPosition);
        if (tensor.type == ElementType::Unknown)
            tensor.type = zeroPoint == noIndex ? coded.type : m_graph.tensors[zeroPoint].type;
        if (scale == noIndex || !m_constants[scale] || (zeroPoint != noIndex && !m_constants[zeroPoint]))
            return;

        Quantization quantization{.scales = toVector<float>(m_constants[scale].value())};
        if (zeroPoint != noIndex)
            quantization.zeroPoints = toIntegers(m_constants[zeroPoint].value());
        quantization.spreadZeroPoint();
        if (quantization.scales.size() > 1) {
            quantization.axis =
                static_cast<int>(tensor.shape ? unsignedAxis(tensor.shape->size(), coded.axis) : coded.axis);
            quantization.blockSize = coded.blockSize;
        }
        attach(tensor, std::move(quantization));
    }

    /// A bias is counted in the steps of the sums that it is added to.
    void attachBiasScales(const Node& node, int bias, double alpha)
    {
        if (bias == noIndex || node.input(0) == noIndex || node.input(3) == noIndex)
            return;
        const QuantizationPtr input = m_graph.tensors[node.input(0)].quantization;
        const QuantizationPtr weights = m_graph.tensors[node.input(3)].quantization;
        TensorInfo& tensor = m_graph.tensors[bias];
        if (!input || !weights || !input->isPerTensor() || tensor.quantization || !tensor.shape)
            return;
        Quantization quantization{weights->scales, std::vector<std::int64_t>(weights->scales.size())};
        for (float& scale : quantization.scales)
            scale *= input->scale() * static_cast<float>(alpha);
        if (!quantization.isPerTensor())
            quantization.axis = static_cast<int>(tensor.shape->size()) - 1;
        attach(tensor, std::move(quantization));
    }

    static void attach(TensorInfo& tensor, Quantization quantization)
    {
        const bool isComplete =
            !quantization.scales.empty() && quantization.scales.size() == quantization.zeroPoints.size();
        const bool fits = !tensor.hasFixedShape() || attempt([&] { return ScaleIndexer(quantization, *tensor.shape); });
        if (isComplete && fits)
            tensor.quantization = std::make_shared<const Quantization>(std::move(quantization));
    }

    Graph& m_graph;
    const std::vector<Constant>& m_constants;
};

void deriveIn(Model& model, Graph& graph, const std::vector<Constant>& outerConstants, const Node* call)
{
    std::vector<Constant> constants;
    for (const TensorInfo& tensor : graph.tensors)
        constants.push_back(tensor.constant);
    for (const Capture& capture : graph.captures)
        constants[capture.inner] = outerConstants[capture.outer];

    for (std::size_t position = 0; call != nullptr && call->callsFunction && position < graph.inputs.size();
         ++position) {
        if (call->input(position) != noIndex)
            constants[graph.inputs[position]] = outerConstants[call->input(position)];
    }

    Deriver deriver(graph, constants);
    for (const Node& node : graph.nodes) {
        // Exporters hand a scale that several nodes share to each through an Identity.
        if (node.op == "Identity" && node.domain.empty() && node.input(0) != noIndex && node.output() != noIndex)
            constants[node.output()] = constants[node.input(0)];
        if (!node.callsFunction && (node.domain.empty() || node.domain == "com.microsoft"))
            deriver.derive(node);
        for (const int subgraph : node.subgraphs)
            deriveIn(model, model.graphs[subgraph], constants, &node);
    }
}

/// A new constant is named after `codes`.
void giveSetting(Graph& graph, Node& node, std::size_t position, int codes, std::string_view role, const Tensor& value)
{
    node.inputs.resize(std::max(node.inputs.size(), position + 1), noIndex);
    const Constant present =
        node.inputs[position] == noIndex ? Constant() : graph.tensors[node.inputs[position]].constant;
    if (!present || present.value() != value)
        node.inputs[position] = addTensor(graph, codes, role, value);
}

/// The product takes the zero points of its weights, and another node their scales.
void storeScales(Graph& graph, const DynamicLayer& layer)
{
    Node& product = graph.nodes[layer.product];
    Node& scales = graph.nodes[layer.scales];
    const int weights = product.input(1);
    const TensorInfo codes = graph.tensors[weights];
    const Quantization& steps = *codes.quantization;
    const Shape listed = steps.isPerTensor() ? Shape() : Shape{std::ssize(steps.scales)};
    const Tensor old = graph.tensors[scales.input(layer.weightScalePosition)].constant.value();
    const Shape shape = old.count() == std::ssize(steps.scales) ? old.shape() : listed;
    giveSetting(graph, scales, layer.weightScalePosition, weights, "scale",
                convert(Tensor::of(shape, steps.scales), old.type()));
    Quantization stated{steps.scales, product.input(3) == noIndex
                                          ? Shape()
                                          : toIntegers(graph.tensors[product.input(3)].constant.value())};
    const bool isOneForMany = stated.zeroPoints.size() == 1 && old.count() == 1 && !steps.isPerTensor();
    stated.spreadZeroPoint();
    if (isOneForMany || stated.zeroPoints != steps.zeroPoints)
        giveSetting(graph, product, 3, weights, "zero_point",
                    convert(Tensor::of(listed, steps.zeroPoints), codes.type));
}

void storeScales(Graph& graph, Node& node, const CodedTensor& coded)
{
    const int tensor = coded.tensor;
    const TensorInfo codes = graph.tensors[tensor];
    require(codes.quantization != nullptr, "\"{}\" has lost its scale, but a node still uses one",
            tensorLabel(graph, tensor));
    const Quantization& quantization = *codes.quantization;
    Shape shape = quantization.isPerTensor() ? Shape() : Shape{std::ssize(quantization.scales)};
    if (quantization.blockSize > 0) {
        shape = codes.spec().shape;
        std::int64_t& blocks = shape[unsignedAxis(shape.size(), quantization.axis)];
        blocks = divideUp(blocks, quantization.blockSize);
    }
    const int old = node.input(coded.scalePosition);
    giveSetting(graph, node, coded.scalePosition, tensor, "scale",
                convert(Tensor::of(shape, quantization.scales),
                        old == noIndex ? ElementType::Float32 : graph.tensors[old].type));
    giveSetting(graph, node, coded.zeroPointPosition, tensor, "zero_point",
                convert(Tensor::of(shape, quantization.zeroPoints), codes.type));
    if (node.facts.scales == OpScales::OfTensors && !quantization.isPerTensor())
        node.attributes.set("axis", std::int64_t{quantization.axis});
    if (quantization.blockSize > 0 || node.attributes.has("block_size"))
        node.attributes.set("block_size", quantization.blockSize);
    if (node.facts.quantizes() && node.attributes.has("output_dtype"))
        node.attributes.set("output_dtype", std::int64_t{onnxDataTypeOf(codes.type)});
}

} // namespace

void giveScales(Graph& graph, Node& node, std::size_t position, int tensor)
{
    storeScales(graph, node, {tensor, position});
}

void storeQuantization(Graph& graph, int tensor)
{
    std::vector<int> users = graph.tensors[tensor].consumers;
    users.push_back(graph.tensors[tensor].producer);
    for (const int user : users) {
        if (user == noIndex || graph.nodes[user].callsFunction)
            continue;
        const std::optional<DynamicLayer> layer = dynamicLayerAround(graph, user);
        if (layer && layer->scales != noIndex && graph.nodes[user].input(1) == tensor &&
            graph.tensors[tensor].quantization)
            storeScales(graph, *layer);
        for (const CodedTensor& coded : codedTensorsOf(graph.nodes[user])) {
            if (coded.tensor == tensor && graph.nodes[user].input(coded.scalePosition) != noIndex)
                storeScales(graph, graph.nodes[user], coded);
        }
    }
}

void deriveQuantization(Model& model)
{
    deriveIn(model, model.graphs.front(), {}, nullptr);
}

} // namespace layerscope::onnx
