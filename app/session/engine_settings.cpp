#include "app/session/engine_settings.h"

#include <algorithm>
#include <thread>

namespace layerscope {

ExecutionOptions executionOptions(const Settings& settings)
{
    const std::string rounding = settings.text(option::rounding, "double");
    require(rounding == "double" || rounding == "single", "--rounding is \"{}\", expected double or single", rounding);
    const std::int64_t cores = std::max(std::thread::hardware_concurrency(), 1U);
    return {.arithmetic = {.rounding = rounding == "single" ? Rounding::Single : Rounding::Double,
                           .saturatePairs = settings.has(option::saturatePairs)},
            .threads = static_cast<int>(settings.integer(option::threads, 1, 1024).value_or(cores))};
}

} // namespace layerscope
