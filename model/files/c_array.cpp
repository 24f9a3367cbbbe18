#include "model/files/c_array.h"

#include "model/base/encoding.h"
#include "model/base/error.h"
#include "model/base/text.h"
#include "model/files/c_tokens.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <map>
#include <optional>
#include <utility>

namespace layerscope {
namespace {

using Kind = CToken::Kind;

constexpr std::int64_t largestHeader = std::int64_t{1} << 20;
constexpr double largestCount = 0x1p40;

struct NamedCount {
    std::string name;
    std::int64_t value = 0;
    /// "line 12"
    std::string place;
};

/// By `plainName`.
using Counts = std::map<std::string, NamedCount>;

/// The same for model_len, MODEL_LEN and modelLen.
std::string plainName(std::string_view name)
{
    std::string plain = lowercase(name);
    std::erase(plain, '_');
    return plain;
}

ElementType typeNamedBy(const std::vector<CToken>& words)
{
    using enum ElementType;
    static const std::map<std::string_view, ElementType> fixed{
        {"int8_t", Int8},     {"uint8_t", UInt8}, {"int16_t", Int16}, {"uint16_t", UInt16}, {"int32_t", Int32},
        {"uint32_t", UInt32}, {"int64_t", Int64}, {"float", Float32}, {"double", Float64},  {"bool", Bool}};
    const auto has = [&](std::string_view word) { return std::ranges::count(words, word, &CToken::text) > 0; };
    for (const auto& [word, type] : fixed) {
        if (has(word))
            return type;
    }
    if (has("char"))
        return has("signed") ? Int8 : UInt8;
    if (has("short"))
        return has("unsigned") ? UInt16 : Int16;
    if (has("int"))
        return has("unsigned") ? UInt32 : Int32;
    return Unknown;
}

std::optional<std::int64_t> countIn(const CToken& token)
{
    const std::optional<double> value = token.kind == Kind::Number ? numberIn(token) : std::nullopt;
    if (!value || !(*value >= 0 && *value <= largestCount) || *value != std::floor(*value))
        return std::nullopt;
    return static_cast<std::int64_t>(*value);
}

/// An array, with what is needed to check its count once the whole text has been read.
struct Definition {
    CArray array;
    std::size_t lastLine = 0;
    bool isCutOff = false;
    bool isLiteral = false;
};

class Parser {
public:
    Parser(std::string_view text, Counts& counts, std::string_view where)
        : m_tokens(text), m_counts(counts), m_where(where)
    {
    }

    std::vector<Definition> definitions()
    {
        std::vector<Definition> found;
        std::vector<CToken> head;
        advance();
        while (m_token.kind != Kind::End) {
            const CToken token = m_token;
            advance();
            if (token.kind == Kind::Directive) {
                noteMacro(token);
            } else if (token.is('=') || token.is('{') || token.is('}') || token.is(';')) {
                if (token.is('='))
                    readValue(head, found);
                head.clear();
            } else {
                head.push_back(token);
            }
        }
        return found;
    }

private:
    void advance() { m_token = m_tokens.next(); }

    void noteCount(const CToken& name, const CToken& value, std::size_t line)
    {
        if (const std::optional<std::int64_t> count = countIn(value))
            m_counts[plainName(name.text)] = {std::string(name.text), *count, fmt::format("line {}{}", line, m_where)};
    }

    void noteMacro(const CToken& directive)
    {
        CTokens words(directive.text.substr(1));
        if (words.next().text != "define")
            return;
        const CToken name = words.next();
        std::vector<CToken> value;
        for (CToken word = words.next(); word.kind != Kind::End; word = words.next()) {
            if (!word.is('(') && !word.is(')'))
                value.push_back(word);
        }
        if (value.size() == 1)
            noteCount(name, value.front(), directive.line);
    }

    void readValue(const std::vector<CToken>& head, std::vector<Definition>& found)
    {
        if (m_token.kind == Kind::Number && !head.empty()) {
            const CToken value = m_token;
            advance();
            if (m_token.is(';'))
                noteCount(head.back(), value, value.line);
            return;
        }
        const auto opensSize = [](const CToken& name, const CToken& next) {
            return name.kind == Kind::Word && next.is('[');
        };
        const auto name = std::ranges::adjacent_find(head, opensSize);
        if (name == head.end() || (!m_token.is('{') && m_token.kind != Kind::Text))
            return;
        Definition definition{{.name = std::string(name->text),
                               .type = typeNamedBy({head.begin(), name}),
                               .line = name->line,
                               .dimensions = dimensionsIn({name + 1, head.end()})}};
        readElements(definition);
        found.push_back(std::move(definition));
    }

    std::vector<std::int64_t> dimensionsIn(const std::vector<CToken>& tokens) const
    {
        std::vector<std::int64_t> sizes;
        for (auto open = tokens.begin(); open != tokens.end() && open->is('[');) {
            const auto close = std::find_if(open, tokens.end(), [](const CToken& token) { return token.is(']'); });
            sizes.push_back(-1);
            if (close - open == 2) {
                const auto named = m_counts.find(plainName(open[1].text));
                sizes.back() = countIn(open[1]).value_or(named == m_counts.end() ? -1 : named->second.value);
            }
            open = close == tokens.end() ? close : close + 1;
        }
        return sizes;
    }

    void readElements(Definition& definition)
    {
        CArray& array = definition.array;
        int depth = 0;
        double sign = 1;
        bool wantsComma = false;
        for (; m_token.kind != Kind::End && !m_token.is(';'); advance()) {
            definition.lastLine = m_token.line;
            if (m_token.is('{') || m_token.is('}') || m_token.is(',')) {
                depth += m_token.is('{') ? 1 : m_token.is('}') ? -1 : 0;
                wantsComma = false;
                if (depth == 0)
                    return;
            } else if (m_token.kind == Kind::Text) {
                definition.isLiteral = true;
                for (const char byte : charactersIn(m_token))
                    array.values.push_back(static_cast<unsigned char>(byte));
            } else if (!wantsComma && (m_token.is('-') || m_token.is('+'))) {
                sign = m_token.is('-') ? -sign : sign;
            } else if (const std::optional<double> value = numberIn(m_token); value && !wantsComma) {
                array.values.push_back(std::exchange(sign, 1) * *value);
                wantsComma = true;
            } else if (array.problem.empty()) {
                array.problem = fmt::format("line {}: after {} of {} comes \"{}\", expected {}", m_token.line,
                                            plural(std::ssize(array.values), "value"), array.name,
                                            printable(m_token.text.substr(0, 40)), wantsComma ? "a comma" : "a number");
            }
        }
        definition.isCutOff = depth > 0 || m_token.kind == Kind::End;
    }

    CTokens m_tokens;
    Counts& m_counts;
    std::string_view m_where;
    CToken m_token;
};

/// What the source says of the array's length, each with the words for who says so.
std::vector<std::pair<std::int64_t, std::string>> statedLengths(const CArray& array, const Counts& counts)
{
    std::vector<std::pair<std::int64_t, std::string>> stated;
    double declared = 1;
    for (const std::int64_t size : array.dimensions)
        declared = size < 0 ? std::nan("") : declared * static_cast<double>(size);
    if (declared <= largestCount)
        stated.emplace_back(static_cast<std::int64_t>(declared), fmt::format("line {} declares", array.line));
    for (const char* ending : {"len", "length", "size"}) {
        if (const auto found = counts.find(plainName(array.name) + ending); found != counts.end())
            stated.emplace_back(found->second.value,
                                fmt::format("{} on {} is", found->second.name, found->second.place));
    }
    return stated;
}

std::string problemOf(const Definition& definition, const Counts& counts)
{
    const CArray& array = definition.array;
    const std::int64_t count = std::ssize(array.values);
    // A literal ends in a zero that is not written, and a length may be in bytes.
    const std::int64_t bytes = array.type == ElementType::Unknown ? count : count * bitsOf(array.type) / 8;
    std::string expected;
    for (const auto& [length, who] : statedLengths(array, counts)) {
        const bool fits = length == count || (definition.isLiteral && length == count + 1) ||
                          (length == bytes && !who.ends_with("declares"));
        if (!fits && expected.empty())
            expected = fmt::format(", but {} {}", who, length);
    }
    if (definition.isCutOff) {
        return fmt::format("line {}: the array {}, which starts on line {}, is cut off after {}{}", definition.lastLine,
                           array.name, array.line, plural(count, "value"), expected);
    }
    if (!array.problem.empty() || expected.empty())
        return array.problem;
    return fmt::format("line {}: the array {} ends after {}{}", definition.lastLine, array.name, plural(count, "value"),
                       expected);
}

bool isHeader(const Path& path)
{
    return lowercaseExtension(path).starts_with(".h");
}

} // namespace

std::string CArray::bytes() const
{
    require(problem.empty(), "{}", problem);
    std::string result;
    result.reserve(values.size());
    for (const double value : values) {
        if (!(value >= -128 && value <= 255) || value != std::floor(value))
            fail("line {}: value {} of the array {} is {}, expected a byte", line, result.size() + 1, name, value);
        result.push_back(static_cast<char>(static_cast<int>(value)));
    }
    return result;
}

bool isCSource(const Path& path)
{
    constexpr std::string_view extensions[] = {".c", ".cc", ".cpp", ".cxx", ".h", ".hh", ".hpp"};
    return std::ranges::count(extensions, lowercaseExtension(path)) > 0;
}

std::vector<CArray> parseCArrays(std::string_view text, std::string_view header)
{
    Counts counts;
    Parser(header, counts, " of the header").definitions();
    std::vector<CArray> arrays;
    for (Definition& definition : Parser(text, counts, "").definitions()) {
        definition.array.problem = problemOf(definition, counts);
        arrays.push_back(std::move(definition.array));
    }
    return arrays;
}

std::vector<CArray> parseCArraysOf(const Path& path, std::string_view text)
{
    const Path header = Path(path).replace_extension(".h");
    std::error_code ignored;
    const bool hasHeader = !isHeader(path) && is_regular_file(header, ignored) && fileSize(header) <= largestHeader;
    const std::string declarations = hasHeader ? decodeText(readFile(header)) : "";
    // A header with arrays of its own is another file's source, and its counts are theirs.
    return parseCArrays(text, parseCArrays(declarations).empty() ? declarations : "");
}

std::string cArraySource(const Path& path, std::string_view bytes, std::string_view name)
{
    std::string symbol = name.empty() ? fmt::format("g_{}", pathText(path.stem())) : std::string(name);
    std::ranges::replace_if(
        symbol, [](unsigned char letter) { return letter > 127 || std::isalnum(letter) == 0; }, '_');
    std::string source = isHeader(path) ? "#pragma once\n\n" : "";
    source += "#ifndef __cplusplus\n#include <stdalign.h>\n#endif\n\n";
    // Constants are private to a C++ file unless they are declared first.
    if (!isHeader(path))
        source += fmt::format("extern const unsigned char {0}[];\nextern const unsigned int {0}_len;\n\n", symbol);
    const std::string_view storage = isHeader(path) ? "static const" : "const";
    source += fmt::format("alignas(16) {} unsigned char {}[] = {{", storage, symbol);
    constexpr std::string_view digits = "0123456789abcdef";
    constexpr std::size_t perLine = 16;
    for (std::size_t index = 0; index < bytes.size(); ++index) {
        const auto byte = static_cast<unsigned char>(bytes[index]);
        source.append(index % perLine == 0 ? "\n    0x" : " 0x").append({digits[byte >> 4], digits[byte & 15], ','});
    }
    source += fmt::format("\n}};\n{} unsigned int {}_len = {};\n", storage, symbol, bytes.size());
    return source;
}

} // namespace layerscope
