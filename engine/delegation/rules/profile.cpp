#include "engine/delegation/rules/profile.h"

#include "model/base/error.h"
#include "model/base/json_fields.h"
#include "model/base/text.h"
#include "model/formats/onnx/format.h"
#include "model/formats/tflite/format.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>

namespace layerscope {
namespace {

/// Each entry of the list may hold several names, with spaces between.
OperatorSet operatorsIn(const JsonFields& fields, const std::string& key)
{
    OperatorSet operators;
    for (const std::string& line : fields.texts(key)) {
        for (const std::string_view name : split(line, ' ')) {
            if (!name.empty())
                operators.emplace(name);
        }
    }
    return operators;
}

rules::Expression expressionIn(const JsonFields& fields, const std::string& key,
                               rules::Expression (*parse)(std::string_view) = rules::parseExpression)
{
    const std::string text = fields.text(key);
    return naming(fields.pathOf(key), [&] { return parse(text); });
}

std::optional<rules::Expression> optionalExpressionIn(const JsonFields& fields, const std::string& key)
{
    return fields.has(key) ? std::optional(expressionIn(fields, key)) : std::nullopt;
}

Rule ruleFrom(const JsonFields& fields, const OperatorSet& listed)
{
    fields.allowOnly("for except each when require reason unconfirmed");
    Rule rule{.key = fields.path(),
              .operators = fields.has("for") ? operatorsIn(fields, "for") : listed,
              .each = optionalExpressionIn(fields, "each"),
              .when = optionalExpressionIn(fields, "when"),
              .requirement = expressionIn(fields, "require"),
              .reason = expressionIn(fields, "reason", rules::parseTemplate),
              .isUnconfirmed = fields.flag("unconfirmed")};
    if (fields.has("except")) {
        for (const std::string& name : operatorsIn(fields, "except"))
            rule.operators.erase(name);
    }
    return rule;
}

RuleTable tableFrom(const JsonFields& fields)
{
    fields.allowOnly("operators folds folds_only_if_whole units ignores_shape_input never_alone stops_at "
                     "main_graph_only rules unconfirmed");
    const auto named = [&](const std::string& key) {
        return fields.has(key) ? operatorsIn(fields, key) : OperatorSet();
    };
    RuleTable table{
        .operators = operatorsIn(fields, "operators"),
        .folds = optionalExpressionIn(fields, "folds"),
        .units = optionalExpressionIn(fields, "units"),
        .grouping = {named("ignores_shape_input"), named("never_alone"), fields.flag("folds_only_if_whole")},
        .stopsAt = named("stops_at"),
        .isForMainGraphOnly = fields.flag("main_graph_only"),
        .isUnconfirmed = fields.flag("unconfirmed")};
    if (fields.has("rules")) {
        for (const JsonFields& rule : fields.objects("rules"))
            table.rules.push_back(ruleFrom(rule, table.operators));
    }
    return table;
}

DenyListSyntax denyListFrom(const JsonFields& fields)
{
    fields.allowOnly("text item");
    DenyListSyntax syntax{fields.text("text"), fields.choice("item", "index name operator input")};
    require(syntax.text.find("{}") != std::string::npos, "{}: found no {{}} to put the items in",
            fields.pathOf("text"));
    return syntax;
}

Profile profileFrom(const JsonFields& fields)
{
    fields.requireFormat(1);
    fields.allowOnly("format title release about delegate max_delegated_partitions min_nodes_per_partition keep "
                     "deny_list tflite onnx");
    const auto limit = [&](const std::string& key) { return fields.has(key) ? fields.index(key) : 0; };
    Profile profile{.title = fields.text("title"),
                    .release = fields.text("release"),
                    .delegateName = fields.text(fields.has("delegate") ? "delegate" : "title"),
                    .limits = {limit("max_delegated_partitions"), limit("min_nodes_per_partition"),
                               fields.has("keep") && fields.choice("keep", "largest first") == "first"}};
    if (fields.has("deny_list"))
        profile.denyList = denyListFrom(fields.object("deny_list"));
    for (const ModelFormat* format : {&tfLiteFormat, &onnxFormat}) {
        if (const std::string key = lowercase(nameOf(format)); fields.has(key))
            profile.tables[format] = tableFrom(fields.object(key));
    }
    require(!profile.tables.empty(), "found no rules, expected the key \"tflite\" or \"onnx\"");
    return profile;
}

bool holds(const rules::Expression& condition, const rules::Subject& subject, bool whenUnknown)
{
    return rules::truthOf(rules::evaluate(condition, subject)).value_or(whenUnknown);
}

std::optional<std::string> breachOf(const Rule& rule, rules::Subject subject)
{
    for (const rules::Item& item : rule.each ? rules::evaluate(*rule.each, subject) : rules::Value{0.0}) {
        subject.current = rule.each ? rules::Value{item} : rules::Value{};
        if ((!rule.when || holds(*rule.when, subject, false)) && !holds(rule.requirement, subject, true))
            return rules::fillTemplate(rule.reason, subject);
    }
    return std::nullopt;
}

Verdict refusal(const std::string& reason, const std::string& rule, bool isUnconfirmed)
{
    return {Cause::Unsupported, isUnconfirmed ? reason + " (unconfirmed)" : reason, rule};
}

Verdict verdictOn(const RuleTable& table, const rules::Subject& subject)
{
    const std::string op = subject.node.qualifiedOp();
    if (!table.operators.contains(op))
        return refusal(fmt::format("{} is not among the target's operators", op), "operators", table.isUnconfirmed);
    for (const Rule& rule : table.rules) {
        if (!rule.operators.contains(op))
            continue;
        if (const auto breach = naming(rule.key, [&] { return breachOf(rule, subject); }))
            return refusal(*breach, rule.key, rule.isUnconfirmed);
    }
    return {};
}

bool isFolded(const RuleTable& table, const rules::Subject& subject)
{
    const Node& node = subject.node;
    const auto isKnown = [&](int tensor) {
        return tensor == noIndex || subject.isConstant[tensor] ||
               (node.facts.kind == OpKind::ReadShape && subject.graph.tensors[tensor].hasFixedShape());
    };
    return table.folds && node.outputs.size() == 1 && node.outputs[0] != noIndex &&
           std::ranges::all_of(node.operands(), isKnown) &&
           naming("folds", [&] { return holds(*table.folds, subject, false); });
}

void strandBehindStops(const RuleTable& table, const Graph& graph, std::vector<Verdict>& verdicts)
{
    std::vector<int> stopOfTensor(graph.tensors.size(), noIndex);
    for (const int index : graph.order) {
        const Node& node = graph.nodes[index];
        int stop = table.stopsAt.contains(node.qualifiedOp()) ? index : noIndex;
        for (const int tensor : node.operands())
            stop = tensor == noIndex ? stop : std::max(stop, stopOfTensor[tensor]);
        if (stop != noIndex && stop != index && verdicts[index].cause == Cause::None)
            verdicts[index] = {Cause::Stranded, fmt::format("supported, but the target takes nothing behind {}",
                                                            nodeLabel(graph, stop))};
        for (const int tensor : node.outputs) {
            if (tensor != noIndex)
                stopOfTensor[tensor] = stop;
        }
    }
}

} // namespace

Profile parseProfile(std::string_view json, const std::string& origin)
{
    return naming(origin, [&] {
        const Json document = parseJson(json);
        Profile profile = profileFrom(JsonFields(document));
        profile.origin = origin;
        return profile;
    });
}

Offer judge(const Profile& profile, const Model& model, int index)
{
    require(profile.tables.contains(model.format), "{}: the target has no rules for {} models", profile.origin,
            nameOf(model.format));
    const RuleTable& table = profile.tables.at(model.format);
    const Graph& graph = model.graphs[index];
    Offer offer{.delegateName = profile.delegateName,
                .title = profile.title,
                .limits = profile.limits,
                .verdicts = std::vector<Verdict>(graph.nodes.size()),
                .grouping = table.grouping};
    if (index > 0 && table.isForMainGraphOnly) {
        std::ranges::fill(offer.verdicts, Verdict{Cause::Stranded, "the target takes nothing inside a subgraph"});
        return offer;
    }
    std::vector<bool> isConstant;
    for (const TensorInfo& tensor : graph.tensors)
        isConstant.push_back(static_cast<bool>(tensor.constant));
    naming(profile.origin, [&] {
        for (const int node : graph.order) {
            const rules::Subject subject{graph, graph.nodes[node], isConstant};
            if (isFolded(table, subject)) {
                offer.verdicts[node].isFolded = true;
                isConstant[subject.node.outputs[0]] = true;
            } else {
                offer.verdicts[node] = verdictOn(table, subject);
            }
            if (table.units && !naming("units", [&] { return holds(*table.units, subject, false); }))
                offer.outsideUnits.insert(node);
        }
    });
    strandBehindStops(table, graph, offer.verdicts);
    return offer;
}

} // namespace layerscope
