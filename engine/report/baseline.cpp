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

/// For each node of the new report, its index in the baseline.
std::map<int, int> matchNodes(const Json& before, const Json& now)
{
    const auto byName = [](const Json& nodes) {
        std::map<std::string, std::vector<int>> found;
        for (int index = 0; index < std::ssize(nodes); ++index)
            found[nodes.at(index).at("tensor")].push_back(index);
        return found;
    };
    auto earlier = byName(before);
    std::map<int, int> matches;
    for (const auto& [name, indices] : byName(now)) {
        const bool isUnique = !name.empty() && indices.size() == 1 && earlier[name].size() == 1;
        for (const int index : indices) {
            const int other = isUnique ? earlier[name][0] : index;
            if ((isUnique || before.size() == now.size()) && before.at(other).at("op") == now.at(index).at("op"))
                matches[index] = other;
        }
    }
    return matches;
}

void addIfWorse(WorseLayer layer, const Json& before, const Json& now, BaselineChanges& changes)
{
    const std::optional<double> beforeDb = sqnrOf(at(before, layer.figure.c_str()));
    const std::optional<double> nowDb = sqnrOf(at(now, layer.figure.c_str()));
    if (!beforeDb || !nowDb || dropOf(*beforeDb, *nowDb) <= changes.toleranceDb)
        return;
    layer.beforeDb = *beforeDb;
    layer.nowDb = *nowDb;
    changes.worse.push_back(std::move(layer));
}

void compareLayers(const Json& baseline, const Json& now, const std::map<int, int>& matches, BaselineChanges& changes)
{
    if (at(baseline, "layers").empty() || at(now, "layers").empty()) {
        changes.notes.emplace_back("errors were not compared: one of the reports has no figures");
        return;
    }
    std::map<int, std::vector<const Json*>> earlier;
    for (const Json& layer : at(baseline, "layers"))
        earlier[layer.at("node")].push_back(&layer);
    std::map<int, std::size_t> rowsSeen;
    const Json& outputs = at(at(now, "comparison"), "outputs");
    for (const Json& layer : at(now, "layers")) {
        const int node = layer.at("node");
        const std::size_t position = rowsSeen[node]++;
        if (!matches.contains(node) || position >= earlier[matches.at(node)].size())
            continue;
        const Json& before = *earlier[matches.at(node)][position];
        addIfWorse({node, layer.at("op"), layer.at("tensor"), "own"}, before, layer, changes);
        // Every total after a fault is worse, so only those of the outputs are worth telling.
        if (std::ranges::any_of(outputs, [&](const Json& output) { return at(output, "total") == at(layer, "total"); }))
            addIfWorse({node, layer.at("op"), layer.at("tensor"), "total"}, before, layer, changes);
    }
    std::ranges::stable_sort(changes.worse, std::greater(), [](const WorseLayer& layer) {
        return std::pair(layer.figure == "own", dropOf(layer.beforeDb, layer.nowDb));
    });
}

void compareDelegation(const Json& baseline, const Json& now, const std::map<int, int>& matches,
                       BaselineChanges& changes)
{
    if (at(baseline, "delegation").is_null() || at(now, "delegation").is_null()) {
        changes.notes.emplace_back("delegation was not compared: one of the reports has none");
        return;
    }
    const Json& before = baseline.at("delegation").at("graphs").at(0);
    const Json& after = now.at("delegation").at("graphs").at(0);
    for (const auto& [node, earlier] : matches) {
        if (before.at("is_node_delegated").at(earlier) == true && after.at("is_node_delegated").at(node) == false) {
            const Json& reason = after.at("reasons").at(node);
            changes.undelegated.push_back(
                {node, now.at("nodes").at(node).at("op"), reason.is_string() ? reason.get<std::string>() : ""});
        }
    }
}

} // namespace

BaselineChanges changesSince(const Json& baseline, const Json& now, double toleranceDb)
{
    require(at(baseline, "kind") == reportKind,
            "not a JSON report of Layerscope; write one with `layerscope report -o FILE.json`");
    require(at(baseline, "format") == reportFormat,
            "its format is {}, but this release reads format {}; it is from a newer release",
            at(baseline, "format").dump(), reportFormat);
    try {
        BaselineChanges changes{.toleranceDb = toleranceDb};
        const std::map<int, int> matches = matchNodes(at(baseline, "nodes"), at(now, "nodes"));
        require(!matches.empty(),
                "none of its nodes is in this model; is it the report of another network, or without its layers?");
        if (const auto unmatched = std::ssize(at(now, "nodes")) - std::ssize(matches); unmatched > 0)
            changes.notes.push_back(fmt::format("{} could not be found in the baseline", plural(unmatched, "node")));
        compareLayers(baseline, now, matches, changes);
        compareDelegation(baseline, now, matches, changes);
        return changes;
    } catch (const Json::exception& problem) {
        fail("the report is damaged: {}", problem.what());
    }
}

Json baselineJson(const BaselineChanges& changes)
{
    Json document{{"tolerance_db", changes.toleranceDb},
                  {"worse", Json::array()},
                  {"left_delegate", Json::array()},
                  {"notes", changes.notes}};
    for (const WorseLayer& layer : changes.worse) {
        document["worse"].push_back({{"node", layer.node},
                                     {"op", layer.op},
                                     {"tensor", layer.tensor},
                                     {"figure", layer.figure},
                                     {"before_db", layer.beforeDb},
                                     {"now_db", layer.nowDb}});
    }
    for (const UndelegatedNode& node : changes.undelegated)
        document["left_delegate"].push_back({{"node", node.node}, {"op", node.op}, {"reason", node.reason}});
    return document;
}

} // namespace layerscope
