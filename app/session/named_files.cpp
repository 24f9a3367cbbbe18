#include "app/session/named_files.h"

#include "app/session/host.h"
#include "model/base/error.h"
#include "model/base/file_guard.h"
#include "model/files/trace_folder.h"
#include "model/formats/read_model.h"
#include "model/graph/model_file.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <set>

namespace layerscope {
namespace {

std::optional<NamedFile> fileIn(const std::string& value)
{
    std::error_code ignored;
    std::size_t start = 0;
    // Both a name and a path may hold "=", so the first split that gives a file wins.
    do {
        if (std::filesystem::exists(value.substr(start), ignored))
            return NamedFile{.prefix = value.substr(0, start), .path = value.substr(start)};
        start = value.find('=', start) + 1;
    } while (start > 0);
    if (value.find_first_of("/.") == std::string::npos)
        return std::nullopt;
    start = value.starts_with('/') || value.starts_with('.') ? 0 : value.find('=') + 1;
    return NamedFile{.prefix = value.substr(0, start), .path = value.substr(start)};
}

/// Also those behind links. No reader takes a document from a folder, so a report that lies in one may be replaced.
void addDataFiles(const Path& folder, std::set<Path>& visited, std::vector<Path>& files)
{
    constexpr std::string_view documents[] = {".html", ".htm", ".pdf", ".md", ".svg", ".zip"};
    std::error_code ignored;
    if (!visited.insert(canonical(folder, ignored)).second)
        return;
    for (const auto& entry : std::filesystem::directory_iterator(folder, ignored)) {
        if (entry.is_directory(ignored))
            addDataFiles(entry.path(), visited, files);
        else if (std::ranges::count(documents, lowercaseExtension(entry.path())) == 0)
            files.push_back(entry.path());
    }
}

std::vector<Path> filesBelongingTo(const Path& path)
{
    if (!is_directory(path))
        return companionsOf(path);
    std::set<Path> visited;
    std::vector<Path> files;
    addDataFiles(path, visited, files);
    return files;
}

Path folderNamedBy(const char* variable)
{
    const char* value = std::getenv(variable); // NOLINT(concurrency-mt-unsafe): it is only set before threads start
    return value != nullptr && Path(value).is_absolute() ? value : Path();
}

Path homeFolder()
{
    const Path home = folderNamedBy(host::homeVariable());
    return home.empty() ? std::filesystem::temp_directory_path() : home;
}

bool isCached(const Path& file)
{
    return absolute(file).generic_string().starts_with(cacheFolder().generic_string() + '/');
}

/// The file's name, and then its folders up to the root.
std::vector<Path> namesUpwards(const Path& path)
{
    const Path normal = std::filesystem::absolute(path).lexically_normal().relative_path();
    std::vector<Path> names(normal.begin(), normal.end());
    std::erase(names, Path());
    std::ranges::reverse(names);
    return names;
}

} // namespace

std::vector<Option> storedOptions()
{
    std::vector<Option> options{option::model};
    for (const OptionTable table : sharedOptions()) {
        if (table.data() != deviceOptions().data())
            options.insert(options.end(), table.begin(), table.end());
    }
    return options;
}

std::vector<NamedFile> namedFiles(const Settings& settings)
{
    std::vector<NamedFile> files;
    for (const Option& option : storedOptions()) {
        const Settings::Values values =
            option.kind == OptionKind::File ? settings.list(option.name) : Settings::Values();
        for (std::size_t position = 0; position < values.size(); ++position) {
            if (const std::optional<NamedFile> file = fileIn(values[position]))
                files.push_back({std::string(option.name), position, file->prefix, file->path});
        }
    }
    return files;
}

Settings withPath(Settings settings, const NamedFile& file, const Path& path)
{
    Settings::Values values = settings.list(file.option);
    values.at(file.position) = file.prefix + pathText(path);
    settings.set(file.option, std::move(values));
    return settings;
}

std::vector<Path> companionsOf(const Path& file)
{
    const auto weights = [&] { return weightFilesOf(std::make_shared<const ModelFile>(file, 0)); };
    if (looksLikeModel(file))
        return attempt(weights).value_or(std::vector<Path>());
    return lowercaseExtension(file) == ".json" ? filesOfTrace(file) : std::vector<Path>();
}

void protectNamedFiles(const Settings& settings)
{
    for (const NamedFile& file : namedFiles(settings.unwatched())) {
        if (!file.path.empty())
            protectInput(file.path, "the " + file.option, [path = file.path] { return filesBelongingTo(path); });
    }
}

std::string bareName(const Path& path)
{
    const std::vector<Path> names = namesUpwards(path);
    return names.empty() ? "" : pathText(names.front());
}

std::string nameBeside(const Path& path, const Path& other)
{
    if (other.empty())
        return bareName(path);
    const std::vector<Path> own = namesUpwards(path);
    // A bare name would be taken for the file of that name beside the other.
    std::error_code ignored;
    const Path namesake = other.parent_path() / path.filename();
    const auto differing =
        std::ranges::mismatch(own, namesUpwards(is_regular_file(namesake, ignored) ? namesake : other)).in1;
    if (differing == own.begin() || differing == own.end())
        return bareName(path);
    return fmt::format("{}/{}{}", pathText(*differing), differing - own.begin() > 1 ? "…/" : "", bareName(path));
}

std::vector<Path> filesAt(const Path& path)
{
    if (!is_directory(path))
        return {path};
    std::vector<Path> files;
    for (const auto& entry : std::filesystem::recursive_directory_iterator(path)) {
        if (entry.is_regular_file())
            files.push_back(entry.path());
    }
    std::ranges::sort(files);
    return files;
}

Path cacheFolder()
{
    const Path chosen = folderNamedBy("XDG_CACHE_HOME");
    return (chosen.empty() ? homeFolder() / ".cache" : chosen) / "layerscope";
}

Path folderToSaveBeside(const Path& file)
{
    return isCached(file) ? homeFolder() : absolute(file).parent_path();
}

void unpackFile(const Path& target, std::string_view bytes)
{
    if (attempt([&] { return readFile(target) == bytes; }).value_or(false))
        return;
    makeFolder(target.parent_path());
    if (isCached(target))
        rewriteFile(target, bytes);
    else
        writeFile(target, bytes);
}

} // namespace layerscope
