#pragma once

#include <cstdint>

/// The few things that only the operating system can tell.
namespace layerscope::host {

std::int64_t physicalMemory();
bool stderrIsTerminal();
bool hasDisplay();

} // namespace layerscope::host
