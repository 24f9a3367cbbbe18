#include "app/workspace/graph_settings.h"

#include "model/base/error.h"
#include "model/base/text.h"

#include <fmt/format.h>

namespace layerscope {
namespace {

constexpr Option options[] = {
    {"colour-by", OptionKind::Text, "WHAT", "operator, delegation, error, total-error, clipping, macs, memory or time"},
    {"fold", OptionKind::Text, "WHAT", "none, or any of layers, scopes and partitions, with commas between them"},
};

constexpr std::pair<std::string_view, bool FoldRule::*> foldWords[] = {
    {"layers", &FoldRule::layers},
    {"scopes", &FoldRule::scopes},
    {"partitions", &FoldRule::partitions},
};

} // namespace

OptionTable graphOptions()
{
    return options;
}

std::optional<ColourBy> chosenColouring(const Settings& settings)
{
    if (!settings.has("colour-by"))
        return std::nullopt;
    const std::string name = settings.text("colour-by");
    const auto choice = std::ranges::find(colourChoices(), name, &ColourChoice::name);
    require(choice != colourChoices().end(), "--colour-by is \"{}\", expected {}", name, options[0].help);
    return choice->by;
}

FoldRule chosenFoldRule(const Settings& settings, FoldRule fallback)
{
    if (!settings.has("fold"))
        return fallback;
    const std::string text = settings.text("fold");
    FoldRule rule{.layers = false};
    if (text == "none")
        return rule;
    for (const std::string_view word : split(text, ',')) {
        const auto* known = std::ranges::find(foldWords, trimmed(word), [](const auto& entry) { return entry.first; });
        require(known != std::end(foldWords), "--fold is \"{}\", expected {}", text, options[1].help);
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

} // namespace layerscope
