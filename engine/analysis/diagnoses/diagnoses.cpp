#include "engine/analysis/diagnoses/diagnoses.h"

#include "engine/precision/roles.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

namespace layerscope {
namespace {

/// In the order of their findings. An error of the input explains all that follows from it.
constexpr std::array checks = {
    // clang-format off
    checkInputRange,
    checkInputForm,
    checkNonFinite,
    checkDumps,
    checkDevice,
    checkBiasOverflow,
    checkFlattenedChannels,
    checkPairSaturation,
    // clang-format on
};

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

/// For the mean of a layer's own and solo SQNR.
constexpr double damageDb = 22;
constexpr double noteworthyDb = 28;
constexpr std::size_t mostNotes = 2;
/// Each costs a run.
constexpr std::size_t mostTrials = 4;
constexpr double worthwhileGainDb = 1;

/// A pool that shares its scale with the layer before it shows that layer's fault.
int ownerOfScale(const Study& study, const Row& row)
{
    const int first = tensorsSharingScale(study.subject, study.layers, row.output.measured).front();
    const int producer = study.graph().tensors[first].producer;
    return producer == noIndex ? study.layerOf(row).node : study.layers.of(producer).node;
}

std::optional<Finding> explain(const Examination& examination, const Suspect& suspect)
{
    const Study& study = examination.study;
    const Row& row = study.rows[suspect.row];
    const Accused accused{examination,
                          suspect,
                          examination.tally.rows[suspect.row],
                          study.layerOf(row).node,
                          row.output.measured,
                          study.subject.storage[row.output.measured]};
    for (const auto explanation : explanations) {
        if (std::optional<Finding> finding = explanation(accused)) {
            finding->message += fmt::format(" Its own SQNR is {}, and it alone brings the output down to {}.",
                                            decibelText(suspect.ownDb), decibelText(suspect.soloDb));
            return finding;
        }
    }
    return {};
}

Findings explainSuspects(const Examination& examination, std::span<const Suspect> suspects)
{
    Findings findings;
    std::set<int> blamedScales;
    std::size_t notes = 0;
    for (const Suspect& suspect : suspects) {
        const bool isDamage = suspect.scoreDb() < damageDb;
        if (!isDamage && (suspect.scoreDb() >= noteworthyDb || notes == mostNotes))
            continue;
        std::optional<Finding> finding = explain(examination, suspect);
        const int owner = ownerOfScale(examination.study, examination.study.rows[suspect.row]);
        if (!finding || !blamedScales.insert(owner).second)
            continue;
        finding->severity = isDamage ? Severity::Error : Severity::Note;
        notes += isDamage ? 0 : 1;
        findings.push_back(std::move(*finding));
    }
    return findings;
}

/// Errors of one kind are mended together, since the output recovers only when the last of them is.
void joinRemedies(Findings& findings)
{
    std::map<std::pair<std::string, Change>, std::vector<int>> nodes;
    const auto keyOf = [](const Finding& finding) {
        return std::pair(finding.kind, parseWhatIf(finding.whatIf).change);
    };
    for (const Finding& finding : findings) {
        if (finding.severity == Severity::Error)
            nodes[keyOf(finding)].push_back(finding.node);
    }
    for (Finding& finding : findings) {
        if (finding.severity != Severity::Error)
            continue;
        WhatIf joined{keyOf(finding).second, nodes[keyOf(finding)]};
        std::ranges::sort(joined.nodes);
        finding.whatIf = joined.text();
    }
}

/// Says what each remedy gains, and withdraws one that cannot be tried.
void tryRemedies(Findings& findings, const Examination& examination, const Progress& progress)
{
    const std::optional<double> before = examination.outputDbWith({}, progress.stop);
    std::map<std::string, Result<std::optional<double>>> trials;
    for (Finding& finding : findings) {
        const WhatIf whatIf = parseWhatIf(finding.whatIf);
        if (!trials.contains(finding.whatIf)) {
            if (trials.size() == mostTrials)
                continue;
            progress.report("Trying remedies", static_cast<double>(trials.size()) / mostTrials);
            trials[finding.whatIf] = attempt([&] { return examination.outputDbWith({&whatIf, 1}, progress.stop); });
        }
        const Result<std::optional<double>>& after = trials[finding.whatIf];
        if (!after)
            finding.whatIf.clear();
        if (!after || !*after || !before)
            continue;
        const std::string where =
            whatIf.nodes.size() > 1 ? fmt::format(" on #{}", fmt::join(whatIf.nodes, " and #")) : "";
        finding.remedy += **after >= *before + worthwhileGainDb
                              ? fmt::format(" Tried{}, that lifts the output from {} to {}.", where,
                                            decibelText(*before), decibelText(**after))
                              : fmt::format(" Tried{}, that leaves the output at {}: other layers cost more.", where,
                                            decibelText(**after));
    }
    throwIfCancelled(progress.stop);
}

/// No model is calibrated for noise, so what it does with noise proves nothing.
void discountNoise(Findings& findings)
{
    for (Finding& finding : findings) {
        if (finding.severity == Severity::Error) {
            finding.severity = Severity::Warning;
            finding.message += " This was measured on noise; give a real input to confirm it.";
        }
    }
}

} // namespace

bool Accused::weightsAreToBlame() const
{
    return examination.baseline.storedWeights.contains(node) &&
           tally.weightNoise > tally.clippingNoise + tally.roundingNoise;
}

Finding Accused::finding(std::string kind, Evidence evidence, Change change) const
{
    return {.kind = std::move(kind),
            .node = node,
            .tensor = measured,
            .evidence = evidence,
            .whatIf = WhatIf{change, {node}}.text()};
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

Findings diagnose(const Examination& examination, std::span<const Suspect> suspects, const Progress& progress)
{
    Findings findings;
    const auto isError = [](const Finding& finding) { return finding.severity == Severity::Error; };
    for (const auto check : checks) {
        progress.report("Diagnosing", 0);
        const bool isExplained = std::ranges::any_of(findings, isError);
        for (Finding& finding : check(examination, progress)) {
            if (!isExplained || !isError(finding))
                findings.push_back(std::move(finding));
        }
    }
    if (std::ranges::none_of(findings, isError)) {
        Findings measured = explainSuspects(examination, suspects);
        joinRemedies(measured);
        tryRemedies(measured, examination, progress);
        std::erase_if(findings, [&](const Finding& suggested) {
            return std::ranges::any_of(measured, [&](const Finding& finding) {
                return finding.kind == suggested.kind && finding.node == suggested.node;
            });
        });
        findings.insert(findings.begin(), measured.begin(), measured.end());
    }
    if (examination.isNoise && !examination.study.device)
        discountNoise(findings);
    std::ranges::stable_sort(findings, {}, &Finding::severity);
    return findings;
}

} // namespace layerscope
