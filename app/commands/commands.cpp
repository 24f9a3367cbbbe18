#include "app/commands/commands.h"

namespace layerscope {

std::vector<Command> allCommands()
{
    return {
        operatorsCommand(), //
    };
}

} // namespace layerscope
