#include "engine/delegation/evidence/profile_times.h"

#include "model/base/encoding.h"
#include "model/base/json_fields.h"
#include "model/base/text.h"
#include "model/formats/tflite/format.h"

#include <nlohmann/json.hpp>
#include <re2/re2.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <vector>

namespace layerscope::evidence {
namespace {

/// Finds the node behind a kernel of ONNX Runtime's optimized graph.
class KernelNames {
public:
    explicit KernelNames(const Model& model) : m_model(model)
    {
        for (int graph = 0; graph < std::ssize(model.graphs); ++graph) {
            for (int node = 0; node < std::ssize(model.graphs[graph].nodes); ++node)
                m_nodes.try_emplace(model.graphs[graph].nodes[node].name, NodeId{graph, node});
        }
        // A kernel with blocked channels is named after its output.
        for (int graph = 0; graph < std::ssize(model.graphs); ++graph) {
            for (const TensorInfo& tensor : model.graphs[graph].tensors) {
                if (tensor.producer != noIndex)
                    m_nodes.try_emplace(tensor.name, NodeId{graph, tensor.producer});
            }
        }
        m_nodes.erase("");
    }

    void add(NodeTimes& times, std::string name, const std::string& op, double microseconds) const
    {
        static const RE2 additions(R"(^fused |(_token_\d+|_nchwc|_bn|_quant|/\w*Fusion/?|/duplicated)+$)");
        if (!m_nodes.contains(name))
            RE2::GlobalReplace(&name, additions, "");
        if (const auto found = m_nodes.find(name); found != m_nodes.end())
            times.milliseconds[fusedInto(found->second, op)] += microseconds / 1000;
        else
            times.otherKernels[op] += microseconds / 1000;
    }

private:
    /// The name may be that of the activation or the sum which a convolution has taken in.
    NodeId fusedInto(NodeId named, const std::string& op) const
    {
        constexpr int mostFused = 4;
        const Graph& graph = m_model.graphs[named.graph];
        int node = named.node;
        for (int step = 0; step < mostFused && node != noIndex; ++step) {
            if (op.ends_with(graph.nodes[node].op))
                return {named.graph, node};
            const int input = graph.nodes[node].input(0);
            node = input == noIndex ? noIndex : graph.tensors[input].producer;
        }
        return named;
    }

    const Model& m_model;
    std::map<std::string, NodeId> m_nodes;
};

NodeTimes timesOfCapture(const Model& model, const Json& capture)
{
    const KernelNames names(model);
    NodeTimes times{.source = "by " + JsonFields(capture).text("runtime")};
    const std::vector<JsonFields> entries = JsonFields(capture).objects("times");
    bool areAlone = false;
    for (std::size_t position = 0; position < entries.size(); ++position) {
        const JsonFields& entry = entries[position];
        const Json time = capture["times"][position].value("microseconds", Json());
        require(time.is_number() && time.get<double>() >= 0, "{} is not a time", entry.pathOf("microseconds"));
        if (!entry.has("node")) {
            names.add(times, entry.text("name"), entry.text("op"), time.get<double>());
            continue;
        }
        require(entry.index("node") < std::ssize(model.main().nodes), "it is from another model: it times node {}",
                entry.index("node"));
        times.milliseconds[{0, entry.index("node")}] = time.get<double>() / 1000;
        areAlone = true;
    }
    times.source += areAlone ? ", each layer alone" : "";
    return times;
}

/// The profile has one event a line, and may be unfinished. The first run also warms up, so it counts only if alone.
NodeTimes timesOfSessionProfile(const Model& model, const std::string& text)
{
    static const RE2 event(R"re("dur"\s*:\s*(\d+)[^{}]*?"name"\s*:\s*"((?:[^"\\]|\\.)*)")re");
    static const RE2 operatorName(R"re("op_name"\s*:\s*"([^"]*)")re");
    constexpr std::string_view suffix = "_kernel_time";
    using Run = std::map<std::pair<std::string, std::string>, double>;
    std::vector<Run> runs(1);
    double duration = 0;
    std::string name;
    for (re2::StringPiece rest(text); RE2::FindAndConsume(&rest, event, &duration, &name);) {
        if (std::string op; name.ends_with(suffix) && RE2::FindAndConsume(&rest, operatorName, &op))
            runs.back()[{name.substr(0, name.size() - suffix.size()), op}] += duration;
        else if (name == "model_run")
            runs.emplace_back();
    }
    if (runs.size() > 1)
        runs.pop_back();
    if (runs.size() > 1)
        runs.erase(runs.begin());
    const KernelNames names(model);
    NodeTimes times{.source = "by ONNX Runtime's profile"};
    for (const Run& run : runs) {
        for (const auto& [kernel, microseconds] : run)
            names.add(times, kernel.first, kernel.second, microseconds / static_cast<double>(runs.size()));
    }
    return times;
}

struct OperatorProfile {
    NodeTimes times{.source = "by benchmark_model"};
    /// The table of the main graph has ended, so a node that it lacks did not run by itself.
    bool isWhole = false;
};

/// As a table or as CSV. Older releases have a column for the start too.
OperatorProfile operatorProfile(const Model& model, const Lines& lines)
{
    static const RE2 row(R"(^\s*(.*?)(?:[\s,]+-?[\d.]+(?:e[-+]\d+)?){1,2}[\s,]+([\d.]+(?:e[-+]\d+)?))"
                         R"((?:[\s,]+\S+%){2}[\s,]+\S*\d[\s,]+(\d+)[\s,]+(.+)$)");
    static const RE2 ofNode(R"(\[.*\]:(\d+))");
    static const RE2 ofSubgraph(R"(Subgraph \(index: (\d+))");
    OperatorProfile profile;
    bool isRegular = false;
    bool isInTable = false;
    int graph = 0;
    for (const std::string& line : lines) {
        const auto has = [&](std::string_view words) { return line.find(words) != std::string::npos; };
        if (has("Operator-wise Profiling Info for Regular Benchmark Runs")) {
            profile = {};
            isRegular = true;
            graph = 0;
        } else if (isRegular && has("=====")) {
            profile.isWhole = profile.isWhole || (isInTable && graph == 0);
            isInTable = has("Run Order");
        } else if (isRegular) {
            RE2::PartialMatch(line, ofSubgraph, &graph);
        }
        std::string op;
        std::string name;
        double average = 0;
        double calls = 0;
        if (!isInTable || !RE2::FullMatch(line, row, &op, &average, &calls, &name))
            continue;
        requireFormat(model, &tfLiteFormat);
        require(graph < std::ssize(model.graphs), "it is from another model: it times subgraph {}", graph);
        const double milliseconds = average * std::max(calls, 1.0);
        if (int node = 0; RE2::FullMatch(name, ofNode, &node) && node < std::ssize(model.graphs[graph].nodes)) {
            requireOperator(model.graphs[graph], node, op.substr(0, op.find('/')));
            profile.times.milliseconds[{graph, node}] += milliseconds;
        } else {
            profile.times.otherKernels[op] += milliseconds;
        }
    }
    return profile;
}

bool isEmpty(const NodeTimes& times)
{
    return times.milliseconds.empty() && times.otherKernels.empty();
}

} // namespace

std::shared_ptr<const NodeTimes> readNodeTimes(const Model& model, std::string_view bytes)
{
    const std::string text = decodeText(bytes);
    const auto mentions = [&](std::string_view word) { return text.find(word) != std::string::npos; };
    NodeTimes times;
    if (trimmed(text).starts_with('{') && mentions("\"microseconds\""))
        times = timesOfCapture(model, parseJson(text));
    else if (mentions("_kernel_time\""))
        times = timesOfSessionProfile(model, text);
    else if (mentions("Operator-wise"))
        times = operatorProfile(model, linesOf(bytes)).times;
    return isEmpty(times) ? nullptr : std::make_shared<const NodeTimes>(std::move(times));
}

std::optional<Delegation> readUnplacedCapture(const Model& model, std::string_view bytes)
{
    if (!trimmed(bytes).starts_with('{') || bytes.find("\"is_unplaced\"") == std::string_view::npos)
        return std::nullopt;
    const Json capture = parseJson(bytes);
    JsonFields(capture).requireFormat(1);
    Delegation record = emptyRecord(model, "Capture of " + JsonFields(capture).text("runtime"));
    record.notes = {"The runtime does not say what ran where."};
    return record;
}

std::optional<Delegation> readOperatorProfile(const Model& model, const Lines& lines)
{
    const OperatorProfile profile = operatorProfile(model, lines);
    if (isEmpty(profile.times))
        return std::nullopt;
    const bool hasDelegate = profile.isWhole && !profile.times.otherKernels.empty();
    std::vector<Verdict> verdicts = verdictsFor(model.main(), hasDelegate ? Cause::None : Cause::Unknown);
    for (const auto& [id, milliseconds] : profile.times.milliseconds) {
        if (id.graph == 0)
            verdicts[id.node] = unexplained();
    }
    Delegation record = emptyRecord(model, "Operator profile");
    record.graphs[0] = regroup(model, 0, "the delegate", std::move(verdicts));
    if (hasDelegate)
        record.notes.emplace_back(regroupedNote);
    return record;
}

} // namespace layerscope::evidence
