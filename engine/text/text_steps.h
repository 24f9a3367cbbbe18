#pragma once

#include "engine/text/tokenizer_part.h"

#include <functional>
#include <string>
#include <vector>

namespace layerscope {

using Normalizer = std::function<std::string(const std::string&)>;
/// Cuts text into words, none of them empty. No token spans two words.
using PreTokenizer = std::function<std::vector<std::string>(const std::string&)>;

/// Both throw, with its name, for a step that is not known.
Normalizer readNormalizer(const TokenizerPart& part);
PreTokenizer readPreTokenizer(const TokenizerPart& part);

} // namespace layerscope
