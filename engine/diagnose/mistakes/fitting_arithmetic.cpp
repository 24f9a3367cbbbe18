#include "engine/diagnose/mistakes/fitting_arithmetic.h"

#include "engine/compare/replay.h"
#include "engine/diagnose/thresholds.h"
#include "engine/kernels/rounding_names.h"
#include "engine/precision/roles.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

namespace layerscope {
namespace {

/// One tensor of the device against the engine's.
struct Difference {
    std::int64_t differing = 0;
    std::int64_t compared = 0;
    bool isWithinRounding = false;
};

struct Mismatches {
    Arithmetic arithmetic;
    std::int64_t differing = 0;
    std::int64_t compared = 0;

    void add(const Difference& difference)
    {
        differing += difference.differing;
        compared += difference.compared;
    }
};

/// Floats count as the same where only the order of a sum can have parted them.
Difference differenceOf(const Tensor& expected, const Tensor& device, const Storage& codes)
{
    constexpr double floatSlack = 1e-4;
    const Tensor wanted = realValues(expected);
    const Tensor found = realValues(device);
    const double step = codes.hasSteps() ? codes.quantization->scale() : 0;
    const double slack = step > 0 ? step / 2 : floatSlack * extremesOf(wanted).reach();
    Difference difference{.compared = found.count(),
                          .isWithinRounding = errorBetween(wanted, found).maxAbs <=
                                              step * thresholds::stepsTolerated(bitsOf(codes.type))};
    const std::span<const float> values = found.values<float>();
    std::size_t element = 0;
    for (const float value : wanted.values<float>())
        difference.differing += std::abs(value - values[element++]) > slack ? 1 : 0;
    return difference;
}

/// One for each row.
std::vector<Difference> differencesWith(const Measurements& measurements, const Arithmetic& arithmetic,
                                        const Progress& progress)
{
    const ComparisonPlan& plan = measurements.plan;
    const Observation& observation = measurements.first();
    Edits edits = plan.subject;
    edits.execution.arithmetic = arithmetic;
    PassRunner runner(std::move(edits), progress.stop);
    const Tensors replayed = replayValues(plan, runner, observation.sample, observation.values).replayed;
    std::vector<Difference> differences;
    for (const Row& row : plan.rows) {
        const int measured = row.output.measured;
        const Tensor& device = observation.values[measured];
        const bool isCompared =
            plan.graphOf(row) == 0 && holdsReals(replayed[measured]) && observation.replayed[measured] && device;
        differences.push_back(isCompared ? differenceOf(replayed[measured], device,
                                                        plan.subject.storage[codesBehind(plan.graph(), measured)])
                                         : Difference());
    }
    return differences;
}

/// The arithmetic in use is the first. Another is worse if it has more than `margin` times the mismatches.
std::optional<Finding> noteOn(const std::vector<Mismatches>& tried, std::int64_t margin, std::string_view when)
{
    const Mismatches& used = tried.front();
    const Mismatches& best = *std::ranges::min_element(tried, {}, &Mismatches::differing);
    const auto isWorse = [&](const Mismatches& other) { return other.differing > margin * best.differing; };
    const Arithmetic& fitting = best.arithmetic;
    bool tellsRounding = false;
    bool tellsPairs = false;
    std::vector<std::string_view> alike;
    for (const Mismatches& other : tried) {
        const bool roundsAlike = other.arithmetic.rounding == fitting.rounding;
        const bool sumsAlike = other.arithmetic.saturatePairs == fitting.saturatePairs;
        tellsRounding |= sumsAlike && isWorse(other);
        tellsPairs |= roundsAlike && isWorse(other) && (fitting.saturatePairs || used.arithmetic.saturatePairs);
        if (sumsAlike && !roundsAlike && !isWorse(other))
            alike.push_back(namesOf(other.arithmetic.rounding).title);
    }
    if (!tellsRounding && !tellsPairs)
        return {};

    const RoundingName& rounding = namesOf(fitting.rounding);
    std::vector<std::string_view> traits;
    std::vector<std::string> changes;
    if (tellsRounding)
        traits.push_back(rounding.title);
    if (tellsPairs)
        traits.emplace_back(fitting.saturatePairs ? "pairs of products saturating at 16 bits"
                                                  : "sums that do not saturate");
    if (tellsRounding && fitting.rounding != used.arithmetic.rounding)
        changes.push_back(fmt::format("use --rounding {}", rounding.key));
    if (tellsPairs && fitting.saturatePairs != used.arithmetic.saturatePairs)
        changes.emplace_back(fitting.saturatePairs ? "use --saturate-pairs" : "leave out --saturate-pairs");

    const std::string name = fmt::format("{}", fmt::join(traits, " with "));
    Finding finding{.kind = "arithmetic",
                    .title = fmt::format("The device fits {}{}", name, best.differing > 0 ? " best" : "")};
    finding.message =
        fmt::format("With {}{}, {} of {} values differ when {}.", name,
                    tellsPairs ? "" : fmt::format(", {}", rounding.example), best.differing, best.compared, when);
    if (&best != &used)
        finding.message +=
            fmt::format(" With the arithmetic in use, {} {}.", used.differing, used.differing == 1 ? "does" : "do");
    if (tellsRounding && !alike.empty())
        finding.message += fmt::format(" These values do not tell it from {}.", fmt::join(alike, " or "));
    if (!changes.empty())
        finding.remedy = fmt::format("To follow the device more closely, {}.", fmt::join(changes, " and "));
    return finding;
}

} // namespace

std::optional<Finding> fittingArithmetic(const Measurements& measurements,
                                         const std::function<bool(const Row&)>& isIsolated, const Progress& progress)
{
    const ComparisonPlan& plan = measurements.plan;
    if (std::ranges::none_of(plan.graph().tensors, [](const TensorInfo& tensor) {
            return bitsOf(tensor.type) <= 16 && isInteger(tensor.type);
        }))
        return {};
    std::vector<Arithmetic> known{plan.subject.execution.arithmetic};
    for (const bool saturatePairs : {false, true}) {
        for (const RoundingName& name : roundingNames) {
            if (const Arithmetic arithmetic{name.rounding, saturatePairs}; arithmetic != known.front())
                known.push_back(arithmetic);
        }
    }
    std::vector<std::vector<Difference>> differences;
    std::vector<Mismatches> isolated;
    for (const Arithmetic& arithmetic : known) {
        differences.push_back(differencesWith(measurements, arithmetic, progress));
        isolated.push_back({arithmetic});
    }
    std::vector<Mismatches> all = isolated;
    for (std::size_t row = 0; row < plan.rows.size(); ++row) {
        const bool isAlone = isIsolated(plan.rows[row]);
        // A layer that is wrong in every arithmetic says nothing about any.
        if (isAlone && std::ranges::none_of(differences, [&](const auto& rows) { return rows[row].isWithinRounding; }))
            continue;
        for (std::size_t way = 0; way < known.size(); ++way) {
            all[way].add(differences[way][row]);
            if (isAlone)
                isolated[way].add(differences[way][row]);
        }
    }
    std::optional<Finding> note = noteOn(isolated, 1, "each layer is run on the device's inputs");
    return note ? note
                : noteOn(all, thresholds::clearlyFewerMismatches,
                         "the model is run up to the tensors that the trace has");
}

} // namespace layerscope
