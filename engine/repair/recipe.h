#pragma once

#include "engine/repair/remedies/remedies.h"
#include "engine/repair/repair.h"

namespace layerscope {

/// Which remedies are applied. The default applies none.
struct Recipe {
    RangeFit ranges = RangeFit::None;
    bool changesIoScales = false;
    bool requantizes = false;
    /// The products that are given a scale for each channel.
    std::set<int> perChannel;
    bool movesConstants = false;
    bool equalizes = false;
    bool offsetsRounding = false;
    bool correctsBiases = false;

    bool operator==(const Recipe&) const = default;
};

/// A model as a recipe leaves it.
struct RepairedModel {
    /// Without the remedies that found nothing to change.
    Recipe recipe;
    /// With the indices of the surveyed model.
    ModelPtr model;
    std::vector<RepairChange> changes;
    /// By node: what its weights were rounded from.
    std::map<int, Weights> floatWeights;
    /// The tensors whose channels have other sizes than those that were surveyed.
    std::set<int> equalized;
};

/// The surveyed model itself.
RepairedModel unrepaired(const Survey& survey);

/// Every remedy that the survey allows.
Recipe fullRecipe(const Survey& survey);

RepairedModel follow(const Recipe& recipe, const Survey& survey, const std::stop_token& stop);

RepairChange changeOf(Remedy remedy, std::vector<NodeId> nodes, RangeFit fit = RangeFit::Extremes);
/// Of these nodes of the main graph.
RepairChange changeOf(Remedy remedy, const std::set<int>& nodes, RangeFit fit = RangeFit::Extremes);

} // namespace layerscope
