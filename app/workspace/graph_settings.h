#pragma once

#include "app/session/settings.h"
#include "views/graph/colouring.h"

namespace layerscope {

/// No value leaves the choice to `defaultColouring`.
std::optional<ColourBy> chosenColouring(const Settings& settings);

FoldRule chosenFoldRule(const Settings& settings, FoldRule fallback);
/// The value of `--fold` that gives this rule.
std::string foldRuleText(FoldRule rule);

/// What `--fold-except` draws against the rule, by graph.
std::map<int, Folding> chosenFoldExceptions(const Settings& settings);
Settings::Values foldExceptionValues(const std::map<int, Folding>& foldings);

} // namespace layerscope
