#include "app/session/engine_settings.h"

#include <algorithm>
#include <thread>

namespace layerscope {
namespace {

constexpr Option options[] = {
    {"rounding", OptionKind::Text, "MODE", "double (default: TFLite's builtin kernels) or single (XNNPACK)"},
    {"saturate-pairs", OptionKind::Flag, "", "Sum pairs of 8-bit products in 16 bits, as x86 without VNNI does"},
    {"threads", OptionKind::Text, "N", "Threads to compute with (default: one for each core)"},
};

} // namespace

OptionTable engineOptions()
{
    return options;
}

ExecutionOptions executionOptions(const Settings& settings)
{
    const std::string rounding = settings.text("rounding", "double");
    require(rounding == "double" || rounding == "single", "--rounding is \"{}\", expected double or single", rounding);
    const std::int64_t cores = std::max(std::thread::hardware_concurrency(), 1U);
    return {.arithmetic = {.rounding = rounding == "single" ? Rounding::Single : Rounding::Double,
                           .saturatePairs = settings.has("saturate-pairs")},
            .threads = static_cast<int>(settings.integer("threads", 1, 1024).value_or(cores))};
}

} // namespace layerscope
