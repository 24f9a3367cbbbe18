#include "model/formats/write_model.h"

#include "model/base/error.h"
#include "model/base/file_guard.h"
#include "model/files/c_array.h"
#include "model/formats/source_model.h"
#include "model/formats/tflite/format.h"
#include "model/graph/model_format.h"
#include "model/graph/node_numbers.h"
#include "model/tensor/convert.h"
#include "model/writing/writing.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <random>

namespace layerscope {
namespace {

/// Whether the node reads this operand as a setting, such as a scale, rather than as data.
bool isSettingOf(const Node& node, std::size_t position, const TensorInfo& operand)
{
    return position >= node.facts.firstSetting || (node.facts.scales == OpScales::AmongInputs && !operand.quantization);
}

bool isUsedAsSetting(const Model& model, TensorId id)
{
    const Graph& graph = model.graphs[id.graph];
    for (const int consumer : graph.tensors[id.tensor].consumers) {
        const Node& node = graph.nodes[consumer];
        for (std::size_t position = 0; position < node.inputs.size(); ++position) {
            if (node.inputs[position] != id.tensor)
                continue;
            const std::span<const int> parameters =
                node.callsFunction ? std::span(model.graphs[node.subgraphs.front()].inputs) : std::span<const int>();
            if (position < parameters.size() ? isUsedAsSetting(model, {node.subgraphs.front(), parameters[position]})
                                             : isSettingOf(node, position, graph.tensors[id.tensor]))
                return true;
        }
        for (const int subgraph : node.subgraphs) {
            for (const Capture& capture : model.graphs[subgraph].captures) {
                if (capture.outer == id.tensor && isUsedAsSetting(model, {subgraph, capture.inner}))
                    return true;
            }
        }
    }
    return false;
}

bool isWeight(const Model& model, TensorId id, const Tensor& stored)
{
    const TensorInfo& tensor = model.graphs[id.graph].tensors[id.tensor];
    // Codes without scales of their own are those of ConvInteger and its like, whose zero points have rank 0 or 1.
    const bool holdsCodes =
        isInteger(stored.type()) && (tensor.quantization || (bitsOf(stored.type()) <= 8 && stored.rank() > 1));
    return stored.count() > 1 && (isFloat(stored.type()) || holdsCodes) && !isUsedAsSetting(model, id);
}

Tensor noiseLike(const Tensor& stored, std::uint32_t seed)
{
    std::vector<double> values = toDoubles(stored);
    std::vector<double> finite = values;
    std::erase_if(finite, [](double value) { return !std::isfinite(value); });
    if (finite.empty())
        return stored;
    const auto count = static_cast<double>(finite.size());
    const double mean = std::reduce(finite.begin(), finite.end()) / count;
    const double squares = std::inner_product(finite.begin(), finite.end(), finite.begin(), 0.0) / count;
    const double deviation = std::sqrt(std::max(squares - mean * mean, 0.0));
    const auto [lowest, highest] = std::ranges::minmax(finite);

    std::mt19937 random(seed);
    std::normal_distribution<double> normal;
    for (double& value : values) {
        if (!std::isfinite(value))
            continue;
        value = std::clamp(mean + deviation * normal(random), lowest, highest);
        value = isInteger(stored.type()) ? std::round(value) : value;
    }
    return convert(Tensor::of(stored.shape(), values), stored.type());
}

/// The model as its file has it. Throws if `model` has changed in a way that no file can hold.
Model originalOf(const Model& model)
{
    require(model.file != nullptr, "only a model that was read from a file can be written");
    require(model.format->write != nullptr, "{} models cannot be written", model.format->name);
    Model original = model.format->read(model.file);
    const auto nodeCount = [](const Graph& graph) { return graph.nodes.size(); };
    require(std::ranges::equal(model.graphs, original.graphs, std::greater_equal(), nodeCount, nodeCount),
            "a model with removed nodes cannot be written");
    for (int graph = 0; graph < std::ssize(model.graphs); ++graph) {
        for (int index = 0; index < std::ssize(original.graphs[graph].nodes); ++index) {
            const Node& node = model.graphs[graph].nodes[index];
            if (!node.emulation && node.op != original.graphs[graph].nodes[index].op)
                fail("node {} has been replaced, and cannot be written", layerLabel(model, {graph, index}));
        }
    }
    return original;
}

} // namespace

std::string writeModel(const Model& model, const Cut& cut, const Disguise& disguise)
{
    const Model original = originalOf(model);
    return model.format->write({model, original, &cut, disguise});
}

std::string writeModel(const Model& model)
{
    const Model original = originalOf(model);
    return model.format->write({model, original});
}

void saveModel(const Model& model, const Path& path, std::int64_t largestInside)
{
    const Model original = originalOf(model);
    std::int64_t weights = 0;
    for (const Graph& graph : model.graphs) {
        for (const TensorInfo& tensor : graph.tensors)
            weights = checkedSum(weights, tensor.constant ? tensor.byteSize() : 0);
    }
    // TFLite's external buffers are read, but never written.
    if (weights <= largestInside || !model.format->weightFiles || model.format == &tfLiteFormat || isCSource(path)) {
        writeFile(path, modelFileContents(path, model.format->write({model, original}), model));
        return;
    }

    const Path weightFile = Path(path) += ".data";
    std::string bytes;
    const auto writeWeights = [&](const auto& write) {
        std::int64_t size = 0;
        const auto add = [&](std::string_view part) {
            // Runtimes map weights into memory if they start on a page.
            constexpr std::int64_t page = 4096;
            const std::int64_t offset = roundUp(size, page);
            write(std::string(offset - size, '\0'));
            write(part);
            size = offset + std::ssize(part);
            return static_cast<std::uint64_t>(offset);
        };
        bytes = model.format->write({model, original, nullptr, {}, add, pathText(weightFile.filename())});
    };
    writeFilesInParts({{weightFile, writeWeights}, {path, [&](const auto& write) { write(bytes); }}});
}

Disguise scrambling(const ModelPtr& model)
{
    return {true, [model](TensorId id, const Tensor& stored) {
                return isWeight(*model, id, stored)
                           ? noiseLike(stored, (static_cast<std::uint32_t>(id.graph) << 20) + id.tensor)
                           : stored;
            }};
}

} // namespace layerscope
