#include "model/base/files.h"

#include "model/base/error.h"
#include "model/base/file_guard.h"
#include "model/base/text.h"

#include <algorithm>
#include <cerrno>
#include <fstream>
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
    require(status.type() != std::filesystem::file_type::not_found, "{}: no such file", pathText(path));
    require(!problem, "{}: {}", pathText(path), problem.message());
    require(!is_directory(status), "{}: a folder, where a file is needed", pathText(path));
    require(is_regular_file(status), "{}: not a regular file", pathText(path));
    noteRead(path);
    return static_cast<std::int64_t>(std::filesystem::file_size(path));
}

std::string readFile(const Path& path, std::int64_t largest)
{
    const std::int64_t size = fileSize(path);
    require(size <= largest, "{}: {} is over the limit of {}", pathText(path), bytesText(size), bytesText(largest));
    return readFileStart(path, size);
}

std::string readFileStart(const Path& path, std::int64_t count)
{
    std::string bytes(std::min(count, fileSize(path)), '\0');
    std::ifstream file(path, std::ios::binary);
    if (!file)
        fail("{}: cannot be read: {}", pathText(path), lastSystemError());
    file.read(bytes.data(), std::ssize(bytes));
    require(file.gcount() == std::ssize(bytes), "{}: became shorter while it was being read", pathText(path));
    return bytes;
}

void makeFolder(const Path& path)
{
    std::error_code problem;
    std::filesystem::create_directories(path, problem);
    require(!problem, "{}: cannot make this folder: {}", pathText(path), problem.message());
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
