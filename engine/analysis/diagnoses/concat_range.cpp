#include "engine/analysis/diagnoses/diagnoses.h"
#include "engine/runtime/executor.h"

#include <fmt/format.h>

namespace layerscope {

std::optional<Finding> explainConcatRange(const Accused& accused)
{
    const std::optional<std::size_t> slice = crushedSlice(accused.tally);
    if (!slice || !accused.storage.hasSteps())
        return {};
    const Examination& examination = accused.examination;
    const Node& node = examination.study.operatorOf(examination.study.rows[accused.suspect.row]);
    const int input = node.inputs[*slice];
    const Tensor values =
        valueOrConstant(examination.study.graph(), examination.firstWith(accused.measured).reference, input);
    const Interval needed = extremesOf(realValues(values));
    Finding finding = accused.finding("concat-range", Evidence::Channels, Change::Int16);
    finding.severity = Severity::Warning;
    finding.title = fmt::format("{} crushes its input {} with a shared scale", accused.number(), *slice);
    finding.message = fmt::format(
        "All its inputs share the range {}, in steps of {:.3g}, but input {} stays within {}.",
        intervalText(accused.storage.range()), accused.storage.quantization->scale(), *slice, intervalText(needed));
    finding.remedy = "Bring the inputs to like ranges before they are joined, make them separate outputs, or give the "
                     "concatenation 16 bits.";
    return finding;
}

} // namespace layerscope
