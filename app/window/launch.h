#pragma once

#include "app/commands/command.h"

namespace layerscope {

class Shell;

/// Names the application and gives it its icon and theme. A QApplication must exist.
void setUpApplication(const Settings& settings);

/// "light" or "dark"; anything else follows the system.
void applyThemeNamed(std::string_view name);

/// Handles events until the window has had nothing to do for a moment.
void waitUntilIdle(const Shell& shell);

/// Opens the window, and returns when it has been closed or its screenshot has been saved.
ExitStatus runWindow(const Settings& settings, const Console& console);

} // namespace layerscope
