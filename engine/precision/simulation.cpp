#include "engine/precision/simulation.h"

#include "engine/precision/block_quantization.h"
#include "engine/precision/pass_runner.h"
#include "engine/precision/roles.h"
#include "model/base/text.h"

#include <algorithm>
#include <limits>

namespace layerscope {
namespace {

/// Removes `word` from the start of `text`, if it is there.
bool take(std::string_view& text, std::string_view word)
{
    if (!text.starts_with(word))
        return false;
    text.remove_prefix(word.size());
    return true;
}

void takeIntegerOptions(std::string_view& text, Scheme& scheme)
{
    if (take(text, "-symmetric"))
        scheme.symmetry = Symmetry::Symmetric;
    else if (take(text, "-asymmetric"))
        scheme.symmetry = Symmetry::Asymmetric;
    else if (take(text, "-power-of-two"))
        scheme.symmetry = Symmetry::PowerOfTwo;
    scheme.perChannel = take(text, "-per-channel") || !take(text, "-per-tensor");
}

void takeBlockOptions(std::string_view& text, Scheme& scheme)
{
    constexpr std::int64_t usualBlock = 32;
    scheme = {.type = ElementType::UInt4,
              .symmetry = Symmetry::Symmetric,
              .activations = Activations::Float,
              .blockSize = usualBlock};
    if (!take(text, "-symmetric") && take(text, "-asymmetric"))
        scheme.symmetry = Symmetry::Asymmetric;
    if (std::string_view size = text; take(size, "-block-") && parseInteger(size).value_or(0) > 1) {
        scheme.blockSize =
            std::min<std::int64_t>(parseInteger(size).value_or(0), std::numeric_limits<std::int32_t>::max());
        text = {};
    }
}

/// Calls `visit(tensor, values)` for the computed float tensors of each usable input.
/// Returns the values of the last run.
Tensors forEachActivation(PassRunner& runner, const InputSet& inputs, const Progress& progress,
                          const std::function<void(int, const Tensor&)>& visit)
{
    Tensors values(runner.edits().storage.size());
    for (std::size_t index = 0; index < inputs.names.size(); ++index) {
        progress.report("Calibrating", static_cast<double>(index) / static_cast<double>(inputs.names.size()));
        // An input that cannot be read is named when the errors are measured.
        const Result<Sample> sample = attempt([&] { return inputs.load(index); });
        if (!sample)
            continue;
        const Edits& edits = runner.edits();
        const auto visitAll = [&](const std::vector<int>& tensors, const Tensors& from) {
            for (const int tensor : tensors) {
                if (tensor != noIndex && from[tensor].type() == ElementType::Float32 && !edits.isFixed[tensor])
                    visit(tensor, from[tensor]);
            }
        };
        const auto afterNode = [&](int node, Pass& pass) { visitAll(edits.graph().nodes[node].outputs, pass.values); };
        values = runner.run(*sample, {afterNode}).values;
        visitAll(edits.graph().inputs, values);
    }
    return values;
}

/// The values that follow from constants alone, such as weights that a node transposes.
Tensors fixedValues(const Edits& edits, const Progress& progress)
{
    PassRunner runner(edits, progress.stop);
    Pass pass{Tensors(edits.storage.size())};
    for (const int node : edits.graph().order) {
        pass.place = {{0, edits.inlining->graphOf(node)}};
        if (const int output = edits.graph().nodes[node].output(); output != noIndex && edits.isFixed[output])
            runner.runNode(node, pass);
    }
    return std::move(pass.values);
}

void narrowRanges(std::map<int, Interval>& ranges, PassRunner& runner, const Scheme& scheme, const InputSet& inputs,
                  const Progress& progress)
{
    std::map<int, RangeChooser> choosers;
    for (const auto& [tensor, range] : ranges) {
        if (!range.empty())
            choosers.emplace(tensor, range);
    }
    forEachActivation(runner, inputs, progress, [&](int tensor, const Tensor& value) {
        if (const auto chooser = choosers.find(tensor); chooser != choosers.end())
            chooser->second.add(value);
    });
    for (const auto& [tensor, chooser] : choosers) {
        ranges[tensor] = scheme.calibration == Calibration::Percentile
                             ? chooser.byPercentile()
                             : chooser.byLeastSquares(scheme.type, scheme.symmetry);
    }
}

/// A converter folds an activation or a batch normalization into the layer before, which then rounds once.
bool isFoldedIntoItsReader(const Graph& graph, int tensor)
{
    const TensorInfo& info = graph.tensors[tensor];
    if (info.producer == noIndex || info.consumers.size() != 1 || std::ranges::count(graph.outputs, tensor) > 0)
        return false;
    const Node& reader = graph.nodes[info.consumers.front()];
    return roleOf(reader) == Role::Clamps || reader.facts.kind == OpKind::BatchNormalization;
}

void quantizeActivations(Edits& edits, const std::map<int, Interval>& ranges, const Scheme& scheme)
{
    const Graph& graph = edits.graph();
    for (const auto& [tensor, range] : ranges) {
        if (!isFoldedIntoItsReader(graph, tensor))
            edits.storage[tensor] = storageCovering(range, scheme.type, scheme.symmetry);
    }
    for (const int index : graph.order) {
        const Node& node = graph.nodes[index];
        if (roleOf(node) != Role::Moves || node.input(0) == noIndex || edits.storage[node.input(0)].isExact())
            continue;
        for (const int output : node.outputs) {
            if (ranges.contains(output))
                edits.storage[output] = edits.storage[node.input(0)];
        }
    }
}

Weights simulatedWeights(Weights weights, const Scheme& scheme)
{
    if (scheme.blockSize > 0) {
        const int last = static_cast<int>(weights.values.rank()) - 1;
        weights.values = quantizeBlocks(weights.values, {scheme.type, weights.channelAxis == last ? last - 1 : last,
                                                         scheme.blockSize, scheme.symmetry == Symmetry::Symmetric});
    } else if (isInteger(scheme.type)) {
        const auto axis = scheme.perChannel ? std::optional(weights.channelAxis) : std::nullopt;
        weights.values = quantizeWeights(weights.values, scheme.type, scheme.symmetry, axis);
    } else {
        const Storage storage{.type = scheme.type, .truncates = scheme.truncates};
        weights.values = store(weights.values, storage, Ties::ToEven);
        weights.bias = store(weights.bias, storage, Ties::ToEven);
    }
    return weights;
}

} // namespace

Scheme parseScheme(std::string_view text)
{
    std::string_view rest = text;
    Scheme scheme;
    if (take(rest, "int8")) {
        if (take(rest, "-dynamic"))
            scheme.activations = Activations::Dynamic;
        else if (take(rest, "-weights"))
            scheme.activations = Activations::Float;
        takeIntegerOptions(rest, scheme);
    } else if (take(rest, "int4")) {
        takeBlockOptions(rest, scheme);
    } else if (take(rest, "int16")) {
        scheme = {.type = ElementType::Int16, .symmetry = Symmetry::Symmetric};
        takeIntegerOptions(rest, scheme);
    } else if (take(rest, "float16")) {
        scheme = {.type = ElementType::Float16, .halfAccumulators = take(rest, "-accumulate")};
    } else if (take(rest, "bfloat16")) {
        scheme = {.type = ElementType::BFloat16, .truncates = take(rest, "-truncate")};
    }
    require(rest.empty() && !text.empty(),
            "cannot simulate \"{}\": expected float16, float16-accumulate, bfloat16 or bfloat16-truncate; int8, "
            "int8-dynamic, int8-weights or int16, with an optional -symmetric, -asymmetric or -power-of-two and an "
            "optional -per-tensor; or int4, with an optional -asymmetric and an optional block size such as -block-64",
            text);
    return scheme;
}

Calibrated calibrate(const Edits& floatEdits, const Scheme& scheme, const InputSet& inputs, const Progress& progress)
{
    PassRunner runner(floatEdits, progress.stop);
    std::map<int, Interval> ranges;
    Tensors values = forEachActivation(
        runner, inputs, progress, [&](int tensor, const Tensor& value) { ranges[tensor].include(extremesOf(value)); });
    require(!ranges.empty(), "nothing could be calibrated: no input can be read, or the model has no float values");
    if (isInteger(scheme.type) && scheme.calibration != Calibration::MinMax)
        narrowRanges(ranges, runner, scheme, inputs, progress);
    return {std::move(ranges), std::move(values)};
}

Edits simulate(const Edits& shipped, const Scheme& scheme, const InputSet& inputs, const Progress& progress)
{
    Edits edits = inFloat(shipped);
    const bool hasRanges = scheme.activations == Activations::Rounded;
    const auto [ranges, values] =
        hasRanges ? calibrate(edits, scheme, inputs, progress) : Calibrated{{}, fixedValues(edits, progress)};
    if (isInteger(scheme.type)) {
        quantizeActivations(edits, ranges, scheme);
    } else {
        for (const auto& [tensor, range] : ranges)
            edits.storage[tensor] = {.type = scheme.type, .truncates = scheme.truncates};
    }
    for (const int node : edits.graph().order) {
        const std::optional<Weights> weights = realWeights(edits, values, node);
        if (!weights || (scheme.blockSize > 0 && edits.graph().nodes[node].facts.kind != OpKind::MatrixProduct))
            continue;
        edits.setWeights(node, simulatedWeights(*weights, scheme));
        if (scheme.activations == Activations::Dynamic)
            edits.roundsData.insert(node);
    }
    require(hasRanges || !edits.weights.empty(), "the model has no {} with constant weights to quantize",
            scheme.blockSize > 0 ? "matrix product" : "convolution or matrix product");
    edits.execution.arithmetic.halfAccumulators = scheme.halfAccumulators;
    return edits;
}

} // namespace layerscope
