#include "app/session/mixed_precision_advice.h"

#include "app/session/comparison_settings.h"
#include "app/session/delegation_settings.h"

namespace layerscope {

MixedPrecision adviseMixedPrecision(const ModelPtr& model, const InputSet& inputs, const Settings& settings,
                                    const MixedPrecisionGoal& goal, const Progress& progress)
{
    const bool areChosen = settings.has("target");
    std::vector<Profile> targets = areChosen ? std::vector<Profile>() : builtInTargets();
    for (const std::string& name : areChosen ? targetNames(*model, settings) : std::vector<std::string>())
        targets.push_back(parseProfile(profileText(name), name));

    MixedPrecision choice = suggestMixedPrecision(model, inputs, settings, goal, progress);
    // Of a simulation there is no quantized file for a target to take.
    if (choice.layers.empty() || settings.has("simulate"))
        return choice;
    for (const Profile& target : targets) {
        if (!target.tables.contains(model->format))
            continue;
        TargetCost cost = costOfFloatLayers(*model, choice.inFloat.nodes, target);
        if (areChosen || cost.after.delegatedNodes < cost.before.delegatedNodes)
            choice.inFloat.targets.push_back(std::move(cost));
    }
    return choice;
}

} // namespace layerscope
