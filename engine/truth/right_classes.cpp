#include "engine/input/input_kind.h"
#include "engine/truth/class_names.h"
#include "engine/truth/input_matching.h"
#include "engine/truth/label_arrays.h"
#include "model/base/error.h"
#include "model/base/text.h"
#include "model/tensor/convert.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

namespace layerscope {
namespace {

using Names = std::vector<std::string>;
/// The model's class for each name in the labels, or `noIndex`.
using ClassMap = std::map<std::string, int>;

/// What to add to the labels' numbers. Only a complete set of classes shows that they count in another way.
std::int64_t shiftOf(const ClassMap& classes, TruthReading& reading)
{
    std::set<std::int64_t> numbers;
    for (const auto& [name, index] : classes) {
        if (!wholeNumberIn(name))
            return 0;
        numbers.insert(*wholeNumberIn(name));
    }
    const auto runs = [&](std::int64_t first, std::int64_t last) {
        return std::ssize(numbers) == last - first + 1 && *numbers.begin() == first && *numbers.rbegin() == last;
    };
    const std::int64_t count = reading.task.classCount;
    if (runs(1, count)) {
        reading.notes.push_back(
            fmt::format("the labels run from 1 to {}, so 1 is assumed to be the first class", count));
        return -1;
    }
    if (count <= 2 || !hasBackgroundClass(reading.task) || !runs(0, count - 2))
        return 0;
    reading.notes.emplace_back("the labels are assumed to leave out the model's background class, so 0 is class 1");
    return 1;
}

/// A model's labels may be numbers themselves, such as speed limits. They count if they explain more names.
ClassMap classesNamed(const Names& names, TruthReading& reading)
{
    const ClassNames labels(reading.task);
    ClassMap classes;
    for (const std::string& name : std::set(names.begin(), names.end())) {
        if (!name.empty())
            classes[name] = labels.find(name);
    }
    std::int64_t lead = 0;
    for (const auto& [name, index] : classes)
        lead += (index != noIndex ? 1 : 0) - (hasClass(reading.task, wholeNumberIn(name).value_or(-1)) ? 1 : 0);
    const bool areLabels = lead >= 0 && std::ranges::any_of(classes, [](const auto& one) {
                               return one.second != noIndex && wholeNumberIn(one.first);
                           });
    const std::int64_t shift = areLabels ? 0 : shiftOf(classes, reading);
    for (auto& [name, index] : classes) {
        if (const auto number = wholeNumberIn(name); number && !areLabels)
            index = hasClass(reading.task, *number + shift) ? static_cast<int>(*number + shift) : noIndex;
    }
    return classes;
}

/// Keras and torchvision number a data set's folders in the order of their bytes, which is the map's.
void numberByOrder(ClassMap& classes, TruthReading& reading)
{
    const std::int64_t first = reading.task.classCount - std::ssize(classes);
    if (first != 0 && (first != 1 || !hasBackgroundClass(reading.task)))
        return;
    ClassMap ordered;
    for (const auto& [name, index] : classes) {
        const auto position = static_cast<int>(first + std::ssize(ordered));
        if (index != noIndex && index != position)
            return;
        ordered[name] = position;
    }
    if (ordered == classes)
        return;
    reading.notes.push_back(
        printable(fmt::format("the folders are assumed to be the classes in sorted order, so {} is {}",
                              ordered.begin()->first, reading.task.nameOf(first))));
    classes = std::move(ordered);
}

/// The subfolder of each input, or "".
Names foldersOfInputs(const TruthReading& reading)
{
    Names files;
    for (const Path& file : filesBelow(reading.path, [](const Path& one) { return inputKindOf(one) != nullptr; })) {
        if (file.has_parent_path() && !isText(file))
            files.push_back(pathText(file));
    }
    require(!files.empty(), "its subfolders hold no inputs");
    Names folders;
    for (const std::vector<std::size_t>& found : InputMatcher(reading.inputs).match(files, reading.path)) {
        std::set<std::string> own;
        for (const std::size_t position : found)
            own.insert(pathText(*Path(files[position]).begin()));
        require(own.size() < 2, "{} is in several of its folders: {}", printable(reading.inputs.names[folders.size()]),
                firstFewText({own.begin(), own.end()}));
        folders.push_back(own.empty() ? "" : *own.begin());
    }
    return folders;
}

Names subfoldersOf(const Path& folder)
{
    Names names;
    for (const auto& entry : std::filesystem::directory_iterator(folder)) {
        if (const std::string name = pathText(entry.path().filename()); entry.is_directory() && !name.starts_with('.'))
            names.push_back(name);
    }
    return names;
}

std::string classInRow(const Tensor& row, const Task& task)
{
    const std::vector<double> values = toDoubles(row);
    if (values.size() == 1) {
        std::string number = fmt::to_string(values.front());
        require(wholeNumberIn(number).has_value(), "it is {}, expected a class number", number);
        return number;
    }
    const std::int64_t first = task.classCount - std::ssize(values);
    require(first == 0 || (first == 1 && hasBackgroundClass(task)),
            "it has {} numbers, expected a class number or one number for each of {} classes", values.size(),
            task.classCount);
    const double sum = std::reduce(values.begin(), values.end());
    const auto best = std::ranges::max_element(values);
    require(std::ranges::min(values) >= 0 && (sum == 0 || std::abs(sum - 1) < 0.01),
            "its numbers add up to {}, expected a 1 for the right class and 0 for the others", numberText(sum));
    return sum == 0 ? "" : std::to_string(first + (best - values.begin()));
}

Names classesInArrays(TruthReading& reading)
{
    const LabelArrays arrays(reading);
    Names names;
    for (std::size_t input = 0; input < reading.inputs.names.size(); ++input) {
        const Tensor row = arrays.of(input);
        names.push_back(row ? naming(arrays.nameOf(input), [&] { return classInRow(row, reading.task); }) : "");
    }
    return names;
}

void noteLacking(const Names& names, const ClassMap& classes, TruthReading& reading)
{
    const ClassNames labels(reading.task);
    Names lacking;
    Names shared;
    bool hasAny = false;
    for (const std::string& name : std::set(names.begin(), names.end())) {
        if (!name.empty() && classes.at(name) == noIndex)
            (labels.isShared(name) ? shared : lacking).push_back(name);
        else
            hasAny = hasAny || !name.empty();
    }
    require(hasAny || !lacking.empty() || !shared.empty(), "it gives no input a class");
    require(hasAny, "the model's {} classes include none of those that it names: {}{}", reading.task.classCount,
            firstFewText(lacking.empty() ? shared : lacking),
            reading.task.labels.empty() ? ". The model has no class names; give them with --labels" : "");
    reading.noteNames("the model lacks these classes, whose inputs are left out of the score", lacking);
    reading.noteNames("several classes have these names, so their inputs are left out of the score", shared);
}

} // namespace

RightAnswers readRightClasses(TruthReading& reading)
{
    const bool isFolder = is_directory(reading.path);
    const Names folders = isFolder ? subfoldersOf(reading.path) : Names();
    const bool areArrays =
        isFolder ? folders.empty() && !filesBelow(reading.path, isArrayFile).empty() : isArrayFile(reading.path);
    require(areArrays || !folders.empty() ||
                (!isFolder && lowercaseExtension(reading.path) != ".json" && !isPicture(reading.path)),
            "the output was taken for classes, whose labels are a subfolder for each class, a table of file and class, "
            "or an .npy or .npz file; if it is something else, give --task");

    const Names names =
        areArrays ? classesInArrays(reading) : (isFolder ? foldersOfInputs(reading) : classesInTable(reading));
    ClassMap classes = classesNamed(folders.empty() ? names : folders, reading);
    if (!folders.empty())
        numberByOrder(classes, reading);
    noteLacking(names, classes, reading);
    reading.noteUnlabelled([&](std::size_t input) { return !names[input].empty(); });

    std::vector<int> labels;
    for (const std::string& name : names)
        labels.push_back(name.empty() ? noIndex : classes.at(name));
    return [labels = std::move(labels)](std::size_t input) {
        return labels[input] == noIndex ? std::nullopt : std::optional(RightAnswer{.label = labels[input]});
    };
}

} // namespace layerscope
