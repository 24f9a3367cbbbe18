#pragma once

#include "engine/precision/edits.h"
#include "model/writing/integer_rules.h"

#include <numeric>

namespace layerscope {

/// The codes that a node of the file reads and writes itself, and what its kernel asks of them.
struct CodedOperands {
    /// The computed ones.
    std::vector<int> tensors;
    /// Positions of the inputs that are of their type, and do not depend on the model's inputs.
    std::vector<std::size_t> constants;
    /// Nothing if that is not known.
    std::optional<IntegerKernel> kernel;
};

CodedOperands codedOperands(const Edits& edits, int node);

/// The real values of an input whose codes have these steps, unless it states its own. No value if it is no constant.
Tensor sharedValues(const Graph& graph, const Node& node, std::size_t position, const Storage& steps);

/// Whether both have steps, and hold the same values with them.
bool haveOneRange(const Storage& first, const Storage& second);

/// Indices that have been joined into sets.
class DisjointSets {
public:
    explicit DisjointSets(std::size_t count) : m_parents(count) { std::iota(m_parents.begin(), m_parents.end(), 0); }

    /// The same for all the members of a set.
    int of(int member)
    {
        while (m_parents[member] != member)
            member = m_parents[member] = m_parents[m_parents[member]];
        return member;
    }
    void join(int first, int second) { m_parents[of(second)] = of(first); }

private:
    std::vector<int> m_parents;
};

} // namespace layerscope
