#include "engine/delegation/evidence/record.h"
#include "model/base/encoding.h"
#include "model/base/json_fields.h"
#include "model/base/text.h"
#include "model/formats/onnx/format.h"
#include "model/formats/tflite/format.h"

#include <nlohmann/json.hpp>
#include <re2/re2.h>

#include <algorithm>
#include <map>
#include <set>

namespace layerscope::evidence {
namespace {

constexpr std::string_view cpuProvider = "CPUExecutionProvider";

/// A node of ONNX Runtime's optimized graph.
struct PlacedNode {
    std::string provider;
    std::string name;
    std::string op;
    /// The same for the nodes of one partition, if the evidence says.
    int group = noIndex;

    /// It stands for a whole partition whose members are not listed.
    bool isFused() const { return name.starts_with(provider + "_"); }
};

using Placements = std::vector<PlacedNode>;

/// For each of the model's nodes, the placed node that bears its name.
class NameMatches {
public:
    NameMatches(const Model& model, const Placements& placements)
    {
        static const RE2 suffix(R"((_token_\d+|_nchwc|_quant|/duplicated)+$)");
        std::map<std::string, NodeId> byName;
        for (int graph = 0; graph < std::ssize(model.graphs); ++graph) {
            for (int node = 0; node < std::ssize(model.graphs[graph].nodes); ++node)
                byName.try_emplace(model.graphs[graph].nodes[node].name, NodeId{graph, node});
        }
        byName.erase("");
        std::set<std::string> named;
        for (const PlacedNode& placed : placements) {
            std::string name = placed.name;
            if (!byName.contains(name))
                RE2::Replace(&name, suffix, "");
            if (const auto found = byName.find(name); found != byName.end())
                m_placed.try_emplace(found->second, &placed);
            if (!placed.isFused() && !name.empty())
                named.insert(name);
        }
        m_hasNames = !byName.empty();
        // The optimizer renames and adds nodes, but leaves a good part of the names.
        if (m_hasNames && m_placed.size() * 4 < named.size())
            fail("it is from another model: only {} of its {} node names are in the model (not \"{}\")",
                 m_placed.size(), named.size(),
                 *std::ranges::find_if(named, [&](const auto& name) { return !byName.contains(name); }));
    }

    const PlacedNode* find(NodeId node) const { return m_placed.contains(node) ? m_placed.at(node) : nullptr; }
    bool isEmpty() const { return m_placed.empty(); }
    bool modelHasNames() const { return m_hasNames; }

private:
    std::map<NodeId, const PlacedNode*> m_placed;
    bool m_hasNames = false;
};

/// Where a node ran that the evidence does not name: with the only provider there is, or inside the fused nodes of
/// the only one that has any. Empty if that is not settled.
std::string providerOfTheRest(const Placements& placements, const NameMatches& matches)
{
    std::set<std::string> all;
    std::set<std::string> fusing;
    for (const PlacedNode& placed : placements) {
        all.insert(placed.provider);
        if (placed.isFused())
            fusing.insert(placed.provider);
    }
    if (all.size() == 1)
        return *all.begin();
    return fusing.size() == 1 && matches.modelHasNames() ? *fusing.begin() : "";
}

GraphDelegation placeGraph(const Model& model, int index, const NameMatches& matches, const std::string& rest)
{
    const Graph& graph = model.graphs[index];
    const std::vector<int> leaders = leadersOf(graph, &onnxFormat, {});
    const PlacedNode leftOver{.provider = rest};
    std::vector<Verdict> verdicts = verdictsFor(graph, Cause::Unexplained);
    std::map<std::pair<std::string, int>, std::vector<int>> members;
    for (int node = 0; node < std::ssize(graph.nodes); ++node) {
        const PlacedNode* placed = matches.find({index, node});
        placed = placed != nullptr ? placed : matches.find({index, leaders[node]});
        placed = placed != nullptr ? placed : &leftOver;
        if (placed->provider.empty())
            verdicts[node] = unplaced("ONNX Runtime's optimized graph has no node of this name");
        else if (placed->provider != cpuProvider)
            members[{placed->provider, placed->group}].push_back(node);
    }
    std::vector<Partition> partitions;
    for (const auto& [key, nodes] : members) {
        if (key.second != noIndex) {
            partitions.push_back({.delegateName = key.first, .nodes = nodes});
            continue;
        }
        std::vector<Verdict> ofProvider = verdictsFor(graph, Cause::Unexplained);
        for (const int node : nodes)
            ofProvider[node] = {};
        std::ranges::copy(regroup(model, index, key.first, ofProvider).partitions, std::back_inserter(partitions));
    }
    return assemble(graph, std::move(partitions), verdicts);
}

Delegation recordOf(const Model& model, const Placements& placements, std::string source, bool isCutOff = false)
{
    requireFormat(model, &onnxFormat);
    const NameMatches matches(model, placements);
    const std::string rest = isCutOff ? "" : providerOfTheRest(placements, matches);
    Delegation record = emptyRecord(model, std::move(source));
    for (int graph = 0; graph < std::ssize(model.graphs); ++graph)
        record.graphs[graph] = placeGraph(model, graph, matches, rest);
    if (matches.isEmpty())
        record.notes.emplace_back("The evidence names none of the nodes, so nothing shows that it is from this model.");
    if (isCutOff)
        record.notes.emplace_back("The evidence is cut off, so only the nodes that it names are placed.");
    else if (std::ranges::any_of(placements, &PlacedNode::isFused))
        record.notes.emplace_back("A fused node does not list its members: they are the nodes that are not named.");
    if (std::ranges::any_of(
            placements, [](const PlacedNode& node) { return node.provider != cpuProvider && node.group == noIndex; }))
        record.notes.emplace_back(regroupedNote);
    return record;
}

Placements fromAssignment(const std::vector<JsonFields>& groups)
{
    Placements placements;
    for (int group = 0; group < std::ssize(groups); ++group) {
        const std::vector<JsonFields> nodes = groups[group].objects("nodes");
        // A provider that runs nodes one by one claims each alone, which makes no partitions.
        for (const JsonFields& node : nodes)
            placements.push_back({groups[group].text("provider"), node.text("name"), node.text("op"),
                                  nodes.size() > 1 ? group : noIndex});
    }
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
    static const RE2 entry(R"((?:^|\s)([\w.]+) \((.*)\)$)");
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
