#pragma once

#include "engine/stepping/run_state.h"
#include "views/graph/scene_painter.h"

namespace layerscope {

/// The current step, what has yet to run, what was changed or is stale, and the breakpoints.
void markRun(const Scene& scene, const RunState& run, const std::set<NodeId>& breakpoints, SceneLook& look);

void markHits(const Scene& scene, std::span<const GraphPlace> hits, SceneLook& look);

/// What feeds the selected card and what it feeds. All else is dimmed.
void markPaths(const Scene& scene, SceneLook& look);

} // namespace layerscope
