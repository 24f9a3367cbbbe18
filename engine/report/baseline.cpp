#include "engine/report/baseline.h"

#include "engine/tensors/error_sums.h"
#include "model/base/error.h"
#include "model/base/text.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <map>

namespace layerscope {
namespace {

const Json& at(const Json& object, const char* key)
{
    static const Json absent;
    return object.is_object() && object.contains(key) ? object[key] : absent;
}

std::optional<double> sqnrOf(const Json& figures)
{
    const Json& value = at(figures, "sqnr_db");
    if (value.is_string())
        return parseNumber(value.get<std::string>());
    return value.is_number() ? std::optional(value.get<double>()) : std::nullopt;
}

double dropOf(double beforeDb, double nowDb)
{
    return boundedDb(beforeDb) - boundedDb(nowDb);
}

struct NodeFacts {
    std::string op;
    std::string tensor;
};

using Nodes = std::map<NodeId, NodeFacts>;
/// For each node of the new report, the baseline's.
using Matches = std::map<NodeId, NodeId>;

NodeId nodeOf(const Json& layer)
{
    return {layer.value("graph", 0), layer.at("node").get<int>()};
}

/// Every node of the main graph, and those of subgraphs that have figures.
Nodes nodesOf(const Json& report)
{
    Nodes nodes;
    for (const Json& node : at(report, "nodes"))
        nodes[{0, static_cast<int>(nodes.size())}] = {node.at("op"), node.at("tensor")};
    for (const Json& layer : at(report, "layers"))
        nodes.try_emplace(nodeOf(layer), NodeFacts{layer.at("op"), layer.at("tensor")});
    return nodes;
}

Matches matchNodes(const Nodes& before, const Nodes& now, bool numbersAgree)
{
    const auto byName = [](const Nodes& nodes) {
        std::map<std::pair<bool, std::string>, std::vector<NodeId>> found;
        for (const auto& [id, node] : nodes)
            found[{id.graph == 0, node.tensor}].push_back(id);
        return found;
    };
    auto earlier = byName(before);
    Matches matches;
    for (const auto& [name, ids] : byName(now)) {
        const bool isUnique = !name.second.empty() && ids.size() == 1 && earlier[name].size() == 1;
        for (const NodeId id : ids) {
            const auto other = before.find(isUnique ? earlier[name][0] : id);
            if ((isUnique || numbersAgree) && other != before.end() && other->second.op == now.at(id).op)
                matches[id] = other->first;
        }
    }
    return matches;
}

/// Gives whether both have the figure.
bool addIfWorse(WorseLayer layer, const Json& before, const Json& now, BaselineChanges& changes)
{
    const std::optional<double> beforeDb = sqnrOf(at(before, layer.figure.c_str()));
    const std::optional<double> nowDb = sqnrOf(at(now, layer.figure.c_str()));
    if (!beforeDb || !nowDb)
        return false;
    layer.beforeDb = *beforeDb;
    layer.nowDb = *nowDb;
    if (dropOf(*beforeDb, *nowDb) > changes.toleranceDb)
        changes.worse.push_back(std::move(layer));
    return true;
}

/// Gives whether any figure was held against another.
bool compareLayers(const Json& baseline, const Json& now, const Matches& matches, BaselineChanges& changes)
{
    std::map<NodeId, std::vector<const Json*>> earlier;
    for (const Json& layer : at(baseline, "layers"))
        earlier[nodeOf(layer)].push_back(&layer);
    std::map<NodeId, std::size_t> rowsSeen;
    const Json& outputs = at(at(now, "comparison"), "outputs");
    bool hasCompared = false;
    for (const Json& layer : at(now, "layers")) {
        const NodeId node = nodeOf(layer);
        const std::size_t position = rowsSeen[node]++;
        if (!matches.contains(node) || position >= earlier[matches.at(node)].size())
            continue;
        const Json& before = *earlier[matches.at(node)][position];
        hasCompared |=
            addIfWorse({node.graph, node.node, layer.at("op"), layer.at("tensor"), "own"}, before, layer, changes);
        // Every total after a fault is worse, so only those of the outputs are worth telling.
        const auto isThis = [&](const Json& output) { return at(output, "total") == at(layer, "total"); };
        if (node.graph == 0 && std::ranges::any_of(outputs, isThis))
            hasCompared |= addIfWorse({node.graph, node.node, layer.at("op"), layer.at("tensor"), "total"}, before,
                                      layer, changes);
    }
    std::ranges::stable_sort(changes.worse, std::greater(), [](const WorseLayer& layer) {
        return std::pair(layer.figure == "own", dropOf(layer.beforeDb, layer.nowDb));
    });
    return hasCompared;
}

/// By the labels if both reports have them, and else by the task's figure without.
void compareAnswers(const Json& baseline, const Json& now, BaselineChanges& changes)
{
    struct Figure {
        const char* key;
        const char* name;
        double sign;
    };
    constexpr Figure figures[] = {{"score", "The score by the labels", -1},
                                  {"expected_loss", "The expected loss", 1},
                                  {"agreement", "The agreement with the reference", -1}};
    constexpr double toleratedShare = 0.01;
    const Json& before = at(at(baseline, "comparison"), "task");
    const Json& after = at(at(now, "comparison"), "task");
    if (at(before, "kind") != at(after, "kind") || at(before, "inputs") != at(after, "inputs")) {
        changes.notes.emplace_back(before.is_null()
                                       ? "answers were not compared: the baseline has none"
                                       : "answers were not compared: the task or the number of inputs differs");
        return;
    }
    for (const auto& [key, name, sign] : figures) {
        if (!at(before, key).is_number() || !at(after, key).is_number())
            continue;
        const auto was = before.at(key).get<double>();
        const auto is = after.at(key).get<double>();
        if (sign * (is - was) > toleratedShare + 1e-9)
            changes.worseAnswers = fmt::format("{} went from {} to {}.", name, percentText(was), percentText(is));
        return;
    }
}

/// Gives whether both reports have a delegation.
bool compareDelegation(const Json& baseline, const Json& now, const Nodes& nodes, const Matches& matches,
                       BaselineChanges& changes)
{
    if (at(baseline, "delegation").is_null() || at(now, "delegation").is_null()) {
        changes.notes.emplace_back("delegation was not compared: one of the reports has none");
        return false;
    }
    for (const auto& [id, earlier] : matches) {
        const Json& before = baseline.at("delegation").at("graphs").at(earlier.graph);
        const Json& after = now.at("delegation").at("graphs").at(id.graph);
        if (before.at("is_node_delegated").at(earlier.node) == true &&
            after.at("is_node_delegated").at(id.node) == false) {
            const Json& reason = after.at("reasons").at(id.node);
            changes.undelegated.push_back(
                {id.graph, id.node, nodes.at(id).op, reason.is_string() ? reason.get<std::string>() : ""});
        }
    }
    return true;
}

/// Empty if it has figures that were measured on an input.
std::string lackOfBaseline(const Json& baseline)
{
    if (at(baseline, "layers").empty())
        return "the baseline has no figures";
    const Json& files = at(at(baseline, "repeat"), "files");
    const auto givesValues = [](const Json& file) {
        return at(file, "role") == "input" || at(file, "role") == "trace";
    };
    return files.is_array() && std::ranges::none_of(files, givesValues) ? "the baseline was made without an input" : "";
}

std::string lackOfRun(const Json& now, const BaselineRules& rules)
{
    if (rules.isOnNoise)
        return "this run has no input; give --input";
    return at(now, "layers").empty() ? "this run has no figures; a float model needs --reference, --trace or --simulate"
                                     : "";
}

std::string whyUnchecked(const Json& baseline, const Json& now, const BaselineRules& rules, bool hasComparedFigures,
                         bool hasComparedDelegation)
{
    const std::string ofBaseline = lackOfBaseline(baseline);
    const std::string ofRun = lackOfRun(now, rules);
    if (!ofBaseline.empty() && !ofRun.empty() && rules.isAboutDelegation && hasComparedDelegation)
        return {};
    if (!ofBaseline.empty() || !ofRun.empty())
        return ofRun.empty() ? ofBaseline : ofRun;
    if (const Json& skipped = at(at(now, "comparison"), "inputs_skipped"); !skipped.empty())
        return plural(std::ssize(skipped), "input") + " could not be used";
    return hasComparedFigures ? "" : "no layer has a figure in both reports";
}

} // namespace

void checkBaseline(const Json& baseline, const BaselineRules& rules)
{
    require(at(baseline, "kind") == reportKind,
            "not a JSON report of Layerscope; write one with `layerscope report -o FILE.json`");
    require(at(baseline, "format") == reportFormat,
            "its format is {}, but this release reads format {}; it is from a newer release",
            at(baseline, "format").dump(), reportFormat);
    const std::string lack = lackOfBaseline(baseline);
    require(lack.empty() || (rules.isAboutDelegation && !at(baseline, "delegation").is_null()),
            "nothing can be held against it: {}", lack);
}

BaselineChanges changesSince(const Json& baseline, const Json& now, const BaselineRules& rules)
{
    checkBaseline(baseline, rules);
    try {
        BaselineChanges changes{.toleranceDb = rules.toleranceDb};
        const Nodes nodes = nodesOf(now);
        const Matches matches =
            matchNodes(nodesOf(baseline), nodes, at(baseline, "nodes").size() == at(now, "nodes").size());
        require(!matches.empty(),
                "none of its nodes is in this model; is it the report of another network, or without its layers?");
        if (const auto unmatched = std::ssize(nodes) - std::ssize(matches); unmatched > 0)
            changes.notes.push_back(fmt::format("{} could not be found in the baseline", plural(unmatched, "node")));
        const bool hasComparedFigures = compareLayers(baseline, now, matches, changes);
        if (hasComparedFigures)
            compareAnswers(baseline, now, changes);
        const bool hasComparedDelegation = compareDelegation(baseline, now, nodes, matches, changes);
        changes.unchecked = whyUnchecked(baseline, now, rules, hasComparedFigures, hasComparedDelegation);
        if (!changes.unchecked.empty())
            changes.notes.push_back("this is no full check: " + changes.unchecked);
        else if (!hasComparedFigures)
            changes.notes.emplace_back("only delegation was compared: the reports have no figures");
        return changes;
    } catch (const Json::exception& problem) {
        fail("the report is damaged: {}", problem.what());
    }
}

Json baselineJson(const BaselineChanges& changes)
{
    Json document{{"tolerance_db", changes.toleranceDb},
                  {"answers", changes.worseAnswers.empty() ? Json() : Json(changes.worseAnswers)},
                  {"worse", Json::array()},
                  {"left_delegate", Json::array()},
                  {"notes", changes.notes},
                  {"checked", changes.unchecked.empty()}};
    for (const WorseLayer& layer : changes.worse) {
        document["worse"].push_back({{"graph", layer.graph},
                                     {"node", layer.node},
                                     {"op", layer.op},
                                     {"tensor", layer.tensor},
                                     {"figure", layer.figure},
                                     {"before_db", layer.beforeDb},
                                     {"now_db", layer.nowDb}});
    }
    for (const UndelegatedNode& node : changes.undelegated)
        document["left_delegate"].push_back(
            {{"graph", node.graph}, {"node", node.node}, {"op", node.op}, {"reason", node.reason}});
    return document;
}

} // namespace layerscope
