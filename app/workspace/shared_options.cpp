#include "app/workspace/shared_options.h"

#include "app/workspace/engine_settings.h"

namespace layerscope {

std::vector<OptionGroup> sharedOptions()
{
    return {
        {"Engine", engineOptions()},
    };
}

} // namespace layerscope
