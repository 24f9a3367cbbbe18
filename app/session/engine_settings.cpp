#include "app/session/engine_settings.h"

#include "engine/kernels/rounding_names.h"

#include <algorithm>
#include <thread>

namespace layerscope {

ExecutionOptions executionOptions(const Settings& settings)
{
    const std::string rounding = settings.text(option::rounding, "double");
    const auto named = std::ranges::find(roundingNames, std::string_view(rounding), &RoundingName::key);
    require(named != roundingNames.end(), "--rounding is \"{}\", expected double, single or litert", rounding);
    const std::int64_t cores = std::max(std::thread::hardware_concurrency(), 1U);
    return {.arithmetic = {.rounding = named->rounding, .saturatePairs = settings.has(option::saturatePairs)},
            .threads = static_cast<int>(settings.integer(option::threads, 1, 1024).value_or(cores))};
}

} // namespace layerscope
