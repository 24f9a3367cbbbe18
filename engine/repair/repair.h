#pragma once

#include "engine/answers/task_figures.h"
#include "engine/delegation/summary.h"

#include <optional>
#include <string>
#include <vector>

namespace layerscope {

enum class Remedy : std::uint8_t {
    Quantize,
    Ranges,
    Masks,
    Requantize,
    SevenBits,
    PerChannel,
    ConstantChannels,
    Equalize,
    Smooth,
    Rounding,
    BiasCorrection,
    Int16,
    Float,
};
/// As the JSON spells them, in the order of the enum.
inline constexpr std::string_view remedyNames[] = {
    "quantize", "ranges", "masks",    "requantize",      "seven-bits", "per-channel", "constant-channels",
    "equalize", "smooth", "rounding", "bias-correction", "int16",      "float"};

struct RepairChange {
    Remedy remedy = Remedy::Ranges;
    /// The main nodes of the layers, by the indices of the model that was given.
    std::vector<NodeId> nodes;
    /// "Fitted the ranges of 28 layers again, to the least and greatest values."
    std::string description;
};

/// An integer input or output whose codes have another meaning in the written file.
struct ScaleChange {
    std::string tensor;
    bool isInput = false;
    QuantizationPtr before;
    QuantizationPtr after;
};

/// What a target is predicted to take of the model and of the written file.
struct RepairCost {
    std::string target;
    DelegationSummary before;
    DelegationSummary after;
};

/// A script's next step expects a file; to a person, a copy of the model would pass for a repaired one.
enum class IfNothingHelps : std::uint8_t { WriteUnchanged, WriteNothing };

/// What was written, and what it does to the answers.
struct Repair {
    /// Empty if none was written.
    Path file;
    /// Empty if the file is the model unchanged.
    std::vector<RepairChange> changes;
    std::vector<ScaleChange> scaleChanges;
    /// Of the model and of the file as it was read back, on the same inputs.
    TaskFigures before;
    TaskFigures after;
    /// How many inputs fitted the remedies, chose between them, and gave those figures. No input did two of these.
    /// The first two are 0 where only what was tried is written.
    std::size_t fittedOn = 0;
    std::size_t chosenOn = 0;
    std::size_t provedOn = 0;
    std::int64_t bytesBefore = 0;
    std::int64_t bytesAfter = 0;
    /// Nothing if there is no target to predict for.
    std::optional<RepairCost> cost;
    /// The loss that was asked for, as a share, and whether the file stays within it.
    std::optional<double> allowedLoss;
    bool meetsLoss = true;
    /// Whole sentences: that the answers are still worse, or may be, and what to do next. Empty if they are not.
    std::string shortfall;
    /// Whole sentences: what was assumed, what was left as it was, and what would gain more.
    std::vector<std::string> notes;
};

struct RepairLine {
    enum class Weight : std::uint8_t { Plain, Result, Warning };

    std::string text;
    Weight weight = Weight::Plain;
};

/// Whole sentences, without the notes: changed scales of inputs and outputs, the changes, the figures, the cost.
std::vector<RepairLine> repairLines(const Repair& repair);

} // namespace layerscope
