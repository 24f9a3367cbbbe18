#include "model/base/file_guard.h"

#include "model/base/error.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <optional>
#include <set>

namespace layerscope {
namespace {

namespace fs = std::filesystem;
using Moment = std::chrono::steady_clock::time_point;

struct Version {
    std::uintmax_t bytes = 0;
    fs::file_time_type written;

    bool operator==(const Version&) const = default;
};

struct Reads {
    Version version;
    Moment latest;
    /// When a version before this one was last read.
    std::optional<Moment> latestOfOlder;
};

struct Input {
    std::string role;
    std::function<std::vector<Path>()> files;
};

struct Ledger {
    std::mutex mutex;
    std::map<Path, Reads> reads;
    std::map<Path, Input> inputs;
    std::optional<Moment> guardedSince;
};

Ledger& ledger()
{
    static Ledger only;
    return only;
}

std::set<Path>*& recording()
{
    thread_local std::set<Path>* files = nullptr; // NOLINT(cppcoreguidelines-avoid-non-const-global-variables)
    return files;
}

/// A file that is gone has a version too.
Version versionOf(const Path& path)
{
    std::error_code ignored;
    return {file_size(path, ignored), last_write_time(path, ignored)};
}

/// Every guarded file, with what it is to the user.
std::vector<std::pair<Path, std::string>> guardedFiles()
{
    std::unique_lock lock(ledger().mutex);
    if (!ledger().guardedSince)
        return {};
    const std::map<Path, Input> inputs = ledger().inputs;
    lock.unlock(); // Listing an input's files may read some.

    std::vector<std::pair<Path, std::string>> files;
    for (const auto& [place, input] : inputs) {
        files.emplace_back(place, input.role);
        for (const Path& file : attempt(input.files).value_or(std::vector<Path>()))
            files.emplace_back(file, "part of " + input.role);
    }
    lock.lock();
    for (const auto& [file, reads] : ledger().reads) {
        if (reads.latest >= ledger().guardedSince)
            files.emplace_back(file, "a file that was read");
    }
    return files;
}

bool isAtOrBelow(Path file, const std::set<Path>& places)
{
    for (file = file.lexically_normal(); file.has_relative_path(); file = file.parent_path()) {
        if (places.contains(file) || places.contains(file / ""))
            return true;
    }
    return false;
}

} // namespace

InputGuard::InputGuard()
{
    const std::scoped_lock lock(ledger().mutex);
    ledger().guardedSince = std::chrono::steady_clock::now();
    ledger().inputs.clear();
}

InputGuard::~InputGuard()
{
    const std::scoped_lock lock(ledger().mutex);
    ledger().guardedSince.reset();
}

void protectInput(const Path& input, std::string role, std::function<std::vector<Path>()> files)
{
    const std::scoped_lock lock(ledger().mutex);
    ledger().inputs[absolute(input)] = {std::move(role), std::move(files)};
}

void requireReplaceable(const std::vector<Path>& paths)
{
    constexpr fs::perms writable = fs::perms::owner_write | fs::perms::group_write | fs::perms::others_write;
    std::error_code ignored;
    // All names of one file share its size, which spares asking the system about every pair.
    std::multimap<std::uintmax_t, Path> existing;
    for (const Path& path : paths) {
        const fs::file_status found = status(path, ignored);
        if (!is_regular_file(found))
            continue;
        require((found.permissions() & writable) != fs::perms::none, "{}: cannot be written: it is write-protected",
                pathText(path));
        existing.emplace(file_size(path, ignored), path);
    }
    if (existing.empty())
        return;
    for (const auto& [file, role] : guardedFiles()) {
        for (auto [same, end] = existing.equal_range(file_size(file, ignored)); same != end; ++same)
            require(!equivalent(same->second, file, ignored), "{}: that is {}, which would be lost",
                    pathText(same->second), role);
    }
}

void noteRead(const Path& path)
{
    const Path file = absolute(path);
    if (recording() != nullptr)
        recording()->insert(file);
    const Version version = versionOf(file);
    const std::scoped_lock lock(ledger().mutex);
    Reads& reads = ledger().reads.try_emplace(file, Reads{version}).first->second;
    if (reads.version != version)
        reads = {.version = version, .latestOfOlder = reads.latest};
    reads.latest = std::chrono::steady_clock::now();
}

void noteRewritten(const Path& path)
{
    const std::scoped_lock lock(ledger().mutex);
    if (const auto known = ledger().reads.find(absolute(path)); known != ledger().reads.end())
        known->second.version = versionOf(path);
}

std::vector<Path> filesReadBy(const std::function<void()>& work)
{
    std::set<Path> files;
    std::set<Path>* outer = std::exchange(recording(), &files);
    const Result<void> done = attempt(work);
    recording() = outer;
    if (!done)
        throw Error(done.error());
    return {files.begin(), files.end()};
}

std::vector<Path> changedSince(Moment moment, const std::vector<Path>& places)
{
    std::set<Path> normal;
    for (const Path& place : places)
        normal.insert(place.lexically_normal());
    std::vector<Path> changed;
    const std::scoped_lock lock(ledger().mutex);
    for (const auto& [file, reads] : ledger().reads) {
        if (reads.latest >= moment && isAtOrBelow(file, normal) &&
            (reads.latestOfOlder >= moment || reads.version != versionOf(file)))
            changed.push_back(file);
    }
    return changed;
}

} // namespace layerscope
