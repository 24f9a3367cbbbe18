#include "engine/report/headline.h"

#include "engine/answers/answer_text.h"
#include "engine/delegation/summary.h"
#include "engine/precision/what_if.h"
#include "engine/report/report_data.h"
#include "engine/tensors/error_sums.h"
#include "model/base/text.h"

#include <fmt/format.h>

namespace layerscope {
namespace {

std::vector<std::string> accuracyLines(const ReportData& data)
{
    const Comparison& comparison = *data.comparison;
    std::vector<std::string> lines;
    // The title may have said the first words already.
    const std::size_t colon = data.answerVerdict.find(": ");
    if (colon != std::string::npos && verdictOf(data).starts_with(data.answerVerdict.substr(0, colon)))
        lines.push_back("The evidence" + data.answerVerdict.substr(colon));
    else if (!data.answerVerdict.empty())
        lines.push_back(data.answerVerdict);
    if (comparison.outputDb && comparison.outputDbBefore) {
        lines.push_back(fmt::format("Trying {}: {}the output goes from {} to {}. The answers and the errors are with "
                                    "that change, and the scales on the graph are still the file's.",
                                    wordsFor(comparison.whatIfs),
                                    data.answerChange.empty() ? "" : data.answerChange + ", and ",
                                    decibelText(*comparison.outputDbBefore), decibelText(*comparison.outputDb)));
    } else if (comparison.outputDb) {
        lines.push_back(
            fmt::format("Output SQNR against {}: {}.", comparison.against, decibelText(*comparison.outputDb)));
    }
    return lines;
}

} // namespace

Headline headlineOf(const ReportData& data)
{
    Headline headline{.title = verdictOf(data)};
    if (data.hasFigures() && mayBeWorse(data.comparison->task))
        headline.severity = Severity::Warning;
    if (!data.findings.empty() && data.findings.front().severity != Severity::Note)
        headline.severity = data.findings.front().severity;
    if (data.before)
        headline.severity = Severity::Error;
    if (data.hasFigures())
        headline.lines = accuracyLines(data);
    if (data.comparison && data.comparison->failure)
        headline.lines.push_back(asSentence(data.comparison->failure->message()));
    if (const std::int64_t skipped = std::ssize(data.skippedInputs()); skipped > 0)
        headline.lines.push_back(fmt::format("Skipped {} that could not be used.", plural(skipped, "input")));
    return headline;
}

std::string delegationSentence(const Model& model, const Delegation& delegation)
{
    return fmt::format("{}, {}: {}.", delegation.source, nameOf(delegation.provenance),
                       summaryText(summarize(model, delegation)));
}

std::string asSentence(std::string text)
{
    if (!text.empty() && text[0] >= 'a' && text[0] <= 'z')
        text[0] = static_cast<char>(text[0] - 'a' + 'A');
    if (!text.ends_with('.'))
        text += '.';
    return text;
}

} // namespace layerscope
