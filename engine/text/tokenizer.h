#pragma once

#include "engine/text/encoding.h"

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace layerscope {

/// Hugging Face's tokenizer.json, for WordPiece and byte-level BPE. Any thread may use it.
class Tokenizer {
public:
    /// Throws, with the name of the part, for one that it cannot follow.
    explicit Tokenizer(std::string_view json);

    /// One text or a pair, in UTF-8. With a `length`, the result is cut or padded to it.
    TokenEncoding encode(const std::vector<std::string>& texts, std::optional<std::size_t> length = {}) const;

    /// By id, each with the space that goes with it, so that joined they are the text. A byte-level token may hold only
    /// a part of a character.
    std::vector<std::string> tokenTexts() const;
    std::string decode(std::span<const int> ids) const;
    /// One more than the highest id.
    std::int64_t size() const;

private:
    struct Parts;
    std::shared_ptr<const Parts> m_parts;
};

} // namespace layerscope
