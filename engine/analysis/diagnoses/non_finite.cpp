#include "engine/analysis/diagnoses/diagnoses.h"
#include "engine/analysis/statistics.h"
#include "model/base/text.h"

#include <fmt/format.h>

#include <algorithm>

namespace layerscope {
namespace {

constexpr double largestFloat16 = 65504;

Statistics floatStatistics(const Tensor& value)
{
    return value && isFloat(value.type()) ? statisticsOf(value) : Statistics();
}

/// An infinity that the reference has too, and that no output shows, is a mask or a padding and is meant.
bool isHarmful(const Statistics& found, const Statistics& expected, bool reachesOutput)
{
    return found.nans > 0 || (found.infinities > 0 && (found.infinities > expected.infinities || reachesOutput));
}

Finding nonFiniteFinding(const Study& study, const Observation& observation, int node, int tensor)
{
    const Statistics found = floatStatistics(observation.values[tensor]);
    const Statistics expected = floatStatistics(observation.reference[tensor]);
    const double reach = expected.range ? std::max(-expected.range->low, expected.range->high) : 0;
    const bool isInput = study.graph().tensors[tensor].producer == noIndex;
    const bool onlyHere = expected.count > 0 && expected.finite() == expected.count;
    const bool isHalf = observation.values[tensor].type() == ElementType::Float16;
    Finding finding{.severity = Severity::Error,
                    .kind = "non-finite",
                    .node = node,
                    .tensor = tensor,
                    .evidence = Evidence::Values};
    finding.title = isInput ? "The input is not finite"
                            : fmt::format("#{} makes the first {}", node, found.nans > 0 ? "NaN" : "infinity");
    finding.message = fmt::format("On {}, {} of its {} values are NaN and {} are infinite.", observation.sample.name,
                                  found.nans, found.count, found.infinities);
    finding.remedy = isInput ? "Mend the preprocessing that made this input."
                             : "Look at its inputs for a division by zero, a root or logarithm of a negative number, "
                               "or an overflow.";
    if (isHalf && onlyHere) {
        finding.kind = "float16-overflow";
        finding.title = isInput ? "The input overflows float16" : fmt::format("#{} overflows float16", node);
        finding.message += reach > largestFloat16
                               ? fmt::format(" The reference reaches {:.3g}, and float16 ends at 65504.", reach)
                               : " The reference's are finite, so a sum inside the layer passed 65504.";
        finding.remedy = "Keep this layer and those that read it in float32, or scale its values down.";
        finding.whatIf = study.device || isInput ? "" : WhatIf{Change::Float, {node}}.text();
    }
    return finding;
}

std::optional<Finding> firstNonFinite(const Study& study, const Observation& observation)
{
    const Graph& graph = study.graph();
    const bool reachesOutput = std::ranges::any_of(graph.outputs, [&](int output) {
        const Statistics statistics = floatStatistics(observation.values[measuredOutput(study, output)]);
        return statistics.finite() < statistics.count;
    });
    const auto isFirst = [&](int tensor) {
        return !study.subject.isFixed[tensor] &&
               isHarmful(floatStatistics(observation.values[tensor]), floatStatistics(observation.reference[tensor]),
                         reachesOutput);
    };
    for (const int input : graph.inputs) {
        const std::vector<int>& readers = graph.tensors[input].consumers;
        if (isFirst(input))
            return nonFiniteFinding(study, observation, readers.empty() ? noIndex : readers.front(), input);
    }
    for (const Row& row : study.rows) {
        if (isFirst(row.output.measured))
            return nonFiniteFinding(study, observation, study.layerOf(row).node, row.output.measured);
    }
    return {};
}

std::optional<Finding> float16Risk(const Examination& examination)
{
    const Study& study = examination.study;
    for (std::size_t index = 0; index < study.rows.size(); ++index) {
        const int measured = study.rows[index].output.measured;
        const double reach = examination.tally.rows[index].extremes.reach();
        if (reach <= largestFloat16 || study.subject.isFixed[measured] || !study.subject.storage[measured].isExact() ||
            !holdsReals(examination.first().values[measured]))
            continue;
        const int node = study.layerOf(study.rows[index]).node;
        return Finding{.severity = Severity::Note,
                       .kind = "float16-overflow",
                       .node = node,
                       .tensor = measured,
                       .title = fmt::format("#{} would overflow float16", node),
                       .message = fmt::format("Its values reach {:.3g}, and float16 ends at 65504.", reach),
                       .remedy = "Keep it in float32 on a GPU or an accelerator that computes in float16.",
                       .evidence = Evidence::Histogram};
    }
    return {};
}

} // namespace

Findings checkNonFinite(const Examination& examination, const Progress& /*progress*/)
{
    std::optional<Finding> finding;
    if (examination.tally.nonFiniteInput)
        finding = firstNonFinite(examination.study, examination.nonFinite.value_or(examination.first()));
    if (!finding)
        finding = float16Risk(examination);
    return finding ? Findings{*finding} : Findings();
}

} // namespace layerscope
