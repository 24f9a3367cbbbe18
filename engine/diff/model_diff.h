#pragma once

#include "model/base/progress.h"
#include "model/graph/model.h"

namespace layerscope {

enum class Aspect : std::uint8_t { Operator, Option, Wiring, Type, Shape, Scale, ZeroPoint, Values, Name, Position };

/// As the JSON spells them, in the order of the enum.
inline constexpr std::string_view aspectNames[] = {"operator", "option",     "wiring", "type", "shape",
                                                   "scale",    "zero_point", "values", "name", "position"};

/// Between two lists of as many numbers, in real units.
struct ValueChange {
    std::int64_t count = 0;
    std::int64_t differing = 0;
    double largest = 0;
    /// With the earlier numbers as the signal.
    double sqnrDb = 0;
};

struct Difference {
    Aspect aspect = Aspect::Option;
    /// "weights", "output" or an option's name; empty for the node, input or output itself.
    std::string subject;
    std::string before;
    std::string after;
    std::optional<ValueChange> values;
};

/// A layer, or an input or output of a graph, in one of the two models.
struct DiffPlace {
    enum class Kind : std::uint8_t { Layer, Input, Output };

    Kind kind = Kind::Layer;
    int graph = 0;
    /// The layer's main node, or the tensor of an input or output.
    int index = noIndex;
    /// All of a layer's nodes.
    std::vector<int> nodes;
    /// Empty for an input or output.
    std::string op;
    std::string name;
};

struct DiffEntry {
    enum class Status : std::uint8_t { Added, Removed, Changed };

    std::optional<DiffPlace> before;
    std::optional<DiffPlace> after;
    std::vector<Difference> differences;
    /// For what was removed: the node of the later model that it came after, if there is one.
    NodeId neighbour;

    Status status() const { return !before ? Status::Added : (after ? Status::Changed : Status::Removed); }
    const DiffPlace& place() const { return after ? *after : *before; }
};

struct ModelDiff {
    /// Of the files as a whole: the format, signatures and metadata.
    std::vector<Difference> ofModel;
    /// The inputs and outputs of graphs.
    std::vector<DiffEntry> ends;
    /// Graph by graph, in the order in which they run.
    std::vector<DiffEntry> layers;
    /// The later model's nodes that run a subgraph in which something differs.
    std::vector<NodeId> callers;
    std::int64_t unchanged = 0;
    /// Of the layers in both models, changed or not.
    std::int64_t renamed = 0;
    /// What could not be compared.
    std::vector<std::string> notes;

    std::int64_t count(DiffEntry::Status status) const;
};

/// Pairs the layers by name, or by structure where that explains more. It holds one layer's weights at a time.
ModelDiff diffModels(const Model& before, const Model& after, const Progress& progress = {});

} // namespace layerscope
