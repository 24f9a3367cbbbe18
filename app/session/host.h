#pragma once

#include <cstdint>

/// The few things that only the operating system can tell.
namespace layerscope::host {

std::int64_t physicalMemory();
bool stderrIsTerminal();
bool hasDisplay();

/// Lets the allocator keep some freed memory. A run's tensors are all freed together, and memory that goes back to the
/// system costs the next run a page fault for every 4 KiB.
void keepFreedMemory();
/// The opposite, for a run that must drop tensors: the heap would splinter, and grow by each one that is dropped.
void returnFreedMemory();

} // namespace layerscope::host
