#include "engine/repair/search.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

namespace layerscope {
namespace {

/// Errors below these are those of float32 itself.
constexpr double leastDistance = 1e-12;
constexpr double mostDb = 120;

/// A narrower range clips only rare values, which fewer inputs than this do not show.
constexpr std::size_t enoughToNarrow = 16;

struct Step {
    void (*change)(Recipe&);
    /// How many clear gains it may cost. Below 0, it must bring one.
    double price = 1;
};

/// What a user would least like to find changed is dropped first, and at a higher price.
constexpr Step steps[] = {
    {[](Recipe& recipe) { recipe.ranges = RangeFit::Percentile; }, -1},
    {[](Recipe& recipe) { recipe.ranges = RangeFit::LeastError; }, -1},
    {[](Recipe& recipe) { recipe.changesIoScales = false; }, 2},
    {[](Recipe& recipe) { recipe.equalizes = false; }, 2},
    {[](Recipe& recipe) { recipe.movesConstants = false; }},
    {[](Recipe& recipe) { recipe.perChannel.clear(); }},
    {[](Recipe& recipe) { recipe.offsetsRounding = false; }},
    {[](Recipe& recipe) { recipe.requantizes = false; }},
    {[](Recipe& recipe) { recipe.ranges = RangeFit::Misfits; }},
    {[](Recipe& recipe) { recipe.ranges = RangeFit::None; }},
    {[](Recipe& recipe) { recipe.correctsBiases = false; }},
};

} // namespace

double departureOf(const TaskFigures& figures)
{
    const double answers = std::log(std::max(figures.distance, leastDistance));
    const double noise = figures.outputDb ? -std::min(*figures.outputDb, mostDb) * std::numbers::ln10 / 10 : answers;
    return std::isnan(answers + noise) ? std::numeric_limits<double>::infinity() : (answers + noise) / 2;
}

double clearGain(std::size_t inputs)
{
    return 0.02 + 0.3 / std::sqrt(static_cast<double>(inputs));
}

std::optional<RepairedModel> searchRecipes(const Recipe& full, const Survey& survey, const TrialSet& trials,
                                           const Progress& progress)
{
    const auto departure = [&](const RepairedModel& candidate) {
        return departureOf(trials.with(asShipped(*candidate.model, survey.shipped.execution)));
    };
    const double margin = clearGain(trials.size());
    progress.report("Trying remedies", 0);
    RepairedModel best = follow(full, survey, progress.stop);
    if (best.changes.empty())
        return {};
    double ofBest = departure(best);
    // Held against the least so far, small losses cannot add up.
    double least = ofBest;
    for (std::size_t index = 0; index < std::size(steps); ++index) {
        progress.report("Trying remedies", static_cast<double>(index + 1) / (std::size(steps) + 1));
        Recipe recipe = best.recipe;
        steps[index].change(recipe);
        if (recipe == best.recipe || (steps[index].price < 0 && trials.size() < enoughToNarrow))
            continue;
        RepairedModel candidate = follow(recipe, survey, progress.stop);
        const double found = departure(candidate);
        const double allowed = least + steps[index].price * margin;
        if (found <= (steps[index].price > 0 ? std::max(allowed, ofBest) : allowed)) {
            best = std::move(candidate);
            ofBest = found;
            least = std::min(least, found);
        }
    }
    if (best.changes.empty() || ofBest > departureOf(trials.before()) - margin)
        return {};
    return best;
}

} // namespace layerscope
