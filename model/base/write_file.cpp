#include "model/base/error.h"
#include "model/base/file_guard.h"

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <fstream>
#include <map>
#include <random>

namespace layerscope {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t chunkBytes = 1 << 20;

// NOLINTBEGIN(cppcoreguidelines-avoid-non-const-global-variables): a signal handler can reach nothing else
std::atomic<int> draftCount = 0;
std::atomic<int> heldSignal = 0;
// NOLINTEND(cppcoreguidelines-avoid-non-const-global-variables)

void endBy(int signal)
{
    std::signal(signal, SIG_DFL);
    std::raise(signal);
}

extern "C" void holdWhileWriting(int signal)
{
    heldSignal = signal;
    if (draftCount == 0)
        endBy(signal);
}

/// The name of a file beside the target. The file is removed unless it has been renamed, and a signal waits for that.
class Draft {
public:
    explicit Draft(const Path& target)
        : m_path(target.parent_path() / fmt::format("layerscope-{:08x}.part", std::random_device()()))
    {
        ++draftCount;
    }
    ~Draft()
    {
        std::error_code ignored;
        fs::remove(m_path, ignored);
        if (--draftCount == 0 && heldSignal != 0)
            endBy(heldSignal);
    }
    Draft(const Draft&) = delete;
    Draft& operator=(const Draft&) = delete;

    const Path& path() const { return m_path; }

private:
    Path m_path;
};

void requireSuccess(const Path& path, std::error_code problem)
{
    if (problem)
        fail("{}: cannot be written: {}", pathText(path), problem.message());
}

std::error_code problemOf(const std::ofstream& file)
{
    return {file ? 0 : std::max(errno, 1), std::generic_category()};
}

/// The mode is set before the first byte is there to be seen.
std::error_code put(const Path& path, const FileParts& parts, fs::perms mode = fs::perms::unknown)
{
    const auto requireNoSignal = [&] {
        if (heldSignal != 0)
            requireSuccess(path, std::make_error_code(std::errc::interrupted));
    };
    requireNoSignal();
    std::ofstream file(path, std::ios::binary);
    if (std::error_code withoutModes; file && mode != fs::perms::unknown)
        fs::permissions(path, mode, withoutModes);
    std::error_code problem = problemOf(file);
    parts([&](std::string_view bytes) {
        for (std::size_t at = 0; !problem && at < bytes.size(); at += chunkBytes) {
            requireNoSignal();
            const std::string_view chunk = bytes.substr(at, chunkBytes);
            file.write(chunk.data(), std::ssize(chunk));
            problem = problemOf(file);
        }
    });
    if (problem)
        return problem;
    file.close();
    return problemOf(file);
}

FileParts inOnePart(std::string_view bytes)
{
    return [bytes](const auto& add) { add(bytes); };
}

/// Where its links lead.
Path targetOf(const Path& path)
{
    std::error_code problem;
    const Path target = weakly_canonical(path, problem);
    return problem ? path : target;
}

void replace(const std::vector<std::pair<Path, FileParts>>& files)
{
    std::error_code problem;
    std::map<Path, Draft> drafts;
    for (const auto& [path, parts] : files) {
        const fs::file_status old = status(path, problem);
        // Renaming over a device or a pipe would replace it instead of writing to it.
        if (is_other(old)) {
            requireSuccess(path, put(path, parts));
            continue;
        }
        const Draft& draft = drafts.try_emplace(path, targetOf(path)).first->second;
        requireSuccess(path, put(draft.path(), parts, old.permissions()));
    }
    for (const auto& [path, draft] : drafts) {
        fs::rename(draft.path(), targetOf(path), problem);
        requireSuccess(path, problem);
    }
}

} // namespace

void writeFile(const Path& path, std::string_view bytes)
{
    writeFilesInParts({{path, inOnePart(bytes)}});
}

void writeFilesInParts(const std::vector<std::pair<Path, FileParts>>& files)
{
    for (const auto& [path, parts] : files)
        requireReplaceable({path});
    replace(files);
}

void rewriteFile(const Path& path, std::string_view bytes)
{
    replace({{path, inOnePart(bytes)}});
    noteRewritten(path);
}

void requireWritable(const Path& path)
{
    std::error_code ignored;
    require(!path.empty(), "the name of the file to write is empty");
    require(path.has_filename() && !is_directory(path, ignored), "{}: cannot be written: it is a folder",
            pathText(path));
    requireReplaceable({path});
    if (is_other(path, ignored))
        return;
    const Draft trial(targetOf(path));
    requireSuccess(path, put(trial.path(), inOnePart({})));
}

void removeDraftsOn(int signal)
{
    // As under nohup.
    if (std::signal(signal, holdWhileWriting) == SIG_IGN)
        std::signal(signal, SIG_IGN);
}

} // namespace layerscope
