#include "engine/diagnose/diagnoses.h"
#include "engine/answers/answer_text.h"
#include "engine/diagnose/blame.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace layerscope {
namespace {

constexpr std::string_view onNoiseText = " This was measured on noise; give a real input to confirm it.";

struct Check {
    Findings (*run)(const Measurements&, const Progress&);
    /// The comparisons that it has something to say about; all of them if there are none.
    std::vector<ComparisonKind> kinds;
};

/// In the order of their findings. An error of the input explains all that follows from it.
std::vector<Check> checks()
{
    using enum ComparisonKind;
    return {{checkInputBuffer},
            {checkInputRange},
            {checkInputForm, {ReferenceModel, Device}},
            {checkTwin},
            {checkNonFinite},
            {checkDumps, {TwoDumps}},
            {checkDevice, {Device, TwoDumps}},
            {checkRuntimeDefects, {FloatShadow, ReferenceModel, Device, TwoDumps}},
            {checkBiasOverflow},
            {checkFlattenedChannels},
            {checkLossToSaturation, {FloatShadow, ReferenceModel}},
            {checkPairSaturation, {FloatShadow, ReferenceModel, Device, TwoDumps}},
            {checkShiftedPairSaturation, {FloatShadow, ReferenceModel}}};
}

/// The first that answers names the cause.
constexpr std::array explanations = {
    // clang-format off
    explainMissingOperator,
    explainMask,
    explainBiasOverflow,
    explainTable,
    explainFourBits,
    explainRoundedData,
    explainWeightScale,
    explainFlattenedChannels,
    explainWeights,
    explainConcatRange,
    explainClipping,
    explainCoarseScale,
    explainOutlyingChannels,
    explainRounding,
    // clang-format on
};

bool isError(const Finding& finding)
{
    return finding.severity == Severity::Error;
}

Findings runChecks(const Measurements& measurements, const Progress& progress)
{
    Findings findings;
    for (const Check& check : checks()) {
        if (!check.kinds.empty() && std::ranges::count(check.kinds, measurements.plan.kind) == 0)
            continue;
        progress.report("Diagnosing", 0);
        const bool isExplained = std::ranges::any_of(findings, isError);
        Findings found = check.run(measurements, progress);
        // What the file suggests need not be said where a device has shown it.
        const auto isShown = [&](const Finding& suggested) {
            return std::ranges::any_of(findings,
                                       [&](const Finding& one) { return isError(one) && one.kind == suggested.kind; });
        };
        std::erase_if(found, [&](const Finding& one) { return isError(one) ? isExplained : isShown(one); });
        findings.insert(findings.end(), found.begin(), found.end());
    }
    return findings;
}

/// For a loss that no layer can be blamed for, as when a trace has only the outputs.
Finding unexplainedLoss()
{
    return {.severity = Severity::Error,
            .kind = "answers-worse",
            .title = "The answers get worse",
            .message = "No layer that could be measured explains it.",
            .remedy = "Compare with a twin or a trace that has more of this model's tensors."};
}

/// What the layers' figures say, in place of what only the file suggested about the same layers.
void addMeasuredCauses(Findings& findings, const Measurements& measurements, std::span<const Suspect> suspects,
                       const Progress& progress)
{
    const auto range = std::ranges::find(findings, "input-range", &Finding::kind);
    const std::optional<Finding> inputRange = range == findings.end() ? std::nullopt : std::optional(*range);
    Findings measured;
    if (measurements.answers.isWorse())
        measured =
            suspects.empty() ? Findings{unexplainedLoss()} : blameForLoss(measurements, suspects, inputRange, progress);
    else if (!inputRange && !suspects.empty())
        measured = warnOfDamage(measurements, suspects, progress);

    std::erase_if(findings, [&](const Finding& suggested) {
        return suggested.node != noIndex && std::ranges::any_of(measured, [&](const Finding& finding) {
                   const NodeId id = measurements.plan.inlining().nodeIds[suggested.node];
                   return finding.kind == suggested.kind &&
                          (finding.node == suggested.node || std::ranges::count(finding.others, id) > 0);
               });
    });
    if (!measured.empty() && measured.front().severity != Severity::Note) {
        if (const std::string verdict = answerVerdictText(measurements.answers); !verdict.empty())
            measured.front().message += fmt::format(" {}", verdict);
        else if (measurements.inputs.isNoise)
            measured.front().message += onNoiseText;
    }
    // What is wrong with an input may be why a layer looks damaged.
    const auto pastInputs =
        std::ranges::find_if(findings, [](const Finding& one) { return !one.kind.starts_with("input-"); });
    findings.insert(pastInputs, measured.begin(), measured.end());
}

/// What the file alone suggests about several layers is one warning.
void joinAlike(Findings& findings, const ComparisonPlan& plan)
{
    const auto isOfALayer = [](const Finding& one) {
        return one.severity == Severity::Warning && !one.whatIf && one.node != noIndex && one.tensor == noIndex;
    };
    Findings joined;
    for (Finding& finding : findings) {
        const auto first = std::ranges::find_if(
            joined, [&](const Finding& other) { return other.kind == finding.kind && isOfALayer(other); });
        if (first == joined.end() || !isOfALayer(finding)) {
            joined.push_back(std::move(finding));
            continue;
        }
        if (first->others.empty())
            first->title += ", among other layers";
        first->others.push_back(plan.inlining().nodeIds[finding.node]);
    }
    findings = std::move(joined);
}

/// No model is calibrated for noise, so what it does with noise proves nothing.
void discountNoise(Findings& findings)
{
    for (Finding& finding : findings) {
        if (isError(finding)) {
            finding.severity = Severity::Warning;
            finding.message += onNoiseText;
        }
    }
}

void useTheFilesIndices(Finding& finding, const ComparisonPlan& plan)
{
    const Inlining& inlining = plan.inlining();
    const TensorId tensor = finding.tensor == noIndex ? TensorId() : inlining.tensorIds[finding.tensor];
    const NodeId node = finding.node == noIndex ? NodeId{tensor.graph} : inlining.nodeIds[finding.node];
    if (node.graph != 0 && node.node != noIndex) {
        finding.message += fmt::format(" It is node {} of subgraph {}, which {} runs.", node.node, node.graph,
                                       plan.labelOf(inlining.bodies[node.graph].callers.front()));
    }
    finding.graph = node.graph;
    finding.node = node.node;
    finding.tensor = tensor.graph == node.graph ? tensor.tensor : noIndex;
}

} // namespace

bool SuspectLayer::weightsAreToBlame() const
{
    return measurements.basis.storedWeights.contains(node) &&
           tally.weightNoise > tally.clippingNoise + tally.roundingNoise;
}

Finding SuspectLayer::finding(std::string kind, BestView view, Change change) const
{
    return {.kind = std::move(kind),
            .node = node,
            .tensor = measured,
            .view = view,
            .whatIf = measurements.plan.whatIf(change, {node})};
}

std::string channelsText(const std::vector<std::size_t>& channels)
{
    constexpr std::size_t mostNamed = 6;
    if (channels.size() == 1)
        return fmt::format("channel {}", channels.front());
    const std::span named = std::span(channels).first(std::min(channels.size() - 1, mostNamed));
    const std::size_t rest = channels.size() - named.size();
    return fmt::format("channels {} and {}", fmt::join(named, ", "),
                       rest == 1 ? std::to_string(channels.back()) : fmt::format("{} more", rest));
}

Finding explainSuspect(const Measurements& measurements, const Suspect& suspect)
{
    const ComparisonPlan& plan = measurements.plan;
    const Row& row = plan.rows[suspect.row];
    const SuspectLayer blamed{measurements,
                              suspect,
                              measurements.tally.rows[suspect.row],
                              plan.layerOf(row).node,
                              row.output.measured,
                              plan.subject.storage[row.output.measured]};
    std::optional<Finding> finding;
    for (const auto explanation : explanations)
        finding = finding ? finding : explanation(blamed);
    finding.value().message += fmt::format(
        " Its own SQNR is {}{}.", decibelText(suspect.ownDb),
        suspect.soloDb < flawlessDb ? ", and it alone brings the output down to " + decibelText(suspect.soloDb) : "");
    return *finding;
}

Findings diagnose(const Measurements& measurements, std::span<const Suspect> suspects, const Progress& progress)
{
    Findings findings = runChecks(measurements, progress);
    if (std::ranges::none_of(findings, isError))
        addMeasuredCauses(findings, measurements, suspects, progress);
    joinAlike(findings, measurements.plan);
    if (traitsOf(measurements.plan.kind).isRecorded) {
        // What a device did stands whatever the input was, and cannot be done again with a change.
        for (Finding& finding : findings)
            finding.whatIf.reset();
    } else if (measurements.inputs.isNoise) {
        discountNoise(findings);
    }
    for (Finding& finding : findings)
        useTheFilesIndices(finding, measurements.plan);
    std::ranges::stable_sort(findings, {}, &Finding::severity);
    return findings;
}

} // namespace layerscope
