#pragma once

#include "app/workspace/workspace_file.h"
#include "model/base/progress.h"
#include "model/files/zip_archive.h"

namespace layerscope {

class MeasuredFiles;
struct ReproducerFiles;

/// Throws if the files that the settings name would make a bundle that cannot be opened.
void requireRoomInBundle(const Settings& settings, const MeasuredFiles& measured);

/// The workspace with the files that were measured, as a bundle holds them.
std::vector<ArchiveFile> packWorkspace(const SavedWorkspace& workspace, const MeasuredFiles& measured,
                                       const Progress& progress);

/// Under "reproducer/".
std::vector<ArchiveFile> packReproducer(const ReproducerFiles& reproducer);

/// For a bundle without the model: a workspace that opens its reproducer.
ArchiveFile reproducerWorkspace(const std::vector<ArchiveFile>& packed);

bool looksLikeBundle(const Path& path);

/// A workspace file or a bundle.
bool looksLikeSaved(const Path& path);

/// Unpacks it in `folder`.
SavedWorkspace openBundle(const Path& path, const Path& folder, const std::stop_token& stop = {});

/// A workspace file, or a bundle, which is unpacked in the user's cache.
SavedWorkspace openSaved(const Path& path, const std::stop_token& stop = {});

/// Every option that is given, but for "model", replaces the saved one, and with it any problem of its files.
SavedWorkspace overriddenBy(SavedWorkspace saved, const Settings& given);

/// For a command: if "model" is a workspace or a bundle, its options, overridden by those given.
/// `note` is told of files that have changed; a missing one throws.
Settings withSavedOptions(const Settings& given, const std::function<void(const std::string&)>& note);

} // namespace layerscope
