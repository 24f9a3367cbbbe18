#pragma once

#include "model/base/files.h"

#include <chrono>
#include <functional>
#include <utility>
#include <vector>

namespace layerscope {

/// While one exists, `writeFile` refuses every file that has been read or protected since it was made, under whatever
/// name or link. A command has one, and so has the window.
class InputGuard {
public:
    InputGuard();
    ~InputGuard();
    InputGuard(const InputGuard&) = delete;
    InputGuard& operator=(const InputGuard&) = delete;
};

/// For an input that may not have been read yet. `files` lists what belongs to it, and is only called when a file is
/// about to be replaced. `role` is for the message: "the reference".
void protectInput(const Path& input, std::string role, std::function<std::vector<Path>()> files);

/// Throws if one of these files exists and is an input or is write-protected.
void requireReplaceable(const std::vector<Path>& paths);

/// Throws what `writeFile` would, so that a mistake shows before the long work.
void requireWritable(const Path& path);

/// Hands each part of a file, in order, to the function that it is given.
using FileParts = std::function<void(const std::function<void(std::string_view)>&)>;
/// As `writeFile`, for files that belong together or have more bytes than memory holds at once. They are written in
/// order, and none replaces an old one until all are written.
void writeFilesInParts(const std::vector<std::pair<Path, FileParts>>& files);

/// As `writeFile`, for a document that is saved over the version that was read.
void rewriteFile(const Path& path, std::string_view bytes);

/// From now on this signal ends the program only after the files that are half written have been removed.
void removeDraftsOn(int signal);

/// `fileSize` calls it, which every reader starts with.
void noteRead(const Path& path);
/// The program has itself replaced the file, so `changedSince` is not to hold that against it.
void noteRewritten(const Path& path);

/// The files that `work` opens on this thread, as absolute paths.
std::vector<Path> filesReadBy(const std::function<void()>& work);

/// The files at or below these absolute paths that were read after `moment`, and are no longer what was read then.
std::vector<Path> changedSince(std::chrono::steady_clock::time_point moment, const std::vector<Path>& places);

} // namespace layerscope
