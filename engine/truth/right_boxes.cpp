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

void noteNumbering(TruthReading& reading, std::string_view how)
{
    const char* why = reading.task.labels.empty() ? "the model has no class names (--labels)"
                                                  : "the labels name none of the model's classes";
    reading.notes.push_back(fmt::format("{}, so the labels' class numbers are assumed to be {}", why, how));
}

/// COCO's 80 classes have ids from 1 to 90 with gaps. Labels and detectors number them with or without those.
Numbering byCocoIds(const BoxLabels& labels, TruthReading& reading)
{
    constexpr int lastId = 90;
    constexpr int gaps[] = {12, 26, 29, 30, 45, 66, 68, 69, 71, 83};
    std::vector<int> ids;
    for (int id = 1; id <= lastId; ++id) {
        if (std::ranges::count(gaps, id) == 0)
            ids.push_back(id);
    }
    std::set<int> used;
    for (const auto& [id, name] : labels.categories)
        used.insert(id);
    for (const auto& boxes : labels.boxes) {
        for (const Box& box : boxes ? std::span(*boxes) : std::span<const Box>())
            used.insert(box.label);
    }
    const auto areIds = [&](std::int64_t shift) {
        return std::ranges::all_of(used, [&](int number) { return std::ranges::binary_search(ids, number + shift); });
    };
    const std::int64_t count = reading.task.classCount;
    const bool listsIds = !labels.categories.empty() && areIds(0);
    if (count == std::ssize(ids) && listsIds) {
        noteNumbering(reading, "COCO's ids, whose gaps the model leaves out");
        return [ids](int id) { return std::ranges::lower_bound(ids, id) - ids.begin(); };
    }
    // A number that would fall into one of the model's gaps shows that the labels have none.
    const std::int64_t shift = lastId + 1 - count;
    const bool mayBeCoco = reading.task.labels.empty() || ClassNames(reading.task).find("person") == 1 - shift;
    if ((shift != 0 && shift != 1) || !mayBeCoco || used.empty() || listsIds || areIds(shift) || *used.begin() < 0 ||
        *used.rbegin() >= std::ssize(ids))
        return {};
    noteNumbering(reading, "COCO's 80 classes, which the model numbers with gaps");
    return [ids, shift](int number) { return ids[number] - shift; };
}

Numbering byNumber(const Categories& categories, TruthReading& reading)
{
    const std::int64_t count = reading.task.classCount;
    const std::int64_t first = categories.empty() ? 0 : categories.begin()->first;
    const std::int64_t last = categories.empty() ? 0 : categories.rbegin()->first;
    const bool hasGaps = !categories.empty() && last - first >= std::ssize(categories);
    if (std::ssize(categories) == count && (hasGaps || first > 1)) {
        noteNumbering(reading, "its classes in sorted order");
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
    noteNumbering(reading, shift == 1 ? "one more than the model's" : "the model's");
    return [shift](int id) { return id - shift; };
}

/// Gives the boxes the model's classes, and takes out those of classes that it lacks.
void renumber(BoxLabels& labels, TruthReading& reading)
{
    Numbering classOf = byName(labels.categories, reading.task);
    classOf = classOf ? classOf : byCocoIds(labels, reading);
    classOf = classOf ? classOf : byNumber(labels.categories, reading);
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
