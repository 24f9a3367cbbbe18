#include "engine/delegation/evidence/evidence.h"

#include "engine/delegation/evidence/profile_times.h"
#include "engine/delegation/evidence/record.h"
#include "model/base/encoding.h"
#include "model/formats/read_model.h"

namespace layerscope {
namespace {

using namespace evidence;

constexpr std::int64_t largestText = std::int64_t{512} << 20;
constexpr std::int64_t largestQuickLook = std::int64_t{4} << 20;

std::optional<Delegation> readPlacement(const Model& model, std::string_view bytes)
{
    if (std::optional<Delegation> record = readUnplacedCapture(model, bytes))
        return record;
    if (std::optional<Delegation> record = readJsonRecord(model, bytes))
        return record;
    const Lines lines = linesOf(bytes);
    // The most telling kind first, since one log may hold several.
    for (const auto read : {readInterpreterDump, readVelaLog, readEdgeTpuLog, readTidlLog, readOnnxRuntimeLog,
                            readDelegateLog, readOperatorProfile}) {
        if (std::optional<Delegation> record = read(model, lines))
            return record;
    }
    return std::nullopt;
}

std::optional<Delegation> withTimes(const Model& model, std::string_view bytes)
{
    std::optional<Delegation> record = readPlacement(model, bytes);
    if (record && !record->times)
        record->times = readNodeTimes(model, bytes);
    return record;
}

std::optional<Delegation> readText(const Model& model, const Path& path)
{
    return withTimes(model, readFile(path, largestText));
}

std::optional<Delegation> readTextOrFolder(const Model& model, const Path& path)
{
    if (path.filename() == "allowedNode.txt")
        return readTidlArtifacts(model, std::filesystem::absolute(path).parent_path());
    if (!std::filesystem::is_directory(path))
        return readText(model, path);
    if (std::filesystem::exists(path / "delegation.json"))
        return readText(model, path / "delegation.json");
    return readTidlArtifacts(model, path);
}

} // namespace

Delegation readEvidence(const Model& model, const Path& path)
{
    if (!std::filesystem::is_directory(path) && fileSize(path) > 0 && looksLikeModel(path)) {
        const Model compiled = readModel(path);
        return naming(pathText(path), [&] { return readCompiledModel(model, compiled); });
    }
    return naming(pathText(path), [&] {
        std::optional<Delegation> record = readTextOrFolder(model, path);
        require(record.has_value(),
                "found no record of delegation; expected an interpreter dump, a delegate's or compiler's log, ONNX "
                "Runtime's verbose log or profile, TIDL's artifacts, a capture or a compiled model");
        return *std::move(record);
    });
}

Delegation readCaptureRecord(const Model& model, std::string_view text)
{
    std::optional<Delegation> record = withTimes(model, text);
    require(record.has_value(), "the device's record of its run cannot be read");
    return *std::move(record);
}

bool isEvidence(const Model& model, const Path& path)
{
    if (!std::filesystem::is_directory(path)) {
        if (decodeText(readFileStart(path, 256)).find('\0') != std::string::npos)
            return false;
        if (fileSize(path) > largestQuickLook)
            return path.extension() == ".log" || path.extension() == ".txt" || path.extension() == ".json";
    }
    // A reader throws only once it has recognised its kind.
    return attempt([&] { return readTextOrFolder(model, path).has_value(); }).value_or(true);
}

} // namespace layerscope
