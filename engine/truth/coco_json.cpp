#include "engine/truth/box_labels.h"
#include "engine/truth/class_names.h"
#include "engine/truth/input_matching.h"
#include "model/base/encoding.h"
#include "model/base/error.h"
#include "model/base/json.h"
#include "model/base/text.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>
#include <set>

namespace layerscope {
namespace {

struct Image {
    std::string id;
    /// 0 if it is not given.
    double width = 0;
    double height = 0;
};

std::string textOf(const Json& value)
{
    return value.is_string() ? value.get<std::string>() : value.dump();
}

const Json& fieldOf(const Json& entry, const char* key)
{
    require(entry.contains(key), "it has no \"{}\"", key);
    return entry[key];
}

/// Some tools write numbers as texts.
double numberOf(const Json& value, const char* key)
{
    const std::optional<double> number = value.is_number() ? value.get<double>() : parseNumber(textOf(value));
    if (!number || !std::isfinite(*number))
        fail("its \"{}\" holds {}, expected a number", key, printable(value.dump().substr(0, 40)));
    return *number;
}

int categoryOf(const Json& entry, const char* key)
{
    const std::optional<std::int64_t> id = wholeNumberIn(textOf(fieldOf(entry, key)));
    require(id && std::in_range<int>(*id), "its \"{}\" is no whole number", key);
    return static_cast<int>(*id);
}

std::string imageIdOf(const Json& entry, const char* key)
{
    const Json& id = fieldOf(entry, key);
    return id.is_number_float() ? fmt::to_string(id.get<double>()) : textOf(id);
}

/// Takes each entry as soon as it is parsed and drops it, since the outlines of a data set take gigabytes as JSON.
class CocoFile {
public:
    explicit CocoFile(const Path& path)
    {
        constexpr int deepestNesting = 100;
        std::string list;
        const auto take = [&](int depth, Json::parse_event_t event, const Json& value) {
            require(depth <= deepestNesting, "JSON nested deeper than {} levels", deepestNesting);
            if (event == Json::parse_event_t::key && depth == 1)
                list = value.get<std::string>();
            if (event != Json::parse_event_t::object_end || depth != 2)
                return true;
            naming(fmt::format("{}[{}]", printable(list), m_counts[list]++), [&] { add(list, value); });
            return false;
        };
        Json rest;
        try {
            rest = Json::parse(decodeText(readFile(path)), take, true, true);
        } catch (const Json::exception& problem) {
            const std::string_view cause = problem.what();
            fail("not valid JSON: {}", printable(cause.substr(cause.find("] ") + 2)));
        }
        require(rest.contains("annotations") && rest["annotations"].is_array() && !images.empty(),
                "it is no COCO file of right answers, which has the lists \"images\" and \"annotations\"");
    }

    std::vector<std::string> fileNames;
    std::vector<Image> images;
    /// In pixels, by the image's id.
    std::map<std::string, std::vector<Box>> boxes;
    std::map<int, std::string> categories;

private:
    void add(const std::string& list, const Json& entry)
    {
        if (list == "images") {
            fileNames.push_back(textOf(fieldOf(entry, "file_name")));
            const auto side = [&](const char* key) {
                return entry.contains(key) && !entry[key].is_null() ? numberOf(entry[key], key) : 0;
            };
            images.push_back({imageIdOf(entry, "id"), side("width"), side("height")});
            require(m_imageIds.insert(images.back().id).second, "another image has the id {} too",
                    printable(images.back().id));
        } else if (list == "categories") {
            const int id = categoryOf(entry, "id");
            const std::string name = entry.contains("name") ? textOf(entry["name"]) : "";
            require(categories.emplace(id, name).first->second == name, "another category has the id {} too", id);
        } else if (list == "annotations") {
            boxes[imageIdOf(entry, "image_id")].push_back(boxIn(entry));
        }
    }

    static Box boxIn(const Json& entry)
    {
        const Json& place = fieldOf(entry, "bbox");
        require(place.is_array() && place.size() == 4, "its \"bbox\" is no list of left, top, width and height");
        const auto at = [&](std::size_t index) { return static_cast<float>(numberOf(place[index], "bbox")); };
        require(at(2) >= 0 && at(3) >= 0, "its \"bbox\" has a negative width or height");
        const std::string crowd = entry.contains("iscrowd") ? lowercase(textOf(entry["iscrowd"])) : "";
        return {.area = {at(0), at(1), at(0) + at(2), at(1) + at(3)},
                .label = categoryOf(entry, "category_id"),
                .isCrowd = crowd == "true" || wholeNumberIn(crowd) == 1};
    }

    std::map<std::string, std::size_t> m_counts;
    std::set<std::string> m_imageIds;
};

/// The file's own sizes come first, since the inputs may be smaller copies of its pictures.
std::vector<Box> inShares(std::vector<Box> boxes, Image image, std::optional<PictureSize> fed)
{
    if (image.width <= 0 || image.height <= 0) {
        require(fed.has_value(), "its image has no width and height");
        image = {.width = static_cast<double>(fed->width), .height = static_cast<double>(fed->height)};
    }
    require(!fed || fed->width == fed->height || fed->width != image.height || fed->height != image.width,
            "its labels are for a picture of {}×{}, but it is fed on its side; see --ignore-exif", image.width,
            image.height);
    const auto width = static_cast<float>(image.width);
    const auto height = static_cast<float>(image.height);
    for (Box& box : boxes)
        box.area = {box.area.left / width, box.area.top / height, box.area.right / width, box.area.bottom / height};
    return boxes;
}

} // namespace

BoxLabels readCocoJson(TruthReading& reading, const PictureFrames& frames)
{
    CocoFile file(reading.path);
    require(std::ranges::any_of(file.images, [&](const Image& image) { return file.boxes.contains(image.id); }),
            "none of its annotations belongs to one of its images");
    BoxLabels labels{.categories = file.categories};
    for (const std::vector<std::size_t>& found : InputMatcher(reading.inputs).match(file.fileNames)) {
        const std::size_t input = labels.boxes.size();
        auto& own = labels.boxes.emplace_back();
        if (found.empty())
            continue;
        naming(printable(reading.inputs.names[input]), [&] {
            require(found.size() == 1, "{} of its images have this name", found.size());
            const Image& image = file.images[found.front()];
            own = inShares(file.boxes[image.id], image, frames.sizeOf(input));
        });
    }
    // Without a list, the numbers in use are all that tells how they count.
    for (const auto& [image, boxes] : file.boxes) {
        for (const Box& box : file.categories.empty() ? std::span(boxes) : std::span<const Box>())
            labels.categories.try_emplace(box.label);
    }
    reading.noteUnlabelled([&](std::size_t input) { return labels.boxes[input].has_value(); });
    return labels;
}

} // namespace layerscope
