#include "model/files/output_folder.h"

#include "model/base/error.h"
#include "model/base/file_guard.h"

#include <nlohmann/json.hpp>
#include <re2/re2.h>

#include <fstream>
#include <set>

namespace layerscope {
namespace {

namespace fs = std::filesystem;

constexpr const char* makerKey = "made_by";
constexpr const char* maker = "layerscope";

/// Null unless Layerscope wrote it. Not by `readFile`, since looking at it does not make it an input.
Json ownIndex(const Path& path)
{
    std::error_code ignored;
    const Json index = is_regular_file(path, ignored) ? Json::parse(std::ifstream(path), nullptr, false) : Json();
    return index.is_object() && index.value(makerKey, Json()) == maker ? index : Json();
}

void collectTexts(const Json& value, std::set<std::string>& texts)
{
    if (value.is_string())
        texts.insert(value.get<std::string>());
    if (!value.is_structured())
        return;
    for (const Json& part : value)
        collectTexts(part, texts);
}

void requireWritableFolder(const Path& folder)
{
    require(!folder.empty(), "the name of the folder to write is empty");
    std::error_code ignored;
    Path nearest = absolute(folder);
    while (!exists(nearest, ignored) && nearest.has_relative_path())
        nearest = nearest.parent_path();
    require(is_directory(nearest, ignored), "{}: cannot make this folder: {} is a file", pathText(folder),
            pathText(nearest.filename()));
    require(attempt([&] { requireWritable(nearest / "layerscope.part"); }).has_value(),
            "{}: cannot be written: no file can be made in {}", pathText(folder), pathText(nearest));
}

} // namespace

OutputFolder::OutputFolder(Path folder, std::string indexName, const std::string& pattern)
    : m_folder(std::move(folder)), m_indexName(std::move(indexName))
{
    requireWritableFolder(m_folder);
    const Path indexPath = m_folder / m_indexName;
    const Json index = ownIndex(indexPath);
    std::set<std::string> listed{m_indexName};
    collectTexts(index, listed);

    const RE2 mayBeWritten(pattern);
    std::vector<Path> inTheWay;
    std::error_code ignored;
    for (const fs::directory_entry& entry : fs::directory_iterator(m_folder, ignored)) {
        const std::string name = pathText(entry.path().filename());
        if (name == m_indexName || RE2::FullMatch(name, mayBeWritten))
            inTheWay.push_back(entry.path());
    }
    requireReplaceable(inTheWay);
    for (const Path& file : inTheWay) {
        const std::string name = pathText(file.filename());
        // The index is written last, so a newer file has been edited or put there since.
        const bool isOwn =
            !index.is_null() && is_regular_file(symlink_status(file)) &&
            (isUnfinished(index) || (listed.contains(name) && last_write_time(file) <= last_write_time(indexPath)));
        require(isOwn,
                "{}: Layerscope did not write this file, or it has changed since; move it or choose another folder",
                pathText(file));
        if (name != m_indexName)
            m_earlier[file] = status(file).permissions();
    }
}

void OutputFolder::begin() const
{
    makeFolder(m_folder);
    finish({{"unfinished", true}});
    for (const auto& [file, mode] : m_earlier)
        fs::remove(file);
}

void OutputFolder::write(const std::string& name, std::string_view bytes) const
{
    writeFile(m_folder / name, bytes);
    std::error_code withoutModes;
    if (const auto earlier = m_earlier.find(m_folder / name); earlier != m_earlier.end())
        permissions(earlier->first, earlier->second, withoutModes);
}

void OutputFolder::finish(const Json& index) const
{
    Json marked = index;
    marked[makerKey] = maker;
    // The constructor has asked the guard, which would take the unfinished index in an input's folder for a part of it.
    rewriteFile(m_folder / m_indexName, jsonText(std::move(marked)));
}

bool isUnfinished(const Json& index)
{
    return index.is_object() && index.contains("unfinished");
}

} // namespace layerscope
