#include "engine/compare/output_tally.h"

namespace layerscope {

void OutputTally::add(const ComparisonPlan& plan, std::size_t input, const Answer& expected, const Tensors& reference,
                      const Tensors& values)
{
    noise.add(plan, reference, values);
    judge(plan.task,
          {input, readAnswer(plan.task, values), expected, plan.truth ? plan.truth->of(input) : std::nullopt}, answers);
}

OutputTally& OutputTally::operator+=(const OutputTally& other)
{
    noise += other.noise;
    answers += other.answers;
    return *this;
}

} // namespace layerscope
