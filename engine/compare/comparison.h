#pragma once

#include "engine/answers/answer.h"
#include "engine/answers/task_figures.h"
#include "engine/compare/finding.h"
#include "engine/input/preprocess.h"
#include "engine/tensors/error_sums.h"
#include "model/base/error.h"
#include "model/files/trace.h"
#include "model/graph/model.h"

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace layerscope {

struct ComparisonPlan;

/// One channel of a tensor, or the part of a concatenation that one input fills.
struct PartError {
    double totalDb = 0;
    double ownDb = 0;
};

/// One output tensor of one layer. In a loop, its figures are over the iterations.
struct LayerError {
    int graph = 0;
    int node = -1;
    /// As in `LayerOutput`.
    int tensor = -1;
    int measured = -1;
    /// With both sides running freely. Absent for a layer that has no partner.
    std::optional<ErrorFigures> total;
    /// What this layer alone adds.
    std::optional<ErrorFigures> own;
    /// Of the reference's values, the share beyond this tensor's range.
    std::optional<double> clippedShare;
    /// The largest own error, in steps of the tensor's scale.
    std::optional<double> ownSteps;
    /// Of the `levels` codes that its type has, those that this model's values took. Both are 0 for a float tensor.
    int levelsUsed = 0;
    int levels = 0;
    /// The stored weights against the reference's, where it has weights of its own.
    std::optional<ErrorFigures> weights;
    /// The output's SQNR with only this layer quantized. Measured for suspects only.
    std::optional<double> soloDb;
    /// Along `channelAxis`; empty where there are thousands.
    std::vector<PartError> channels;
    int channelAxis = 0;
    /// For a concatenation, one for each input.
    std::vector<PartError> slices;
    /// The index of the input with the lowest total SQNR here, and that SQNR.
    std::size_t worstInput = 0;
    double worstInputDb = 0;
    /// The name of the reference model's tensor.
    std::string partner;
    /// It has real values, but the reference model or the trace has nothing to set against them.
    bool isUnpaired = false;

    NodeId nodeId() const { return {graph, node}; }
    TensorId measuredId() const { return {graph, measured}; }
};

struct ClassScore {
    std::int64_t index = 0;
    /// Empty if no labels are known.
    std::string label;
    double score = 0;

    std::string name() const { return label.empty() ? "class " + std::to_string(index) : label; }
};

/// One of the model's outputs.
struct OutputError {
    int tensor = -1;
    std::optional<ErrorFigures> total;
    /// For a classifier: the best classes for the shown input, and the share of inputs on which the first agree.
    std::vector<ClassScore> top;
    std::vector<ClassScore> referenceTop;
    std::optional<double> top1Agreement;
};

enum class ComparisonKind : std::uint8_t { FloatShadow, ReferenceModel, Simulation, Device, TwoDumps };

struct ComparisonTraits {
    /// In JSON.
    std::string_view key;
    /// For values that the model as it is in its file does not give.
    std::string_view valuesLabel;
    /// The side that is measured, and the side that is not this model on this engine.
    std::string_view subject = "this model";
    std::string_view other = "reference";
    /// The subject is a trace: of one input, and not to be run again.
    bool isRecorded = false;
};

inline ComparisonTraits traitsOf(ComparisonKind kind)
{
    constexpr ComparisonTraits device{"device", "Device", "device", "device", true};
    constexpr ComparisonTraits all[] = {{"float"}, {"reference"}, {"simulation", "Simulated"}, device, device};
    return all[static_cast<std::size_t>(kind)];
}

struct Comparison {
    ComparisonKind kind = ComparisonKind::FloatShadow;
    /// What the model is compared with, in a few words and without a folder.
    std::string against;
    /// In execution order, with the layers of a subgraph before the node that runs it.
    std::vector<LayerError> layers;
    Findings findings;
    /// The other side's values for the shown input, under this model's `measured` tensors and in their shapes.
    /// Those of a loop are of its last iteration, but are kept without its number.
    std::shared_ptr<const Trace> reference;
    /// This side's values for the shown input, likewise.
    std::shared_ptr<const Trace> values;

    std::vector<OutputError> outputs;
    /// One figure for the whole model: noise over signal, averaged over the outputs, which are taken before a softmax
    /// or sigmoid and slice by slice of a concatenation.
    std::optional<double> outputDb;
    /// The what-ifs in force, as values of `--try`, and `outputDb` without them.
    std::vector<std::string> whatIfs;
    std::optional<double> outputDbBefore;
    /// What became of the answers, and the same without the what-ifs.
    TaskFigures task;
    std::optional<TaskFigures> taskBefore;
    /// For the shown input.
    Answer answer;
    Answer referenceAnswer;
    std::optional<RightAnswer> rightAnswer;

    /// Every input's name, the number that could be used, and the one whose tensors are kept.
    std::vector<std::string> inputNames;
    std::size_t inputsUsed = 0;
    std::size_t shownInput = 0;
    /// How many of the inputs the layers were measured on. The outputs and the answers are of all.
    std::size_t layerInputs = 0;
    /// Why each of the others could not be used, with its name.
    std::vector<std::string> skippedInputs;
    /// How each input that took pictures was fed.
    std::vector<PicturePlan> pictures;
    /// What was assumed, skipped or cannot be known.
    std::vector<std::string> notes;
    /// The first node that could not run. Layers that depend on it have no figures.
    std::optional<Error> failure;
    /// False for a float model that was compared only with itself, so that every figure is exact.
    bool hasFigures = true;
    /// False for an early result, whose findings are still to come.
    bool isComplete = true;
    /// How the two sides were set up, so that another input can be shown without measuring all again.
    std::shared_ptr<const ComparisonPlan> plan;
};

} // namespace layerscope
