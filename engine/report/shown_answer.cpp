#include "engine/report/shown_answer.h"

#include "engine/compare/plan.h"
#include "engine/input/input_picture.h"

#include <algorithm>

namespace layerscope {

ShownAnswer shownAnswer(const Model& model, const Comparison& comparison, const InputSet& inputs)
{
    const ComparisonTraits traits = traitsOf(comparison.kind);
    Tensors real = inputs.load(comparison.shownInput).real;
    // A trace that holds the input knows best what the device was fed.
    const std::vector<int>& fed = model.main().inputs;
    for (std::size_t position = 0; traits.isRecorded && position < std::min(real.size(), fed.size()); ++position) {
        if (const Tensor traced = comparison.values->find(fed[position]);
            traced && traced.shape() == real[position].shape())
            real[position] = traced;
    }
    return {.input = comparison.shownInput,
            .picture = inputPicture(real, inputs.pictures),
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
