#pragma once

#include "app/session/settings.h"
#include "model/graph/model.h"

#include <map>

namespace layerscope {

/// Throws for a note that names no node of this model.
std::map<NodeId, std::string> notesOf(const Model& model, const Settings& settings);

/// Passes over such notes, which a reloaded model can leave behind.
std::map<NodeId, std::string> notesThatFit(const Model& model, const Settings& settings);

/// The values of the option "note" that stand for these.
Settings::Values noteValues(const std::map<NodeId, std::string>& notes);

} // namespace layerscope
