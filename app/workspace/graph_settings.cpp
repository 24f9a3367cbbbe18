#include "app/workspace/graph_settings.h"

#include "model/base/error.h"
#include "model/base/text.h"

#include <fmt/format.h>

namespace layerscope {
namespace {

constexpr std::pair<std::string_view, bool FoldRule::*> foldWords[] = {
    {"layers", &FoldRule::layers},
    {"scopes", &FoldRule::scopes},
    {"partitions", &FoldRule::partitions},
};

} // namespace

std::optional<ColourBy> chosenColouring(const Settings& settings)
{
    if (!settings.has(option::colourBy))
        return std::nullopt;
    const std::string name = settings.text(option::colourBy);
    const auto choice = std::ranges::find(colourChoices(), name, &ColourChoice::name);
    require(choice != colourChoices().end(), "--colour-by is \"{}\", expected {}", name, option::colourBy.help);
    return choice->by;
}

FoldRule chosenFoldRule(const Settings& settings, FoldRule fallback)
{
    if (!settings.has(option::fold))
        return fallback;
    const std::string text = settings.text(option::fold);
    FoldRule rule{.layers = false};
    if (text == "none")
        return rule;
    for (const std::string_view word : split(text, ',')) {
        const auto* known = std::ranges::find(foldWords, trimmed(word), [](const auto& entry) { return entry.first; });
        require(known != std::end(foldWords), "--fold is \"{}\", expected {}", text, option::fold.help);
        rule.*known->second = true;
    }
    return rule;
}

std::string foldRuleText(FoldRule rule)
{
    std::vector<std::string_view> words;
    for (const auto& [word, isFolded] : foldWords) {
        if (rule.*isFolded)
            words.push_back(word);
    }
    return words.empty() ? "none" : fmt::format("{}", fmt::join(words, ","));
}

std::map<int, Folding> chosenFoldExceptions(const Settings& settings)
{
    std::map<int, Folding> foldings;
    for (const std::string& text : settings.list(option::foldExcept)) {
        const auto check = [&](bool isRight) {
            require(isRight, "--fold-except is \"{}\", expected the form 0:layer=8, 0:scope=encoder or 0:partition=1",
                    text);
        };
        const auto number = [&](std::string_view digits) {
            const std::int64_t value = parseInteger(digits).value_or(-1);
            check(value >= 0 && std::in_range<int>(value));
            return static_cast<int>(value);
        };
        const std::size_t sign = text.find('=');
        const auto place = split(std::string_view(text).substr(0, sign), ':');
        check(sign != std::string::npos && place.size() == 2);
        const std::string which = text.substr(sign + 1);
        Folding& folding = foldings[number(place[0])];
        if (place[1] == "layer")
            folding.layers.insert(number(which));
        else if (place[1] == "scope")
            folding.scopes.insert(which);
        else if (place[1] == "partition")
            folding.partitions.insert(number(which) - 1);
        else
            check(false);
    }
    return foldings;
}

Settings::Values foldExceptionValues(const std::map<int, Folding>& foldings)
{
    Settings::Values values;
    for (const auto& [graph, folding] : foldings) {
        for (const int node : folding.layers)
            values.push_back(fmt::format("{}:layer={}", graph, node));
        for (const std::string& scope : folding.scopes)
            values.push_back(fmt::format("{}:scope={}", graph, scope));
        for (const int partition : folding.partitions)
            values.push_back(fmt::format("{}:partition={}", graph, partition + 1));
    }
    return values;
}

} // namespace layerscope
