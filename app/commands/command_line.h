#pragma once

#include "app/commands/command.h"

#include <optional>

namespace layerscope {

/// What a command line asks for.
struct Invocation {
    /// Set if there is nothing left to do: help was printed, or the usage was wrong.
    std::optional<ExitStatus> finished;
    /// Without one, the window opens. The files to open in it are under "files".
    std::optional<Command> command;
    Settings settings;
};

/// `arguments` are those after the program's name.
Invocation parseCommandLine(std::vector<std::string> arguments, const Console& console);

/// Turns whatever the command throws into a message and an exit status.
ExitStatus execute(const Command& command, const Settings& settings, const Console& console);
ExitStatus reportFailure(const Error& error, const Console& console);

} // namespace layerscope
