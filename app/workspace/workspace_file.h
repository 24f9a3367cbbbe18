#pragma once

#include "app/session/named_files.h"
#include "app/workspace/selection.h"

#include <functional>

namespace layerscope {

inline constexpr std::string_view workspaceExtension = ".layerscope";

/// A file that a workspace names, and that is not as it was when the workspace was saved.
struct FileProblem {
    NamedFile file;
    /// Otherwise it is there, with other content.
    bool isMissing = false;
    std::string sha256;
};

struct SavedWorkspace {
    Settings settings;
    Selection selection;
    std::vector<FileProblem> problems;
};

/// How a workspace file records one of the files that it names.
struct StoredFile {
    /// From the workspace file's folder.
    Path relative;
    std::string sha256;
};

std::string workspaceText(const SavedWorkspace& workspace, const std::function<StoredFile(const NamedFile&)>& store);
/// Files that lie in the cache, as those of a bundle or a sample do, are copied into a folder beside it.
void saveWorkspace(const Path& path, const SavedWorkspace& workspace, const std::stop_token& stop = {});

bool looksLikeWorkspace(const Path& path);

/// Whether its files may lie anywhere, or, as those of a bundle, only below its own folder.
enum class FileReach : std::uint8_t { Anywhere, OwnFolder };

/// Checks each file's hash. One that has moved is looked for beside the workspace file.
SavedWorkspace loadWorkspace(const Path& path, FileReach reach = FileReach::Anywhere, const std::stop_token& stop = {});

/// Takes `path` for the first missing file, and looks beside it for the others.
SavedWorkspace withLocated(SavedWorkspace workspace, const Path& path, const std::stop_token& stop = {});

} // namespace layerscope
