#include "engine/delegation/evidence/placed_nodes.h"
#include "engine/delegation/evidence/record.h"
#include "model/base/encoding.h"
#include "model/base/json_fields.h"
#include "model/base/text.h"
#include "model/formats/tflite/format.h"

#include <nlohmann/json.hpp>
#include <re2/re2.h>

#include <algorithm>
#include <set>

namespace layerscope::evidence {
namespace {

Placements fromAssignment(const std::vector<JsonFields>& groups)
{
    Placements placements;
    std::set<std::string> compiling;
    for (int group = 0; group < std::ssize(groups); ++group) {
        const std::string provider = groups[group].text("provider");
        const std::vector<JsonFields> nodes = groups[group].objects("nodes");
        for (const JsonFields& node : nodes)
            placements.push_back({provider, node.text("name"), node.text("op"), group});
        if (nodes.size() > 1)
            compiling.insert(provider);
    }
    // A provider that runs nodes one by one claims each alone, which makes no partitions.
    for (PlacedNode& placed : placements)
        placed.group = compiling.contains(placed.provider) ? placed.group : noIndex;
    return placements;
}

/// A session that is killed leaves its profile unfinished, which no JSON parser takes, so the events are searched for.
Placements fromProfile(const std::string& text)
{
    static const RE2 name(R"re("name"\s*:\s*"((?:[^"\\]|\\.)*)_kernel_time")re");
    static const RE2 provider(R"re("provider"\s*:\s*"(\w+)")re");
    Placements placements;
    PlacedNode node;
    for (re2::StringPiece rest(text); RE2::FindAndConsume(&rest, name, &node.name);) {
        if (RE2::PartialMatch(rest, provider, &node.provider))
            placements.push_back(node);
    }
    return placements;
}

Delegation fromLiteRtCapture(const Model& model, const JsonFields& capture, std::string source)
{
    requireFormat(model, &tfLiteFormat);
    const Graph& graph = model.main();
    const std::vector<std::string> operators = capture.texts("operators");
    requireNodeCount(graph, std::ssize(operators));
    for (int node = 0; node < std::ssize(operators); ++node)
        requireOperator(graph, node, operators[node]);
    std::vector<Partition> kernels;
    for (const JsonFields& kernel : capture.objects("kernels"))
        kernels.push_back({.delegateName = kernel.text("name"),
                           .inputs = kernel.indices("inputs"),
                           .outputs = kernel.indices("outputs")});
    Delegation record = emptyRecord(model, std::move(source));
    record.graphs[0] = fromBoundaries(graph, std::move(kernels));
    return record;
}

Delegation fromCapture(const Model& model, const JsonFields& capture)
{
    capture.requireFormat(1);
    std::string source = "Capture of " + capture.text("runtime");
    Delegation record = capture.has("kernels")
                            ? fromLiteRtCapture(model, capture, std::move(source))
                            : recordOf(model, fromAssignment(capture.objects("assignment")), std::move(source));
    std::ranges::copy(capture.texts("notes"), std::back_inserter(record.notes));
    return record;
}

} // namespace

std::optional<Delegation> readJsonRecord(const Model& model, std::string_view bytes)
{
    const std::string text = decodeText(bytes);
    const auto mentions = [&](std::string_view word) { return text.find(word) != std::string::npos; };
    if (trimmed(text).starts_with('{') && mentions("\"runtime\"") && mentions("\"notes\""))
        return fromCapture(model, JsonFields(parseJson(text)));
    if (!trimmed(text).starts_with('[') || !mentions("\"provider\""))
        return std::nullopt;
    if (mentions("_kernel_time\""))
        return recordOf(model, fromProfile(text), "ONNX Runtime profile", !trimmed(text).ends_with(']'));
    return recordOf(model, fromAssignment(objectsIn(parseJson(text))), "ONNX Runtime assignment");
}

std::optional<Delegation> readOnnxRuntimeLog(const Model& model, const Lines& lines)
{
    static const RE2 heading(R"((All nodes|Node\(s\)) placed on \[(\w+)\]\. Number of nodes: (\d+))");
    static const RE2 entry(R"((?:^|\s)([\w.-]+) \((.*)\)$)");
    Placements placements;
    PlacedNode node;
    int missing = 0;
    for (const std::string& line : lines) {
        if (std::string form; RE2::PartialMatch(line, heading, &form, &node.provider, &missing)) {
            if (form == "All nodes") {
                placements = {{.provider = node.provider}};
                missing = 0;
            }
        } else if (line.ends_with("Node placements")) {
            placements.clear();
        } else if (missing > 0 && RE2::PartialMatch(line, entry, &node.op, &node.name)) {
            placements.push_back(node);
            --missing;
        }
    }
    if (placements.empty())
        return std::nullopt;
    // Lists are written only if there are several providers, so a short list or a single one means a cut-off log.
    const auto isOfFirst = [&](const PlacedNode& placed) { return placed.provider == placements[0].provider; };
    const bool isCutOff = missing > 0 || (!placements[0].op.empty() && std::ranges::all_of(placements, isOfFirst));
    return recordOf(model, placements, "ONNX Runtime log", isCutOff);
}

} // namespace layerscope::evidence
