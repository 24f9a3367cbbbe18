#pragma once

#include "engine/diff/model_diff.h"

#include <span>

namespace layerscope::diff {

/// The slots of a product's operands. All others count from 0, leaving out scales and zero points.
inline constexpr int weightsSlot = -1;
inline constexpr int biasSlot = -2;

struct Operand {
    int slot = 0;
    /// The tensor that has its type and scale, such as the codes behind a dequantized weight.
    int tensor = noIndex;
    /// For a constant: the tensor that has its values.
    int constant = noIndex;
    /// Otherwise the unit that computes it, and which of its results it is.
    int source = noIndex;
    int result = 0;
};

/// A layer with the nodes that prepare its weights, or an input or output of the graph.
struct Unit {
    DiffPlace::Kind kind = DiffPlace::Kind::Layer;
    /// The main node, or the position among the inputs or outputs. What a subgraph captures follows its inputs.
    int index = 0;
    std::vector<int> nodes;
    std::vector<Operand> operands;
    /// Where its outputs are stored: for a QDQ layer, as codes.
    std::vector<int> results;
    std::vector<int> readers;
    /// Those of the node and of its first output. Either may be empty.
    std::string_view names[2];
    /// It passes the same real values on.
    bool converts = false;

    /// Hashes, equal for: operators that do the same, in any format; the same options; the same constants; the same
    /// types and scales; and neighbours of the same families.
    std::size_t family = 0;
    std::size_t options = 0;
    std::size_t constants = 0;
    std::size_t storage = 0;
    std::size_t surroundings = 0;
    /// The values in its first output; 0 if that is not known.
    double size = 0;
    /// Its largest constant, as a position among `operands`, and the values in it.
    int weights = noIndex;
    std::int64_t weightCount = 0;

    const Operand* operandIn(int slot) const;
};

/// A graph in the terms in which two graphs are compared. The model must outlive it.
class Outline {
public:
    Outline(const Model& model, int graph, const Progress& progress);

    const Model& model() const { return m_model; }
    const Graph& graph() const { return m_model.graphs[m_graph]; }
    /// Inputs, layers in the order in which they run, and outputs.
    const std::vector<Unit>& units() const { return m_units; }
    const Unit& operator[](int unit) const { return m_units[unit]; }
    int size() const { return static_cast<int>(m_units.size()); }

    /// Null for an input or output.
    const Node* nodeOf(const Unit& unit) const;
    DiffPlace placeOf(const Unit& unit) const;
    /// A constant with its scales, read for this call alone. No value if it cannot be read.
    Tensor valueOf(const Operand& operand) const;
    /// Why a constant could not be read, if one could not.
    const std::string& problem() const { return m_problem; }
    /// The energy in the first channels of a unit's weights, which neither rounding nor a layout changes much.
    std::span<const float> profileOf(int index) const;

private:
    void addLayers();
    Operand operandFor(int tensor, int slot) const;
    void wire(int index);
    void fingerprint(Unit& unit) const;
    void hashSurroundings();

    const Model& m_model;
    int m_graph;
    std::vector<Unit> m_units;
    /// By tensor.
    std::vector<Operand> m_origins;
    mutable std::vector<std::optional<std::vector<float>>> m_profiles;
    mutable std::string m_problem;
};

/// The positions of a node's inputs that hold scales and zero points, which tensors' own scales stand for.
std::vector<bool> scaleInputsOf(const Graph& graph, const Node& node);

/// The index of a subgraph says nothing, as subgraphs are paired through the nodes that run them.
bool namesSubgraph(const Node& node, const Attribute& attribute);

} // namespace layerscope::diff
