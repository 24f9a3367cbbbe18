#pragma once

#include "engine/repair/survey/survey.h"

namespace layerscope {

/// Whole sentences that name what a repair cannot or may not change, and why.
std::vector<std::string> whatIsLeftAlone(const Survey& survey, bool keepsIoScales);

} // namespace layerscope
