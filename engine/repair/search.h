#pragma once

#include "engine/diagnose/trial_set.h"
#include "engine/repair/recipe.h"

namespace layerscope {

/// How far the answers are from the reference's, on a scale of natural logarithms. Unlike the loss, it tells two good
/// models apart on a few inputs.
double departureOf(const TaskFigures& figures);

/// The least fall in that which so many inputs tell from chance.
double clearGain(std::size_t inputs);

/// Faults hide each other, so it starts with all of `full`, and drops each remedy that the trials do not clearly miss.
/// Nothing if what is left is not clearly better than the model itself.
std::optional<RepairedModel> searchRecipes(const Recipe& full, const Survey& survey, const TrialSet& trials,
                                           const Progress& progress);

} // namespace layerscope
