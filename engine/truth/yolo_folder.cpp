#include "engine/truth/box_labels.h"
#include "engine/truth/class_names.h"
#include "engine/truth/input_matching.h"
#include "model/base/error.h"
#include "model/base/text.h"
#include "model/files/csv.h"
#include "model/files/labels.h"

#include <fmt/format.h>

#include <algorithm>

namespace layerscope {
namespace {

constexpr const char* classList = "classes.txt";

/// A class, then a centre and a size, or the corners of a polygon. A score or key points may follow a size.
Box boxOnLine(std::string line)
{
    constexpr std::size_t boxCells = 5;
    constexpr double furthestShare = 2;
    std::ranges::replace(line, '\t', ' ');
    const std::vector<std::string> cells = csvCells(line, ' ');
    require(cells.size() >= boxCells, "it has {} between spaces, expected a class, a centre and a size",
            plural(std::ssize(cells), "value"));
    const std::optional<std::int64_t> label = wholeNumberIn(cells.front());
    require(label && std::in_range<int>(*label), "\"{}\" is no class number", printable(cells.front().substr(0, 40)));
    const auto at = [&](std::size_t cell) {
        const std::optional<double> share = parseNumber(cells[cell]);
        if (!share || !(*share > 1 - furthestShare && *share < furthestShare))
            fail("\"{}\" is no share of the picture, from 0 to 1", printable(cells[cell].substr(0, 40)));
        return static_cast<float>(*share);
    };
    Area area{at(1), at(2), at(1), at(2)};
    if (cells.size() == boxCells || cells.size() % 2 == 0) {
        require(at(3) >= 0 && at(4) >= 0, "its width or height is negative");
        area = {at(1) - at(3) / 2, at(2) - at(4) / 2, at(1) + at(3) / 2, at(2) + at(4) / 2};
    } else {
        for (std::size_t cell = 3; cell < cells.size(); cell += 2) {
            area = {std::min(area.left, at(cell)), std::min(area.top, at(cell + 1)), std::max(area.right, at(cell)),
                    std::max(area.bottom, at(cell + 1))};
        }
    }
    return {.area = area, .label = static_cast<int>(*label)};
}

std::vector<Box> boxesInFile(const Path& file)
{
    const std::string text = withUnixLines(readFile(file));
    std::vector<Box> boxes;
    for (const TextLine& line : contentLines(text)) {
        boxes.push_back(naming(fmt::format("{}: line {}", pathText(file), line.number),
                               [&] { return boxOnLine(std::string(line.text)); }));
    }
    return boxes;
}

/// The list may stand with the text files, or in a folder or two above them.
std::map<int, std::string> categoriesNear(const Path& textFile)
{
    std::map<int, std::string> categories;
    Path folder = absolute(textFile).lexically_normal();
    for (int level = 0; level < 3 && categories.empty(); ++level) {
        const Path list = (folder = folder.parent_path()) / classList;
        if (!exists(list))
            continue;
        const std::string bytes = readFile(list);
        for (const std::string& name : naming(classList, [&] { return parseLabels(bytes); }))
            categories.emplace(static_cast<int>(categories.size()), name);
    }
    return categories;
}

} // namespace

BoxLabels readYoloFolder(TruthReading& reading)
{
    const std::vector<Path> all = filesBelow(reading.path, [](const Path& file) {
        return lowercaseExtension(file) == ".txt" && file.filename() != classList;
    });
    require(!all.empty(), "the output was taken for boxes, but the folder holds no YOLO text files; give such a folder "
                          "or a COCO JSON file, or another --task");
    const std::vector<Path> files = filesByStem(reading.path, all, reading.inputs);
    BoxLabels labels{.categories = categoriesNear(reading.path / std::ranges::max(files))};
    for (const Path& file : files)
        labels.boxes.emplace_back(file.empty() ? std::vector<Box>() : boxesInFile(reading.path / file));
    reading.noteUnlabelled([&](std::size_t input) { return !files[input].empty(); }, "taken to show no object");
    return labels;
}

} // namespace layerscope
