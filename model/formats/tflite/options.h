#pragma once

#include "model/graph/attributes.h"

#include <flatbuffers/reflection.h>

namespace layerscope::tfl {

/// The options that name subgraphs, in the order of `Node::subgraphs`.
inline constexpr std::string_view subgraphFields[] = {"then_subgraph_index",       "else_subgraph_index",
                                                      "cond_subgraph_index",       "body_subgraph_index",
                                                      "init_subgraph_index",       "decomposition_subgraph_index",
                                                      "comparator_subgraph_index", "update_computation_subgraph_index",
                                                      "branch_subgraph_indices",   "subgraph"};

const reflection::Schema& schema();

/// The table that a union's tag stands for, or null for none and for one newer than the schema.
const reflection::Object* unionMember(const char* unionName, int tag);

/// Whether a union's table, or a field that it sets, is newer than the schema.
bool isNewerThanSchema(const char* unionName, int tag, const void* table);

/// Every field of a verified options table, with defaults for those that it leaves out.
void addOptions(const reflection::Object& type, const flatbuffers::Table& options, Attributes& attributes);

/// A copy of an options table in which these fields have other values. Throws if it holds more than single numbers.
flatbuffers::Offset<void> changedOptions(flatbuffers::FlatBufferBuilder& builder, const reflection::Object& type,
                                         const flatbuffers::Table& options, const std::vector<Attribute>& changes);

/// The entries of a FlexBuffer map, or the fields of a known C struct. Any other bytes become the text attribute
/// "custom_options".
void addCustomOptions(std::string_view op, std::string_view bytes, Attributes& attributes);

} // namespace layerscope::tfl
