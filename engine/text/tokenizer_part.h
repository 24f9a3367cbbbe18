#pragma once

#include <nlohmann/json_fwd.hpp>

#include <string>
#include <vector>

namespace layerscope {

/// A piece of a tokenizer.json. Unlike `Json` it keeps no order, which would make a vocabulary slow to read.
using TokenizerPart = nlohmann::json;

/// Null if it is absent.
const TokenizerPart& memberOf(const TokenizerPart& part, const char* key);
/// Empty if it is absent or null.
std::string textIn(const TokenizerPart& part, const char* key);
bool flagIn(const TokenizerPart& part, const char* key, bool otherwise = false);

/// The part itself, none for null, or the members of a "Sequence", which lists them under `key`.
std::vector<const TokenizerPart*> stepsOf(const TokenizerPart& part, const char* key);

/// "its normalizer "Precompiled" is not supported…"
[[noreturn]] void refusePart(const std::string& role, const std::string& name);

} // namespace layerscope
