#include "engine/reproducer/tolerance.h"

#include "engine/precision/pass_runner.h"
#include "engine/runtime/shape_inference.h"
#include "engine/tensors/error_sums.h"

#include <algorithm>
#include <cmath>

namespace layerscope {
namespace {

/// A runtime may mix the ways, and so be further away than any one of them.
constexpr double margin = 2;

/// Double rounding, single rounding, and computing in float with each layer's result rounded to its storage.
std::vector<Edits> waysToRound(Model model)
{
    inferShapes(model);
    std::vector<Edits> ways(3, asShipped(model, {}));
    ways[1].execution.arithmetic.rounding = Rounding::Single;
    ways[2].isEmulated.assign(ways[2].isEmulated.size(), true);
    return ways;
}

} // namespace

std::vector<double> roundingTolerances(const Reproducer& made, const std::stop_token& stop)
{
    std::vector<double> tolerances(made.expected.size());
    if (made.failure)
        return tolerances;
    Sample sample{.tensors = made.inputs};
    for (const Tensor& input : made.inputs)
        sample.real.push_back(input.quantization() ? realValues(input) : input);
    for (const Edits& way : waysToRound(*made.model)) {
        const Tensors values = PassRunner(way, stop).run(sample).values;
        for (std::size_t position = 0; position < tolerances.size(); ++position) {
            const Tensor& expected = made.expected[position];
            const Tensor& value = values[way.graph().outputs[position]];
            if (!holdsReals(expected) || !holdsReals(value))
                continue;
            const bool hasSteps = storageOf(expected).hasSteps();
            const double gap = errorBetween(realValues(expected), realValues(value)).maxAbs;
            const double allowed =
                hasSteps ? std::max(margin * std::round(gap / expected.quantization()->scale()), 1.0) : margin * gap;
            if (std::isfinite(allowed))
                tolerances[position] = std::max(tolerances[position], allowed);
        }
    }
    return tolerances;
}

} // namespace layerscope
