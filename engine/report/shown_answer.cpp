#include "engine/report/shown_answer.h"

#include "engine/compare/plan.h"
#include "engine/input/input_picture.h"

#include <algorithm>

namespace layerscope {

ShownAnswer shownAnswer(const Model& model, const Comparison& comparison, const InputSet& inputs)
{
    const ComparisonTraits traits = traitsOf(comparison.kind);
    Tensors real = inputs.load(comparison.shownInput).real;
    // Without an input of the user's, a device was fed what its trace holds, or else something unknown.
    for (const std::size_t position : traits.isRecorded ? inputs.noiseInputs : std::vector<std::size_t>()) {
        const int tensor = model.main().inputs.at(position);
        const bool isKnown = std::ranges::count(comparison.plan->unknownInputs, tensor) == 0;
        real[position] = isKnown ? comparison.values->find(tensor) : Tensor();
    }
    return {.input = comparison.shownInput,
            .picture = samplePicture(inputs, comparison.shownInput, real),
            .subject = std::string(traits.subject),
            .model = comparison.answer,
            .reference = comparison.hasFigures ? comparison.referenceAnswer : Answer(),
            .right = comparison.rightAnswer};
}

std::vector<std::string> labelNotesOf(const Comparison& comparison)
{
    return comparison.plan && comparison.plan->truth ? comparison.plan->truth->notes : std::vector<std::string>();
}

} // namespace layerscope
