#pragma once

#include "engine/compare/comparison.h"
#include "engine/delegation/delegation.h"
#include "engine/report/baseline.h"
#include "engine/report/shown_answer.h"
#include "engine/report/tensor_subject.h"

#include <set>

namespace layerscope {

struct MemoryUse;

/// Something that the user may leave out of a report.
struct ReportPart {
    std::string_view name;
    std::string_view title;
};

/// The sections in their order, then "values", "names" and "model".
std::span<const ReportPart> reportParts();

struct ReportFile {
    /// The option that names it.
    std::string role;
    std::string name;
    std::int64_t bytes = 0;
    std::string sha256;
};

struct LayerNote {
    NodeId node;
    std::string text;
};

/// All that a report tells, with whatever must not be told already taken out.
struct ReportData {
    ModelPtr model;
    /// Either may be null.
    std::shared_ptr<const Comparison> comparison;
    std::shared_ptr<const Delegation> delegation;
    Findings findings;
    /// With a what-if in force, and errors without it: the model as its file has it, with only those as findings.
    std::shared_ptr<const Comparison> before;
    /// Whether the answers get worse, and what a what-if does to them. Each is a sentence, or empty.
    std::string answerVerdict;
    std::string answerChange;
    std::vector<std::string> labelNotes;
    /// The worst few inputs whose answer changed, and the shown one.
    std::vector<ShownAnswer> answers;
    std::vector<TensorSubjectPtr> suspects;
    std::vector<LayerNote> notes;
    std::optional<BaselineChanges> changes;

    /// Null unless the model is meant for a small device.
    std::shared_ptr<const MemoryUse> memory;

    std::vector<ReportFile> files;
    /// What was assumed about the inputs, and why anything is missing.
    std::vector<std::string> remarks;
    std::string arithmetic;
    std::string version;
    std::string commandLine;

    std::set<std::string, std::less<>> omitted;

    bool shows(std::string_view part) const { return !omitted.contains(part); }
    /// The user's pictures, and what the model says about each.
    bool showsInputs() const { return shows("values") && shows("model"); }
    bool hasFigures() const { return comparison && comparison->hasFigures; }
    /// Why each input that could not be used was passed over, with its name.
    std::vector<std::string> skippedInputs() const
    {
        return comparison ? comparison->skippedInputs : std::vector<std::string>();
    }
};

/// One output of one layer.
struct LayerRow {
    int graph = 0;
    int node = noIndex;
    int tensor = noIndex;
    /// Where its type and scale are.
    int measured = noIndex;
    /// Null if it has no figures.
    const LayerError* error = nullptr;
    /// "P1", "CPU", "?" where the evidence does not say, or "" without a delegation.
    std::string place;
    std::string reason;

    NodeId nodeId() const { return {graph, node}; }
};

/// The main graph's, and then those of each subgraph.
std::vector<LayerRow> layerRows(const ReportData& data);

/// One sentence: what a reader must know if they read nothing else.
std::string verdictOf(const ReportData& data);

/// docs/reports.md describes both.
Json reportJson(const ReportData& data);
std::string reportCsv(const ReportData& data);

} // namespace layerscope
