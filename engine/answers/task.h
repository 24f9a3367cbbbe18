#pragma once

#include "model/graph/model.h"

#include <span>

namespace layerscope {

enum class TaskKind : std::uint8_t { Classes, Boxes, Mask, Embedding, Tokens, Values };

/// As `--task` spells them, in the order of the enum.
inline constexpr std::string_view taskNames[] = {"classes", "boxes", "mask", "embedding", "tokens", "values"};

/// Throws, listing the names that there are.
TaskKind taskNamed(std::string_view name);

/// How a detector's tensors hold its boxes.
struct BoxLayout {
    enum class Form : std::uint8_t {
        /// Finished boxes, their classes, their scores and perhaps their count, as a tensor each.
        Listed,
        /// Finished boxes as rows of four corners, a score and a class.
        ListedRows,
        /// The corners of every candidate, and a tensor of their scores.
        BesideScores,
        /// One tensor: each candidate's centre and size, perhaps how sure it is an object, and its scores.
        Head,
    };

    Form form = Form::Head;
    /// The candidates run along the last axis.
    bool isTransposed = false;
    bool hasObjectness = false;
    bool hasBackground = false;
    /// Corners are given as top, left, bottom, right.
    bool hasRowsFirst = false;
    /// What stands for the input's whole width and height, and for certainty.
    float width = 1;
    float height = 1;
    float fullScore = 1;
};

/// What a model's outputs mean, and how to read them.
struct Task {
    TaskKind kind = TaskKind::Values;
    /// What the outputs were taken for, in a few words.
    std::string description;
    bool isGiven = false;
    /// Of the main graph, in the order that the kind expects.
    std::vector<int> tensors;
    /// 0 if it is not known.
    std::int64_t classCount = 0;
    int classAxis = -1;
    bool holdsLogits = false;
    BoxLayout boxes;
    /// Empty, or the name of each class.
    std::vector<std::string> labels;

    /// Its label, or "class 7".
    std::string nameOf(std::int64_t index) const;
    /// Tokens one after another, by their texts or else by their ids.
    std::string textOf(std::span<const int> tokens) const;
    /// The order of such a list is chance, so its slots cannot be compared one by one.
    bool listsBoxes() const
    {
        return kind == TaskKind::Boxes &&
               (boxes.form == BoxLayout::Form::Listed || boxes.form == BoxLayout::Form::ListedRows);
    }
};

/// One run of a model, to tell its task by.
struct TaskClues {
    /// In float, with its facts.
    const Graph& graph;
    /// For each of its outputs, the tensor that has the value.
    std::vector<int> outputs;
    const Tensors& values;
    std::span<const std::string> labels;
    /// The input that takes token ids, if there is one.
    int tokenIds = noIndex;
};

/// With `given`, throws if the outputs cannot be read as that.
Task recognizeTask(const TaskClues& clues, std::optional<TaskKind> given);

} // namespace layerscope
