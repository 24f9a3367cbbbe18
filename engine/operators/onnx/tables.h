#pragma once

#include "engine/operators/shared/operator.h"

/// Each table is defined at the end of its file.
namespace layerscope::onnx {

OpTable attentionOperators();
OpTable conversionOperators();
OpTable einsumOperators();
OpTable elementwiseOperators();
OpTable fusedAttentionOperators();
OpTable indexingOperators();
OpTable normalizationOperators();
OpTable patchOperators();
OpTable poolOperators();
OpTable productOperators();
OpTable recurrentOperators();
OpTable reductionOperators();
OpTable resizeOperators();
OpTable samplingOperators();
OpTable shapeOperators();
OpTable signalOperators();

inline std::vector<OpTable> operatorTables()
{
    static constexpr OpDefinition ofTheRuntime[] = {{"If"}, {"Loop"}, {"Scan"}};
    return {ofTheRuntime,           attentionOperators(),      conversionOperators(), einsumOperators(),
            elementwiseOperators(), fusedAttentionOperators(), indexingOperators(),   normalizationOperators(),
            patchOperators(),       poolOperators(),           productOperators(),    recurrentOperators(),
            reductionOperators(),   resizeOperators(),         samplingOperators(),   shapeOperators(),
            signalOperators()};
}

} // namespace layerscope::onnx
