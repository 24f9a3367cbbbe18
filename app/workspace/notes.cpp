#include "app/workspace/notes.h"

#include "model/base/error.h"
#include "model/base/text.h"

namespace layerscope {
namespace {

std::int64_t indexIn(std::string_view text, std::size_t count)
{
    const std::int64_t index = parseInteger(text).value_or(noIndex);
    require(index >= 0 && std::cmp_less(index, count), "--note: \"{}\" is not an index below {}; expected NODE=TEXT",
            printable(text), count);
    return index;
}

} // namespace

std::map<NodeId, std::string> notesOf(const Model& model, const Settings& settings)
{
    std::map<NodeId, std::string> notes;
    for (const std::string_view value : settings.list(option::note)) {
        const std::string_view place = value.substr(0, value.find('='));
        const auto indices = split(place, ':');
        const std::int64_t graph = indices.size() == 2 ? indexIn(indices[0], model.graphs.size()) : 0;
        const std::int64_t node = indexIn(indices.size() == 2 ? indices[1] : place, model.graphs[graph].nodes.size());
        std::string& note = notes[{static_cast<int>(graph), static_cast<int>(node)}];
        note.append(note.empty() ? "" : "\n").append(value.substr(std::min(place.size() + 1, value.size())));
    }
    return notes;
}

std::map<NodeId, std::string> notesThatFit(const Model& model, const Settings& settings)
{
    Settings::Values values = settings.list(option::note);
    std::erase_if(
        values, [&](const std::string& value) { return !attempt([&] { notesOf(model, {{option::note, {value}}}); }); });
    return notesOf(model, {{option::note, values}});
}

Settings::Values noteValues(const std::map<NodeId, std::string>& notes)
{
    Settings::Values values;
    for (const auto& [id, text] : notes) {
        if (!trimmed(text).empty())
            values.push_back(fmt::format("{}{}={}", id.graph == 0 ? "" : fmt::format("{}:", id.graph), id.node, text));
    }
    return values;
}

} // namespace layerscope
