#pragma once

#include "model/graph/model_format.h"

namespace layerscope {

extern const ModelFormat execuTorchFormat;

namespace pte {

/// Attributes of each node that a delegate call runs: the back end's name, and the call's number in its method.
inline constexpr const char* backendAttribute = "delegate";
inline constexpr const char* callAttribute = "delegate_call";

/// The operator of a tensor that is another's memory under a new shape. The file has no instruction for it.
inline constexpr const char* viewOperator = "memory.view";
/// The operator that stands where a delegate sees a tensor's axes in the order that they have in memory.
inline constexpr const char* dimOrderOperator = "memory.dim_order";

} // namespace pte
} // namespace layerscope
