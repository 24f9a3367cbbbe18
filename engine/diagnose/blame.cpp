#include "engine/diagnose/blame.h"

#include "engine/answers/answer_text.h"
#include "engine/diagnose/diagnoses.h"
#include "engine/diagnose/thresholds.h"
#include "engine/input/subset.h"
#include "model/base/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

namespace layerscope {
namespace {

/// Layers that have one cause, the guiltiest first.
struct SharedCause {
    Findings members;
    double harm = 0;
    /// The first member makes most of the loss.
    bool isLed = true;

    bool isOfRanges() const { return members.front().whatIf->change == Change::Recalibrate; }

    WhatIf remedy() const
    {
        WhatIf joined{members.front().whatIf->change};
        std::set<NodeId> nodes;
        for (const Finding& member : members) {
            nodes.insert(member.whatIf->nodes.begin(), member.whatIf->nodes.end());
            joined.ofInputs = joined.ofInputs || member.whatIf->ofInputs;
        }
        joined.nodes.assign(nodes.begin(), nodes.end());
        return joined;
    }
};

using SharedCauses = std::vector<SharedCause>;

/// Ranges that are too narrow and too wide have one cause, the calibration.
void join(SharedCauses& causes, Finding finding, double harm)
{
    const Change change = finding.whatIf->change;
    auto cause = std::ranges::find_if(causes, [&](const SharedCause& other) {
        const Finding& first = other.members.front();
        return first.whatIf->change == change && (first.kind == finding.kind || change == Change::Recalibrate);
    });
    if (cause == causes.end())
        cause = causes.insert(cause, SharedCause());
    cause->members.push_back(std::move(finding));
    cause->harm += harm;
}

/// A pool that shares its scale with the layer before it shows that layer's fault, so only one of them is blamed.
class ScaleOwners {
public:
    explicit ScaleOwners(const ComparisonPlan& plan) : m_plan(plan) {}

    bool claim(Finding& finding)
    {
        const int first = tensorsSharingScale(m_plan.subject, m_plan.layers, finding.tensor).front();
        const int producer = m_plan.graph().tensors[first].producer;
        const int owner = producer == noIndex ? finding.node : m_plan.layers.of(producer).node;
        if (!m_claimed.emplace(owner, finding.whatIf->change).second)
            return false;
        if (owner != finding.node && finding.kind != "concat-range")
            finding.message += fmt::format(" It takes its scale from {}.", m_plan.numberOf(owner));
        return true;
    }

private:
    const ComparisonPlan& m_plan;
    std::set<std::pair<int, Change>> m_claimed;
};

/// Runs each set of remedies once.
class Trials {
public:
    Trials(const Measurements& measurements, TrialSet inputs, const Progress& progress)
        : m_measurements(measurements), m_inputs(std::move(inputs)), m_progress(progress)
    {
    }

    std::size_t count() const { return m_results.size(); }
    const TaskFigures& before() const { return m_inputs.before(); }

    /// A remedy that cannot be made is passed over.
    const TaskFigures& after(const SharedCauses& causes)
    {
        std::string key;
        for (const SharedCause& cause : causes)
            key.append(cause.remedy().text()).append(" ");
        const auto [known, isNew] = m_results.try_emplace(key, before());
        if (!isNew)
            return known->second;
        m_progress.report("Trying remedies", 1 - 1 / static_cast<double>(count()));
        Edits subject = m_measurements.plan.subject;
        for (const SharedCause& cause : causes)
            std::ignore = attempt(
                [&] { applyWhatIf(subject, m_measurements.plan.layers, m_measurements.basis, cause.remedy()); });
        known->second = attempt([&] { return m_inputs.with(subject); }).value_or(before());
        throwIfCancelled(m_progress.stop);
        return known->second;
    }

    /// The share of the answers' distance that these remedies take away.
    double gain(const SharedCauses& causes)
    {
        return before().distance > 0 ? 1 - after(causes).distance / before().distance : 0;
    }

    /// `causes` ends with the one that the sentence is about.
    std::string effectText(const SharedCauses& causes)
    {
        const TaskFigures& mended = after(causes);
        if (!before().outputDb || !mended.outputDb)
            return {};
        const std::string scope = m_inputs.size() == m_measurements.tally.inputsUsed
                                      ? ""
                                      : fmt::format(" on {} of the inputs{}", m_inputs.size(),
                                                    m_measurements.answers.isWorse() ? ", the worst among them," : "");
        const std::string answers = changeText(before(), mended);
        const bool gains = *mended.outputDb >= *before().outputDb + thresholds::worthwhileGainDb ||
                           gain(causes) > thresholds::negligibleShare;
        const std::string_view little =
            *mended.outputDb > *before().outputDb ? "gains little: it takes" : "does not help: it takes";
        return fmt::format(" Trying “{}”{}{} {} the output from {} to {}{}.", titleOf(causes.back().remedy().change),
                           causes.size() > 1 ? " with the remedies above" : "", scope, gains ? "lifts" : little,
                           decibelText(*before().outputDb), decibelText(*mended.outputDb),
                           answers.empty() ? "" : ", and " + answers);
    }

private:
    const Measurements& m_measurements;
    TrialSet m_inputs;
    const Progress& m_progress;
    std::map<std::string, TaskFigures> m_results;
};

/// One finding for all the layers of a cause.
Finding findingOf(const Measurements& measurements, const SharedCause& cause, const Progress& progress)
{
    Finding finding = cause.members.front();
    const WhatIf remedy = cause.remedy();
    // No change gives a table its bits back.
    finding.whatIf = finding.kind != "table" && attempt([&] { measurements.subjectWith(remedy); })
                         ? std::optional(remedy)
                         : std::nullopt;
    const NodeId own = measurements.plan.inlining().nodeIds[finding.node];
    std::ranges::remove_copy(remedy.nodes, std::back_inserter(finding.others), own);
    if (finding.others.empty() || finding.kind == "input-range")
        return finding;

    const std::size_t count = finding.others.size() + 1;
    const std::string worst = fmt::format("The worst: {}. {}", finding.title, finding.message);
    const bool isSpread = !cause.isLed && count >= thresholds::cascadeLength;
    if (isSpread && cause.isOfRanges()) {
        finding.title = fmt::format("The calibrated ranges of {} layers do not suit these inputs", count);
        finding.message = fmt::format("{} {}", oddOneText(measurements, {}, progress), worst);
        finding.remedy = "Calibrate again on inputs like these, or let Repair fit the ranges to them.";
    } else if (isSpread && finding.kind == "precision") {
        finding.kind = "sensitive-model";
        finding.title = fmt::format("The rounding errors of {} layers add up", count);
        finding.message = worst;
        finding.remedy = "Give these layers more bits, or train the model with quantization.";
    } else if (finding.kind == "low-bit-weights") {
        std::vector<std::string> next;
        for (const Finding& member :
             std::span(cause.members).subspan(1, std::min<std::size_t>(cause.members.size() - 1, 3)))
            next.push_back(measurements.plan.numberOf(member.node));
        finding.message = fmt::format("{} Next come {}.", worst, fmt::join(next, ", "));
        finding.title = fmt::format("The 4-bit weights of {} layers lose accuracy", count);
    } else {
        finding.title +=
            fmt::format(", and {} more {} the same fault", count - 1, count == 2 ? "layer has" : "layers have");
    }
    return finding;
}

/// Each layer is measured alone, so faults in series cannot hide each other as they would in a trial.
SharedCauses causesByHarm(const Measurements& measurements, std::span<const Suspect> suspects, const Progress& progress)
{
    std::vector<std::pair<Finding, double>> blamed;
    for (const Suspect& suspect : suspects)
        blamed.emplace_back(explainSuspect(measurements, suspect), suspect.harm);
    if (const auto inputs = explainInputs(measurements, progress))
        blamed.push_back(*inputs);
    std::ranges::stable_sort(blamed, std::greater(), &std::pair<Finding, double>::second);
    // A cause may reach more layers than could be tested alone.
    for (const Suspect& layer : erringLayers(measurements)) {
        if (std::ranges::count(suspects, layer.row, &Suspect::row) == 0)
            blamed.emplace_back(explainSuspect(measurements, layer), 0);
    }
    SharedCauses causes;
    ScaleOwners owners(measurements.plan);
    for (auto& [finding, harm] : blamed) {
        if (finding.whatIf->ofInputs || owners.claim(finding))
            join(causes, std::move(finding), harm);
    }
    std::ranges::stable_sort(causes, std::greater(), &SharedCause::harm);
    return causes;
}

TrialSet inputsToTryOn(const Measurements& measurements, const Progress& progress)
{
    if (measurements.observations.size() == measurements.tally.inputsUsed)
        return measurements.keptTrialSet(progress);
    std::vector<std::size_t> indices = evenlySpread(measurements.inputs.names.size(), 2 * thresholds::worstTriedInputs);
    const std::vector<InputOutcome> changed = measurements.answers.changed();
    for (const InputOutcome& outcome :
         std::span(changed).first(std::min(changed.size(), thresholds::worstTriedInputs))) {
        if (std::ranges::count(indices, outcome.input) == 0)
            indices.push_back(outcome.input);
    }
    return {measurements.plan, measurements.inputs, indices, progress};
}

/// The first causes that mend the answers together, less any but the first that the others can do without.
SharedCauses neededCauses(const SharedCauses& all, Trials& trials)
{
    SharedCauses needed;
    for (const SharedCause& cause : all) {
        needed.push_back(cause);
        if (needed.size() == thresholds::mostCauses || trials.gain(needed) >= 1 - thresholds::shareLeftWhenMended)
            break;
    }
    for (std::size_t index = needed.size(); index-- > 1;) {
        SharedCauses fewer = needed;
        fewer.erase(fewer.begin() + static_cast<std::ptrdiff_t>(index));
        if (trials.gain(fewer) >= trials.gain(needed) - thresholds::negligibleShare)
            needed = std::move(fewer);
    }
    return needed;
}

/// Keeps as few of one cause's layers, from the guiltiest on, as gain nearly what all of them do.
void narrow(SharedCauses& causes, std::size_t index, Trials& trials)
{
    const auto withFirst = [&](std::size_t count) {
        SharedCauses fewer = causes;
        fewer[index].members.resize(count);
        return fewer;
    };
    const double gain = trials.gain(causes);
    const double outputDb = trials.after(causes).outputDb.value_or(0);
    const auto suffice = [&](const SharedCauses& fewer) {
        return trials.gain(fewer) >= gain - thresholds::negligibleShare * std::abs(gain) &&
               trials.after(fewer).outputDb.value_or(0) > outputDb - thresholds::provingGainDb;
    };
    // A remedy that gains nothing cannot tell the layers apart.
    std::size_t enough = gain < thresholds::negligibleShare ? 1 : causes[index].members.size();
    for (std::size_t tooFew = 0; enough > tooFew + 1;) {
        const std::size_t middle = tooFew == 0 ? 1 : (tooFew + enough) / 2;
        (suffice(withFirst(middle)) ? enough : tooFew) = middle;
    }
    causes[index].isLed = causes.size() == 1 && trials.gain(withFirst(1)) >= thresholds::leadingShare;
    // A plain mistake is worth mending wherever it is, but one calibration makes many ranges plainly wrong.
    Findings& members = causes[index].members;
    const auto isMinor = [&](const Finding& member) {
        return member.severity != Severity::Warning || causes[index].isOfRanges();
    };
    members.erase(std::remove_if(members.begin() + static_cast<std::ptrdiff_t>(enough), members.end(), isMinor),
                  members.end());
}

/// The finding about the input takes the head of the wrong ranges, and they the head of the causes.
void leadWith(SharedCauses& causes, Finding inputRange)
{
    const auto ranges = std::ranges::find_if(causes, &SharedCause::isOfRanges);
    if (ranges == causes.end())
        return;
    std::rotate(causes.begin(), ranges, ranges + 1);
    Findings& members = causes.front().members;
    const auto own = std::ranges::find(members, inputRange.node, &Finding::node);
    inputRange.whatIf = (own == members.end() ? members.front() : *own).whatIf;
    members.insert(members.begin(), std::move(inputRange));
}

bool isDamage(const Suspect& suspect, const Finding& finding, Trials& trials)
{
    if (suspect.scoreDb() < thresholds::damageDb && suspect.soloDb < thresholds::harmlessSoloDb)
        return true;
    const double beforeDb = trials.before().outputDb.value_or(thresholds::cleanOutputDb);
    return finding.severity == Severity::Warning && beforeDb < thresholds::cleanOutputDb &&
           suspect.soloDb <= beforeDb + thresholds::dominanceDb && trials.count() < thresholds::mostTrials &&
           trials.after({{{finding}}}).outputDb >= beforeDb + thresholds::provingGainDb;
}

bool hasOtherWeights(const Measurements& measurements, const Suspect& suspect)
{
    const ComparisonPlan& plan = measurements.plan;
    const std::optional<ErrorFigures> weights = measurements.weightErrorOf(plan.layerOf(plan.rows[suspect.row]).node);
    return weights && weights->sqnrDb < thresholds::mereRoundingDb;
}

/// Alone it ruins what the whole model keeps.
bool isUndoneByOthers(const Suspect& suspect, const Trials& trials)
{
    return trials.before().outputDb > suspect.soloDb + thresholds::provingGainDb;
}

/// Equalizing multiplies a layer's channels, and divides its readers' weights by as much.
std::optional<Finding> rescaledLayers(const Measurements& measurements, std::span<const Suspect> suspects,
                                      const Trials& trials)
{
    const ComparisonPlan& plan = measurements.plan;
    std::vector<int> nodes;
    for (const Suspect& suspect : suspects) {
        if (isUndoneByOthers(suspect, trials) && hasOtherWeights(measurements, suspect))
            nodes.push_back(plan.layerOf(plan.rows[suspect.row]).node);
    }
    if (nodes.size() < 2)
        return {};
    return Finding{.severity = Severity::Note,
                   .kind = "rescaled-layers",
                   .node = nodes.front(),
                   .title = "Some layers differ from the twin's in ways that cancel",
                   .message =
                       fmt::format("Alone, {} would bring the output far below the {} that the whole model keeps. "
                                   "Equalizing channels does that, and the figures of such layers mean little.",
                                   plan.numberOf(nodes.front()), decibelText(trials.before().outputDb.value_or(0))),
                   .remedy = "Go by the answers. To judge each layer, compare without the twin.",
                   .others = plan.whatIf(Change::Float, {nodes.begin() + 1, nodes.end()}).nodes};
}

} // namespace

Findings blameForLoss(const Measurements& measurements, std::span<const Suspect> suspects,
                      const std::optional<Finding>& inputRange, const Progress& progress)
{
    SharedCauses causes = causesByHarm(measurements, suspects, progress);
    if (inputRange)
        leadWith(causes, *inputRange);
    Trials trials(measurements, inputsToTryOn(measurements, progress), progress);
    causes = neededCauses(causes, trials);
    for (std::size_t index = 0; index < causes.size(); ++index)
        narrow(causes, index, trials);

    Findings findings;
    for (auto cause = causes.begin(); cause != causes.end(); ++cause) {
        Finding& finding = findings.emplace_back(findingOf(measurements, *cause, progress));
        finding.severity = Severity::Error;
        if (finding.whatIf)
            finding.remedy += trials.effectText({causes.begin(), cause + 1});
    }
    return findings;
}

Findings warnOfDamage(const Measurements& measurements, std::span<const Suspect> suspects, const Progress& progress)
{
    Trials trials(measurements, measurements.keptTrialSet(progress), progress);
    const std::optional<Finding> rescaled = rescaledLayers(measurements, suspects, trials);
    ScaleOwners owners(measurements.plan);
    SharedCauses causes;
    SharedCauses notes;
    for (const Suspect& suspect : suspects) {
        if (rescaled && (isUndoneByOthers(suspect, trials) || hasOtherWeights(measurements, suspect)))
            continue;
        Finding finding = explainSuspect(measurements, suspect);
        if (!owners.claim(finding))
            continue;
        finding.severity = isDamage(suspect, finding, trials) ? Severity::Warning : Severity::Note;
        if (finding.severity == Severity::Warning)
            join(causes, std::move(finding), 0);
        else if (suspect.scoreDb() < thresholds::noteworthyDb && notes.size() < thresholds::mostNotes)
            notes.push_back({{std::move(finding)}});
    }
    std::ranges::move(notes, std::back_inserter(causes));
    Findings findings;
    for (const SharedCause& cause : causes) {
        Finding& finding = findings.emplace_back(findingOf(measurements, cause, progress));
        if (finding.whatIf && findings.size() <= thresholds::mostTrials)
            finding.remedy += trials.effectText({cause});
    }
    if (rescaled)
        findings.push_back(*rescaled);
    return findings;
}

} // namespace layerscope
