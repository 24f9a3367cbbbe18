#include "model/base/files.h"

#include "model/base/error.h"
#include "model/base/text.h"

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <random>
#include <system_error>

namespace layerscope {
namespace {

std::string lastSystemError()
{
    return std::generic_category().message(errno);
}

} // namespace

std::string pathText(const Path& path)
{
    return path.string();
}

std::string lowercaseExtension(const Path& path)
{
    return lowercase(path.extension().string());
}

std::int64_t fileSize(const Path& path)
{
    std::error_code problem;
    const auto status = std::filesystem::status(path, problem);
    require(status.type() != std::filesystem::file_type::not_found, "{}: no such file", path.string());
    require(!problem, "{}: {}", path.string(), problem.message());
    require(!is_directory(status), "{}: a folder, where a file is needed", path.string());
    require(is_regular_file(status), "{}: not a regular file", path.string());
    return static_cast<std::int64_t>(std::filesystem::file_size(path));
}

std::string readFile(const Path& path, std::int64_t largest)
{
    const std::int64_t size = fileSize(path);
    require(size <= largest, "{}: {} is over the limit of {}", path.string(), bytesText(size), bytesText(largest));
    return readFileStart(path, size);
}

std::string readFileStart(const Path& path, std::int64_t count)
{
    std::string bytes(std::min(count, fileSize(path)), '\0');
    std::ifstream file(path, std::ios::binary);
    if (!file)
        fail("{}: cannot be read: {}", path.string(), lastSystemError());
    file.read(bytes.data(), std::ssize(bytes));
    require(file.gcount() == std::ssize(bytes), "{}: became shorter while it was being read", path.string());
    return bytes;
}

void writeFile(const Path& path, std::string_view bytes)
{
    std::error_code problem;
    Path target = std::filesystem::weakly_canonical(path, problem);
    if (problem)
        target = path;
    // Renaming over a device or a pipe would replace it instead of writing to it.
    const bool inPlace = std::filesystem::is_other(target, problem);
    const Path draft = inPlace ? target : Path(fmt::format("{}.{:08x}.part", target.string(), std::random_device()()));

    std::ofstream file(draft, std::ios::binary);
    file.write(bytes.data(), std::ssize(bytes));
    file.close();
    problem.assign(file ? 0 : std::max(errno, 1), std::generic_category());
    if (!problem && !inPlace)
        std::filesystem::rename(draft, target, problem);
    if (!problem)
        return;

    const std::string cause = problem.message();
    if (!inPlace)
        std::filesystem::remove(draft, problem);
    fail("{}: cannot be written: {}", path.string(), cause);
}

void makeFolder(const Path& path)
{
    std::error_code problem;
    std::filesystem::create_directories(path, problem);
    require(!problem, "{}: cannot make this folder: {}", path.string(), problem.message());
}

Path pathInside(const Path& folder, const std::string& relative)
{
    const Path base = std::filesystem::weakly_canonical(std::filesystem::absolute(folder.empty() ? "." : folder));
    const Path fromBase = std::filesystem::weakly_canonical(base / relative).lexically_relative(base);
    require(!Path(relative).has_root_path() && !fromBase.empty() && *fromBase.begin() != "..",
            "the path \"{}\" leads out of the folder {}", printable(relative), folder.string());
    return folder / relative;
}

} // namespace layerscope
