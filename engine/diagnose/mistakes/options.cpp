#include "engine/diagnose/mistakes/mistake.h"
#include "engine/operators/pitfalls.h"
#include "model/base/text.h"
#include "model/graph/model_format.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <string_view>
#include <utility>
#include <variant>

// Each of a node's options, ignored or changed.
namespace layerscope {
namespace {

constexpr std::string_view remedy = "Run this node on the CPU or build the model without that option, and send the "
                                    "vendor this node with its inputs.";

Mistake changing(std::string title, std::string how, std::function<void(Node&)> change)
{
    return {{.title = std::move(title), .how = std::move(how), .remedy = std::string(remedy)},
            [change = std::move(change)](const CallForms& forms) {
                NodeCall call = forms.stored;
                change(call.node());
                return call.run();
            }};
}

std::string optionText(const Attribute& option)
{
    return printable(fmt::format("{} = {}", option.name, attributeText(option.value)));
}

void addIgnoring(Mistakes& mistakes, const Node& node, const std::string& name, const std::vector<Attribute>& ignored)
{
    const bool isOfAWindow = !node.facts.window.kernel.empty();
    std::vector<std::string> texts;
    Attributes kept;
    for (const Attribute& option : node.attributes) {
        if (std::ranges::count(ignored, option.name, &Attribute::name) == 0) {
            kept.set(option.name, option.value);
            continue;
        }
        texts.push_back(optionText(option));
        // A format may have no default for a stride.
        if (const auto* size = std::get_if<std::int64_t>(&option.value);
            size && isOfAWindow && (*size > 1 || ignored.size() > 1))
            kept.set(option.name, std::int64_t{1});
    }
    Mistake mistake = changing(fmt::format("The device ignores the option {}", printable(name)),
                               fmt::format("{} ignored", fmt::join(texts, " and ")),
                               [kept](Node& changed) { changed.attributes = kept; });
    mistakes.push_back(mistake);
    // A window that gets smaller may keep its padding, or be padded for its new size.
    mistake.variant = 1;
    mistake.keepsCentre = true;
    if (isOfAWindow)
        mistakes.push_back(std::move(mistake));
}

/// The values that the option's own one suggests.
std::vector<AttributeValue> otherValues(const AttributeValue& value, bool isOfAWindow)
{
    if (const auto* number = std::get_if<std::int64_t>(&value); number && !isOfAWindow) {
        constexpr std::int64_t largestAxis = 4;
        if (*number < -largestAxis || *number > largestAxis)
            return {};
        return {std::int64_t{0}, std::int64_t{1}, std::int64_t{2}, std::int64_t{3}, std::int64_t{-1}};
    }
    if (const auto* list = std::get_if<Shape>(&value); list && list->size() > 1) {
        Shape halvesSwapped = *list;
        std::ranges::rotate(halvesSwapped, halvesSwapped.begin() + std::ssize(*list) / 2);
        return {Shape(list->rbegin(), list->rend()), halvesSwapped, Shape(list->size(), list->front())};
    }
    return {};
}

Mistake taking(const Attribute& change, const std::string& right)
{
    return changing(fmt::format("The device takes another value for the option {}", printable(change.name)),
                    fmt::format("{} instead of {}", optionText(change), right),
                    [change](Node& changed) { changed.attributes.set(change.name, change.value); });
}

void addOtherNumbers(Mistakes& mistakes, const Node& node)
{
    constexpr double leastChange = 0.05;
    for (const Attribute& option : node.attributes) {
        const auto* right = std::get_if<double>(&option.value);
        if (!right || !std::isfinite(*right))
            continue;
        const auto make = [option](double number) {
            return taking({option.name, number}, attributeText(option.value));
        };
        // The result may level off on one side.
        for (const double first : {*right + std::max(std::abs(*right) / 2, leastChange), *right / 2}) {
            mistakes.push_back(withAnyNumber(make, *right, first));
            mistakes.back().variant = first > *right ? -1 : -2;
        }
    }
}

void addChanged(Mistakes& mistakes, const NodeCall& call)
{
    const Node& node = call.node();
    std::vector<Attribute> changes = optionChoices(call.model.format, node);
    for (const Attribute& option : node.attributes) {
        for (AttributeValue& value : otherValues(option.value, !node.facts.window.kernel.empty()))
            changes.push_back({option.name, std::move(value)});
    }
    std::map<std::string, int> variants;
    for (const Attribute& change : changes) {
        const int variant = variants[change.name]++;
        const AttributeValue* own = node.attributes.find(change.name);
        if (own && *own == change.value)
            continue;
        mistakes.push_back(taking(change, own ? printable(attributeText(*own)) : "the default"));
        mistakes.back().variant = variant;
    }
}

std::string firstWordOf(const Attribute& option)
{
    return option.name.substr(0, option.name.find('_'));
}

/// One option for two axes, or two flags.
void addSwapped(Mistakes& mistakes, const Node& node)
{
    for (const Attribute& a : node.attributes) {
        for (const Attribute& b : node.attributes) {
            const auto* first = std::get_if<std::int64_t>(&a.value);
            const auto* second = std::get_if<std::int64_t>(&b.value);
            if (!first || !second || *first >= *second)
                continue;
            if (firstWordOf(a) != firstWordOf(b) && !(node.facts.window.kernel.empty() && *first == 0 && *second == 1))
                continue;
            const auto [before, after] = std::minmax(a.name, b.name);
            mistakes.push_back(changing(printable(fmt::format("The device swaps the options {} and {}", before, after)),
                                        fmt::format("{} and {} swapped", optionText(a), optionText(b)),
                                        [a, b](Node& changed) {
                                            changed.attributes.set(a.name, b.value);
                                            changed.attributes.set(b.name, a.value);
                                        }));
        }
    }
}

} // namespace

Mistakes optionMistakes(const CallForms& forms)
{
    const Node& node = forms.stored.node();
    Mistakes mistakes;
    const auto removeActivation = forms.stored.model.format->removeActivation;
    if (const std::string& name = node.facts.activation.fusedName; !name.empty() && removeActivation) {
        mistakes.push_back(changing("The device ignores the fused activation",
                                    fmt::format("its fused {} left out", printable(name)), removeActivation));
    }
    // A format may have one option for each axis, and a kernel then lacks all of them.
    std::map<std::string, std::vector<Attribute>> families;
    for (const Attribute& option : node.attributes)
        families[firstWordOf(option)].push_back(option);
    for (const auto& [word, family] : families) {
        if (family.size() > 1)
            addIgnoring(mistakes, node, word, family);
    }
    for (const Attribute& option : node.attributes) {
        if (option.value != AttributeValue(node.facts.activation.fusedName))
            addIgnoring(mistakes, node, option.name, {option});
    }
    addSwapped(mistakes, node);
    addChanged(mistakes, forms.stored);
    addOtherNumbers(mistakes, node);
    return mistakes;
}

} // namespace layerscope
