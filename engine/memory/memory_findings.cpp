#include "engine/delegation/estimates/compiler_estimates.h"
#include "engine/memory/memory_use.h"
#include "model/base/error.h"
#include "model/base/text.h"
#include "model/formats/read_model.h"
#include "model/graph/node_numbers.h"

#include <fmt/format.h>

#include <cmath>
#include <utility>

namespace layerscope {
namespace {

Finding verdictOn(std::string kind, std::string_view memory, std::int64_t needed, std::int64_t limit)
{
    const bool fits = needed <= limit;
    return {.severity = fits ? Severity::Note : Severity::Error,
            .kind = std::move(kind),
            .title = fits ? fmt::format("It fits {} of {}, with {} to spare", bytesText(limit), memory,
                                        bytesText(limit - needed))
                          : fmt::format("It needs {} of {}, {} more than {}", bytesText(needed), memory,
                                        bytesText(needed - limit), bytesText(limit))};
}

/// The arena is in SRAM, unless a compiler says that it put some of it elsewhere or its model is not at hand.
bool goesByEstimate(const MemoryUse& use)
{
    const CompilerEstimates* estimates = use.estimates.get();
    return estimates != nullptr && estimates->sramBytes &&
           (!use.plan || !use.plan->isStored || estimates->dramBytes > 0);
}

/// A compiler can work through large tensors in stripes, which costs no training.
std::string sramRemedy(const MemoryUse& use)
{
    constexpr std::string_view shrink = "the largest of these tensors smaller: a smaller input, fewer channels, an "
                                        "earlier stride, or 8 bits in place of more.";
    if (use.estimates)
        return fmt::format("If you have not yet, compile for size (--optimise Size in Vela). Otherwise make {}",
                           shrink);
    if (use.plan->isStored)
        return fmt::format("Make {}", shrink);
    return fmt::format("This is the model on a CPU. For an NPU, check the compiled model, which can need far less "
                       "(with --optimise Size in Vela). Otherwise make {}",
                       shrink);
}

Finding sramFinding(const MemoryUse& use)
{
    const bool isEstimated = goesByEstimate(use);
    require(isEstimated || use.plan, "--sram could not be checked: {}", use.whyNoPlan);
    require(isEstimated || !use.estimates || use.plan->isStored,
            "--sram could not be checked: the evidence has no total; give the compiler's whole output folder");
    const std::int64_t needed = isEstimated ? std::llround(*use.estimates->sramBytes) : use.plan->totalBytes();
    Finding finding = verdictOn("sram", "SRAM", needed, *use.limits.sram);
    finding.message = isEstimated ? use.estimates->text() + " The runtime's own memory comes on top." : arenaText(use);
    if (!isEstimated || !use.estimates->layers.empty() || (use.plan && use.plan->isStored))
        finding.message += " " + peakText(use);
    const NodeId node = isEstimated && use.estimates->layers.empty() ? NodeId() : nodeAtPeak(use);
    finding.graph = node.graph;
    finding.node = node.node;
    finding.view = BestView::Arena;
    if (finding.severity == Severity::Error)
        finding.remedy = sramRemedy(use);
    return finding;
}

std::int64_t storedBytes(const Model& model)
{
    std::int64_t bytes = model.fileSize;
    for (const Path& file : model.file ? weightFilesOf(model.file) : std::vector<Path>())
        bytes += fileSize(file);
    return bytes;
}

Finding flashFinding(const MemoryUse& use)
{
    require(!use.estimates || (use.plan && use.plan->isStored),
            "--flash could not be checked: it needs the compiled model; give the compiler's whole output folder");
    const Model& model = *use.shipped;
    const std::int64_t needed = storedBytes(model);
    Finding finding = verdictOn("flash", "flash", needed, *use.limits.flash);
    TensorId largest;
    std::int64_t most = 0;
    for (int graph = 0; graph < std::ssize(model.graphs); ++graph) {
        for (int index = 0; index < std::ssize(model.graphs[graph].tensors); ++index) {
            const TensorInfo& tensor = model.graphs[graph].tensors[index];
            if (tensor.constant && tensor.producer == noIndex && !tensor.consumers.empty() &&
                tensor.byteSize() > most) {
                most = tensor.byteSize();
                largest = {graph, index};
            }
        }
    }
    finding.message = fmt::format("The {}model takes {} bytes, and the runtime's code comes on top.",
                                  use.shipped == use.model ? "" : "compiled ", needed);
    if (most > 0 && use.shipped == use.model) {
        finding.graph = largest.graph;
        finding.node = model.graphs[largest.graph].tensors[largest.tensor].consumers.front();
        finding.message += fmt::format(" Its largest constant, of {}, is read by {}.", bytesText(most),
                                       layerLabel(model, finding.nodeId()));
    }
    if (finding.severity == Severity::Error)
        finding.remedy = "Store the weights in fewer bits, or give the largest layers fewer channels.";
    return finding;
}

} // namespace

Findings memoryFindings(const MemoryUse& use)
{
    Findings findings;
    if (use.limits.sram)
        findings.push_back(sramFinding(use));
    if (use.limits.flash)
        findings.push_back(flashFinding(use));
    return findings;
}

std::vector<std::string> exceededLimits(const Findings& findings)
{
    std::vector<std::string> lines;
    for (const Finding& finding : findings) {
        if (finding.severity == Severity::Error)
            lines.push_back(fmt::format("--{} failed: {}. {}", finding.kind, finding.title, finding.message));
    }
    return lines;
}

} // namespace layerscope
