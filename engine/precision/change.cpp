#include "engine/precision/change.h"

#include "model/base/error.h"
#include "model/base/text.h"
#include "model/graph/node_numbers.h"

#include <fmt/format.h>

#include <algorithm>

namespace layerscope {
namespace {

constexpr std::string_view inputWord = "input";

struct ChangeName {
    Change change;
    std::string_view word;
    std::string_view title;
};

constexpr ChangeName changeNames[] = {
    {Change::Recalibrate, "recalibrate", "Recalibrate"},
    {Change::Requantize, "requantize", "Quantize the weights again"},
    {Change::PerChannel, "per-channel", "Per-channel weights"},
    {Change::Int16, "int16", "16-bit"},
    {Change::Float, "float", "Float"},
};

const ChangeName& namesOf(Change change)
{
    return *std::ranges::find(changeNames, change, &ChangeName::change);
}

std::string joinedNumbers(const std::vector<NodeId>& nodes, std::string_view separator)
{
    std::vector<std::string> numbers;
    std::ranges::transform(nodes, std::back_inserter(numbers), nodeNumber);
    return fmt::to_string(fmt::join(numbers, separator));
}

/// "the input and #5, #8", or the number of a long list.
std::string placesText(const WhatIf& whatIf)
{
    constexpr std::size_t mostListed = 8;
    if (whatIf.nodes.empty())
        return "the input";
    return (whatIf.ofInputs ? "the input and " : "") +
           (whatIf.nodes.size() > mostListed ? plural(std::ssize(whatIf.nodes), "layer") : nodesText(whatIf.nodes));
}

} // namespace

std::string WhatIf::text() const
{
    return fmt::format("{}:{}{}{}", namesOf(change).word, ofInputs ? inputWord : "",
                       ofInputs && !nodes.empty() ? "," : "", joinedNumbers(nodes, ","));
}

WhatIf parseWhatIf(std::string_view text)
{
    const std::size_t colon = text.find(':');
    const auto* name = std::ranges::find(changeNames, text.substr(0, colon), &ChangeName::word);
    require(colon != std::string_view::npos && name != std::end(changeNames),
            "cannot try \"{}\": expected recalibrate, requantize, per-channel, int16 or float, a colon and node "
            "numbers, as in float:5,8",
            text);
    WhatIf whatIf{name->change};
    for (const std::string_view number : split(text.substr(colon + 1), ',')) {
        if (trimmed(number) == inputWord) {
            whatIf.ofInputs = true;
            continue;
        }
        const std::optional<NodeId> node = parseNodeNumber(number);
        require(node.has_value(), "cannot try \"{}\": \"{}\" is not a node number", text, number);
        whatIf.nodes.push_back(*node);
    }
    return whatIf;
}

std::string_view titleOf(Change change)
{
    return namesOf(change).title;
}

std::string nodesText(const std::vector<NodeId>& nodes)
{
    return "#" + joinedNumbers(nodes, ", #");
}

std::string wordsFor(const std::vector<std::string>& whatIfs)
{
    std::vector<std::string> parts;
    for (const std::string& text : whatIfs) {
        const Result<WhatIf> whatIf = attempt([&] { return parseWhatIf(text); });
        parts.push_back(whatIf ? fmt::format("“{}” on {}", titleOf(whatIf->change), placesText(*whatIf)) : text);
    }
    return fmt::format("{}", fmt::join(parts, " and "));
}

} // namespace layerscope
