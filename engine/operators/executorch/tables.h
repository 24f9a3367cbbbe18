#pragma once

#include "engine/operators/shared/operator.h"

#include <vector>

/// ExecuTorch's portable operators, and the nodes of its XNNPACK payloads. Both kinds have the same attributes.
namespace layerscope::pte {

OpTable arithmeticOperators();
OpTable conversionOperators();
OpTable movementOperators();
OpTable reductionOperators();
OpTable productOperators();

inline std::vector<OpTable> operatorTables()
{
    return {arithmeticOperators(), conversionOperators(), movementOperators(), reductionOperators(),
            productOperators()};
}

} // namespace layerscope::pte
