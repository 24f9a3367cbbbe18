#include "engine/diff/diff_text.h"

#include "engine/tensors/error_sums.h"
#include "model/base/text.h"
#include "model/graph/node_numbers.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>

namespace layerscope {
namespace {

using Kind = DiffPlace::Kind;
using Status = DiffEntry::Status;

Json differencesJson(const std::vector<Difference>& differences)
{
    Json all = Json::array();
    for (const Difference& one : differences) {
        Json entry{{"kind", aspectNames[static_cast<std::size_t>(one.aspect)]}, {"of", one.subject}};
        if (!one.before.empty() || !one.after.empty())
            entry.update({{"before", one.before}, {"after", one.after}});
        if (one.values) {
            entry.update({{"count", one.values->count},
                          {"differing", one.values->differing},
                          {"max_abs", one.values->largest},
                          {"sqnr_db", one.values->sqnrDb}});
        }
        entry["text"] = differenceText(one);
        all.push_back(std::move(entry));
    }
    return all;
}

Json placeJson(const DiffPlace& place)
{
    if (place.kind != Kind::Layer)
        return {{"graph", place.graph}, {"tensor", place.index}, {"name", place.name}};
    return {
        {"graph", place.graph}, {"node", place.index}, {"op", place.op}, {"name", place.name}, {"nodes", place.nodes}};
}

Json entryJson(const DiffEntry& entry)
{
    Json object = placeJson(entry.place());
    if (entry.status() == Status::Changed) {
        object["before"] = placeJson(*entry.before);
        object["differences"] = differencesJson(entry.differences);
    }
    return object;
}

} // namespace

std::string placeText(const DiffPlace& place)
{
    if (place.kind == Kind::Layer)
        return fmt::format("#{} {}", nodeNumber({place.graph, place.index}), place.op);
    return fmt::format("{} {}{}", place.kind == Kind::Input ? "input" : "output",
                       place.name.empty() ? fmt::format("#{}", place.index) : place.name,
                       place.graph == 0 ? "" : fmt::format(" of graph {}", place.graph));
}

std::string entryTitle(const DiffEntry& entry)
{
    const DiffPlace& place = entry.place();
    std::string title = placeText(place);
    if (place.kind != Kind::Layer)
        return title;
    if (const auto& before = entry.before; before && (before->graph != place.graph || before->index != place.index))
        title += fmt::format(" (was #{})", nodeNumber({before->graph, before->index}));
    // TensorFlow joins the names of all that it has fused.
    return place.name.empty() ? title : fmt::format("{}  {}", title, place.name.substr(0, place.name.find(';')));
}

std::string aspectText(Aspect aspect)
{
    std::string word(aspectNames[static_cast<std::size_t>(aspect)]);
    std::ranges::replace(word, '_', ' ');
    return word;
}

std::string differenceText(const Difference& difference)
{
    const auto& [aspect, subject, before, after, values] = difference;
    const std::string word = aspectText(aspect);
    const bool speaksForItself = aspect == Aspect::Option || aspect == Aspect::Wiring || aspect == Aspect::Values;
    const std::string what = subject.empty() ? word : (speaksForItself ? subject : fmt::format("{} {}", subject, word));
    if (!values || (aspect == Aspect::Values && !before.empty()))
        return fmt::format("{}: {} → {}", what, before, after);
    return fmt::format("{}: {} of {} differ, by up to {} ({})", what, values->differing,
                       aspect == Aspect::Values ? plural(values->count, "value") : std::to_string(values->count),
                       numberText(values->largest), decibelText(values->sqnrDb));
}

std::string summaryText(const ModelDiff& diff)
{
    std::string text =
        fmt::format("{} added, {} removed, {} changed and {} the same", plural(diff.count(Status::Added), "layer"),
                    diff.count(Status::Removed), diff.count(Status::Changed), diff.unchanged);
    if (diff.layers.empty()) {
        const bool isSame = diff.ends.empty() && diff.ofModel.empty() && diff.renamed == 0 && diff.notes.empty();
        text = fmt::format("{} in {}", isSame ? "No difference" : "No change", plural(diff.unchanged, "layer"));
    }
    return diff.renamed > 0 ? fmt::format("{}; {} renamed", text, diff.renamed) : text;
}

Json diffJson(const ModelDiff& diff)
{
    Json document;
    for (const char* key : {"added", "removed", "changed", "inputs", "outputs"})
        document[key] = Json::array();
    for (const DiffEntry& entry : diff.layers)
        document[std::string(diffStatusNames[static_cast<std::size_t>(entry.status())])].push_back(entryJson(entry));
    for (const DiffEntry& entry : diff.ends) {
        Json object{{"status", diffStatusNames[static_cast<std::size_t>(entry.status())]}};
        object.update(entryJson(entry));
        document[entry.place().kind == Kind::Input ? "inputs" : "outputs"].push_back(std::move(object));
    }
    document["model"] = differencesJson(diff.ofModel);
    document["unchanged"] = diff.unchanged;
    document["renamed"] = diff.renamed;
    document["notes"] = diff.notes;
    return document;
}

} // namespace layerscope
