#include "app/commands/command_line.h"

#include "app/commands/commands.h"
#include "app/session/session.h"
#include "app/session/version.h"
#include "app/workspace/bundle.h"
#include "app/workspace/graph_settings.h"
#include "model/base/file_guard.h"
#include "model/base/text.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include <algorithm>
#include <ostream>

namespace layerscope {
namespace {

CLI::Option* addValues(CLI::App& parser, const std::string& spelling, const Option& option, Settings& settings)
{
    const auto store = [&settings, name = option.name](const CLI::results_t& values) {
        settings.set(name, values);
        return true;
    };
    return parser.add_option(spelling, store, std::string(option.help))
        ->type_name(std::string(option.placeholder))
        ->multi_option_policy(option.repeats ? CLI::MultiOptionPolicy::TakeAll : CLI::MultiOptionPolicy::Throw);
}

void addOptions(CLI::App& parser, const OptionGroup& group, Settings& settings)
{
    for (const Option& option : group.options) {
        const std::string spelling = (option.name == option::output.name ? "-o,--" : "--") + std::string(option.name);
        const auto raise = [&settings, name = option.name] { settings.set(name, {"true"}); };
        CLI::Option* added = option.kind == OptionKind::Flag
                                 ? parser.add_flag_callback(spelling, raise, std::string(option.help))
                                 : addValues(parser, spelling, option, settings);
        added->group(std::string(group.title))->required(option.name == option::output.name);
    }
}

void requireWritten(const Console& console)
{
    require(!console.out.flush().fail(), "the result could not be written to standard output");
}

std::string commandList()
{
    std::string text = "Commands (layerscope COMMAND --help tells more):\n";
    for (const Command& command : allCommands())
        text += fmt::format("  {:<16}{}\n", command.name, command.summary);
    return text;
}

void describe(CLI::App& parser, Invocation& invocation)
{
    Settings& settings = invocation.settings;
    if (const std::optional<Command>& command = invocation.command) {
        parser.name(fmt::format("layerscope {}", command->name))->description(std::string(command->summary));
        for (const Option& positional : command->positionals)
            addValues(parser, std::string(positional.name), positional, settings)->required();
        addOptions(parser, {"Options", command->options}, settings);
        addOptions(parser, {"Options", {&option::json, 1}}, settings);
    } else {
        parser.name("layerscope")
            ->description("A debugger for quantized neural networks. Opens the window, unless a command is given.");
        parser.set_version_flag("--version", fmt::format("layerscope {}", programVersion()));
        parser.footer(commandList());
        addValues(parser, "files", option::files, settings)->expected(0, -1)->allow_extra_args();
        addOptions(parser, {"Options", windowOptions()}, settings);
    }
    for (const OptionGroup& group : sharedOptions())
        addOptions(parser, group, settings);
}

} // namespace

Invocation parseCommandLine(std::vector<std::string> arguments, const Console& console)
{
    Invocation invocation;
    const std::vector<Command> commands = allCommands();
    const auto named = arguments.empty() ? commands.end() : std::ranges::find(commands, arguments[0], &Command::name);
    if (named != commands.end()) {
        invocation.command = *named;
        arguments.erase(arguments.begin());
    }

    CLI::App parser;
    describe(parser, invocation);
    std::ranges::reverse(arguments); // CLI11 takes them from the back
    try {
        parser.parse(arguments);
    } catch (const CLI::ParseError& problem) {
        invocation.finished =
            parser.exit(problem, console.out, console.err) == 0 ? ExitStatus::Done : ExitStatus::BadInput;
        if (const Result<void> written = attempt([&] { requireWritten(console); }); !written)
            invocation.finished = reportFailure(written.error(), console);
    }
    return invocation;
}

ExitStatus execute(const Command& command, const Settings& settings, const Console& console)
{
    const Result<ExitStatus> result = attempt([&] {
        const InputGuard guard;
        checkOptions(settings);
        chosenColouring(settings);
        chosenFoldRule(settings, {});
        const Settings merged =
            withSavedOptions(settings, [&](const std::string& note) { console.note(note); }).watched();
        protectNamedFiles(merged);
        const ExitStatus status = command.run(merged, console);
        requireWritten(console);
        // In the window, any option may come into use later.
        for (const auto& [name, values] : command.name.empty() ? Settings() : settings) {
            if (!merged.wasRead(name))
                console.note(fmt::format("--{} had no effect on this {} command", name, command.name));
        }
        return status;
    });
    console.progress.report("", 1);
    return result ? *result : reportFailure(result.error(), console);
}

ExitStatus reportFailure(const Error& error, const Console& console)
{
    console.err << "layerscope: " << printable(error.message()) << '\n';
    return error.kind() == Error::Kind::CannotRun ? ExitStatus::CannotRun : ExitStatus::BadInput;
}

} // namespace layerscope
