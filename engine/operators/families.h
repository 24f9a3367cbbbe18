#pragma once

#include "engine/operators/operator.h"

/// Each is defined at the end of its family's file, and listed in registry.cpp.
namespace layerscope {

OpTable constantOperators();
OpTable unaryOperators();
OpTable binaryOperators();
OpTable conversionOperators();
OpTable reductionOperators();
OpTable softmaxOperators();
OpTable normalizationOperators();
OpTable productOperators();
OpTable poolOperators();
OpTable einsumOperators();
OpTable patchOperators();
OpTable shapeOperators();
OpTable slicingOperators();
OpTable rearrangingOperators();
OpTable indexingOperators();
OpTable resizeOperators();
OpTable samplingOperators();
OpTable diagonalOperators();
OpTable searchingOperators();
OpTable detectionOperators();
OpTable signalOperators();
OpTable tfLiteRecurrentOperators();
OpTable onnxRecurrentOperators();
OpTable attentionOperators();
OpTable fusedAttentionOperators();

} // namespace layerscope
