#include "app/session/version.h"

namespace layerscope {

std::string_view programVersion()
{
    return LAYERSCOPE_VERSION;
}

} // namespace layerscope
