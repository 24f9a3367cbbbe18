#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace layerscope {

/// A stretch of UTF-8 text, in bytes.
struct TextSpan {
    std::size_t begin = 0;
    std::size_t end = 0;
    bool isMatch = false;
};

/// A regular expression that knows Unicode's classes. Any thread may use it.
class Pattern {
public:
    explicit Pattern(std::string_view expression, bool isLiteral = false);

    /// The matches and what lies between them, in order.
    std::vector<TextSpan> spansOf(std::string_view text) const;
    std::string replaced(std::string_view text, std::string_view replacement) const;
    bool isFoundIn(std::string_view text) const;

private:
    struct Compiled;
    std::shared_ptr<const Compiled> m_compiled;
};

bool isUtf8(std::string_view text);

/// The bytes of each code point.
std::vector<std::string_view> charactersOf(std::string_view text);

/// Each character by itself, so a final sigma is no special case.
std::string unicodeLowercase(std::string_view text);

/// `form` is NFC, NFD, NFKC or NFKD.
std::string inNormalForm(std::string_view text, std::string_view form);

/// Byte-level vocabularies spell each byte as one visible character, such as "Ġ" for a space.
std::string spelledBytes(std::string_view bytes);
/// The reverse. A token that has any other character is returned as it is.
std::string bytesSpelledBy(std::string_view token);

} // namespace layerscope
