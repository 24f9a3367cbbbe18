#include "engine/delegation/rules/expression.h"
#include "model/base/error.h"
#include "model/base/text.h"

#include <algorithm>
#include <array>
#include <cctype>

namespace layerscope::rules {
namespace {

using Kind = Expression::Kind;

/// These two bound the depth of an expression's tree, and so the recursion over it.
constexpr std::size_t longestExpression = 2000;
constexpr int deepestNesting = 32;

/// Loosest first. Within a level, an operator comes before any that it starts with.
constexpr std::array<std::string_view, 5> binaryLevels{"or", "and", "== != <= >= < > in", "+ -", "* / %"};
constexpr std::size_t comparisonLevel = 2;

bool isWordLetter(char letter)
{
    return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_';
}

Expression literal(Item item)
{
    return {.literal = {std::move(item)}};
}

class Parser {
public:
    explicit Parser(std::string_view text) : m_text(text) {}

    Expression whole()
    {
        Expression expression = nested();
        if (next() != '\0' || m_at < m_text.size())
            refuse("an operator or the end");
        return expression;
    }

private:
    Expression nested()
    {
        require(++m_depth <= deepestNesting, "brackets nest more than {} deep", deepestNesting);
        Expression expression = binary(0);
        --m_depth;
        return expression;
    }

    Expression binary(std::size_t level)
    {
        if (level == binaryLevels.size())
            return signedTerm();
        if (level == comparisonLevel && accept("not"))
            return {.kind = Kind::Operator, .word = "not", .operands = {binary(level)}};
        Expression left = binary(level + 1);
        while (const std::optional<std::string_view> symbol = acceptOneOf(binaryLevels[level])) {
            Expression joined{.kind = Kind::Operator, .word = std::string(*symbol)};
            joined.operands.push_back(std::move(left));
            joined.operands.push_back(binary(level + 1));
            left = std::move(joined);
        }
        return left;
    }

    Expression signedTerm()
    {
        if (accept("-"))
            return {.kind = Kind::Operator, .word = "-", .operands = {literal(0.0), term()}};
        return term();
    }

    Expression term()
    {
        Expression expression = atom();
        while (true) {
            if (accept(".")) {
                const std::string property = word();
                require(isProperty(property), "a tensor has no property \"{}\"", property);
                expression = {.kind = Kind::Property, .word = property, .operands = {std::move(expression)}};
            } else if (accept("[")) {
                expression = subscript(std::move(expression));
            } else {
                return expression;
            }
        }
    }

    Expression subscript(Expression list)
    {
        Expression result{.kind = Kind::Index};
        result.operands.push_back(std::move(list));
        result.operands.push_back(next() == ':' ? Expression{} : nested());
        if (accept(":")) {
            result.kind = Kind::Slice;
            result.operands.push_back(next() == ']' ? Expression{} : nested());
        }
        expect("]");
        return result;
    }

    Expression atom()
    {
        if (accept("(")) {
            Expression inner = nested();
            expect(")");
            return inner;
        }
        if (accept("["))
            return {.kind = Kind::List, .operands = itemsUntil("]")};
        if (accept("@"))
            return {.kind = Kind::Attribute, .word = word()};
        if (accept("'")) {
            const std::string_view text = takeWhile([](char letter) { return letter != '\''; });
            expect("'");
            return literal(std::string(text));
        }
        return std::isdigit(static_cast<unsigned char>(next())) != 0 ? number() : nameOrCall();
    }

    Expression number()
    {
        const std::string_view digits = takeWhile([](char letter) { return isWordLetter(letter) || letter == '.'; });
        const std::optional<double> value = parseNumber(digits);
        require(value.has_value(), "\"{}\" is not a number", digits);
        return literal(*value);
    }

    Expression nameOrCall()
    {
        const std::string name = word();
        if (!accept("(")) {
            require(isName(name), "\"{}\" is not a known name; an attribute is written @{}, and text '{}'", name, name,
                    name);
            return {.kind = Kind::Name, .word = name};
        }
        const std::optional<std::size_t> expected = argumentCount(name);
        require(expected.has_value(), "there is no function \"{}\"", name);
        Expression call{.kind = Kind::Function, .word = name, .operands = itemsUntil(")")};
        require(call.operands.size() == *expected, "{} is given {}, expected {}", name,
                plural(std::ssize(call.operands), "argument"), *expected);
        return call;
    }

    std::vector<Expression> itemsUntil(std::string_view closing)
    {
        std::vector<Expression> items{nested()};
        while (accept(","))
            items.push_back(nested());
        expect(closing);
        return items;
    }

    std::string word()
    {
        if (!isWordLetter(next()))
            refuse("a name or a value");
        return std::string(takeWhile(isWordLetter));
    }

    std::string_view takeWhile(bool (*belongs)(char))
    {
        const std::size_t start = m_at;
        while (m_at < m_text.size() && belongs(m_text[m_at]))
            ++m_at;
        return m_text.substr(start, m_at - start);
    }

    /// Skips spaces.
    char next()
    {
        takeWhile([](char letter) { return letter == ' '; });
        return m_at < m_text.size() ? m_text[m_at] : '\0';
    }

    bool accept(std::string_view symbol)
    {
        next();
        const std::size_t end = m_at + symbol.size();
        const bool continues = end < m_text.size() && isWordLetter(symbol.back()) && isWordLetter(m_text[end]);
        if (!m_text.substr(m_at).starts_with(symbol) || continues)
            return false;
        m_at = end;
        return true;
    }

    std::optional<std::string_view> acceptOneOf(std::string_view symbols)
    {
        for (const std::string_view symbol : split(symbols, ' ')) {
            if (accept(symbol))
                return symbol;
        }
        return std::nullopt;
    }

    void expect(std::string_view symbol)
    {
        if (!accept(symbol))
            refuse(fmt::format("\"{}\"", symbol));
    }

    [[noreturn]] void refuse(std::string_view expected) const
    {
        const std::string found = m_at < m_text.size() ? fmt::format("\"{}\"", m_text.substr(m_at, 12)) : "the end";
        fail("found {} at column {}, expected {}", found, m_at + 1, expected);
    }

    std::string_view m_text;
    std::size_t m_at = 0;
    int m_depth = 0;
};

} // namespace

Expression parseExpression(std::string_view text)
{
    require(text.size() <= longestExpression, "the expression has {} characters, expected at most {}", text.size(),
            longestExpression);
    return Parser(text).whole();
}

Expression parseTemplate(std::string_view text)
{
    Expression parts{.kind = Kind::List};
    while (true) {
        const std::size_t open = text.find('{');
        parts.operands.push_back(literal(std::string(text.substr(0, open))));
        if (open == std::string_view::npos)
            return parts;
        const std::size_t close = text.find('}', open);
        require(close != std::string_view::npos, "a \"{{\" is never closed");
        parts.operands.push_back(parseExpression(text.substr(open + 1, close - open - 1)));
        text.remove_prefix(close + 1);
    }
}

} // namespace layerscope::rules
