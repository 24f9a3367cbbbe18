#pragma once

#include "engine/operators/shared/operator.h"

/// Each table is defined at the end of its file.
namespace layerscope::tfl {

OpTable binaryOperators();
OpTable detectionOperators();
OpTable indexingOperators();
OpTable microOperators();
OpTable productOperators();
OpTable rearrangingOperators();
OpTable recurrentOperators();
OpTable reductionOperators();
OpTable shapeOperators();
OpTable unaryOperators();

inline std::vector<OpTable> operatorTables()
{
    static constexpr OpDefinition ofTheRuntime[] = {
        {"ASSIGN_VARIABLE"},     {"CALL_ONCE"},  {"IF"},   {"READ_VARIABLE"},
        {"STABLEHLO_COMPOSITE"}, {"VAR_HANDLE"}, {"WHILE"}};
    return {ofTheRuntime,       binaryOperators(),      detectionOperators(), indexingOperators(),
            productOperators(), rearrangingOperators(), recurrentOperators(), reductionOperators(),
            shapeOperators(),   unaryOperators(),       microOperators()};
}

} // namespace layerscope::tfl
