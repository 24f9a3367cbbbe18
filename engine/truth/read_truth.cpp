#include "engine/truth/read_truth.h"

#include "engine/truth/readers.h"
#include "model/base/error.h"
#include "model/base/text.h"

#include <fmt/format.h>

#include <algorithm>

namespace layerscope {
namespace {

RightAnswers readFor(TruthReading& reading)
{
    switch (reading.task.kind) {
    case TaskKind::Classes: return readRightClasses(reading);
    case TaskKind::Boxes: return readRightBoxes(reading);
    case TaskKind::Mask: return readRightMasks(reading);
    case TaskKind::Values: return readRightValues(reading);
    case TaskKind::Tokens:
        fail("the output was taken for next tokens, whose right answers are the text itself; if it is something else, "
             "give --task");
    case TaskKind::Embedding: break;
    }
    fail("the output was taken for an embedding, which has no right answers; if it is something else, give --task");
}

} // namespace

std::string firstFewText(const std::vector<std::string>& names)
{
    constexpr std::size_t few = 5;
    constexpr std::size_t longest = 100;
    std::vector<std::string> shown;
    for (const std::string& name : std::span(names).first(std::min(few, names.size())))
        shown.push_back(printable(name.substr(0, longest)));
    const std::string rest = names.size() > few ? fmt::format(" and {} more", names.size() - few) : "";
    return fmt::format("{}{}", fmt::join(shown, "; "), rest);
}

void TruthReading::noteNames(const std::string& lead, const std::vector<std::string>& names)
{
    if (!names.empty())
        notes.push_back(fmt::format("{}: {}", lead, firstFewText(names)));
}

void TruthReading::noteUnlabelled(const std::function<bool(std::size_t)>& isLabelled, std::string_view consequence)
{
    std::vector<std::string> names;
    for (std::size_t input = 0; input < inputs.names.size(); ++input) {
        if (!isLabelled(input))
            names.push_back(inputs.names[input]);
    }
    noteNames(fmt::format("{} no label and {} {}",
                          names.size() == 1 ? "1 input has" : fmt::format("{} inputs have", names.size()),
                          names.size() == 1 ? "is" : "are", consequence),
              names);
}

void TruthReading::noteOrder()
{
    if (inputs.files.front() != inputs.files.back())
        notes.push_back(
            printable(fmt::format("the labels are assumed to follow the order of the inputs' names, from {} to {}",
                                  inputs.names.front(), inputs.names.back())));
}

Truth readTruth(const Path& path, const Task& task, const InputSet& inputs)
{
    const std::string subject = pathText(path);
    require(!inputs.isNoise, "{}: right answers need the inputs that they belong to; give --input", subject);
    if (!is_directory(path))
        fileSize(path); // That it is missing says more than that its kind is wrong.
    TruthReading reading{path, task, inputs};
    const Result<RightAnswers> answers = attempt([&] { return readFor(reading); });
    if (!answers) {
        const std::string& cause = answers.error().message();
        throw Error(cause.starts_with(subject + ":") || cause.starts_with(pathText(path / ""))
                        ? cause
                        : fmt::format("{}: {}", subject, cause));
    }
    return {*answers, std::move(reading.notes)};
}

} // namespace layerscope
