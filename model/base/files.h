#pragma once

#include "model/base/limits.h"

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

namespace layerscope {

using Path = std::filesystem::path;

/// The path as text, to show or to store.
std::string pathText(const Path& path);

/// With its dot: ".npy".
std::string lowercaseExtension(const Path& path);

/// The size of a regular file. Like everything below, it throws an error that names the file and the cause.
std::int64_t fileSize(const Path& path);

std::string readFile(const Path& path, std::int64_t largest = limits::wholeFileBytes);

/// At most the first `count` bytes, to tell a format by its content.
std::string readFileStart(const Path& path, std::int64_t count);

/// Whole or not at all: a full disk or a kill leaves the old file intact.
void writeFile(const Path& path, std::string_view bytes);

void makeFolder(const Path& path);

/// `folder / relative`, for a path that a file named. Refuses one that is absolute or leads out of the folder.
Path pathInside(const Path& folder, const std::string& relative);

} // namespace layerscope
