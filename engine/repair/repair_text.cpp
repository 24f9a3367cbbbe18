#include "engine/answers/answer_text.h"
#include "engine/precision/change.h"
#include "engine/repair/repair.h"
#include "engine/tensors/error_sums.h"
#include "model/base/text.h"

#include <fmt/format.h>

#include <cmath>

namespace layerscope {
namespace {

using Weight = RepairLine::Weight;

constexpr std::size_t mostNodesListed = 8;

std::string scaleText(const Quantization& quantization)
{
    return fmt::format("scale {} and zero point {}", quantization.scale(), quantization.zeroPoint());
}

std::string changeLine(const RepairChange& change)
{
    // Raised layers may leave the accelerator, so each of them matters.
    const bool isRaised = change.remedy == Remedy::Int16 || change.remedy == Remedy::Float;
    if ((change.nodes.size() > mostNodesListed && !isRaised) || change.nodes.empty())
        return change.description;
    return fmt::format("{} ({}).", change.description.substr(0, change.description.size() - 1),
                       nodesText(change.nodes));
}

std::string figuresText(const TaskFigures& figures)
{
    std::vector<std::string> parts{lossText(figures)};
    if (figures.outputDb && std::isfinite(*figures.outputDb) && figures.expectedLoss)
        parts.push_back(fmt::format("the output at {}", decibelText(*figures.outputDb)));
    if (figures.score) {
        parts.push_back(fmt::format("{} {} where the reference has {}", scoreName(figures.task.kind),
                                    scoreText(figures.task.kind, figures.score->model),
                                    scoreText(figures.task.kind, figures.score->reference)));
    }
    return fmt::format("{}", fmt::join(parts, ", "));
}

void addFigures(std::vector<RepairLine>& lines, const Repair& repair)
{
    if (repair.after.verdict == AnswerVerdict::Unknown)
        return;
    const std::string inputs = plural(static_cast<std::int64_t>(repair.provedOn), "input");
    const std::string_view measured =
        repair.file.empty() ? "The model was measured" : "The file was read back and measured";
    lines.push_back({repair.fittedOn == 0
                         ? fmt::format("{} on {}.", measured, inputs)
                         : fmt::format("{} on {} that the search did not see. The search fitted its remedies to {} "
                                       "others, and chose among them on {} more.",
                                       measured, inputs, repair.fittedOn, repair.chosenOn)});
    if (repair.changes.empty()) {
        lines.push_back({fmt::format("As it is: {}.", figuresText(repair.after)), Weight::Result});
        return;
    }
    const bool wasFloat = repair.changes.front().remedy == Remedy::Quantize && repair.fittedOn > 0;
    lines.push_back(
        {fmt::format("{}: {}.", wasFloat ? "Quantized without remedies" : "Before", figuresText(repair.before)),
         Weight::Result});
    lines.push_back({fmt::format("After: {}.", figuresText(repair.after)), Weight::Result});
}

} // namespace

std::vector<RepairLine> repairLines(const Repair& repair)
{
    std::vector<RepairLine> lines;
    for (const ScaleChange& change : repair.scaleChanges) {
        lines.push_back({fmt::format("The {} \"{}\" now has {}, and had {}. Change any application that has these "
                                     "built in, or use --keep-io-scales.",
                                     change.isInput ? "input" : "output", change.tensor, scaleText(*change.after),
                                     scaleText(*change.before)),
                         Weight::Warning});
    }
    const std::string name = pathText(repair.file);
    if (!repair.changes.empty()) {
        lines.push_back({fmt::format("Wrote {}, of {}; the model has {}.", name, bytesText(repair.bytesAfter),
                                     bytesText(repair.bytesBefore))});
    } else if (!name.empty()) {
        lines.push_back({fmt::format("{}, so {} is the model unchanged.",
                                     repair.fittedOn > 0 ? "No remedy helps" : "Nothing was tried", name)});
    }
    addFigures(lines, repair);
    if (!repair.shortfall.empty())
        lines.push_back({repair.shortfall, Weight::Warning});
    for (const RepairChange& change : repair.changes)
        lines.push_back({changeLine(change)});
    if (repair.cost && !repair.changes.empty()) {
        const std::string before = summaryText(repair.cost->before);
        const std::string after = summaryText(repair.cost->after);
        lines.push_back({fmt::format("{} is predicted to take {}, {}.", repair.cost->target, after,
                                     before == after ? "as before" : "and took " + before)});
    }
    if (repair.allowedLoss) {
        lines.push_back({fmt::format("The file loses {} than the {} allowed.", repair.meetsLoss ? "no more" : "more",
                                     pointsText(*repair.allowedLoss))});
    }
    return lines;
}

} // namespace layerscope
