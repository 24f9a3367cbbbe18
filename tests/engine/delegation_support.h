#pragma once

#include "engine/delegation/rules/profile.h"
#include "model/formats/read_model.h"
#include "tests/support/paths.h"

namespace layerscope::test {

using NodeGroups = std::vector<std::vector<int>>;

inline Path delegationData(const std::string& name)
{
    return sourcePath("tests/data/delegation") / name;
}

/// 0 CONV_2D feeds 1 AVERAGE_POOL_2D and 2 DEPTHWISE_CONV_2D; then 3 ADD, 4 MIRROR_PAD, 5 CONV_2D at stride 4, 6 MEAN,
/// 7 FULLY_CONNECTED and 8 SOFTMAX.
inline const Model& branchy()
{
    static const Model model = readModel(delegationData("branchy_int8.tflite"));
    return model;
}

inline Profile builtInProfile(const std::string& name)
{
    return parseProfile(readFile(sourcePath("resources/targets") / (name + ".json")), name);
}

inline NodeGroups groupsOf(const Delegation& delegation)
{
    NodeGroups groups;
    for (const Partition& partition : delegation.graphs.front().partitions)
        groups.push_back(partition.nodes);
    return groups;
}

} // namespace layerscope::test
