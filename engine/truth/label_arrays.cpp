#include "engine/truth/label_arrays.h"

#include "engine/input/input_kind.h"
#include "engine/truth/input_matching.h"
#include "model/base/error.h"
#include "model/base/text.h"
#include "model/files/npy.h"
#include "model/files/zip_archive.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

namespace layerscope {
namespace {

bool isNamedLikeLabels(const std::string& entry)
{
    constexpr std::string_view words[] = {"y",       "ys",   "label", "labels", "target",
                                          "targets", "mask", "masks", "classes"};
    const std::string name = lowercase(pathText(Path(entry).stem()));
    const std::vector<std::string_view> own = split(name, '_');
    return name == "arr_1" || std::ranges::find_first_of(words, own) != std::end(words);
}

/// Only that entry of an archive is unpacked, since the inputs beside it are far larger.
Tensor labelsIn(const Path& file)
{
    if (lowercaseExtension(file) == ".npy")
        return readNpy(file);
    ZipReader archive(file);
    std::vector<std::string> entries = archive.names();
    if (std::ranges::count(entries, "y.npy") > 0)
        entries = {"y.npy"};
    else if (entries.size() > 1 || std::ranges::count(entries, "x.npy") > 0)
        std::erase_if(entries, std::not_fn(isNamedLikeLabels));
    require(entries.size() == 1, "{}: expected one array named y, labels or targets, but it has {}", pathText(file),
            firstFewText(archive.names()));
    const std::string bytes = archive.read(entries.front());
    return naming(fmt::format("{}: {}", pathText(file), printable(entries.front())), [&] { return parseNpy(bytes); });
}

void requireRows(const Tensor& stack, std::int64_t rows)
{
    require(rows == 1 || (stack.rank() > 0 && stack.shape().front() == rows),
            "its array has the shape {}, expected a row for each of {}", shapeText(stack.shape()),
            plural(rows, "input"));
}

Tensor rowOf(const Tensor& stack, std::int64_t row, std::int64_t rows)
{
    requireRows(stack, rows);
    if (rows == 1)
        return stack;
    const std::int64_t size = stack.byteSize() / rows;
    return Tensor::copyOf({stack.type(), {stack.shape().begin() + 1, stack.shape().end()}},
                          stack.bytes().subspan(row * size, size));
}

bool isArrayOrPicture(const Path& file)
{
    return isArrayFile(file) || isPicture(file);
}

} // namespace

bool isArrayFile(const Path& file)
{
    return lowercaseExtension(file) == ".npy" || lowercaseExtension(file) == ".npz";
}

LabelArrays::LabelArrays(TruthReading& reading, Tensor (*readPicture)(const Path&))
    : m_path(reading.path), m_readPicture(readPicture), m_places(reading.inputs.names.size())
{
    if (is_directory(m_path)) {
        placeFiles(reading);
    } else if (isArrayFile(m_path)) {
        placeRows(reading);
    } else {
        require(m_places.size() == 1, "one picture cannot be the mask of {} inputs; give the folder of masks",
                m_places.size());
        m_stack = readPicture(m_path);
        m_places.front().rows = 1;
    }
}

void LabelArrays::placeFiles(TruthReading& reading)
{
    const std::vector<Path> all = filesBelow(m_path, m_readPicture ? isArrayOrPicture : isArrayFile);
    require(!all.empty(), "the folder holds no {}.npy or .npz files, which the task \"{}\" needs",
            m_readPicture ? "pictures, " : "", taskNames[static_cast<std::size_t>(reading.task.kind)]);
    const std::vector<Path> files = filesByStem(m_path, all, reading.inputs);
    std::map<Path, std::int64_t> uses;
    for (std::size_t input = 0; input < files.size(); ++input)
        m_places[input] = {files[input], uses[files[input]]++};
    for (Place& place : m_places)
        place.rows = place.file.empty() ? 0 : uses[place.file];
    reading.noteUnlabelled([&](std::size_t input) { return !files[input].empty(); });
}

void LabelArrays::placeRows(TruthReading& reading)
{
    const InputSet& inputs = reading.inputs;
    m_stack = labelsIn(m_path);
    const std::vector<std::size_t> positions = positionsAmongAllFiles(inputs);
    const auto rows = static_cast<std::int64_t>(inputs.names.size() + inputs.unreadable.size());
    requireRows(m_stack, rows);
    for (std::size_t input = 0; input < m_places.size(); ++input)
        m_places[input] = {{}, static_cast<std::int64_t>(positions[input]), rows};
    reading.noteOrder();
}

Tensor LabelArrays::of(std::size_t input) const
{
    const auto& [file, row, rows] = m_places[input];
    if (rows == 0)
        return {};
    if (m_stack)
        return rowOf(m_stack, row, rows);
    const Tensor whole = isArrayFile(file) ? labelsIn(m_path / file) : m_readPicture(m_path / file);
    return naming(pathText(m_path / file), [&] { return rowOf(whole, m_places[input].row, m_places[input].rows); });
}

std::string LabelArrays::nameOf(std::size_t input) const
{
    const auto& [file, row, rows] = m_places[input];
    return pathText(m_stack ? m_path : m_path / file) + (rows > 1 ? fmt::format(": row {}", row + 1) : "");
}

} // namespace layerscope
