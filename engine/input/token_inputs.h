#pragma once

#include "engine/text/encoding.h"
#include "model/graph/model.h"

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace layerscope {

/// What an input is to a model that reads text.
enum class TokenRole : std::uint8_t { None, Ids, Mask, Types, Positions, Cache, CacheSwitch };

/// The sizes of one sample's symbolic dimensions.
using NamedSizes = std::map<std::string, std::int64_t>;

/// A graph's token ids and the inputs that go with them, which are told by their names, types and ranks.
class TokenInputs {
public:
    TokenInputs(const Model& model, int graph);

    /// The position of the ids among the inputs. Without them, no input has a role.
    std::optional<std::size_t> ids() const { return m_ids; }
    TokenRole roleOf(std::size_t position) const { return m_roles.at(position); }
    /// Whether the input's values follow from the ids.
    bool canMake(std::size_t position) const { return roleOf(position) > TokenRole::Ids; }

    /// Fills each empty place of `values` that it can make, and says so. `text` is what the ids came from, or null.
    void complete(Tensors& values, const TokenEncoding* text, const NamedSizes& sizes,
                  std::vector<std::string>& notes) const;
    /// For a stream that has put the last run's caches into `values`: the masks and positions that go on from them,
    /// in place of those that have no file.
    Tensors continued(Tensors values, const std::vector<Path>& files) const;

private:
    const TensorInfo& infoOf(std::size_t position) const { return m_graph.tensors[m_graph.inputs[position]]; }
    std::int64_t cachedTokens(const Tensors& values) const;

    const Graph& m_graph;
    std::vector<TokenRole> m_roles;
    std::optional<std::size_t> m_ids;
};

} // namespace layerscope
