#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace layerscope {

struct CToken {
    /// A `Directive` is a whole line that starts with "#", and a `Mark` any other single character.
    enum class Kind : std::uint8_t { End, Word, Number, Character, Text, Directive, Mark };

    Kind kind = Kind::End;
    std::string_view text;
    std::size_t line = 0;

    bool is(char mark) const { return kind == Kind::Mark && text.front() == mark; }
};

/// Splits C or C++ source, passing over comments. It takes any text.
class CTokens {
public:
    explicit CTokens(std::string_view text) : m_text(text) {}

    CToken next();

private:
    char at(std::size_t position) const { return position < m_text.size() ? m_text[position] : '\0'; }
    void moveTo(std::size_t position);
    void skipSpace();
    /// Just after the first `closing` that no backslash comes before, or else where the line ends.
    std::size_t endOfLineOr(char closing) const;

    std::string_view m_text;
    std::size_t m_position = 0;
    std::size_t m_line = 1;
};

/// The value of a number in any base and with any suffix, of a character, or of true, false, NAN or INFINITY.
std::optional<double> numberIn(const CToken& token);

/// What is between the quotes of a text or a character, with its escapes resolved.
std::string charactersIn(const CToken& token);

} // namespace layerscope
