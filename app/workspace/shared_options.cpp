#include "app/workspace/shared_options.h"

#include "app/workspace/engine_settings.h"
#include "app/workspace/input_settings.h"

namespace layerscope {

std::vector<OptionGroup> sharedOptions()
{
    return {
        {"Input", inputOptions()},
        {"Engine", engineOptions()},
    };
}

} // namespace layerscope
