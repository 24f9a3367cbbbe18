#include "model/files/c_tokens.h"

#include "model/base/text.h"

#include <algorithm>
#include <charconv>
#include <limits>

namespace layerscope {
namespace {

bool isDigit(char letter)
{
    return letter >= '0' && letter <= '9';
}

bool isInWord(char letter)
{
    return isDigit(letter) || letter == '_' || (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z');
}

std::optional<double> wholeNumber(std::string_view digits, int base)
{
    std::uint64_t value = 0;
    const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value, base);
    const std::string_view suffix = digits.substr(end - digits.data());
    if (error != std::errc() || suffix.find_first_not_of("uUlL") != std::string_view::npos)
        return std::nullopt;
    return static_cast<double>(value);
}

/// Reads what follows a backslash, and takes it off `rest`. Nothing for the end of a line that goes on.
std::optional<char> takeEscape(std::string_view& rest)
{
    const bool isHex = rest.front() == 'x';
    const std::string_view digits = isHex ? rest.substr(1) : rest.substr(0, 3);
    unsigned value = 0;
    const char* end = std::from_chars(digits.data(), digits.data() + digits.size(), value, isHex ? 16 : 8).ptr;
    if (end != digits.data()) {
        rest.remove_prefix(end - rest.data());
        return static_cast<char>(value);
    }
    rest.remove_prefix(rest.starts_with("\r\n") ? 1 : 0);
    const char letter = rest.front();
    rest.remove_prefix(1);
    if (letter == '\n')
        return std::nullopt;
    const std::size_t named = std::string_view("abtnvfr").find(letter);
    return named == std::string_view::npos ? letter : static_cast<char>('\a' + named);
}

} // namespace

void CTokens::moveTo(std::size_t position)
{
    for (const std::size_t end = std::min(position, m_text.size()); m_position < end; ++m_position)
        m_line += m_text[m_position] == '\n' ? 1 : 0;
}

void CTokens::skipSpace()
{
    while (m_position < m_text.size()) {
        const char letter = m_text[m_position];
        if (static_cast<unsigned char>(letter) <= ' ' || letter == '\\')
            moveTo(m_position + 1);
        else if (letter == '/' && at(m_position + 1) == '/')
            moveTo(m_text.find('\n', m_position));
        else if (letter == '/' && at(m_position + 1) == '*')
            moveTo(std::min(m_text.find("*/", m_position + 2), m_text.size()) + 2);
        else
            return;
    }
}

std::size_t CTokens::endOfLineOr(char closing) const
{
    std::size_t end = m_position + 1;
    while (end < m_text.size() && m_text[end] != closing && m_text[end] != '\n')
        end += m_text[end] != '\\' ? 1 : at(end + 1) == '\r' ? 3 : 2;
    return at(end) == closing ? end + 1 : end;
}

CToken CTokens::next()
{
    using enum CToken::Kind;
    skipSpace();
    if (m_position == m_text.size())
        return {End, {}, m_line};
    const char first = m_text[m_position];
    CToken token{Mark, {}, m_line};
    std::size_t end = m_position + 1;
    if (isDigit(first) || (first == '.' && isDigit(at(end)))) {
        token.kind = Number;
        const auto isExponentSign = [&] { return (at(end) == '-' || at(end) == '+') && (at(end - 1) | ' ') == 'e'; };
        while (isInWord(at(end)) || at(end) == '.' || isExponentSign())
            ++end;
    } else if (isInWord(first)) {
        token.kind = Word;
        while (isInWord(at(end)))
            ++end;
    } else if (first == '"' || first == '\'') {
        token.kind = first == '"' ? Text : Character;
        end = endOfLineOr(first);
    } else if (first == '#') {
        token.kind = Directive;
        end = endOfLineOr('\n');
    }
    token.text = m_text.substr(m_position, end - m_position);
    moveTo(end);
    return token;
}

std::optional<double> numberIn(const CToken& token)
{
    std::string_view text = token.text;
    if (token.kind == CToken::Kind::Character) {
        const std::string characters = charactersIn(token);
        return characters.size() == 1 ? std::optional<double>(static_cast<unsigned char>(characters[0])) : std::nullopt;
    }
    if (token.kind != CToken::Kind::Number) {
        if (text == "true" || text == "false")
            return text == "true" ? 1 : 0;
        if (text == "NAN" || text == "INFINITY")
            return text == "NAN" ? std::numeric_limits<double>::quiet_NaN() : std::numeric_limits<double>::infinity();
        return std::nullopt;
    }
    if (const int prefix = text.size() > 1 && text[0] == '0' ? text[1] | ' ' : 0; prefix == 'x' || prefix == 'b')
        return wholeNumber(text.substr(2), prefix == 'x' ? 16 : 2);
    if (text.find_first_of(".eE") == std::string_view::npos)
        return wholeNumber(text, text[0] == '0' ? 8 : 10);
    text.remove_suffix((text.back() | ' ') == 'f' || (text.back() | ' ') == 'l' ? 1 : 0);
    return parseNumber(text);
}

std::string charactersIn(const CToken& token)
{
    std::string characters;
    for (std::string_view rest = token.text.substr(1); !rest.empty() && rest.front() != token.text.front();) {
        const char letter = rest.front();
        rest.remove_prefix(1);
        if (letter != '\\')
            characters.push_back(letter);
        else if (const std::optional<char> meant = rest.empty() ? std::nullopt : takeEscape(rest))
            characters.push_back(*meant);
    }
    return characters;
}

} // namespace layerscope
