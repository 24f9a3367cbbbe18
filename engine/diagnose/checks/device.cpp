#include "engine/compare/alignment.h"
#include "engine/compare/replay.h"
#include "engine/diagnose/diagnoses.h"
#include "engine/diagnose/thresholds.h"
#include "engine/precision/roles.h"
#include "model/base/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <ranges>

namespace layerscope {
namespace {

/// Whether the trace has everything that the layer reads, or else drift from earlier layers is in its error.
bool isFedByDevice(const Measurements& measurements, const Row& row)
{
    const ComparisonPlan& plan = measurements.plan;
    return std::ranges::all_of(plan.operatorOf(row).inputs, [&](int input) {
        if (input == noIndex || plan.subject.isFixed[input] || plan.graph().tensors[input].producer == noIndex)
            return true;
        const Tensors& device = measurements.first().values;
        const bool isStructural = !holdsReals(measurements.first().replayed[input]);
        return isStructural || device[input] || device[codesBehind(plan.graph(), input)];
    });
}

double departureLimitDb(const Measurements& measurements)
{
    std::vector<double> figures;
    for (const RowTally& tally : measurements.tally.rows) {
        if (const ErrorSums own = sumOf(tally.own); own.noise > 0 && own.signal > 0)
            figures.push_back(own.sqnrDb());
    }
    std::ranges::sort(figures);
    // A few figures may all be of faulty layers, the others being exact.
    const bool hasTypical = figures.size() > thresholds::mostDepartures;
    return hasTypical ? std::clamp(figures[figures.size() / 2] - thresholds::outlierDb, thresholds::alwaysDepartsDb,
                                   thresholds::neverDepartsDb)
                      : thresholds::explainedDb;
}

/// The error that a correct kernel may have, if the device holds the tensor as the model does.
std::optional<double> tolerance(const Measurements& measurements, const Row& row)
{
    const Tensor& value = measurements.first().values[row.output.measured];
    const Storage& storage = measurements.plan.subject.storage[row.output.measured];
    if (!storage.hasSteps() || storageOf(value) != storage || !isFedByDevice(measurements, row))
        return {};
    return storage.quantization->scale() *
           ((bitsOf(storage.type) > 8 ? thresholds::toleratedWideSteps : thresholds::toleratedSteps) + 0.5);
}

/// For each tensor, whether it leads to an output of the model or to its state.
std::vector<bool> findReadTensors(const Graph& graph)
{
    std::vector<bool> isRead(graph.tensors.size());
    const auto markAsRead = [&](const std::vector<int>& tensors) {
        for (const int tensor : tensors) {
            if (tensor != noIndex)
                isRead[tensor] = true;
        }
    };
    markAsRead(graph.outputs);
    for (const int index : graph.order | std::views::reverse) {
        const Node& node = graph.nodes[index];
        if (node.outputs.empty() || !node.subgraphs.empty() ||
            std::ranges::any_of(node.outputs, [&](int output) { return output != noIndex && isRead[output]; }))
            markAsRead(node.operands());
    }
    return isRead;
}

bool hasIntegerWeights(const Graph& graph, int node)
{
    return std::ranges::any_of(graph.nodes[node].inputs, [&](int input) {
        if (input == noIndex)
            return false;
        const TensorInfo& codes = graph.tensors[codesBehind(graph, input)];
        return codes.constant && isInteger(codes.type) && bitsOf(codes.type) <= 8 && codes.shape &&
               codes.shape->size() > 1;
    });
}

/// The roundings of the layers inside a branch or a loop add up, and a trace shows only the result.
bool runsQuantizedLayers(const ComparisonPlan& plan, const Row& row)
{
    return std::ranges::any_of(plan.rows, [&](const Row& inner) {
        return std::ranges::count(plan.inlining().bodies[plan.graphOf(inner)].callers, plan.layerOf(row).node) > 0 &&
               hasIntegerWeights(plan.graph(), plan.layerOf(inner).node);
    });
}

/// A layer between floats whose weights are integers may round its input to 8 bits, and each runtime does that in its
/// own way or not at all. Gives the noise that one symmetric scale would make, or 0 for another layer.
double inputRoundingNoise(const Measurements& measurements, const Row& row, PassRunner& inFloat)
{
    const ComparisonPlan& plan = measurements.plan;
    const Observation& observation = measurements.first();
    const int node = plan.layerOf(row).node;
    const int measured = row.output.measured;
    const std::vector<int>& inputs = plan.graph().nodes[node].inputs;
    if (!isFloat(observation.replayed[measured].type()) || !hasIntegerWeights(plan.graph(), node))
        return 0;
    Pass exact{.values = observation.replayed};
    Pass rounded = exact;
    for (const int input : inputs) {
        if (input == noIndex || plan.subject.isFixed[input] || !holdsReals(exact.values[input]) ||
            plan.subject.storage[codesBehind(plan.graph(), input)].hasSteps())
            continue;
        const Tensor real = realValues(exact.values[input]);
        const double reach = extremesOf(real).reach();
        rounded.values[input] = restored(
            store(real, storageCovering({-reach, reach}, ElementType::Int8, Symmetry::Symmetric), Ties::ToEven));
    }
    inFloat.runNode(node, exact);
    inFloat.runNode(node, rounded);
    const int output = row.output.tensor;
    return exact.failure || rounded.failure || !exact.values[output]
               ? 0
               : errorBetween(realValues(exact.values[output]), realValues(rounded.values[output])).noise;
}

std::vector<std::size_t> departingRows(const Measurements& measurements, const Progress& progress)
{
    const ComparisonPlan& plan = measurements.plan;
    const double limitDb = departureLimitDb(measurements);
    const std::vector<bool> isRead = findReadTensors(plan.graph());
    PassRunner inFloat(plan.reference, progress.stop);
    const auto departs = [&](const Row& row, const ErrorSums& own) {
        if (const std::optional<double> allowed = tolerance(measurements, row))
            return own.maxAbs > *allowed;
        if (!(own.sqnrDb() < limitDb))
            return false;
        if (!isFedByDevice(measurements, row) || runsQuantizedLayers(plan, row))
            return own.sqnrDb() < thresholds::alwaysDepartsDb;
        return own.noise > thresholds::toleratedInputNoise * inputRoundingNoise(measurements, row, inFloat);
    };
    std::vector<std::size_t> rows;
    for (std::size_t index = 0; index < plan.rows.size(); ++index) {
        const Row& row = plan.rows[index];
        if (isRead[row.output.measured] && departs(row, sumOf(measurements.tally.rows[index].own)))
            rows.push_back(index);
    }
    return rows;
}

struct Cause {
    std::string kind = "device";
    std::string evidence;
    std::string remedy = "Run this node on the CPU to confirm it, and send the vendor this node with its inputs.";
};

std::optional<Cause> transposition(const Tensor& expected, const Tensor& device)
{
    const std::size_t rank = expected.rank();
    const double neededDb =
        std::max(thresholds::explainedDb, errorBetween(expected, device).sqnrDb() + thresholds::clearlyBetterDb);
    for (std::size_t first = 0; first < rank; ++first) {
        for (std::size_t second = 0; second < rank; ++second) {
            const Permutation order = movingOneAxis(rank, first, second);
            if (first != second &&
                errorBetween(aligned(expected, order, device.shape()), device).sqnrDb() >= neededDb) {
                return Cause{
                    "device-layout",
                    fmt::format(" Its values are right, but with the axes in the order {}.", fmt::join(order, ", ")),
                    "Dump the tensor in the model's layout, or name its layout in trace.json."};
            }
        }
    }
    return {};
}

std::optional<Cause> channelFactors(const Tensor& expected, const Tensor& device, const Interval& range, int axis)
{
    // Values that either side clamped say nothing about a factor.
    Tensor wanted = expected.clone();
    Tensor found = device.clone();
    const std::span<float> wantedValues = wanted.writable<float>();
    const std::span<float> foundValues = found.writable<float>();
    const double margin = std::isfinite(range.width()) ? range.width() / 1000 : 0;
    for (std::size_t element = 0; element < foundValues.size(); ++element) {
        const auto [low, high] = std::minmax({wantedValues[element], foundValues[element]});
        if (high >= range.highest - margin || low <= range.lowest + margin)
            wantedValues[element] = foundValues[element] = 0;
    }
    const PartSums channels = errorsAlong(wanted, found, axis);
    Interval gains;
    double residual = 0;
    for (const ErrorSums& channel : channels) {
        residual += channel.energy - (channel.signal > 0 ? channel.product * channel.gain() : 0);
        if (channel.signal > 0)
            gains.include({channel.gain(), channel.gain()});
    }
    const bool hasEnoughValues = channels.front().count >= thresholds::leastValuesForAFactor;
    if (!hasEnoughValues || gains.empty() ||
        residual * std::pow(10, thresholds::outlierDb / 10) > sumOf(channels).noise)
        return {};
    const bool isUniform = gains.width() < gains.reach() / 20;
    return Cause{"device-scale",
                 isUniform ? fmt::format(" Its values are {:.3g} times the right ones.", sumOf(channels).gain())
                           : fmt::format(" Each channel is off by a factor of its own, in {}.", intervalText(gains)),
                 "Check the scales that the device, or the code that dumps its tensors, applies to this layer."};
}

Cause causeOf(const Measurements& measurements, std::size_t index)
{
    const Row& row = measurements.plan.rows[index];
    const RowTally& tally = measurements.tally.rows[index];
    const Tensor expected = realValues(measurements.first().replayed[row.output.measured]);
    const Tensor device = realValues(measurements.first().values[row.output.measured]).reshaped(expected.shape());
    const Interval range = measurements.plan.subject.storage[row.output.measured].range();
    if (std::optional<Cause> cause = transposition(expected, device))
        return *cause;
    if (std::optional<Cause> cause = channelFactors(expected, device, range, tally.channelAxis))
        return *cause;
    const double allowed = tolerance(measurements, row).value_or(sumOf(tally.own).maxAbs / 10);
    std::vector<std::size_t> channels;
    for (std::size_t channel = 0; channel < tally.own.size(); ++channel) {
        if (tally.own[channel].maxAbs > allowed)
            channels.push_back(channel);
    }
    const bool areFew = !channels.empty() && channels.size() * 4 <= tally.own.size();
    return {.evidence = areFew ? fmt::format(" That is so only in {}.", channelsText(channels)) : ""};
}

bool readsUntracedInput(const Measurements& measurements, const Row& row)
{
    return std::ranges::any_of(measurements.plan.operatorOf(row).inputs, [&](int input) {
        return std::ranges::count(measurements.plan.graph().inputs, input) > 0 && !measurements.first().values[input];
    });
}

std::optional<Finding> uncheckedLayers(const Measurements& measurements)
{
    const ComparisonPlan& plan = measurements.plan;
    const std::set<int> unknown = fedByUnknownInputs(plan, measurements.first().values);
    const auto isUnchecked = [&](const Row& row) { return unknown.contains(row.output.measured); };
    const std::int64_t unchecked = std::ranges::count_if(plan.rows, isUnchecked);
    if (unchecked == 0)
        return std::nullopt;
    return Finding{.severity = Severity::Warning,
                   .kind = "other-input",
                   .title = "The first layers were not checked",
                   .message =
                       fmt::format("The trace lacks the input \"{}\" and none was given, which leaves {} "
                                   "unchecked. The engine starts from the trace's first tensors.",
                                   tensorLabel(plan.graph(), plan.unknownInputs.front()), plural(unchecked, "tensor")),
                   .remedy = "Choose the input that the device was given."};
}

Finding departure(const Measurements& measurements, std::size_t index, bool isFirst)
{
    const ComparisonPlan& plan = measurements.plan;
    const Row& row = plan.rows[index];
    const RowTally& tally = measurements.tally.rows[index];
    const ErrorSums own = sumOf(tally.own);
    const int node = plan.layerOf(row).node;
    const Cause cause = causeOf(measurements, index);
    const bool isIsolated = isFedByDevice(measurements, row);
    const std::string size =
        tally.step ? plural(std::llround(own.maxAbs / *tally.step), "step") : numberText(own.maxAbs);
    std::string message = fmt::format("Run here on the device's own {}, {} differs from the device by up to {} ({}).{}",
                                      isIsolated ? "inputs" : "nearest earlier tensors", plan.labelOf(node), size,
                                      decibelText(own.sqnrDb()), cause.evidence);
    if (!isIsolated)
        message += " The trace lacks its inputs, so the fault may be in a layer before it.";
    const bool mayBeTheInput = cause.kind == "device" && readsUntracedInput(measurements, row);
    if (mayBeTheInput)
        message += " It reads the model's input, which the trace lacks.";
    return {.severity = Severity::Error,
            .kind = cause.kind,
            .node = node,
            .tensor = row.output.measured,
            .title = fmt::format("The device {} {} {}{}", isFirst ? "first departs" : "departs again",
                                 isIsolated ? "at" : "at or before", plan.numberOf(node),
                                 mayBeTheInput ? ", or the trace is of another input" : ""),
            .message = message,
            .remedy =
                mayBeTheInput ? "Add the input to the trace, or check that it is the one given here." : cause.remedy,
            .view = BestView::Scatter};
}

std::optional<Finding> otherInput(const Measurements& measurements)
{
    const Observation& observation = measurements.first();
    for (const int input : measurements.plan.graph().inputs) {
        if (!observation.values[input] || !observation.replayed[input])
            continue;
        const double db =
            errorBetween(realValues(observation.replayed[input]), realValues(observation.values[input])).sqnrDb();
        if (db < thresholds::explainedDb) {
            return Finding{.severity = Severity::Error,
                           .kind = "other-input",
                           .tensor = input,
                           .title = "The trace is of another input",
                           .message =
                               fmt::format("Its input agrees with {} to only {}. Own errors still hold, since they "
                                           "start from the device's tensors; total errors mean nothing.",
                                           observation.sample.name, decibelText(db)),
                           .remedy = "Give the input that the device was given.",
                           .view = BestView::Values};
        }
    }
    return {};
}

/// The values that a re-run with this arithmetic gets other than the device, and those that it compares.
std::pair<std::int64_t, std::int64_t> mismatches(const Measurements& measurements, const Arithmetic& arithmetic,
                                                 const Progress& progress)
{
    const ComparisonPlan& plan = measurements.plan;
    const Observation& observation = measurements.first();
    Edits edits = plan.subject;
    edits.execution.arithmetic = arithmetic;
    PassRunner runner(std::move(edits), progress.stop);
    const Tensors replayed = replayValues(plan, runner, observation.sample, observation.values).replayed;
    std::pair<std::int64_t, std::int64_t> counts;
    for (const Row& row : plan.rows) {
        const int measured = row.output.measured;
        if (plan.graphOf(row) != 0 || !replayed[measured] || !observation.replayed[measured] ||
            !tolerance(measurements, row))
            continue;
        counts.first += differingElements(replayed[measured], observation.values[measured]);
        counts.second += replayed[measured].count();
    }
    return counts;
}

/// Names only the choices that make a difference to this model: one without fixed-point layers has no rounding to tell.
std::optional<Finding> fittingArithmetic(const Measurements& measurements, const Progress& progress)
{
    constexpr std::array<Arithmetic, 4> known{{{},
                                               {.rounding = Rounding::Single},
                                               {.saturatePairs = true},
                                               {.rounding = Rounding::Single, .saturatePairs = true}}};
    std::vector<std::pair<std::int64_t, std::int64_t>> counts;
    for (const Arithmetic& arithmetic : known)
        counts.push_back(mismatches(measurements, arithmetic, progress));
    const auto best = static_cast<std::size_t>(std::ranges::min_element(counts) - counts.begin());
    const Arithmetic& fitting = known[best];
    const Arithmetic& used = measurements.plan.subject.execution.arithmetic;
    const bool isSingle = fitting.rounding == Rounding::Single;
    const bool tellsRounding = counts[best] != counts[best ^ 1U];
    const bool tellsPairs = counts[best] != counts[best ^ 2U] && (fitting.saturatePairs || used.saturatePairs);
    if (!tellsRounding && !tellsPairs)
        return {};

    std::vector<std::string_view> traits;
    std::vector<std::string_view> changes;
    if (tellsRounding)
        traits.emplace_back(isSingle ? "single rounding" : "double rounding");
    if (tellsPairs)
        traits.emplace_back(fitting.saturatePairs ? "pairs of products saturating at 16 bits"
                                                  : "sums that do not saturate");
    if (tellsRounding && fitting.rounding != used.rounding)
        changes.emplace_back(isSingle ? "use --rounding single" : "use --rounding double");
    if (tellsPairs && fitting.saturatePairs != used.saturatePairs)
        changes.emplace_back(fitting.saturatePairs ? "use --saturate-pairs" : "leave out --saturate-pairs");

    const std::string name = fmt::format("{}", fmt::join(traits, " with "));
    const std::string_view example = isSingle ? ", as in XNNPACK" : ", as in TensorFlow Lite's reference kernels";
    Finding finding{.kind = "arithmetic", .title = "The device fits " + name};
    finding.message = fmt::format("With {}{}, {} of {} values differ when each layer is run on the device's inputs.",
                                  name, tellsPairs ? "" : example, counts[best].first, counts[best].second);
    if (best != 0)
        finding.message += fmt::format(" With the default arithmetic, {} do.", counts.front().first);
    if (!changes.empty())
        finding.remedy = fmt::format("To follow the device more closely, {}.", fmt::join(changes, " and "));
    return finding;
}

} // namespace

Findings checkDevice(const Measurements& measurements, const Progress& progress)
{

    Findings findings;
    if (std::optional<Finding> finding = otherInput(measurements))
        findings.push_back(std::move(*finding));
    if (std::optional<Finding> finding = uncheckedLayers(measurements))
        findings.push_back(std::move(*finding));
    const std::vector<std::size_t> rows = departingRows(measurements, progress);
    for (const std::size_t row : std::span(rows).first(std::min(rows.size(), thresholds::mostDepartures)))
        findings.push_back(departure(measurements, row, row == rows.front()));

    const auto isCompared = [](const RowTally& tally) { return !tally.own.empty(); };
    const auto compared = static_cast<std::size_t>(std::ranges::count_if(measurements.tally.rows, isCompared));
    if (rows.size() > thresholds::mostDepartures && rows.size() * 2 > compared && findings.back().kind == "device") {
        return {{.severity = Severity::Error,
                 .kind = "other-model",
                 .node = measurements.plan.layerOf(measurements.plan.rows[rows.front()]).node,
                 .title = "The trace seems to be of another model",
                 .message = fmt::format("{} of its {} tensors differ from what their layers make of the trace's own "
                                        "inputs, which no single faulty kernel explains.",
                                        rows.size(), compared),
                 .remedy = "Check that the device ran this very file, and that the dump's files are named after the "
                           "right tensors."}};
    }
    if (std::optional<Finding> finding = fittingArithmetic(measurements, progress))
        findings.push_back(std::move(*finding));
    return findings;
}

} // namespace layerscope
