#pragma once

#include "app/session/settings.h"

#include <vector>

namespace layerscope {

struct OptionGroup {
    std::string_view title;
    OptionTable options;
};

/// The options that the window and every command take, and that a workspace file stores.
std::vector<OptionGroup> sharedOptions();

} // namespace layerscope
