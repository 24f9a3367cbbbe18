#pragma once

#include "engine/diagnose/mistakes/node_call.h"

#include <functional>
#include <string>
#include <vector>

namespace layerscope {

/// Why a device's values are not the engine's.
struct DeviceCause {
    /// Layers whose causes have one title share a finding: "The device ignores the bias".
    std::string title;
    /// What was done here to get the device's values. It follows "With": "its bias left out".
    std::string how;
    std::string kind = "device";
    std::string remedy = "Run this node on the CPU to confirm it, and send the vendor this node with its inputs.";
};

/// One way in which a kernel may get one node wrong.
struct Mistake {
    DeviceCause cause;
    /// Gives the node's outputs, as stored or as real values. Those that are too large lose their ends.
    std::function<Tensors(const CallForms&)> run;
    /// Tells apart the mistakes of a node that have one title, and is alike for all nodes.
    int variant = 0;
    /// An output that is too large loses as much at its start as at its end.
    bool keepsCentre = false;
    /// For a mistake with a number in it that could be any: the same with another number, and the right one.
    std::function<Mistake(double)> withNumber;
    double rightNumber = 0;
    double firstNumber = 0;
};

using Mistakes = std::vector<Mistake>;

/// A mistake whose number is fitted to the device's values, starting from `first`.
inline Mistake withAnyNumber(const std::function<Mistake(double)>& make, double right, double first)
{
    Mistake mistake = make(first);
    mistake.withNumber = make;
    mistake.rightNumber = right;
    mistake.firstNumber = first;
    return mistake;
}

// Each gives the mistakes that a node with such inputs is open to, the likeliest first.
Mistakes optionMistakes(const CallForms& forms);
Mistakes paddingMistakes(const CallForms& forms);
Mistakes scaleMistakes(const CallForms& forms);
Mistakes arithmeticMistakes(const CallForms& forms);
Mistakes operandMistakes(const CallForms& forms);
Mistakes layoutMistakes(const CallForms& forms);

/// "weights", "bias", "input" or "input 2", for a position among the node's inputs.
std::string operandName(const Node& node, std::size_t position);

} // namespace layerscope
