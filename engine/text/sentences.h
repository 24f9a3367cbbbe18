#pragma once

#include "model/base/files.h"

#include <string>
#include <vector>

namespace layerscope {

struct Sentence {
    /// Counted from 1.
    std::size_t line = 0;
    /// One, or a pair.
    std::vector<std::string> texts;
};

/// A .jsonl file, or a .txt file that is no table of numbers.
bool holdsSentences(const Path& file);

/// One for each line that is not blank, and at least one. Errors name the file and the line.
std::vector<Sentence> readSentences(const Path& file);

} // namespace layerscope
