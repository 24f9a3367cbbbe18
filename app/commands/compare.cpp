#include "app/commands/commands.h"
#include "app/session/comparison_settings.h"
#include "app/session/input_settings.h"
#include "app/session/memory/memory_settings.h"
#include "app/session/named_files.h"
#include "app/session/session.h"
#include "engine/answers/answer_text.h"
#include "engine/diagnose/mixed_precision.h"
#include "engine/preprocessing/verdict.h"
#include "engine/report/assumptions.h"
#include "engine/report/comparison_json.h"
#include "engine/report/converter_options.h"
#include "engine/report/gates.h"
#include "engine/report/report_data.h"
#include "engine/tensors/error_sums.h"
#include "model/base/figure.h"
#include "model/base/text.h"
#include "model/graph/layer_names.h"
#include "model/graph/model_format.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>

namespace layerscope {
namespace {

constexpr Option failBelowOption{"fail-below", OptionKind::Text, "DB", "Exit with 1 if an output's SQNR is below this"};
constexpr Option failOnOption{"fail-on", OptionKind::Text, "SEVERITY",
                              "Exit with 1 on a finding this severe or worse: error, warning or note"};
constexpr Option channelsOption{"channels", OptionKind::Flag, "", "With --json, list every channel's error"};
constexpr Option suggestOption{"suggest", OptionKind::Text, "DB",
                               "Suggest layers to raise so that the output reaches this SQNR"};

std::optional<Severity> severityToFailOn(const Settings& settings)
{
    if (!settings.has(failOnOption))
        return {};
    for (const Severity severity : {Severity::Error, Severity::Warning, Severity::Note}) {
        if (settings.text(failOnOption) == nameOf(severity))
            return severity;
    }
    fail("--fail-on is \"{}\", expected error, warning or note", settings.text(failOnOption));
}

std::optional<MixedPrecisionGoal> goalOf(const Settings& settings)
{
    const std::string raise = settings.text(option::raiseTo, "int16");
    require(raise == "int16" || raise == "float", "--raise-to is \"{}\", expected int16 or float", raise);
    const std::optional<double> target = settings.number(suggestOption);
    if (!target) {
        settings.markUnread(option::raiseTo);
        return {};
    }
    require(!settings.has(option::trace), "--suggest needs a reference or a simulation, not a device's trace");
    return MixedPrecisionGoal{*target, raise == "float" ? Change::Float : Change::Int16};
}

std::string sqnrText(const std::optional<ErrorFigures>& figures)
{
    return figures ? decibelText(figures->sqnrDb) : "-";
}

void printLayers(const Model& model, const Comparison& comparison, bool showsPartners, const Console& console)
{
    std::vector<std::vector<std::string>> rows{
        {"Layer", "Own", "Total", "Steps", "Clipped", "Levels", "Weights", showsPartners ? "Partner" : ""}};
    for (const LayerError& layer : comparison.layers) {
        // Shapes, indices and the insides of a dynamically quantized layer have nothing to show.
        if (!layer.own && !layer.total && !layer.isUnpaired && !comparison.failure)
            continue;
        rows.push_back({namedLayerLabel(model, layer.nodeId()), layer.isUnpaired ? "unpaired" : sqnrText(layer.own),
                        sqnrText(layer.total), layer.ownSteps ? figureText(*layer.ownSteps) : "",
                        layer.clippedShare.value_or(0) > 0 ? percentText(*layer.clippedShare) : "",
                        layer.levels > 0 ? std::to_string(layer.levelsUsed) : "",
                        layer.weights ? sqnrText(layer.weights) : "", showsPartners ? layer.partner : ""});
    }
    console.print("");
    console.printTable(rows);
    console.print("");
    console.print("The figures in dB are signal over error (SQNR), so higher is better.");
    console.print(
        "Own: what this layer alone adds. Total: all error up to here. Steps: its own error, in steps of its");
    console.print("scale. Clipped: values outside its range. Levels: codes in use. Weights: the SQNR of its weights.");
}

std::string classText(const ClassScore& entry)
{
    return fmt::format("{} ({})", entry.name(), figureText(entry.score));
}

void printOutputs(const Graph& graph, const Comparison& comparison, const Console& console)
{
    for (const OutputError& output : comparison.outputs) {
        if (!output.total)
            continue;
        std::string line = fmt::format("Output {}: {}", tensorLabel(graph, output.tensor), sqnrText(output.total));
        if (comparison.inputsUsed > 1 && output.top1Agreement)
            line += fmt::format("; top-1 agreement {}", percentText(*output.top1Agreement));
        else if (!output.top.empty() && !output.referenceTop.empty())
            line += fmt::format("; {}, reference {}", classText(output.top.front()),
                                classText(output.referenceTop.front()));
        console.print(line);
    }
    if (comparison.outputDb && comparison.outputDbBefore) {
        const std::string answers = changeText(comparison.taskBefore.value(), comparison.task);
        console.print(fmt::format("With {}, the output goes from {} to {}{}.", fmt::join(comparison.whatIfs, " "),
                                  decibelText(*comparison.outputDbBefore), decibelText(*comparison.outputDb),
                                  answers.empty() ? "" : ", and " + answers));
    }
}

void printAnswers(const Comparison& comparison, const Console& console)
{
    constexpr std::size_t mostListed = 5;
    console.print("");
    if (const std::string verdict = answerVerdictText(comparison.task); !verdict.empty())
        console.print(verdict);
    for (const std::string& line : answerLines(comparison.task, comparison.hasFigures))
        console.print(line);
    const std::vector<InputOutcome> changed = comparison.task.changed();
    for (std::size_t rank = 0; comparison.inputsUsed > 1 && rank < std::min(changed.size(), mostListed); ++rank)
        console.print(fmt::format("  {}: {}", comparison.inputNames[changed[rank].input],
                                  outcomeText(comparison.task.task, changed[rank])));
}

void printFindings(const Model& model, const Findings& findings, const Console& console)
{
    for (const Finding& finding : findings) {
        console.print("");
        console.print(fmt::format("{}: {} [{}]", nameOf(finding.severity), finding.title, finding.kind));
        console.print("  " + finding.message);
        constexpr std::size_t mostListed = 12;
        for (std::size_t index = 0; index < std::min(finding.others.size(), mostListed); ++index)
            console.print(
                fmt::format("  {} {}", index == 0 ? "Also" : "    ", namedLayerLabel(model, finding.others[index])));
        if (finding.others.size() > mostListed)
            console.print(fmt::format("       and {} more", finding.others.size() - mostListed));
        if (!finding.remedy.empty())
            console.print("  " + finding.remedy);
        if (finding.whatIf)
            console.print("  See it with --try " + finding.whatIf->text());
    }
}

void printSuggestion(const MixedPrecision& choice, const Console& console)
{
    console.print("");
    console.print(summaryOf(choice));
    if (choice.layers.empty())
        return;
    console.print("  See it with --try " + choice.whatIf().text());
    for (const ConverterOption& option : converterOptions(choice)) {
        if (!option.applies)
            continue;
        console.print(fmt::format("  {}: {}", option.converter, option.code));
        for (const std::string& effect : option.effects)
            console.print("    " + effect);
    }
}

std::string nextStep(const Model& model, const Comparison& comparison, Session& session)
{
    const Settings& settings = session.settings();
    const bool blamesLayer = std::ranges::any_of(comparison.findings, [](const Finding& finding) {
        return finding.severity == Severity::Error && finding.node != noIndex;
    });
    const bool hasRemedy = std::ranges::any_of(comparison.findings, [](const Finding& finding) {
        return finding.severity != Severity::Note && finding.whatIf;
    });
    if (!comparison.hasFigures)
        return "give --simulate int8 to see what quantizing would lose, or another build as --reference";
    if (isInputUnknown(comparison.findings))
        return "say how your application prepares its pictures, with --normalize or with --mean and --std";
    if (isAgainstDevice(settings) && blamesLayer)
        return "`layerscope report` with these options and -o bundle.zip packs a reproducer for the runtime's makers";
    if (!isAgainstDevice(settings) && session.inputs()->isNoise)
        return "give real inputs with --input FOLDER, as noise says little about the answers";
    if (!isAgainstDevice(settings) && !changesTheModel(settings) && hasRemedy && model.format->write != nullptr)
        return "`layerscope repair` with these options and -o FILE searches for a better model, and writes it";
    return "`layerscope report` with these options and -o report.html writes this with charts";
}

void printComparison(const Comparison& comparison, const std::optional<MixedPrecision>& suggestion, Session& session,
                     const Console& console)
{
    const Settings& settings = session.settings();
    const Model& model = *session.model();
    const std::string verdict = verdictOf({.model = session.model(),
                                           .comparison = std::make_shared<const Comparison>(comparison),
                                           .findings = comparison.findings});
    console.print(fmt::format("Verdict: {}.", verdict));
    std::string inputs = comparison.inputsUsed == 1 ? comparison.inputNames[comparison.shownInput]
                                                    : plural(static_cast<std::int64_t>(comparison.inputsUsed), "input");
    // Without an input, the engine starts from the trace, and the noise plays no part.
    if (settings.has(option::trace) && session.inputs()->isNoise)
        inputs = "the trace's own values";
    console.print(fmt::format("{} against {}, on {}", nameBeside(model.path, settings.text(option::reference)),
                              comparison.against, inputs));
    if (comparison.hasFigures || comparison.task.labelled > 0)
        printAnswers(comparison, console);
    if (comparison.hasFigures)
        printOutputs(model.main(), comparison, console);
    printFindings(model, comparison.findings, console);
    if (comparison.findings.empty()) {
        console.print("");
        console.print(comparison.failure ? "No findings in the layers that ran." : "No findings.");
    }
    if (suggestion)
        printSuggestion(*suggestion, console);
    if (comparison.hasFigures)
        printLayers(model, comparison, settings.has(option::partners), console);
    if (comparison.failure)
        return;
    console.print("");
    // In a terminal, a long table has pushed the first line out of sight.
    if (constexpr std::size_t screenful = 20; comparison.hasFigures && comparison.layers.size() > screenful)
        console.print(fmt::format("{}. The answers and findings are above the table.", verdict));
    console.print(fmt::format("Next: {}.", nextStep(model, comparison, session)));
}

ExitStatus compareAndPrint(const Settings& settings, const Console& console)
{
    const Gates gates{settings.number(failBelowOption), severityToFailOn(settings),
                      lossShareOf(settings, option::failLoss)};
    const std::optional<MixedPrecisionGoal> goal = goalOf(settings);
    Session session(settings, console.progress);
    const ModelPtr model = session.model();
    const InputSet& inputs = *session.inputs();
    if (const std::string why = whyUncheckable(*model, inputs, settings.has(option::trace));
        gates.any() && !why.empty())
        fail("{} could not be checked: {}", gates.option(), why);
    const Findings ofLimits = limitFindings(session);
    Comparison comparison = session.compare();
    std::optional<MixedPrecision> suggestion;
    if (goal && isInputUnknown(comparison.findings))
        console.note("--suggest names no layers until the form of the pictures is settled");
    else if (goal && !comparison.failure)
        suggestion = session.mixedPrecision(*goal);
    console.notes(assumptionsBehind(comparison, inputs));
    console.notes(comparison.notes);
    comparison.findings.insert(comparison.findings.end(), ofLimits.begin(), ofLimits.end());
    std::ranges::stable_sort(comparison.findings, {}, &Finding::severity);

    if (settings.has(option::json)) {
        Json document = comparisonJson(*model, comparison,
                                       settings.has(channelsOption) ? ChannelDetail::All : ChannelDetail::WorstOnly);
        if (suggestion)
            document["mixed_precision"] = mixedPrecisionJson(*suggestion);
        console.printJson(document);
    } else {
        printComparison(comparison, suggestion, session, console);
    }
    if (comparison.failure)
        throw Error(*comparison.failure);
    // The limits are gates of their own, and no business of the others.
    std::erase_if(comparison.findings, [&](const Finding& finding) {
        return std::ranges::count(ofLimits, finding.kind, &Finding::kind) > 0;
    });
    std::vector<std::string> failures = session.failedGates(gates, comparison);
    std::ranges::move(exceededLimits(ofLimits), std::back_inserter(failures));
    return console.gate(failures);
}

} // namespace

Command compareCommand()
{
    return {
        .name = "compare",
        .summary = "Measure each layer's error, and name the guilty one",
        .example = "layerscope compare int8.tflite --reference float.tflite --input photos",
        .positionals = {option::model},
        .options = {failBelowOption, failOnOption, option::failLoss, channelsOption, suggestOption, option::raiseTo},
        .shared = optionsToRun({group::references, group::answers, deviceOptions(), memoryOptions()},
                               {option::target, option::evidence, option::partners}),
        .run = compareAndPrint};
}

} // namespace layerscope
