#include "model/formats/tflite/micro/kernel_memory.h"

#include "model/base/error.h"
#include "model/base/text.h"

#include <algorithm>
#include <map>
#include <string_view>

namespace layerscope::micro {
namespace {

using Sizes = std::vector<std::int64_t>;

constexpr std::int64_t word = 4;

/// The sizes of the two structures that every node of an operator keeps.
struct FixedBytes {
    std::int64_t options = 0;
    std::int64_t state = 0;
};

struct KernelGroup {
    FixedBytes bytes;
    std::string_view operators;
};

constexpr KernelGroup kernelGroups[] = {
    {{0, 0},
     "BATCH_TO_SPACE_ND BROADCAST_ARGS BROADCAST_TO CEIL COS DYNAMIC_UPDATE_SLICE EXP EXPAND_DIMS FILL FLOOR FLOOR_DIV "
     "FLOOR_MOD GATHER_ND LOG LOGICAL_AND LOGICAL_NOT LOGICAL_OR MAXIMUM MINIMUM NEG READ_VARIABLE REVERSE_V2 ROUND "
     "SIN "
     "SLICE SQRT SQUARE TRANSPOSE ZEROS_LIKE"},
    {{8, 0},
     "ARG_MAX ARG_MIN CAST DEPTH_TO_SPACE GATHER PACK RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR SHAPE SPACE_TO_DEPTH "
     "SPLIT SPLIT_V UNPACK"},
    {{40, 0}, "L2_POOL_2D RESHAPE SQUEEZE"},
    {{0, 32},
     "ABS ASSIGN_VARIABLE CIRCULAR_BUFFER DEQUANTIZE EMBEDDING_LOOKUP EQUAL GREATER GREATER_EQUAL HARD_SWISH LESS "
     "LESS_EQUAL LOGISTIC NOT_EQUAL PRELU QUANTIZE RELU RELU6 RSQRT SELECT_V2 SPACE_TO_BATCH_ND TANH ethos-u"},
    {{8, 32}, "CALL_ONCE IF L2_NORMALIZATION LEAKY_RELU MIRROR_PAD VAR_HANDLE WHILE"},
    {{8, 48}, "CUMSUM DIV LOG_SOFTMAX MEAN MUL REDUCE_ALL REDUCE_MAX REDUCE_MIN SUM SVDF"},
    {{8, 64}, "ADD ADD_N BATCH_MATMUL PAD PADV2 SQUARED_DIFFERENCE SUB"},
    {{8, 80}, "CONCATENATION SOFTMAX"},
    {{16, 48}, "FULLY_CONNECTED"},
    {{28, 64}, "CONV_2D DEPTHWISE_CONV_2D"},
    {{24, 96}, "STRIDED_SLICE TRANSPOSE_CONV"},
    {{40, 32}, "AVERAGE_POOL_2D MAX_POOL_2D"},
    {{0, 112}, "TFLite_Detection_PostProcess TFLM_DECODE"},
    {{0, 256}, "ELU"},
    {{16, 688}, "UNIDIRECTIONAL_SEQUENCE_LSTM"},
    {{0, 48},
     "SignalDelay SignalEnergy SignalFftAutoScale SignalFilterBank SignalFilterBankLog SignalFilterBankSquareRoot "
     "SignalFilterBankSpectralSubtraction SignalFramer SignalIrfft SignalOverlapAdd SignalPCAN SignalRfft "
     "SignalStacker SignalWindow"},
};

const std::map<std::string_view, FixedBytes>& kernels()
{
    static const auto all = [] {
        std::map<std::string_view, FixedBytes> found;
        for (const KernelGroup& group : kernelGroups) {
            for (const std::string_view op : split(group.operators, ' '))
                found[op] = group.bytes;
        }
        return found;
    }();
    return all;
}

std::int64_t times(std::int64_t first, std::int64_t second, std::int64_t third = 1)
{
    return elementCount(Shape{first, second, third});
}

bool holdsCodes(const StoredTensor& tensor)
{
    return tensor.type == ElementType::Int8 || tensor.type == ElementType::Int16;
}

std::int64_t widthOf(ElementType type)
{
    return type == ElementType::Unknown || bitsOf(type) == 0 ? word : divideUp(bitsOf(type), 8);
}

Sizes ofTransposedConvolution(const KernelSite& site)
{
    if (!holdsCodes(site.input(2)))
        return {};
    const bool isWide = site.input(2).type == ElementType::Int16;
    Sizes sizes{times(site.output().count(), isWide ? 8 : word)};
    if (isWide && site.input(3).type == ElementType::Int16)
        sizes.push_back(times(site.input(3).count(), 8));
    return sizes;
}

Sizes ofReduction(const KernelSite& site)
{
    Sizes sizes{times(std::ssize(site.input(0).shape), word), times(site.input(1).count(), word)};
    if (holdsCodes(site.input(0)) && (site.node.op == "MEAN" || site.node.op == "SUM"))
        sizes.insert(sizes.begin(), times(site.output().count(), word));
    return sizes;
}

Sizes ofSvdf(const KernelSite& site)
{
    const std::int64_t batch = site.input(0).size(0);
    const std::int64_t filters = site.input(1).size(0);
    Sizes sizes{times(batch, filters, word)};
    if (holdsCodes(site.input(0)))
        sizes.push_back(times(batch, filters / std::max<std::int64_t>(site.node.attributes.integer("rank"), 1), word));
    return sizes;
}

Sizes ofDetection(const KernelSite& site)
{
    const std::int64_t boxes = site.input(0).size(1);
    const std::int64_t most = site.node.attributes.integer("max_detections");
    const std::int64_t list = times(boxes, word);
    const std::int64_t table = times(most, list);
    return {boxes,
            times(4, list),
            times(site.input(1).size(1), site.input(1).size(2), word),
            list,
            list,
            table,
            table,
            list,
            table,
            times(std::max(site.node.attributes.integer("num_classes"), most), list),
            times(std::min(boxes, most), list)};
}

/// A ring of 16-bit samples holds each twice.
std::int64_t ringBytes(std::int64_t capacity)
{
    return checkedSum(times(capacity, word), 32);
}

Sizes keptBySignalKernel(const KernelSite& site)
{
    const std::string& op = site.node.op;
    const auto option = [&](std::string_view name) { return site.node.attributes.integer(name); };
    const StoredTensor& input = site.input(0);
    const std::int64_t row = input.shape.empty() ? 1 : std::max<std::int64_t>(input.shape.back(), 1);
    if (op == "SignalRfft" || op == "SignalIrfft")
        return {320, times(option("fft_length"), widthOf((op == "SignalRfft" ? input : site.output()).type), 5) / 2};
    if (op == "SignalFilterBank")
        return {times(option("num_channels"), 8), 8};
    if (op == "SignalFilterBankSpectralSubtraction")
        return {times(option("num_channels"), word)};
    if (op == "SignalFramer")
        return {times(input.count() / row, ringBytes(checkedSum(option("frame_size"), option("frame_step"))))};
    if (op == "SignalDelay")
        return {times(input.count() / row, ringBytes(checkedSum(option("delay_length"), row)))};
    if (op == "SignalStacker")
        return {ringBytes(site.output().count())};
    return op == "SignalOverlapAdd" ? Sizes{input.bytes()} : Sizes();
}

/// Beyond the fixed structures.
Sizes keptBuffers(const KernelSite& site)
{
    const std::string& op = site.node.op;
    // A multiplier and a shift for each channel, even in float.
    if (op == "CONV_2D" || op == "TRANSPOSE_CONV" || op == "DEPTHWISE_CONV_2D")
        return Sizes(2, times(site.input(1).size(op == "DEPTHWISE_CONV_2D" ? 3 : 0), word));
    if (op == "FULLY_CONNECTED" && site.node.input(1) != noIndex) {
        const QuantizationPtr& scales = site.graph.tensors[site.node.input(1)].quantization;
        return Sizes(scales && !scales->isPerTensor() ? 2 : 0, times(site.input(1).size(0), word));
    }
    if (op == "SOFTMAX" && site.input(0).type == ElementType::Int16)
        return Sizes(2, times(513, 2));
    if (op == "BATCH_MATMUL") {
        return {site.node.attributes.flag("adj_x") ? site.input(0).bytes() : 0,
                site.node.attributes.flag("adj_y") ? 0 : site.input(1).bytes(), 128};
    }
    return op.starts_with("Signal") ? keptBySignalKernel(site) : Sizes();
}

} // namespace

std::int64_t StoredTensor::bytes() const
{
    return checkedProduct(count(), widthOf(type));
}

const StoredTensor& KernelSite::at(int tensor) const
{
    static const StoredTensor omitted{.shape = {0}};
    return tensor == noIndex ? omitted : tensors.at(tensor);
}

bool hasKernel(const Node& node)
{
    return kernels().contains(node.op);
}

std::vector<std::int64_t> scratchBuffers(const KernelSite& site)
{
    const std::string& op = site.node.op;
    const std::int64_t inputs = std::ssize(site.node.inputs);
    if (op == "CONV_2D" || op == "DEPTHWISE_CONV_2D" || op == "FULLY_CONNECTED")
        return Sizes(site.input(1).type == ElementType::Int4 ? 1 : 0, site.input(1).count());
    if (op == "TRANSPOSE_CONV")
        return ofTransposedConvolution(site);
    if (op == "MEAN" || op == "SUM" || op == "REDUCE_MAX" || op == "REDUCE_MIN" || op == "REDUCE_ALL")
        return ofReduction(site);
    if (op == "SVDF")
        return ofSvdf(site);
    if (op == "TFLite_Detection_PostProcess")
        return ofDetection(site);
    // Each gate needs as much as the cell state.
    if (op == "UNIDIRECTIONAL_SEQUENCE_LSTM")
        return Sizes(4, site.input(19).bytes());
    if (op == "MIRROR_PAD")
        return Sizes(2, std::ssize(site.input(0).shape) * word);
    // Pointers, counted at 64 bits so that the plan also holds for a simulation on a PC.
    if (op == "ADD_N")
        return {inputs * 8};
    if (op == "SignalRfft")
        return {times(site.node.attributes.integer("fft_length"), widthOf(site.input(0).type))};
    if (op == "ethos-u") {
        const std::int64_t addresses = inputs + std::ssize(site.node.outputs);
        return {addresses * 8, addresses * word};
    }
    return {};
}

std::int64_t keptBytes(const KernelSite& site)
{
    const auto found = kernels().find(site.node.op);
    const FixedBytes fixed = found == kernels().end() ? FixedBytes() : found->second;
    std::int64_t total = roundUp(fixed.options, fixed.state > 0 ? bufferAlignment : word) + fixed.state;
    for (const std::int64_t size : keptBuffers(site)) {
        require(size <= limits::tensorBytes, "a kernel would keep {}", bytesText(size));
        total += roundUp(size, bufferAlignment);
    }
    return total;
}

} // namespace layerscope::micro
