#include "engine/delegation/rules/expression.h"

#include "model/base/error.h"
#include "model/base/text.h"
#include "model/tensor/convert.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

namespace layerscope::rules {
namespace {

using Kind = Expression::Kind;

/// Rules look at axes, sizes and paddings; weights are never loaded for them.
constexpr std::int64_t mostBytesRead = 4096;

constexpr Bounds openSize{1, 0x1p31};
constexpr Bounds eitherTruth{0, 1};
constexpr Bounds anyNumber{-0x1p100, 0x1p100};

Value single(double number)
{
    return {Item(number)};
}

Value flag(bool truth)
{
    return single(truth ? 1 : 0);
}

template <class Numbers>
Value listOf(const Numbers& numbers)
{
    Value value;
    for (const auto number : numbers)
        value.emplace_back(static_cast<double>(number));
    return value;
}

void append(Value& list, const Value& more)
{
    list.insert(list.end(), more.begin(), more.end());
}

std::string textOf(const Item& item)
{
    if (const auto* text = std::get_if<std::string>(&item))
        return *text;
    if (const auto* operand = std::get_if<Operand>(&item))
        return fmt::format("{} {}", operand->isOutput ? "output" : "input", operand->position);
    if (std::holds_alternative<Bounds>(item))
        return "?";
    const double number = std::get<double>(item);
    return number == std::floor(number) && std::abs(number) < 1e15 ? fmt::format("{:.0f}", number) : numberText(number);
}

Bounds boundsOf(const Item& item)
{
    if (const auto* number = std::get_if<double>(&item))
        return {*number, *number};
    if (!std::holds_alternative<Bounds>(item))
        fail("found \"{}\", expected a number", textOf(item));
    return std::get<Bounds>(item);
}

Item itemWithin(double lowest, double highest)
{
    return lowest < highest ? Item(Bounds{lowest, highest}) : Item(lowest);
}

bool isOpen(const Item& item)
{
    return std::holds_alternative<Bounds>(item);
}

bool mayBeZero(const Item& item)
{
    return boundsOf(item).lowest <= 0 && boundsOf(item).highest >= 0;
}

/// The operands that are not omitted; only the one at `position`, if that is given.
Value operandsOf(const Node& node, bool isOutput, std::optional<std::int64_t> position = std::nullopt)
{
    const std::vector<int>& tensors = isOutput ? node.outputs : node.inputs;
    Value value;
    for (int index = 0; index < std::ssize(tensors); ++index) {
        if (tensors[index] != noIndex && position.value_or(index) == index)
            value.emplace_back(Operand{tensors[index], isOutput, index});
    }
    return value;
}

Value activationsOf(const Subject& subject)
{
    Value value = operandsOf(subject.node, false);
    std::erase_if(value, [&](const Item& item) { return subject.isConstant[std::get<Operand>(item).tensor]; });
    append(value, operandsOf(subject.node, true));
    return value;
}

const std::map<std::string_view, Value (*)(const Subject&)>& names()
{
    static const std::map<std::string_view, Value (*)(const Subject&)> table{
        {"op", [](const Subject& subject) { return Value{subject.node.op}; }},
        {"version", [](const Subject& subject) { return single(subject.node.version); }},
        {"inputs", [](const Subject& subject) { return operandsOf(subject.node, false); }},
        {"outputs", [](const Subject& subject) { return operandsOf(subject.node, true); }},
        {"activations", activationsOf},
        {"it", [](const Subject& subject) { return subject.current; }},
    };
    return table;
}

/// The 2 of "in2".
std::optional<std::int64_t> numberAfter(std::string_view prefix, std::string_view word)
{
    return word.starts_with(prefix) ? parseInteger(word.substr(prefix.size())) : std::nullopt;
}

Value named(std::string_view word, const Subject& subject)
{
    if (const auto position = numberAfter("in", word))
        return operandsOf(subject.node, false, position);
    if (const auto position = numberAfter("out", word))
        return operandsOf(subject.node, true, position);
    return names().at(word)(subject);
}

Value attributeOf(const Node& node, std::string_view name)
{
    const AttributeValue* value = node.attributes.find(name);
    if (const auto* integer = std::get_if<std::int64_t>(value))
        return single(static_cast<double>(*integer));
    if (const auto* number = std::get_if<double>(value))
        return single(*number);
    if (const auto* text = std::get_if<std::string>(value))
        return {*text};
    if (const auto* integers = std::get_if<std::vector<std::int64_t>>(value))
        return listOf(*integers);
    if (const auto* numbers = std::get_if<std::vector<double>>(value))
        return listOf(*numbers);
    return {};
}

struct TensorView {
    const Subject& subject;
    const Operand& operand;
    const TensorInfo& info;
};

Value shapeOf(const TensorView& tensor)
{
    Value sizes = listOf(tensor.info.shape.value_or(Shape{}));
    std::ranges::replace(sizes, Item(static_cast<double>(openDimension)), Item(openSize));
    return sizes;
}

/// An open batch does not count: every target compiles for a batch of 1.
Value isFixed(const TensorView& tensor)
{
    const std::optional<Shape>& shape = tensor.info.shape;
    return flag(shape && (shape->empty() || std::count(shape->begin() + 1, shape->end(), openDimension) == 0));
}

Value valuesOf(const TensorView& tensor)
{
    if (!tensor.info.constant || tensor.info.byteSize() > mostBytesRead)
        return {};
    return attempt([&] { return listOf(toDoubles(tensor.info.constant.value())); }).value_or(Value{});
}

Value isAtEdge(const TensorView& tensor)
{
    const Graph& graph = tensor.subject.graph;
    const int index = tensor.operand.tensor;
    return flag(std::ranges::count(graph.inputs, index) + std::ranges::count(graph.outputs, index) > 0);
}

Value producerOf(const TensorView& tensor)
{
    const int producer = tensor.info.producer;
    return {producer == noIndex ? std::string() : tensor.subject.graph.nodes[producer].op};
}

Value readersOf(const TensorView& tensor)
{
    Value operators;
    for (const int reader : tensor.info.consumers)
        operators.emplace_back(tensor.subject.graph.nodes[reader].op);
    return operators;
}

Value resultsOfReaders(const TensorView& tensor)
{
    Value results;
    for (const int reader : tensor.info.consumers)
        append(results, operandsOf(tensor.subject.graph.nodes[reader], true));
    return results;
}

/// The integers that a float operand of a QDQ unit is made from, or made into.
Value codesOf(const TensorView& tensor)
{
    const std::vector<Node>& nodes = tensor.subject.graph.nodes;
    const TensorInfo& info = tensor.info;
    Operand codes = tensor.operand;
    codes.tensor = noIndex;
    if (!codes.isOutput && info.producer != noIndex && nodes[info.producer].facts.kind == OpKind::DequantizeStep)
        codes.tensor = nodes[info.producer].input(0);
    if (codes.isOutput && info.consumers.size() == 1 && nodes[info.consumers[0]].facts.kind == OpKind::QuantizeStep)
        codes.tensor = nodes[info.consumers[0]].output();
    return codes.tensor == noIndex ? Value{} : Value{codes};
}

const std::map<std::string_view, Value (*)(const TensorView&)>& properties()
{
    using View = const TensorView&;
    static const std::map<std::string_view, Value (*)(View)> table{
        {"type",
         [](View t) {
             return t.info.type == ElementType::Unknown ? Value{} : Value{std::string(nameOf(t.info.type))};
         }},
        {"shape", shapeOf},
        {"rank", [](View t) { return t.info.shape ? single(t.info.shape->size()) : Value{}; }},
        {"declared_rank", [](View t) { return single(t.info.declaredShape ? t.info.declaredShape->size() : 0); }},
        {"fixed", isFixed},
        {"open", [](View t) { return flag(!t.info.hasFixedShape()); }},
        {"constant", [](View t) { return flag(t.subject.isConstant[t.operand.tensor]); }},
        {"sparse", [](View t) { return flag(t.info.isStoredSparse); }},
        {"edge", isAtEdge},
        {"values", valuesOf},
        {"scale", [](View t) { return t.info.quantization ? listOf(t.info.quantization->scales) : Value{}; }},
        {"zero_point", [](View t) { return t.info.quantization ? listOf(t.info.quantization->zeroPoints) : Value{}; }},
        {"axis", [](View t) { return t.info.quantization ? single(t.info.quantization->axis) : Value{}; }},
        {"block_size", [](View t) { return single(t.info.quantization ? t.info.quantization->blockSize : 0); }},
        {"codes", codesOf},
        {"producer", producerOf},
        {"readers", readersOf},
        {"next", resultsOfReaders},
    };
    return table;
}

Value propertyOf(const Value& tensors, std::string_view property, const Subject& subject)
{
    Value value;
    for (const Item& item : tensors) {
        const auto* operand = std::get_if<Operand>(&item);
        if (operand == nullptr)
            fail("found \"{}\" before .{}, expected a tensor", textOf(item), property);
        append(value, properties().at(property)({subject, *operand, subject.graph.tensors[operand->tensor]}));
    }
    return value;
}

using Arithmetic = double (*)(double, double);

/// The operators on numbers, and the functions that fold a list with one.
const std::map<std::string_view, Arithmetic>& arithmetic()
{
    static const std::map<std::string_view, Arithmetic> table{
        {"+", [](double a, double b) { return a + b; }},
        {"-", [](double a, double b) { return a - b; }},
        {"*", [](double a, double b) { return a * b; }},
        {"/", [](double a, double b) { return a / b; }},
        {"%", [](double a, double b) { return a - b * std::floor(a / b); }},
        {"<", [](double a, double b) { return a < b ? 1.0 : 0.0; }},
        {"<=", [](double a, double b) { return a <= b ? 1.0 : 0.0; }},
        {">", [](double a, double b) { return a > b ? 1.0 : 0.0; }},
        {">=", [](double a, double b) { return a >= b ? 1.0 : 0.0; }},
        {"sum", [](double a, double b) { return a + b; }},
        {"product", [](double a, double b) { return a * b; }},
        {"min", [](double a, double b) { return std::min(a, b); }},
        {"max", [](double a, double b) { return std::max(a, b); }},
        {"any", [](double a, double b) { return a != 0 || b != 0 ? 1.0 : 0.0; }},
    };
    return table;
}

/// Each operator but % is monotonic, so its extremes lie where its operands have theirs.
Item computed(std::string_view symbol, const Item& left, const Item& right)
{
    const Bounds a = boundsOf(left);
    const Bounds b = boundsOf(right);
    const Arithmetic apply = arithmetic().at(symbol);
    if (!isOpen(left) && !isOpen(right))
        return apply(a.lowest, b.lowest);
    if (symbol == "%" || (symbol == "/" && mayBeZero(right)))
        return anyNumber;
    const auto [lowest, highest] = std::minmax({apply(a.lowest, b.lowest), apply(a.lowest, b.highest),
                                                apply(a.highest, b.lowest), apply(a.highest, b.highest)});
    return itemWithin(lowest, highest);
}

Item equality(const Item& left, const Item& right)
{
    const auto isNumber = [](const Item& item) { return isOpen(item) || std::holds_alternative<double>(item); };
    if (!isNumber(left) || !isNumber(right) || (!isOpen(left) && !isOpen(right)))
        return left == right ? 1.0 : 0.0;
    return mayBeZero(computed("-", left, right)) ? Item(eitherTruth) : Item(0.0);
}

Value call(std::string_view function, const std::vector<Value>& arguments)
{
    const Value& list = arguments[0];
    if (function == "count")
        return single(list.size());
    if (function == "default")
        return list.empty() ? arguments[1] : list;
    Value result;
    for (const Item& item : list) {
        if (function == "abs")
            result.push_back(computed("max", item, computed("-", 0.0, item)));
        else
            result = {result.empty() ? computed("+", 0.0, item) : computed(function, result[0], item)};
    }
    return result;
}

/// Item by item; a single item is paired with each of the other side's.
Value pairwise(std::string_view symbol, const Value& left, const Value& right)
{
    if (left.empty() || right.empty())
        return {};
    const bool testsEquality = symbol == "==" || symbol == "!=";
    if (left.size() != right.size() && left.size() != 1 && right.size() != 1)
        return testsEquality ? flag(symbol == "!=") : Value{};
    Value result;
    for (std::size_t index = 0; index < std::max(left.size(), right.size()); ++index) {
        const Item& a = left[index % left.size()];
        const Item& b = right[index % right.size()];
        if (testsEquality)
            result.push_back(symbol == "==" ? equality(a, b) : computed("-", 1.0, equality(a, b)));
        else
            result.push_back(computed(symbol, a, b));
    }
    return result;
}

Value membership(const Value& items, const Value& list)
{
    Value result;
    for (const Item& item : items) {
        Item isAmong = 0.0;
        for (const Item& entry : list)
            isAmong = computed("max", isAmong, equality(item, entry));
        result.push_back(isAmong);
    }
    return result;
}

/// Three-valued: one side can settle it even if the other is unknown.
Value logic(const Expression& expression, const Subject& subject)
{
    const std::optional<bool> left = truthOf(evaluate(expression.operands[0], subject));
    if (expression.word == "not")
        return left ? flag(!*left) : Value{};
    const bool deciding = expression.word == "or";
    if (left == deciding)
        return flag(deciding);
    const std::optional<bool> right = truthOf(evaluate(expression.operands[1], subject));
    if (right == deciding)
        return flag(deciding);
    return left && right ? flag(!deciding) : Value{};
}

/// A negative position counts from the end.
double positionIn(const Value& list, const Item& position)
{
    const double number = boundsOf(position).lowest;
    return number < 0 ? number + list.size() : number;
}

Value picked(const Value& list, const Value& positions)
{
    if (std::ranges::any_of(positions, isOpen))
        return {};
    Value result;
    for (const Item& item : positions) {
        if (const double position = positionIn(list, item); position >= 0 && position < list.size())
            result.push_back(list[static_cast<std::size_t>(position)]);
    }
    return result;
}

Value sliced(const Value& list, const Value& from, const Value& to)
{
    if (std::ranges::any_of(from, isOpen) || std::ranges::any_of(to, isOpen))
        return {};
    const double first = from.empty() ? 0 : positionIn(list, from[0]);
    const double last = to.empty() ? list.size() : positionIn(list, to[0]);
    Value result;
    for (std::size_t index = 0; index < list.size(); ++index) {
        if (index >= first && index < last)
            result.push_back(list[index]);
    }
    return result;
}

} // namespace

bool isName(std::string_view word)
{
    return names().contains(word) || numberAfter("in", word) || numberAfter("out", word);
}

bool isProperty(std::string_view word)
{
    return properties().contains(word);
}

std::optional<std::size_t> argumentCount(std::string_view function)
{
    if (function == "default")
        return 2;
    if (function == "count" || function == "abs" || arithmetic().contains(function))
        return 1;
    return std::nullopt;
}

Value evaluate(const Expression& expression, const Subject& subject)
{
    const std::string& word = expression.word;
    if (expression.kind == Kind::Operator && (word == "and" || word == "or" || word == "not"))
        return logic(expression, subject);
    std::vector<Value> operands;
    for (const Expression& operand : expression.operands)
        operands.push_back(evaluate(operand, subject));
    switch (expression.kind) {
    case Kind::Literal: return expression.literal;
    case Kind::Name: return named(word, subject);
    case Kind::Attribute: return attributeOf(subject.node, word);
    case Kind::Property: return propertyOf(operands[0], word, subject);
    case Kind::Function: return call(word, operands);
    case Kind::Index: return picked(operands[0], operands[1]);
    case Kind::Slice: return sliced(operands[0], operands[1], operands[2]);
    case Kind::Operator:
        return word == "in" ? membership(operands[0], operands[1]) : pairwise(word, operands[0], operands[1]);
    case Kind::List: break;
    }
    Value list;
    for (const Value& operand : operands)
        append(list, operand);
    return list;
}

std::optional<bool> truthOf(const Value& value)
{
    if (std::ranges::any_of(value, [](const Item& item) { return mayBeZero(item) && !isOpen(item); }))
        return false;
    return value.empty() || std::ranges::any_of(value, mayBeZero) ? std::nullopt : std::optional(true);
}

std::string fillTemplate(const Expression& parts, const Subject& subject)
{
    constexpr std::size_t mostShown = 8;
    std::string text;
    for (const Expression& part : parts.operands) {
        const Value value = evaluate(part, subject);
        std::vector<std::string> items;
        for (std::size_t index = 0; index < std::min(value.size(), mostShown + 1); ++index)
            items.push_back(index == mostShown ? "…" : textOf(value[index]));
        if (items.size() > 1)
            text += fmt::format("[{}]", fmt::join(items, ", "));
        else
            text += items.empty() ? "none" : items[0];
    }
    return text;
}

} // namespace layerscope::rules
