#include "engine/truth/box_labels.h"
#include "engine/truth/class_names.h"
#include "model/base/error.h"
#include "model/base/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

namespace layerscope {
namespace {

using Categories = std::map<int, std::string>;
/// The model's class for a number in the labels. It may be one that the model lacks.
using Numbering = std::function<std::int64_t(int)>;

Numbering byName(const Categories& categories, const Task& task)
{
    const ClassNames names(task);
    std::map<int, int> classes;
    for (const auto& [id, name] : categories) {
        if (const int index = names.find(name); index != noIndex)
            classes[id] = index;
    }
    if (classes.empty())
        return {};
    return [classes](int id) { return classes.contains(id) ? classes.at(id) : noIndex; };
}

/// COCO's 80 ids run from 1 to 90 with gaps, and its detectors have 80, 90 or 91 classes.
Numbering byNumber(const Categories& categories, TruthReading& reading)
{
    const std::int64_t count = reading.task.classCount;
    const std::int64_t first = categories.empty() ? 0 : categories.begin()->first;
    const std::int64_t last = categories.empty() ? 0 : categories.rbegin()->first;
    const bool hasGaps = !categories.empty() && last - first >= std::ssize(categories);
    const auto assume = [&](std::string_view how) {
        const char* why = reading.task.labels.empty() ? "the model has no class names (--labels)"
                                                      : "the labels name none of the model's classes";
        reading.notes.push_back(fmt::format("{}, so the labels' class numbers are assumed to be {}", why, how));
    };
    if (std::ssize(categories) == count && (hasGaps || first > 1)) {
        assume("its classes in sorted order");
        return [categories](int id) {
            return categories.contains(id) ? std::distance(categories.begin(), categories.find(id)) : noIndex;
        };
    }
    require(count == 0 || last <= count || (!hasGaps && first <= 1),
            "its {} categories, numbered from {} to {}, fit the model's {} classes neither by name nor by number; give "
            "the model's class names with --labels",
            categories.size(), first, last, count);
    // Some tools list a category 0 that stands for the whole data set.
    const bool countsFromOne = last == count || (first > 0 && last != count - 1);
    const std::int64_t shift = countsFromOne && !categories.empty() && last > 0 ? 1 : 0;
    assume(shift == 1 ? "one more than the model's" : "the model's");
    return [shift](int id) { return id - shift; };
}

/// Gives the boxes the model's classes, and takes out those of classes that it lacks.
void renumber(BoxLabels& labels, TruthReading& reading)
{
    const Numbering named = byName(labels.categories, reading.task);
    const Numbering classOf = named ? named : byNumber(labels.categories, reading);
    std::set<int> lacking;
    std::size_t kept = 0;
    for (auto& boxes : labels.boxes) {
        for (Box& box : boxes ? std::span(*boxes) : std::span<Box>()) {
            const std::int64_t index = classOf(box.label);
            if (!hasClass(reading.task, index))
                lacking.insert(box.label);
            box.label = hasClass(reading.task, index) ? static_cast<int>(index) : noIndex;
        }
        if (boxes) {
            std::erase_if(*boxes, [](const Box& box) { return box.label == noIndex; });
            kept += boxes->size();
        }
    }
    std::vector<std::string> names;
    for (const int id : lacking)
        names.push_back(labels.categories[id].empty() ? std::to_string(id) : labels.categories[id]);
    require(kept > 0 || !names.empty(), "it has no box for any of the inputs");
    require(kept > 0, "the model has none of the classes of its boxes: {}", firstFewText(names));
    reading.noteNames("the model lacks these classes, whose boxes are left out of the score", names);
}

/// What a crop cuts off cannot be found.
std::vector<Box> placedIn(const Area& frame, const std::vector<Box>& boxes)
{
    const auto place = [](float share, float start, float extent) {
        return extent > 1 ? std::clamp(start + share * extent, 0.0F, 1.0F) : start + share * extent;
    };
    std::vector<Box> placed;
    for (Box box : boxes) {
        const bool wasEmpty = box.area.width() * box.area.height() == 0;
        box.area = {place(box.area.left, frame.left, frame.width()), place(box.area.top, frame.top, frame.height()),
                    place(box.area.right, frame.left, frame.width()),
                    place(box.area.bottom, frame.top, frame.height())};
        if (wasEmpty || box.area.width() * box.area.height() > 0)
            placed.push_back(box);
    }
    return placed;
}

} // namespace

RightAnswers readRightBoxes(TruthReading& reading)
{
    const bool isFolder = is_directory(reading.path);
    require(
        isFolder || lowercaseExtension(reading.path) == ".json",
        "the output was taken for boxes, whose labels are a COCO JSON file or a folder of YOLO text files; if it is "
        "something else, give --task");
    const PictureFrames frames(reading);
    BoxLabels labels = isFolder ? readYoloFolder(reading) : readCocoJson(reading, frames);
    renumber(labels, reading);
    return [frames, boxes = std::move(labels.boxes)](std::size_t input) -> std::optional<RightAnswer> {
        if (!boxes[input])
            return {};
        const Area frame = frames.frameOf(input);
        return RightAnswer{.boxes = placedIn(frame, *boxes[input]), .frame = frame};
    };
}

} // namespace layerscope
