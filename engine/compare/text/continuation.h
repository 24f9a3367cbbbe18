#pragma once

#include "engine/compare/plan.h"
#include "model/base/progress.h"

namespace layerscope {

/// Lets both sides of a plan of the tokens task write on from these inputs, until their texts depart. An input from
/// which one of them cannot, such as a batch, is left out.
std::vector<Continuation> continuationsOf(const ComparisonPlan& plan, const InputSet& inputs,
                                          std::span<const std::size_t> indices, const Progress& progress);

} // namespace layerscope
