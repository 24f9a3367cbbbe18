#include "engine/delegation/evidence/record.h"
#include "model/base/encoding.h"
#include "model/base/text.h"
#include "model/formats/onnx/format.h"

#include <re2/re2.h>

#include <algorithm>
#include <map>

namespace layerscope::evidence {
namespace {

/// A node of the graph that TIDL was handed, which ONNX Runtime may have changed from the file's.
struct TidlNode {
    std::string name;
    std::string op;
    std::string reason;
};

using NodesByName = std::map<std::string_view, int>;

/// The files lie beside allowedNode.txt in a packaged model, and otherwise in tempDir. Empty if there is none.
std::string readArtifact(const Path& folder, const char* name)
{
    for (const Path& path : {folder / name, folder / "tempDir" / name}) {
        if (std::filesystem::exists(path))
            return readFile(path);
    }
    return {};
}

std::vector<std::vector<int>> parseAllowedNodes(const Lines& lines)
{
    std::size_t next = 0;
    const auto number = [&] {
        require(next < lines.size(), "it ends after {}, expected more", plural(std::ssize(lines), "number"));
        const std::optional<std::int64_t> value = parseInteger(trimmed(lines[next]));
        require(value && *value >= 0 && *value <= std::int64_t{limits::nodes},
                "found \"{}\", expected a count or an index", lines[next]);
        ++next;
        return static_cast<int>(*value);
    };
    std::vector<std::vector<int>> subgraphs(number());
    for (std::vector<int>& nodes : subgraphs) {
        for (int count = number(); count > 0; --count)
            nodes.push_back(number());
    }
    return subgraphs;
}

/// The message of "[PARSER] KIND: message -- [file, line]".
std::string messageIn(const std::string& diagnostic)
{
    static const RE2 form(R"(\[PARSER\] \w+: (.*?)(?: -- \[.*)?$)");
    std::string message = diagnostic;
    RE2::PartialMatch(diagnostic, form, &message);
    return std::string(trimmed(message));
}

/// From graphvizInfo.txt or, in releases that do not keep it, from the drawing.
std::map<int, TidlNode> readNodes(const Path& folder)
{
    static const RE2 row(R"(^(\d+) (.*) (\S+) outputAdjNodes .*? diagInfo ?(.*))");
    static const RE2 drawn(
        R"(class="node">\s*<title>Name : ([^<\r\n]*)\s+Info : ([^<]*)</title>(?s:.*?)>(\d+):(\w+)</text>)");
    std::map<int, TidlNode> nodes;
    int index = 0;
    TidlNode node;
    for (const std::string& line : linesOf(readArtifact(folder, "graphvizInfo.txt"))) {
        if (RE2::PartialMatch(line, row, &index, &node.name, &node.op, &node.reason))
            nodes[index] = node;
    }
    const std::string drawing = nodes.empty() ? decodeText(readArtifact(folder, "runtimes_visualization.svg")) : "";
    for (re2::StringPiece rest(drawing); RE2::FindAndConsume(&rest, drawn, &node.name, &node.reason, &index, &node.op);)
        nodes[index] = node;
    return nodes;
}

std::optional<int> readNodeCount(const Path& folder)
{
    static const RE2 count(R"(^(?:numGraphNodes=)?(\d+)$)");
    for (const char* name : {"onnxrtMetaData.txt", "graphvizInfo.txt"}) {
        const Lines lines = linesOf(readArtifact(folder, name));
        if (int nodes = 0; !lines.empty() && RE2::PartialMatch(lines[0], count, &nodes))
            return nodes;
    }
    return std::nullopt;
}

NodesByName indexByName(const Graph& graph)
{
    NodesByName nodes;
    for (int node = 0; node < std::ssize(graph.nodes); ++node)
        nodes.try_emplace(nameOfNode(graph, node), node);
    return nodes;
}

/// The model's node for each of TIDL's that has one.
std::map<int, int> matchNodes(const Model& model, const std::map<int, TidlNode>& described, std::optional<int> count)
{
    const Graph& graph = model.main();
    const int own = static_cast<int>(graph.nodes.size());
    std::map<int, int> matches;
    if (model.format == &onnxFormat) {
        const NodesByName byName = indexByName(graph);
        for (const auto& [index, node] : described) {
            if (const auto found = byName.find(node.name); found != byName.end())
                matches[index] = found->second;
        }
        if (matches.size() * 2 > described.size())
            return matches;
    }
    requireNodeCount(graph, count.value_or(own));
    for (int index = 0; index < own; ++index) {
        const auto node = described.find(index);
        // Some releases write a TFLite operator's number instead of its name.
        if (node != described.end() && !parseInteger(node->second.op))
            requireOperator(graph, index, node->second.op);
        matches[index] = index;
    }
    return matches;
}

} // namespace

std::optional<Delegation> readTidlArtifacts(const Model& model, const Path& folder)
{
    if (!std::filesystem::exists(folder / "allowedNode.txt"))
        return std::nullopt;
    const std::vector<std::vector<int>> subgraphs =
        naming("allowedNode.txt", [&] { return parseAllowedNodes(linesOf(readArtifact(folder, "allowedNode.txt"))); });
    const Graph& graph = model.main();
    const std::map<int, TidlNode> described = readNodes(folder);
    std::map<int, int> matches = matchNodes(model, described, readNodeCount(folder));

    std::vector<Verdict> verdicts(graph.nodes.size(), unplaced("ONNX Runtime changed it before TIDL saw the graph"));
    for (const auto& [index, node] : matches) {
        const std::string reason = described.contains(index) ? messageIn(described.at(index).reason) : "";
        const bool isRefusal = !reason.empty() && described.at(index).reason.find("] SUPPORTED") == std::string::npos;
        verdicts[node] = isRefusal ? Verdict{Cause::Unsupported, reason} : unexplained();
    }
    std::vector<Partition> partitions;
    std::vector<bool> isTaken(graph.nodes.size());
    for (const std::vector<int>& indices : subgraphs) {
        Partition partition{.delegateName = "TIDL"};
        for (const int index : indices) {
            require(matches.contains(index) || described.contains(index),
                    "it is from another model: it offloads node {}, and the model has {}", index, graph.nodes.size());
            if (!matches.contains(index) || isTaken[matches[index]])
                continue;
            isTaken[matches[index]] = true;
            partition.nodes.push_back(matches[index]);
        }
        if (!partition.nodes.empty())
            partitions.push_back(std::move(partition));
    }
    Delegation record = emptyRecord(model, "TIDL artifacts");
    record.graphs[0] = assemble(graph, std::move(partitions), verdicts);
    if (described.empty())
        record.notes.emplace_back("Without graphvizInfo.txt, the artifacts give no reasons and no names to check.");
    return record;
}

std::optional<Delegation> readTidlLog(const Model& model, const Lines& lines)
{
    static const RE2 core(R"(\| *(C7x|CPU) *\| *(\d{1,9}) *\| *(\w+) *\|)");
    static const RE2 refusal(R"(\| *(\w+) *\| *(.*?) *\| *(.*?) *\|$)");
    const Graph& graph = model.main();
    const NodesByName byName = indexByName(graph);
    std::map<std::string, int> counts;
    std::map<int, std::string> reasons;
    for (const std::string& line : lines) {
        std::string first;
        std::string name;
        std::string reason;
        if (int count = 0; RE2::PartialMatch(line, core, &first, &count)) {
            counts[first] = count;
        } else if (counts.size() == 2 && RE2::PartialMatch(line, refusal, &first, &name, &reason) && first != "Node" &&
                   first != "Core") {
            require(byName.contains(name), "it is from another model: it refuses {} \"{}\", and the model has none",
                    first, name);
            reasons[byName.at(name)] = reason;
        }
    }
    if (counts.size() < 2)
        return std::nullopt;
    const int all = counts["C7x"] + counts["CPU"];
    const bool isSameSize = all == std::ssize(graph.nodes);
    require(isSameSize || (model.format == &onnxFormat && all < std::ssize(graph.nodes)),
            "it is from another model: it counts {}, and the model has {}", plural(all, "node"), graph.nodes.size());
    const bool namesAll = counts["CPU"] == std::ssize(reasons);
    std::vector<Verdict> verdicts(graph.nodes.size(),
                                  namesAll ? Verdict{} : unplaced("the log names only some CPU nodes"));
    for (const auto& [node, reason] : reasons)
        verdicts[node] = {Cause::Unsupported, reason};
    Delegation record = emptyRecord(model, "TIDL import log");
    record.graphs[0] = regroup(model, 0, "TIDL", std::move(verdicts));
    record.notes.emplace_back(regroupedNote);
    if (!isSameSize)
        record.notes.push_back(fmt::format("TIDL saw {} nodes of the file's {}; those that ONNX Runtime optimized away "
                                           "are counted as offloaded.",
                                           all, graph.nodes.size()));
    return record;
}

} // namespace layerscope::evidence
