#pragma once

#include "engine/input/input_set.h"

#include <span>
#include <unordered_map>

namespace layerscope {

/// The file that an input is named after.
struct InputOrigin {
    Path file;
    /// Counted from 1 in a file of several samples; else 0.
    std::size_t row = 0;
};

InputOrigin originOf(const InputSet& inputs, std::size_t input);

/// Where each input stands among all that were given, of which some may have been unreadable.
std::vector<std::size_t> positionsAmongAllFiles(const InputSet& inputs);

/// Finds the inputs that labels name: by as much of their paths as agrees, and with or without their extensions.
class InputMatcher {
public:
    struct Matches {
        /// For each input, the positions of the names that fit it best.
        std::vector<std::vector<std::size_t>> byInput;
        /// Grows with the number of inputs that are named, and with how exactly.
        std::size_t strength = 0;
        /// Describes a name that fits several files equally well, if there is one.
        std::string ambiguity;
    };

    explicit InputMatcher(const InputSet& inputs);

    /// The names are relative to `folder`, if one is given.
    Matches find(std::span<const std::string> names, const Path& folder = {}) const;
    /// Throws for an ambiguous name, and if no input is named.
    std::vector<std::vector<std::size_t>> match(std::span<const std::string> names, const Path& folder = {}) const;

private:
    struct Hit {
        std::vector<std::size_t> inputs;
        std::size_t closeness = 0;
    };

    Hit bestFor(const std::string& name, const std::vector<std::string>& above) const;

    const InputSet& m_inputs;
    /// How many parts each input's own name has.
    std::vector<std::size_t> m_depths;
    /// By every ending of their paths: as it is, and in lower case without the extension.
    std::unordered_map<std::string, std::vector<std::size_t>> m_byPath;
    std::unordered_map<std::string, std::vector<std::size_t>> m_byStem;
};

/// The files below a folder that `isWanted` accepts, relative to it and sorted. Hidden ones are left out.
std::vector<Path> filesBelow(const Path& folder, bool (*isWanted)(const Path&));

/// For each input, the one of these files in `folder` that has its stem, or an empty path.
std::vector<Path> filesByStem(const Path& folder, const std::vector<Path>& files, const InputSet& inputs);

} // namespace layerscope
