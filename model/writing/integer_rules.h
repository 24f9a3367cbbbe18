#pragma once

#include "model/graph/model.h"

#include <optional>

namespace layerscope {

/// What an operator asks of the codes that it reads and writes.
struct IntegerKernel {
    /// Its operands and outputs must have one scale and zero point.
    bool sharesScale = false;
    /// The steps of an output that lies in a fixed range. Null for any other.
    QuantizationPtr fixedOutput;
};

struct ProductRules {
    /// Whether every runtime takes weights with a scale for each channel.
    bool mayBePerChannel = false;
    /// Whether they take weights with a zero point.
    bool mayBeAsymmetric = false;
    ElementType biasType = ElementType::Int32;
};

/// What a format's runtimes ask of a quantized model.
struct IntegerRules {
    /// Nothing for an operator that they do not run on such codes, or whose use of them is not known.
    std::optional<IntegerKernel> (*kernelOf)(const Graph& graph, const Node& node, ElementType codes) = nullptr;
    /// `data` is the type in which the product's input is held.
    ProductRules (*productOf)(const Graph& graph, const Node& node, ElementType data) = nullptr;
    /// Throws, saying why, if the float model cannot be given such codes.
    void (*requireScheme)(const Model& model, ElementType codes, bool hasZeroPoints, bool perChannel) = nullptr;
    /// For a format whose nodes take scales as inputs: hands them the tensor's. The graph must be connected.
    void (*storeScales)(Graph& graph, int tensor) = nullptr;

    /// The operator that multiplies two tensors, for a node that is added.
    std::string_view multiplication;
    int multiplicationVersion = 1;
    ElementType widestWeights = ElementType::Int8;
    /// Codes with a zero point are best unsigned, and an operator may read signed codes and write unsigned ones.
    bool prefersUnsigned = false;
    /// A layer may leave its result unrounded for the Relu or Clip that follows it.
    bool foldsClamps = false;
};

} // namespace layerscope
