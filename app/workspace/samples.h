#pragma once

#include "app/session/settings.h"

namespace layerscope {

struct SampleSession {
    std::string_view title;
    std::string_view description;
    std::string_view model;
    /// Empty to simulate int8 instead.
    std::string_view reference;
};

/// The first is the one that `--sample` opens.
std::span<const SampleSession> sampleSessions();

/// Writes the built-in files to the user's cache, and gives `settings` with the sample filled in where they are silent.
Settings withSample(const SampleSession& sample, Settings settings = {});

} // namespace layerscope
