#pragma once

#include "engine/diff/model_diff.h"
#include "model/base/json.h"

namespace layerscope {

/// In the order of `DiffEntry::Status`.
inline constexpr std::string_view diffStatusNames[] = {"added", "removed", "changed"};

/// "#8 CONV_2D", "#2:8 CONV_2D" or "input image"
std::string placeText(const DiffPlace& place);
/// "#8 CONV_2D (was #7) conv_3"
std::string entryTitle(const DiffEntry& entry);
/// "zero point"
std::string aspectText(Aspect aspect);
/// "output scale: 0.02 → 0.05"
std::string differenceText(const Difference& difference);
/// "2 layers added, 0 removed, 3 changed and 26 the same"
std::string summaryText(const ModelDiff& diff);

Json diffJson(const ModelDiff& diff);

} // namespace layerscope
