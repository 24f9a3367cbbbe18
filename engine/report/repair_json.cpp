#include "engine/report/repair_json.h"

#include "engine/delegation/delegation_json.h"
#include "engine/report/comparison_json.h"
#include "engine/report/task_json.h"

#include <nlohmann/json.hpp>

namespace layerscope {
namespace {

Json scaleJson(const Quantization& quantization)
{
    return {{"scale", quantization.scale()}, {"zero_point", quantization.zeroPoint()}};
}

} // namespace

Json repairJson(const Repair& repair)
{
    Json scales = Json::array();
    for (const ScaleChange& change : repair.scaleChanges) {
        scales.push_back({{"tensor", change.tensor},
                          {"is_input", change.isInput},
                          {"before", scaleJson(*change.before)},
                          {"after", scaleJson(*change.after)}});
    }
    Json changes = Json::array();
    for (const RepairChange& change : repair.changes) {
        changes.push_back({{"remedy", remedyNames[static_cast<std::size_t>(change.remedy)]},
                           {"nodes", nodesJson(change.nodes)},
                           {"description", change.description}});
    }
    Json target;
    if (repair.cost) {
        target = {{"name", repair.cost->target},
                  {"before", summaryJson(repair.cost->before)},
                  {"after", summaryJson(repair.cost->after)}};
    }
    return {{"output", pathText(repair.file)},
            {"io_scales", std::move(scales)},
            {"changes", std::move(changes)},
            {"before", taskJson(repair.before)},
            {"after", taskJson(repair.after)},
            {"inputs", {{"fitted", repair.fittedOn}, {"chosen", repair.chosenOn}, {"proved", repair.provedOn}}},
            {"bytes", {{"before", repair.bytesBefore}, {"after", repair.bytesAfter}}},
            {"target", std::move(target)},
            {"meets_loss", repair.allowedLoss ? Json(repair.meetsLoss) : Json()},
            {"notes", repair.notes}};
}

} // namespace layerscope
