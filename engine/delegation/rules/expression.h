#pragma once

#include "model/graph/model.h"

#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

/// The expressions of a target profile, as docs/profiles.md describes them.
namespace layerscope::rules {

/// One of a node's tensors.
struct Operand {
    int tensor = noIndex;
    bool isOutput = false;
    int position = 0;

    bool operator==(const Operand&) const = default;
};

/// A number of which only the limits are known, such as an open dimension or what is computed from one.
struct Bounds {
    double lowest = 0;
    double highest = 0;

    bool operator==(const Bounds&) const = default;
};

using Item = std::variant<double, std::string, Operand, Bounds>;
/// Every value is a list. An empty one stands for what is absent or unknown.
using Value = std::vector<Item>;

/// The node that an expression is about.
struct Subject {
    const Graph& graph;
    const Node& node;
    /// By tensor: whether the target sees it as a constant.
    const std::vector<bool>& isConstant;
    /// The value of `it`.
    Value current;
};

struct Expression {
    enum class Kind : std::uint8_t { Literal, Name, Attribute, Property, Function, List, Index, Slice, Operator };

    Kind kind = Kind::Literal;
    /// Of the name, attribute, property, function or operator.
    std::string word;
    Value literal;
    std::vector<Expression> operands;
};

/// Throws an error with the column and the cause.
Expression parseExpression(std::string_view text);
/// Text with expressions in braces, as a list of the parts.
Expression parseTemplate(std::string_view text);

bool isName(std::string_view word);
bool isProperty(std::string_view word);
/// How many arguments a function takes; nothing if there is no such function.
std::optional<std::size_t> argumentCount(std::string_view function);

/// Throws if an item is of the wrong kind, such as text in a sum.
Value evaluate(const Expression& expression, const Subject& subject);
/// Whether every item is true; nothing if there are none, or if that depends on an open dimension.
std::optional<bool> truthOf(const Value& value);
std::string fillTemplate(const Expression& parts, const Subject& subject);

} // namespace layerscope::rules
