#include "app/session/named_files.h"

#include "app/workspace/shared_options.h"
#include "model/base/error.h"

#include <QCryptographicHash>
#include <QStandardPaths>

#include <algorithm>
#include <fstream>

namespace layerscope {
namespace {

constexpr std::size_t chunkBytes = 1 << 20;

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

Fingerprint fingerprintOfFile(const Path& path, const std::stop_token& stop)
{
    Fingerprint fingerprint{.bytes = fileSize(path)};
    QCryptographicHash hash(QCryptographicHash::Sha256);
    std::ifstream file(path, std::ios::binary);
    require(file.is_open(), "{}: cannot be read", pathText(path));
    for (std::string chunk(std::min<std::size_t>(chunkBytes, fingerprint.bytes + 1), '\0'); file;) {
        throwIfCancelled(stop);
        file.read(chunk.data(), std::ssize(chunk));
        hash.addData(QByteArrayView(chunk.data(), file.gcount()));
    }
    fingerprint.sha256 = hash.result().toHex().toStdString();
    return fingerprint;
}

} // namespace

std::vector<Option> storedOptions()
{
    std::vector<Option> options{{"model", OptionKind::File}};
    for (const OptionGroup& group : sharedOptions())
        options.insert(options.end(), group.options.begin(), group.options.end());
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

void requireNotAnInput(const Path& output, const Settings& settings)
{
    std::error_code ignored;
    for (const NamedFile& file : namedFiles(settings))
        require(!equivalent(output, file.path, ignored), "{}: that is the {}, which would be lost", pathText(output),
                file.option);
}

std::string bareName(const Path& path)
{
    const Path normal = std::filesystem::absolute(path).lexically_normal();
    return pathText((normal.has_filename() ? normal : normal.parent_path()).filename());
}

std::string nameBeside(const Path& path, const Path& other)
{
    const bool isNamesake = !other.empty() && path != other && bareName(path) == bareName(other);
    return isNamesake ? bareName(std::filesystem::absolute(path).parent_path()) + "/…" : bareName(path);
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
    return Path(QStandardPaths::writableLocation(QStandardPaths::GenericCacheLocation).toStdString()) / "layerscope";
}

Path folderToSaveBeside(const Path& file)
{
    const Path folder = std::filesystem::absolute(file).parent_path();
    const bool isCached = folder.generic_string().starts_with(cacheFolder().generic_string() + '/');
    return isCached ? Path(QStandardPaths::writableLocation(QStandardPaths::HomeLocation).toStdString()) : folder;
}

void unpackFile(const Path& target, std::string_view bytes)
{
    if (attempt([&] { return readFile(target) == bytes; }).value_or(false))
        return;
    makeFolder(target.parent_path());
    writeFile(target, bytes);
}

Fingerprint fingerprintOf(const Path& path, const std::stop_token& stop)
{
    if (!is_directory(path))
        return fingerprintOfFile(path, stop);
    std::int64_t bytes = 0;
    QCryptographicHash hash(QCryptographicHash::Sha256);
    for (const Path& file : filesAt(path)) {
        const Fingerprint part = fingerprintOfFile(file, stop);
        bytes += part.bytes;
        hash.addData(
            QByteArray::fromStdString(part.sha256 + "  " + file.lexically_relative(path).generic_string() + '\n'));
    }
    return {bytes, hash.result().toHex().toStdString()};
}

} // namespace layerscope
