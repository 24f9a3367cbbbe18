#pragma once

#include "model/graph/model.h"

#include <map>
#include <optional>
#include <span>
#include <string>

namespace layerscope {

struct Step;

/// A condition that is tested after each node.
struct Breakpoint {
    enum class Kind : std::uint8_t { Node, Operator, NonFinite, Clipped, Sqnr, Outside };

    Kind kind = Kind::Node;
    NodeId node;
    std::string op;
    /// What a figure or a value may be without stopping the run.
    double least = 0;
    double most = 0;
    /// As it was written.
    std::string text;
};

/// Reads `node=N`, `node=GRAPH:N`, `op=TYPE`, `nonfinite`, `clipped>FRACTION`, `sqnr<DB` or `outside=LOW,HIGH`.
Breakpoint parseBreakpoint(std::string_view text);
std::string breakpointTextFor(NodeId node);

/// Throws if the model has no such node or operator, since the run would then silently never stop.
void checkBreakpoint(const Breakpoint& breakpoint, const Model& model);

/// Total SQNR in dB, by tensor of the main graph.
using SqnrByTensor = std::map<TensorId, double>;

/// If the step meets one of the breakpoints: which, and the figure that met it.
std::optional<std::string> breakReason(std::span<const Breakpoint> breakpoints, const Model& model, const Step& step,
                                       const SqnrByTensor& sqnr);

} // namespace layerscope
