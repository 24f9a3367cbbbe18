#pragma once

#include "engine/compare/tally.h"
#include "engine/diagnose/compare.h"

#include <memory>

namespace layerscope {

/// The one place that chooses the two sources. If it has run both models, it leaves their runners in `used`.
ComparisonPlan makePlan(const ComparisonRequest& request, const InputSet& inputs, const Sample& sample,
                        std::unique_ptr<Runners>& used, const Progress& progress);

} // namespace layerscope
