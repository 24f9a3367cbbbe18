#include "engine/diagnose/diagnoses.h"

#include "engine/diagnose/thresholds.h"
#include "engine/precision/roles.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

namespace layerscope {
namespace {

struct Check {
    Findings (*run)(const Measurements&, const Progress&);
    /// The comparisons that it has something to say about; all of them if there are none.
    std::vector<ComparisonKind> kinds;
};

/// In the order of their findings. An error of the input explains all that follows from it.
std::vector<Check> checks()
{
    using enum ComparisonKind;
    return {{checkInputRange},
            {checkInputForm, {ReferenceModel, Device}},
            {checkNonFinite},
            {checkDumps, {TwoDumps}},
            {checkDevice, {Device, TwoDumps}},
            {checkBiasOverflow},
            {checkFlattenedChannels},
            {checkPairSaturation, {FloatShadow, ReferenceModel, Device, TwoDumps}}};
}

/// The first that answers names the cause.
constexpr std::array explanations = {
    // clang-format off
    explainBiasOverflow,
    explainWeightScale,
    explainFlattenedChannels,
    explainWeights,
    explainConcatRange,
    explainClipping,
    explainCoarseScale,
    explainRounding,
    // clang-format on
};

bool isError(const Finding& finding)
{
    return finding.severity == Severity::Error;
}

/// A pool that shares its scale with the layer before it shows that layer's fault.
int ownerOfScale(const ComparisonPlan& plan, const Row& row)
{
    const int first = tensorsSharingScale(plan.subject, plan.layers, row.output.measured).front();
    const int producer = plan.graph().tensors[first].producer;
    return producer == noIndex ? plan.layerOf(row).node : plan.layers.of(producer).node;
}

std::optional<Finding> explain(const Measurements& measurements, const Suspect& suspect)
{
    const ComparisonPlan& plan = measurements.plan;
    const Row& row = plan.rows[suspect.row];
    const SuspectLayer blamed{measurements,
                              suspect,
                              measurements.tally.rows[suspect.row],
                              plan.layerOf(row).node,
                              row.output.measured,
                              plan.subject.storage[row.output.measured]};
    for (const auto explanation : explanations) {
        if (std::optional<Finding> finding = explanation(blamed)) {
            finding->message += fmt::format(" Its own SQNR is {}, and it alone brings the output down to {}.",
                                            decibelText(suspect.ownDb), decibelText(suspect.soloDb));
            return finding;
        }
    }
    return {};
}

/// Runs each what-if once, and only a few of them.
class Trials {
public:
    Trials(const Measurements& measurements, const Progress& progress)
        : m_measurements(measurements), m_progress(progress), m_beforeDb(measurements.keptOutputDb())
    {
    }

    std::optional<double> beforeDb() const { return m_beforeDb; }

    /// " on 3 of the inputs", or nothing if trials use them all.
    std::string scopeText() const
    {
        const std::size_t used = m_measurements.observations.size();
        return used < m_measurements.tally.inputsUsed ? fmt::format(" on {} of the inputs", used) : "";
    }

    /// An error if the change cannot be made, and nothing if its effect is not known.
    Result<std::optional<double>> afterDb(const WhatIf& whatIf)
    {
        const std::string text = whatIf.text();
        if (const auto known = m_results.find(text); known != m_results.end())
            return known->second;
        if (m_results.size() == thresholds::mostTrials || !m_beforeDb)
            return {};
        m_progress.report("Trying remedies", static_cast<double>(m_results.size()) / thresholds::mostTrials);

        m_results[text] =
            attempt([&] { return m_measurements.keptOutputDb(m_measurements.subjectWith(whatIf), m_progress.stop); });
        throwIfCancelled(m_progress.stop);
        return m_results[text];
    }

private:
    const Measurements& m_measurements;
    const Progress& m_progress;
    std::optional<double> m_beforeDb;
    std::map<std::string, Result<std::optional<double>>> m_results;
};

bool isDamage(const Suspect& suspect, const Finding& finding, Trials& trials)
{
    if (suspect.scoreDb() < thresholds::damageDb && suspect.soloDb < thresholds::harmlessSoloDb)
        return true;
    const double beforeDb = trials.beforeDb().value_or(thresholds::cleanOutputDb);
    if (finding.severity != Severity::Warning || beforeDb >= thresholds::cleanOutputDb ||
        suspect.soloDb > beforeDb + thresholds::dominanceDb)
        return false;
    const Result<std::optional<double>> afterDb = trials.afterDb(finding.whatIf.value());
    return afterDb && *afterDb >= beforeDb + thresholds::provingGainDb;
}

Findings explainSuspects(const Measurements& measurements, std::span<const Suspect> suspects, Trials& trials)
{
    Findings findings;
    std::set<int> blamedScales;
    std::size_t notes = 0;
    for (const Suspect& suspect : suspects) {
        const int owner = ownerOfScale(measurements.plan, measurements.plan.rows[suspect.row]);
        std::optional<Finding> finding = explain(measurements, suspect);
        if (!finding || blamedScales.contains(owner))
            continue;
        finding->severity = isDamage(suspect, *finding, trials) ? Severity::Error : Severity::Note;
        if (finding->severity == Severity::Note &&
            (suspect.scoreDb() >= thresholds::noteworthyDb || ++notes > thresholds::mostNotes))
            continue;
        if (owner != finding->node && finding->kind != "concat-range")
            finding->message += fmt::format(" It takes its scale from {}.", measurements.plan.numberOf(owner));
        blamedScales.insert(owner);
        findings.push_back(std::move(*finding));
    }
    std::ranges::stable_sort(findings, {}, &Finding::severity);
    return findings;
}

/// Values that are too large pass from layer to layer, so of many that clip the earliest matters, not the worst.
void putEarliestClippingFirst(Findings& findings, const Layers& layers)
{
    const std::span errors(findings.begin(), std::ranges::find_if_not(findings, isError));
    if (errors.size() < thresholds::cascadeLength ||
        std::ranges::count(errors, "clipping", &Finding::kind) < std::ssize(errors))
        return;
    std::ranges::sort(errors, {}, [&](const Finding& finding) { return layers.indexOfNode[finding.node]; });
    errors.front().message +=
        fmt::format(" At least {} later layers clip too, so the input may be unlike those that the "
                    "model was calibrated on.",
                    errors.size() - 1);
}

/// Errors of one kind are mended together, since the output recovers only when the last of them is.
void joinRemedies(Findings& findings, const ComparisonPlan& plan)
{
    std::map<std::pair<std::string, Change>, std::vector<int>> nodes;
    const auto keyOf = [](const Finding& finding) { return std::pair(finding.kind, finding.whatIf.value().change); };
    for (const Finding& finding : findings) {
        if (isError(finding))
            nodes[keyOf(finding)].push_back(finding.node);
    }
    for (Finding& finding : findings) {
        if (!isError(finding))
            continue;
        WhatIf joined = plan.whatIf(keyOf(finding).second, nodes[keyOf(finding)]);
        std::ranges::sort(joined.nodes);
        finding.whatIf = joined;
    }
}

/// Says what each remedy gains, and withdraws one that cannot be tried.
void tryRemedies(Findings& findings, Trials& trials)
{
    for (Finding& finding : findings) {
        const WhatIf whatIf = finding.whatIf.value();
        const Result<std::optional<double>> afterDb = trials.afterDb(whatIf);
        if (!afterDb)
            finding.whatIf.reset();
        if (!afterDb || !*afterDb)
            continue;

        const std::string where = whatIf.nodes.size() > 1 ? " at " + nodesText(whatIf.nodes) : "";
        const std::string before = decibelText(*trials.beforeDb());
        const std::string after = decibelText(**afterDb) + trials.scopeText();
        finding.remedy += **afterDb >= *trials.beforeDb() + thresholds::worthwhileGainDb
                              ? fmt::format(" Trying it{} lifts the output from {} to {}.", where, before, after)
                              : fmt::format(" Trying it{} gains nothing here: {}, from {}.", where, after, before);
    }
}

/// For when no layer is an error: a sensitive model loses its output to small errors too.
std::optional<Finding> lostOutput(const Measurements& measurements, std::span<const Suspect> suspects)
{
    const double outputDb = measurements.tally.output.sqnrDb().value_or(thresholds::lostOutputDb);
    if (outputDb >= thresholds::lostOutputDb || suspects.empty() || measurements.isNoise)
        return {};
    const Suspect& costliest = *std::ranges::min_element(suspects, {}, &Suspect::soloDb);
    const Row& row = measurements.plan.rows[costliest.row];
    const int node = measurements.plan.layerOf(row).node;
    return Finding{.severity = Severity::Error,
                   .kind = "sensitive-model",
                   .node = node,
                   .tensor = row.output.measured,
                   .title = fmt::format("Small errors bring the output down to {}", decibelText(outputDb)),
                   .message = fmt::format(
                       "No one layer is poor enough to take the blame; their errors add up. The output is "
                       "measured before any final softmax or sigmoid. Of the suspects, {} costs most: its "
                       "own SQNR is {}, and it alone brings the output down to {}.",
                       measurements.plan.numberOf(node), decibelText(costliest.ownDb), decibelText(costliest.soloDb)),
                   .remedy = "Give the costliest layers more bits (mixed precision, --suggest), or train the model "
                             "with quantization."};
}

/// No model is calibrated for noise, so what it does with noise proves nothing.
void discountNoise(Findings& findings)
{
    for (Finding& finding : findings) {
        if (isError(finding)) {
            finding.severity = Severity::Warning;
            finding.message += " This was measured on noise; give a real input to confirm it.";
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

Findings diagnose(const Measurements& measurements, std::span<const Suspect> suspects, const Progress& progress)
{
    Findings findings;
    for (const Check& check : checks()) {
        if (!check.kinds.empty() && std::ranges::count(check.kinds, measurements.plan.kind) == 0)
            continue;
        progress.report("Diagnosing", 0);
        const bool isExplained = std::ranges::any_of(findings, isError);
        for (Finding& finding : check.run(measurements, progress)) {
            if (!isExplained || !isError(finding))
                findings.push_back(std::move(finding));
        }
    }
    if (std::ranges::none_of(findings, isError)) {
        Trials trials(measurements, progress);
        Findings measured = explainSuspects(measurements, suspects, trials);
        putEarliestClippingFirst(measured, measurements.plan.layers);
        joinRemedies(measured, measurements.plan);
        tryRemedies(measured, trials);
        std::erase_if(findings, [&](const Finding& suggested) {
            return std::ranges::any_of(measured, [&](const Finding& finding) {
                return finding.kind == suggested.kind && finding.node == suggested.node;
            });
        });
        findings.insert(findings.begin(), measured.begin(), measured.end());
    }
    if (std::ranges::none_of(findings, isError)) {
        if (std::optional<Finding> finding = lostOutput(measurements, suspects))
            findings.push_back(std::move(*finding));
    }
    if (traitsOf(measurements.plan.kind).isRecorded) {
        // What a device did stands whatever the input was, and cannot be done again with a change.
        for (Finding& finding : findings)
            finding.whatIf.reset();
    } else if (measurements.isNoise) {
        discountNoise(findings);
    }
    for (Finding& finding : findings)
        useTheFilesIndices(finding, measurements.plan);
    std::ranges::stable_sort(findings, {}, &Finding::severity);
    return findings;
}

} // namespace layerscope
