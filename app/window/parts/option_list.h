#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace layerscope {

class EditableList;
class Workspace;

/// Ties a list to a repeatable option. `check` throws for a value that must not be added.
void editOption(EditableList& list, Workspace& workspace, std::string_view option,
                std::function<void(const std::string&)> check);

} // namespace layerscope
