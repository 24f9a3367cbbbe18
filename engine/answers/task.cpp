#include "engine/answers/task_rules.h"
#include "engine/precision/roles.h"
#include "engine/runtime/storage.h"
#include "model/base/error.h"
#include "model/base/text.h"

#include <fmt/format.h>

#include <algorithm>

namespace layerscope {
namespace {

std::string outputsText(const TaskClues& clues)
{
    constexpr std::size_t mostNamed = 6;
    std::vector<std::string> shapes;
    for (const int tensor : std::span(clues.outputs).first(std::min(clues.outputs.size(), mostNamed)))
        shapes.push_back(clues.values[tensor] ? shapeText(clues.values[tensor].shape()) : "no value");
    return fmt::to_string(fmt::join(shapes, ", "));
}

/// A list for a detector or a mask may start with a name for the background, which the model does not count.
std::vector<std::string> labelsFor(const Task& task, std::span<const std::string> labels)
{
    if (task.kind == TaskKind::Boxes && task.classCount > 0 && std::ssize(labels) == task.classCount + 1)
        labels = labels.subspan(1);
    if ((task.kind == TaskKind::Classes || task.kind == TaskKind::Tokens) && std::ssize(labels) != task.classCount)
        return {};
    return {labels.begin(), labels.end()};
}

} // namespace

TaskKind taskNamed(std::string_view name)
{
    const auto* found = std::ranges::find(taskNames, lowercase(name));
    require(found != std::end(taskNames), "--task is \"{}\", expected one of {}", name,
            fmt::to_string(fmt::join(taskNames, ", ")));
    return static_cast<TaskKind>(found - std::begin(taskNames));
}

std::string Task::nameOf(std::int64_t index) const
{
    const bool isNamed = index >= 0 && index < std::ssize(labels) && !labels[index].empty();
    return isNamed ? labels[index] : fmt::format("class {}", index);
}

std::string Task::textOf(std::span<const int> tokens) const
{
    std::string text;
    for (const int token : tokens)
        text += token >= 0 && token < std::ssize(labels) ? labels[token] : fmt::format("[{}]", token);
    return text;
}

const TaskRules& rulesOf(TaskKind kind)
{
    static const TaskRules* const all[] = {&classRules,     &boxRules,   &maskRules,
                                           &embeddingRules, &tokenRules, &valueRules};
    return *all[static_cast<std::size_t>(kind)];
}

Task recognizeTask(const TaskClues& clues, std::optional<TaskKind> given)
{
    using enum TaskKind;
    for (const TaskKind kind : {Tokens, Boxes, Mask, Embedding, Classes, Values}) {
        std::optional<Task> task = given && kind != given ? std::nullopt : rulesOf(kind).recognize(clues, !!given);
        if (!task)
            continue;
        task->kind = kind;
        task->isGiven = given.has_value();
        task->labels = labelsFor(*task, clues.labels);
        return *task;
    }
    const TaskKind kind = given.value_or(Values);
    // A run that stopped early has no outputs to refuse the choice by.
    if (resultsOf(clues).empty())
        return {.kind = kind, .isGiven = true};
    fail("--task {} needs {}, but the outputs are {}", taskNames[static_cast<std::size_t>(kind)], rulesOf(kind).needs,
         outputsText(clues));
}

std::span<const float> rowOf(const Tensor& rows, std::int64_t row)
{
    return rows.values<float>().subspan(row * rows.shape().back(), rows.shape().back());
}

std::int64_t bestOf(std::span<const float> row)
{
    return std::ranges::max_element(row) - row.begin();
}

Answer readAnswer(const Task& task, const Tensors& values)
{
    Tensors reals;
    for (const int tensor : task.tensors) {
        if (!values[tensor])
            return {};
        reals.push_back(restored(values[tensor]));
    }
    return reals.empty() ? Answer() : rulesOf(task.kind).read(task, reals);
}

std::vector<int> resultsOf(const TaskClues& clues)
{
    std::vector<int> results;
    std::ranges::copy_if(clues.outputs, std::back_inserter(results),
                         [&](int output) { return !!clues.values[output]; });
    const auto isState = [&](int output) {
        // The first input is the data.
        return clues.graph.inputs.size() > 1 &&
               std::ranges::any_of(std::span(clues.graph.inputs).subspan(1), [&](int input) {
                   return holdsReals(clues.values[input]) &&
                          clues.values[input].shape() == clues.values[output].shape();
               });
    };
    if (!std::ranges::all_of(results, isState))
        std::erase_if(results, isState);
    return results;
}

const Node* computingNode(const Graph& graph, int tensor)
{
    for (std::size_t hops = 0; hops < graph.nodes.size() && tensor != noIndex; ++hops) {
        if (graph.tensors[tensor].producer == noIndex)
            break;
        const Node& node = graph.nodes[graph.tensors[tensor].producer];
        if (roleOf(node) != Role::Converts && node.facts.kind != OpKind::Reshape)
            return &node;
        tensor = node.input(0);
    }
    return nullptr;
}

int scoresBehind(const TaskClues& clues, int tensor)
{
    const Node* node = computingNode(clues.graph, tensor);
    if (!node || roleOf(*node) != Role::Decides || node->outputs.size() != 1 || node->input(0) == noIndex)
        return noIndex;
    const Tensor& scores = clues.values[node->input(0)];
    const std::int64_t count = clues.values[tensor].count();
    return holdsReals(scores) && count > 0 && scores.count() % count == 0 && scores.count() > count ? node->input(0)
                                                                                                    : noIndex;
}

int attentionMaskOf(const Graph& graph)
{
    const auto found = std::ranges::find_if(graph.inputs, [&](int input) {
        const TensorInfo& info = graph.tensors[input];
        const std::string name = lowercase(info.name);
        return info.shape.value_or(Shape()).size() == 2 &&
               (name.find("attention_mask") != std::string::npos || name.find("input_mask") != std::string::npos);
    });
    return found == graph.inputs.end() ? noIndex : *found;
}

std::optional<std::pair<ImageSize, AxisOrder>> pictureInputOf(const TaskClues& clues)
{
    constexpr std::int64_t mostColours = 4;
    for (const int input : clues.graph.inputs) {
        const Shape shape =
            clues.values[input] ? clues.values[input].shape() : clues.graph.tensors[input].shape.value_or(Shape());
        if (shape.size() != 4 || std::min(shape[1], shape[3]) > mostColours)
            continue;
        const AxisOrder order = shape[3] <= mostColours ? AxisOrder::Nhwc : AxisOrder::Nchw;
        return std::pair(imageSizeOf(shape, order), order);
    }
    return {};
}

bool areScores(std::span<const float> values, float highest)
{
    const float slack = highest / 50;
    return std::ranges::all_of(values, [&](float value) { return value >= -slack && value <= highest + slack; });
}

bool isNamedLike(const TaskClues& clues, int tensor, std::string_view words)
{
    const auto position = std::ranges::find(clues.outputs, tensor) - clues.outputs.begin();
    const std::string name = lowercase(clues.graph.tensors[clues.graph.outputs.at(position)].name);
    return std::ranges::any_of(split(words, ' '),
                               [&](std::string_view word) { return name.find(word) != std::string::npos; });
}

} // namespace layerscope
