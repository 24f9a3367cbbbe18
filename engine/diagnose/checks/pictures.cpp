#include "engine/diagnose/checks/pictures.h"

#include "engine/diagnose/thresholds.h"
#include "engine/input/input_kind.h"

#include <fmt/format.h>

#include <algorithm>

namespace layerscope {
namespace {

/// A picture may lack its batch, or its one channel.
Shape withFourAxes(Shape shape)
{
    if (shape.size() == 3)
        shape.insert(shape.begin(), 1);
    return shape;
}

int channelAxisOf(const Shape& shape)
{
    if (shape.size() != 4)
        return 0;
    const int axis = shape[3] <= 4 ? 3 : 1;
    const std::int64_t side = std::min(shape[2], shape[4 - axis]);
    const std::int64_t least = shape[axis] == 1 ? thresholds::smallestImageSide : thresholds::smallestColourImageSide;
    return shape[axis] <= 4 && shape[axis] != 2 && side >= least ? axis : 0;
}

} // namespace

Tensor CheckedInput::realIn(const Sample& sample) const
{
    const Tensor real = realValues(sample.real[position]);
    return isPicture() ? real.reshaped(withFourAxes(real.shape())) : real;
}

std::vector<CheckedInput> checkedInputs(const Measurements& measurements)
{
    std::vector<CheckedInput> checked;
    const Graph& graph = measurements.plan.graph();
    for (std::size_t position = 0; position < graph.inputs.size(); ++position) {
        const Tensor& value = measurements.first().sample.real[position];
        if (value.count() == 0 || graph.tensors[graph.inputs[position]].consumers.empty() ||
            std::ranges::count(measurements.inputs.noiseInputs, position) > 0)
            continue;
        // Three axes without colours are as likely a sequence of features.
        const int axis = channelAxisOf(withFourAxes(value.shape()));
        const bool isSequence = value.rank() == 3 && axis != 0 && withFourAxes(value.shape())[axis] == 1;
        checked.push_back({graph.inputs[position], position, isSequence ? 0 : axis});
    }
    return checked;
}

Finding inputFinding(const ComparisonPlan& plan, const CheckedInput& input, std::string kind, std::string title)
{
    return {.severity = Severity::Warning,
            .kind = std::move(kind),
            .node = plan.layers.of(plan.graph().tensors[input.tensor].consumers.front()).node,
            .tensor = input.tensor,
            .title = std::move(title),
            .view = BestView::Histogram};
}

std::optional<Finding> commonFault(const Measurements& measurements,
                                   const std::function<std::optional<Finding>(const Sample&)>& faultOf)
{
    std::optional<Finding> first;
    std::size_t faulty = 0;
    std::string name;
    for (const Sample& sample : measurements.samples) {
        std::optional<Finding> fault = faultOf(sample);
        if (fault && faulty++ == 0) {
            first = std::move(fault);
            name = sample.name;
        }
    }
    const std::size_t count = measurements.samples.size();
    if (!first || faulty * thresholds::inputsPerFaultyOne < count)
        return {};
    if (faulty < count)
        first->message +=
            fmt::format(" That is so for {} of the {} inputs that were looked at, first for {}.", faulty, count, name);
    return first;
}

bool cameAsArray(const Sample& sample)
{
    // A row of a stacked file is named "x.npy, row 3".
    return inputKindOf(sample.name.substr(0, sample.name.rfind(", row "))) != &pictureFiles;
}

} // namespace layerscope
