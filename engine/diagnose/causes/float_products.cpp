#include "engine/diagnose/diagnoses.h"
#include "engine/diagnose/thresholds.h"
#include "engine/precision/roles.h"
#include "model/base/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

// Why a layer that rounds no tensor is inaccurate: its table or its weights have few bits, or it rounds its data
// inside.
namespace layerscope {
namespace {

/// What the layer gives from the reference's data when only its weights are rounded.
double dbOfWeightsAlone(const SuspectLayer& blamed, const Observation& observation, const Weights& stored)
{
    const ComparisonPlan& plan = blamed.measurements.plan;
    const Node& product = plan.subject.shadow->main().nodes[blamed.node];
    Tensors operands;
    for (const int input : product.inputs)
        operands.push_back(input == noIndex || operands.size() == product.facts.weights
                               ? Tensor()
                               : valueOrConstant(plan.subject.shadow->main(), observation.reference, input));
    operands.at(product.facts.weights) = realValues(stored.values);
    RecurrentState state;
    const Tensor result = Executor(plan.subject.shadow).run({0, blamed.node}, operands, state).outputs.front();
    return errorBetween(observation.reference[blamed.measured], result).sqnrDb();
}

} // namespace

std::optional<Finding> explainTable(const SuspectLayer& blamed)
{
    const Edits& subject = blamed.measurements.plan.subject;
    const Node& node = subject.graph().nodes[blamed.node];
    const bool looksUp = node.facts.kind == OpKind::Rearrange ||
                         (node.facts.kind == OpKind::OtherWeighted && node.facts.scales == OpScales::OfWeights);
    const auto isIndex = [&](int input) {
        return input == noIndex || subject.isFixed[input] ||
               (isInteger(subject.graph().tensors[input].type) && subject.storage[input].isExact() &&
                !subject.isUnitless[input]);
    };
    if (!looksUp || !std::ranges::all_of(node.inputs, isIndex) ||
        blamed.tally.weightNoise <= blamed.tally.clippingNoise + blamed.tally.roundingNoise)
        return {};
    Finding finding = blamed.finding("table", BestView::Scatter, Change::Float);
    finding.title = fmt::format("The table of {} loses accuracy", blamed.number());
    finding.message = "The rows that it looks up are stored in fewer bits than the reference's.";
    finding.remedy = "Leave the table out when you convert the model, or give it a scale for each row.";
    return finding;
}

std::optional<Finding> explainFourBits(const SuspectLayer& blamed)
{
    const auto original = blamed.measurements.basis.floatWeights.find(blamed.node);
    const std::optional<Weights> stored = blamed.measurements.storedWeightsOf(blamed.node);
    if (!stored || original == blamed.measurements.basis.floatWeights.end() || !stored->values.quantization() ||
        bitsOf(stored->values.type()) > 4 || !blamed.weightsAreToBlame())
        return {};
    const std::optional<ErrorFigures> error = blamed.measurements.weightErrorOf(blamed.node);
    if (!error || error->sqnrDb < thresholds::fourBitRoundingDb || storageOf(stored->values).hasSteps())
        return {};
    const std::int64_t blockSize = stored->values.quantization()->blockSize;
    Finding finding = blamed.finding("low-bit-weights", BestView::Scatter, Change::Float);
    finding.title = fmt::format("The 4-bit weights of {} lose most", blamed.number());
    finding.message = fmt::format("With a scale for {}, they agree with the reference's to {}.",
                                  blockSize > 0 ? fmt::format("each block of {}", blockSize) : "each channel",
                                  decibelText(error->sqnrDb));
    finding.remedy =
        "Give these weights more bits or smaller blocks, or let Repair raise the fewest products to float.";
    return finding;
}

std::optional<Finding> explainRoundedData(const SuspectLayer& blamed)
{
    const Measurements& measurements = blamed.measurements;
    const std::optional<Weights> stored = measurements.storedWeightsOf(blamed.node);
    if (!stored || !measurements.plan.subject.quantizesInRun(blamed.node))
        return {};
    const Observation& observation = measurements.firstWith(blamed.measured);
    const Node& product = measurements.plan.subject.shadow->main().nodes[blamed.node];
    const Tensor& data = observation.reference[product.input(product.facts.data)];
    const Result<double> weightsDb = attempt([&] { return dbOfWeightsAlone(blamed, observation, *stored); });
    if (!data || !weightsDb || *weightsDb < blamed.suspect.ownDb + thresholds::roundedDataDb)
        return {};

    const TensorInfo& dataInfo = measurements.plan.graph().tensors[product.input(product.facts.data)];
    const int axis = activationChannelAxis(measurements.plan.subject.model->format, dataInfo, data.rank());
    const bool isMatrix = product.facts.kind == OpKind::MatrixProduct;
    const auto [outlying, ratio] = outlyingChannels(
        channelReaches(data, isMatrix ? static_cast<int>(data.rank()) - 1 : axis), thresholds::outlyingDataChannel);
    Finding finding =
        blamed.finding(outlying.empty() ? "precision" : "outlier-channels", BestView::Channels, Change::Float);
    finding.message = "It rounds its input to 8 bits in each run.";
    if (*weightsDb < flawlessDb)
        finding.message += fmt::format(" With only its weights rounded it would have {}.", decibelText(*weightsDb));
    if (outlying.empty()) {
        finding.title = fmt::format("{} needs more precision", blamed.number());
        finding.remedy = "Keep this layer in float32.";
        return finding;
    }
    finding.title = fmt::format("A few large channels set the scale of the input of {}", blamed.number());
    finding.message += fmt::format(" The input's values in {} are up to {:.0f} times as large as the median channel's.",
                                   channelsText(outlying), ratio);
    finding.remedy = "Move the outliers into the weights, as SmoothQuant and Repair do, or keep this layer in float.";
    return finding;
}

} // namespace layerscope
