#include "app/commands/python_options.h"

#include "app/commands/commands.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <set>

namespace layerscope {
namespace {

constexpr std::string_view commandsInPython[] = {"info", "run", "delegation", "compare", "diff", "repair", "report"};

/// As python/layerscope/values.py names them.
std::string_view typeOf(const Option& option)
{
    if (option.kind == OptionKind::Flag)
        return "bool";
    if (option.kind == OptionKind::File && option.placeholder == option::model.placeholder)
        return "Model";
    if (option.name == option::input.name || option.name == option::calibrationInput.name)
        return "Samples";
    if (option.name == option::truth.name)
        return "Truth";
    return option.repeats ? "Values" : "Value";
}

std::string keywordOf(const Option& option)
{
    constexpr std::string_view reserved[] = {"break", "for", "try"};
    std::string keyword(option.name);
    std::ranges::replace(keyword, '-', '_');
    return std::ranges::count(reserved, keyword) > 0 ? keyword.append("_") : keyword;
}

class Module {
public:
    void addClass(std::string name, std::string_view base, OptionTable options)
    {
        name.front() = static_cast<char>(std::toupper(name.front()));
        std::string body;
        for (const Option& option : options) {
            if (option.name == option::output.name)
                continue;
            body += fmt::format("    #: {}\n    {}: {}\n", option.help, keywordOf(option), typeOf(option));
            m_namesByType[typeOf(option)].insert(option.name);
        }
        m_classes +=
            fmt::format("\n\nclass {}Options({}, total=False):\n{}", name, base, body.empty() ? "    pass\n" : body);
    }

    std::string text()
    {
        std::string sets;
        for (const auto& [name, type] :
             {std::pair("FLAGS", "bool"), {"MODELS", "Model"}, {"REPEATED", "Values"}, {"SAMPLES", "Samples"}})
            sets += fmt::format("{} = {{\n    \"{}\",\n}}\n", name, fmt::join(m_namesByType[type], "\",\n    \""));
        return fmt::format(R"("""Made by scripts/update-docs from the program's own tables."""

# ruff: noqa: E501
from typing import TypedDict

from layerscope.values import Model, Samples, Truth, Value, Values

{}{})",
                           sets, m_classes);
    }

private:
    std::string m_classes;
    std::map<std::string_view, std::set<std::string_view>> m_namesByType;
};

} // namespace

std::string pythonOptions()
{
    std::vector<Option> shared;
    for (const OptionGroup& group : sharedOptions())
        shared.insert(shared.end(), group.options.begin(), group.options.end());
    Module made;
    made.addClass("shared", "TypedDict", shared);
    made.addClass("window", "SharedOptions", windowOptions());
    for (const Command& command : allCommands()) {
        if (std::ranges::count(commandsInPython, command.name) > 0)
            made.addClass(std::string(command.name), "SharedOptions", command.options);
    }
    return made.text();
}

} // namespace layerscope
