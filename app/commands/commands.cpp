#include "app/commands/commands.h"

namespace layerscope {

std::vector<Command> allCommands()
{
    return {
        // clang-format off
        infoCommand(),
        graphCommand(),
        runCommand(),
        delegationCommand(),
        targetProfileCommand(),
        captureScriptCommand(),
        tensorCommand(),
        unpackCommand(),
        compareCommand(),
        diffCommand(),
        repairCommand(),
        explainCommand(),
        extractCommand(),
        reportCommand(),
        operatorsCommand(),
        manualCommand(),
        // clang-format on
    };
}

} // namespace layerscope
