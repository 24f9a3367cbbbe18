#include "app/workspace/measured_files.h"

#include "app/session/comparison_settings.h"
#include "app/session/input_settings.h"
#include "app/session/session.h"
#include "app/session/tensor_settings.h"
#include "engine/compare/comparison.h"
#include "engine/delegation/estimates/vela_output.h"
#include "engine/truth/input_matching.h"
#include "engine/truth/read_truth.h"
#include "model/base/file_guard.h"
#include "model/base/text.h"
#include "model/files/c_array.h"
#include "model/files/trace_folder.h"
#include "model/formats/read_model.h"
#include "model/graph/model_file.h"

#include <algorithm>
#include <set>

namespace layerscope {
namespace {

std::vector<Path> samplesOf(const InputSet& inputs)
{
    std::vector<Path> files;
    for (const std::vector<Path>& sample : inputs.files)
        std::ranges::copy_if(sample, std::back_inserter(files), [](const Path& file) { return !file.empty(); });
    return files;
}

/// For a folder without an index, only its reader knows which files count. One that fails has still read those.
std::vector<Path> filesOfDevice(const NamedFile& named, const Model& model, const Settings& settings)
{
    return filesReadBy([&] {
        std::vector<std::string> notes;
        if (named.option == option::evidence.name)
            attempt([&] { readEvidenceAndEstimates(model, named.path); });
        if (named.path == artifactsPath(settings))
            attempt([&] { loadArtifacts(named.path); });
        // A TIDL trace is read with the help of the artifacts.
        for (const Option& each : {option::trace, option::referenceTrace}) {
            if (named.option == each.name || named.path == artifactsPath(settings))
                attempt([&] { readDump(model, settings, each, notes); });
        }
    });
}

std::vector<Path> filesUsedFor(const NamedFile& named, const ModelPtr& model, const InputSet* inputs,
                               const Settings& settings)
{
    if (named.option == option::model.name && model->file)
        return weightFilesOf(model->file);
    if (named.option == option::evidence.name || named.option == option::artifacts.name)
        return filesOfDevice(named, *model, settings);
    if (!is_directory(named.path))
        return companionsOf(named.path);
    if (named.option == option::input.name && inputs != nullptr)
        return samplesOf(*inputs);
    if (named.option == option::input.name || named.option == option::calibrationInput.name) {
        Settings fed = settings;
        fed.set(option::input, settings.list(named.option));
        return attempt([&] { return samplesOf(*Session(fed.unwatched(), {}, model).inputs()); })
            .value_or(std::vector<Path>());
    }
    const std::vector<Path> listed = filesOfTrace(named.path);
    return listed.empty() ? filesOfDevice(named, *model, settings) : listed;
}

MeasuredFiles::Places placesOf(const Path& named, std::vector<Path> files)
{
    const bool isFolder = is_directory(named);
    if (!isFolder)
        files.push_back(named);
    const Path base = (isFolder ? absolute(named) : absolute(named).parent_path()).lexically_normal();
    MeasuredFiles::Places places;
    for (const Path& file : files) {
        const Path name = absolute(file).lexically_normal().lexically_relative(base);
        if (!name.empty() && *name.begin() != "..")
            places[isFolder ? bareName(named) / name : name] = absolute(file);
    }
    return places;
}

/// Of class subfolders nothing is read: what counts is their names, and which of them holds each input.
MeasuredFiles::Places placesOfLabels(const Path& folder, const InputSet& inputs, const Comparison* comparison)
{
    const auto read = [&] { attempt([&] { readTruth(folder, comparison->task.task, inputs); }); };
    if (MeasuredFiles::Places places = placesOf(folder, comparison ? filesReadBy(read) : std::vector<Path>());
        !places.empty())
        return places;
    std::set<std::string> stems;
    for (const Path& sample : samplesOf(inputs))
        stems.insert(lowercase(pathText(sample.stem())));
    MeasuredFiles::Places places;
    for (const Path& file : filesBelow(folder, [](const Path&) { return true; })) {
        if (stems.contains(lowercase(pathText(file.stem()))))
            places[bareName(folder) / file] = Path();
    }
    for (const auto& entry : std::filesystem::directory_iterator(folder)) {
        if (entry.is_directory())
            places[bareName(folder) / entry.path().filename() / ".class"] = Path();
    }
    return places;
}

} // namespace

MeasuredFiles::MeasuredFiles(ModelPtr model, const InputSet* inputs, const Comparison* comparison,
                             const Settings& settings)
    : m_model(std::move(model))
{
    const std::vector<NamedFile> named = namedFiles(settings);
    for (const NamedFile& file : named)
        m_watched.push_back(absolute(file.path));
    requireUnchanged();
    for (const NamedFile& file : named) {
        const bool holdsLabels = file.option == option::truth.name && inputs != nullptr && is_directory(file.path);
        Places& places = m_places[{file.option, file.position}] =
            holdsLabels ? placesOfLabels(file.path, *inputs, comparison)
                        : placesOf(file.path, filesUsedFor(file, m_model, inputs, settings));
        // It is found beside the model, so that is where a bundle keeps it.
        const Path tokenizer =
            file.option == option::model.name ? impliedTokenizer(*m_model, settings.unwatched()) : Path();
        if (!tokenizer.empty())
            places[tokenizer.filename()] = tokenizer;
        for (const auto& [name, source] : places) {
            if (!source.empty())
                m_watched.push_back(source);
        }
    }
    requireUnchanged();
}

const std::string* MeasuredFiles::keptBytesOf(const Path& file) const
{
    static const std::string nothing;
    if (file.empty())
        return &nothing;
    // Of a C array, only the bytes that it spells are at hand.
    const bool isKept =
        !isCSource(file) && m_model->file && m_model->file->contents() && absolute(file) == absolute(m_model->path);
    return isKept ? &*m_model->file->contents() : nullptr;
}

std::string MeasuredFiles::bytesOf(const Path& file) const
{
    const std::string* kept = keptBytesOf(file);
    return kept != nullptr ? *kept : readFile(file);
}

std::int64_t MeasuredFiles::sizeOf(const Path& file) const
{
    const std::string* kept = keptBytesOf(file);
    return kept != nullptr ? std::ssize(*kept) : fileSize(file);
}

Fingerprint MeasuredFiles::fingerprint(const NamedFile& named, const std::stop_token& stop) const
{
    if (const std::string* kept = keptBytesOf(named.path))
        return fingerprintOfBytes(*kept);
    if (!is_directory(named.path))
        return fingerprintOf(named.path, stop);
    std::map<Path, Fingerprint> parts;
    for (const auto& [name, source] : of(named))
        parts[name.lexically_relative(bareName(named.path))] =
            source.empty() ? fingerprintOfBytes({}) : fingerprintOf(source, stop);
    return fingerprintOfFolder(parts);
}

void MeasuredFiles::requireUnchanged() const
{
    if (!m_model->file)
        return;
    for (const Path& file : changedSince(m_model->file->openedAt(), m_watched))
        require(keptBytesOf(file) != nullptr,
                "{} has changed since it was read, so the figures are not its own; reload the model and export again",
                pathText(file));
}

} // namespace layerscope
