#include "app/commands/command_line.h"
#include "app/commands/commands.h"
#include "app/commands/python_options.h"
#include "app/session/version.h"

#include <fmt/core.h>

#include <ostream>

namespace layerscope {
namespace {

constexpr Option formOption{"form", OptionKind::Text, "FORM", "man, markdown, bash or python"};

constexpr std::string_view introduction =
    "With no command, layerscope opens its window on the files given. A command needs no display, prints a readable "
    "table, and prints JSON instead with --json; a refusal is then also printed as error.message and error.status. "
    "With --progress it prints its progress on stderr as lines, for another program to read. The window and every "
    "command take the shared options.";

constexpr std::pair<int, std::string_view> exitStatuses[] = {
    {0, "Done"},
    {1, "A check that was asked for failed"},
    {2, "Wrong usage or unusable input; stderr names the file and the cause"},
    {3, "The engine cannot run a node; stderr names it, and what ran before it is still written"},
};

std::string replaced(std::string_view text, char special, std::string_view with)
{
    std::string result;
    for (const char c : text)
        result += c == special ? std::string(with) : std::string(1, c);
    return result;
}

std::string usageOf(const Option& option)
{
    const std::string flag = option.name == option::output.name ? "-o" : fmt::format("--{}", option.name);
    return option.placeholder.empty() ? flag : fmt::format("{} {}", flag, option.placeholder);
}

std::string usageOf(const Command& command)
{
    std::string usage = fmt::format("layerscope {}", command.name);
    for (const Option& positional : command.positionals)
        usage += fmt::format(" {}", positional.placeholder);
    return usage;
}

/// The parts of the manual, in one markup.
struct Markup {
    std::string (*section)(std::string_view title);
    std::string (*subsection)(std::string_view title);
    std::string (*paragraph)(std::string_view text);
    std::string (*listStart)(std::string_view term);
    std::string (*item)(std::string_view term, std::string_view text);
};

std::string roff(std::string_view text)
{
    return replaced(replaced(text, '\\', "\\e"), '-', "\\-");
}

constexpr Markup manMarkup{
    [](std::string_view title) { return fmt::format(".SH {}\n", roff(title)); },
    [](std::string_view title) { return fmt::format(".SS {}\n", roff(title)); },
    [](std::string_view text) { return fmt::format(".PP\n\\&{}\n", roff(text)); },
    [](std::string_view) { return std::string(); },
    [](std::string_view term, std::string_view text) {
        return fmt::format(".TP\n.B {}\n\\&{}\n", roff(term), roff(text));
    },
};

constexpr Markup markdownMarkup{
    [](std::string_view title) { return fmt::format("\n## {}\n", title); },
    [](std::string_view title) { return fmt::format("\n### {}\n", title); },
    [](std::string_view text) { return fmt::format("\n{}\n", text); },
    [](std::string_view term) { return fmt::format("\n| {} | Meaning |\n|---|---|\n", term); },
    [](std::string_view term, std::string_view text) {
        return fmt::format("| `{}` | {} |\n", replaced(term, '|', "\\|"),
                           replaced(replaced(text, '|', "\\|"), '<', "&lt;"));
    },
};

std::string optionList(const Markup& markup, OptionTable options)
{
    std::string text = options.empty() ? "" : markup.listStart("Option");
    for (const Option& option : options)
        text += markup.item(usageOf(option), fmt::format("{}{}", option.help, option.repeats ? " (repeatable)" : ""));
    return text;
}

std::string manualIn(const Markup& markup)
{
    std::string text = markup.paragraph(introduction) + markup.listStart("Exit status");
    for (const auto& [status, meaning] : exitStatuses)
        text += markup.item(std::to_string(status), meaning);
    text += markup.section("The window") + optionList(markup, windowOptions()) + markup.section("Commands");
    for (const Command& command : allCommands()) {
        text += markup.subsection(usageOf(command)) + markup.paragraph(fmt::format("{}.", command.summary));
        text += optionList(markup, command.options);
    }
    text += markup.section("Shared options");
    for (const OptionGroup& group : sharedOptions())
        text += markup.subsection(group.title) + optionList(markup, group.options);
    return text;
}

std::string flagsOf(OptionTable options)
{
    std::string flags;
    for (const Option& option : options)
        flags += fmt::format(" --{}", option.name);
    return flags;
}

std::string bashCompletion()
{
    std::string names;
    std::string cases;
    std::string shared;
    for (const Command& command : allCommands()) {
        names += fmt::format(" {}", command.name);
        cases += fmt::format("    {}) own='--json --progress{}' ;;\n", command.name, flagsOf(command.options));
    }
    for (const OptionGroup& group : sharedOptions())
        shared += flagsOf(group.options);
    return fmt::format(R"(_layerscope() {{
    local word=${{COMP_WORDS[COMP_CWORD]}} own
    case ${{COMP_WORDS[1]}} in
{}    *) own='--version{}' ;;
    esac
    if [[ $word == -* ]]; then
        mapfile -t COMPREPLY < <(compgen -W "--help $own{}" -- "$word")
    elif ((COMP_CWORD == 1)); then
        mapfile -t COMPREPLY < <(compgen -W '{}' -- "$word"; compgen -f -- "$word")
    fi
}}
complete -o default -o filenames -F _layerscope layerscope
)",
                       cases, flagsOf(windowOptions()), shared, names);
}

ExitStatus printManual(const Settings& settings, const Console& console)
{
    const std::string form = settings.text(formOption);
    if (form == "man") {
        console.out
            << fmt::format(
                   ".\\\" -*- coding: UTF-8 -*-\n.TH LAYERSCOPE 1 \"\" \"Layerscope {}\"\n.SH NAME\nlayerscope \\- a "
                   "debugger for quantized "
                   "neural networks\n.SH SYNOPSIS\n.B layerscope\n[COMMAND] [FILE...] [OPTION...]\n.SH DESCRIPTION\n",
                   programVersion())
            << manualIn(manMarkup);
    } else if (form == "markdown") {
        console.out << "# Commands and options\n\n<!-- Made by scripts/update-docs from the program's own tables. -->\n"
                    << manualIn(markdownMarkup);
    } else if (form == "python") {
        console.out << pythonOptions();
    } else {
        require(form == "bash", "the form is \"{}\", expected man, markdown, bash or python", form);
        console.out << bashCompletion();
    }
    return ExitStatus::Done;
}

} // namespace

Command manualCommand()
{
    return {.name = "manual",
            .summary = "Print the reference of commands and options as man or markdown, their completion for bash, or "
                       "their keywords for python",
            .positionals = {formOption},
            .run = printManual};
}

} // namespace layerscope
