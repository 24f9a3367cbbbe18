#include "engine/input/data_set.h"

#include "engine/input/input_kind.h"
#include "model/base/error.h"
#include "model/base/text.h"

#include <algorithm>
#include <set>

namespace layerscope {
namespace {

std::string lowercaseName(const Path& file)
{
    return lowercase(pathText(file.filename()));
}

bool isTable(const Path& file)
{
    return lowercaseExtension(file) == ".csv" || lowercaseExtension(file) == ".tsv";
}

/// Text files in a data set are mostly labels, notes, logs and programs.
bool mayBeSample(const Path& file)
{
    const InputKind* kind = inputKindOf(file);
    return kind && kind != &printedFiles && !isText(file) && !(isTable(file) && file.stem() == "labels");
}

/// A capture or dump has trace.json, and a test case has input_0. Only there do names tell results from samples.
void dropResults(std::vector<Path>& entries)
{
    const auto isFirstInput = [](const Path& file) { return file.stem() == "input_0" || file.stem() == "input"; };
    if (std::ranges::count(entries, "trace.json", lowercaseName) > 0) {
        std::erase_if(entries, [](const Path& file) { return !lowercaseName(file).starts_with("input_"); });
    } else if (std::ranges::any_of(entries,
                                   [&](const Path& file) { return isFirstInput(file) && mayBeSample(file); })) {
        std::erase_if(entries, [](const Path& file) {
            const std::string name = lowercaseName(file);
            return !isPicture(file) && (name.starts_with("expected") || name.starts_with("output") ||
                                        name.starts_with("device_") || name == "trace");
        });
    }
}

class Walker {
public:
    /// A link to a folder around the data set would bring in all its neighbours.
    explicit Walker(const Path& root)
    {
        for (Path above = canonical(root); above != above.parent_path();)
            m_visited.insert(above = above.parent_path());
        walk(root);
    }

    std::vector<Path> files;

private:
    void walk(const Path& folder)
    {
        std::error_code problem;
        if (!m_visited.insert(canonical(folder, problem)).second)
            return;
        std::vector<Path> entries;
        for (const auto& entry : std::filesystem::directory_iterator(folder, problem)) {
            if (!pathText(entry.path().filename()).starts_with('.'))
                entries.push_back(entry.path());
        }
        if (problem)
            files.push_back(folder);
        dropResults(entries);
        // Links come last, so that a folder which is reached in two ways goes by its own name.
        std::ranges::sort(entries);
        std::ranges::stable_partition(entries, [&](const Path& entry) { return !is_symlink(entry, problem); });
        for (const Path& entry : entries) {
            if (is_directory(entry, problem))
                walk(entry);
            else if (mayBeSample(entry) || (!entry.has_extension() && !exists(entry, problem)))
                files.push_back(entry);
        }
    }

    std::set<Path> m_visited;
};

} // namespace

std::vector<Path> inputFilesIn(const Path& fileOrFolder)
{
    std::error_code ignored;
    if (!is_directory(fileOrFolder, ignored))
        return {fileOrFolder};

    std::vector<Path> files = Walker(fileOrFolder).files;
    // Beside pictures or recordings, a table holds their labels.
    if (std::ranges::any_of(files, isPicture) || std::ranges::any_of(files, isAudio))
        std::erase_if(files, isTable);
    require(!files.empty(), "{}: the folder holds no {}", pathText(fileOrFolder), inputKindsText());
    std::ranges::sort(files, naturallyBefore, [](const Path& file) { return pathText(file); });
    return files;
}

} // namespace layerscope
