#include "app/commands/commands.h"

namespace layerscope {

std::vector<Command> allCommands()
{
    return {
        // clang-format off
        infoCommand(),
        runCommand(),
        operatorsCommand(),
        // clang-format on
    };
}

} // namespace layerscope
