#include "app/commands/commands.h"

namespace layerscope {

std::vector<Command> allCommands()
{
    return {
        // clang-format off
        infoCommand(),
        graphCommand(),
        runCommand(),
        operatorsCommand(),
        // clang-format on
    };
}

} // namespace layerscope
