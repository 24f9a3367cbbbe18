#include "engine/kernels/elementwise/scalar_math.h"

#include "model/base/error.h"

#include <numeric>

namespace layerscope {
namespace {

/// Signed overflow is undefined, so integers are added and multiplied without their sign.
template <class T>
using Wrapping = std::conditional_t<std::is_integral_v<T>, std::uint64_t, T>;

constexpr auto sum = []<class T>(T a, T b) { return T(Wrapping<T>(a) + Wrapping<T>(b)); };
constexpr auto difference = []<class T>(T a, T b) { return T(Wrapping<T>(a) - Wrapping<T>(b)); };
constexpr auto product = []<class T>(T a, T b) { return T(Wrapping<T>(a) * Wrapping<T>(b)); };

template <class T>
bool isNegative(T value)
{
    if constexpr (std::is_signed_v<T>)
        return value < 0;
    else
        return false;
}

constexpr auto quotient = []<class T>(T a, T b) -> T {
    if constexpr (std::is_integral_v<T>) {
        require(b != 0, "it divides the integer {} by zero, expected a divisor that is not 0", a);
        if (isNegative(b) && b == T(-1))
            return difference(T(0), a);
    }
    return a / b;
};

constexpr auto rest = []<class T>(T a, T b) -> T {
    if constexpr (std::is_integral_v<T>)
        return difference(a, product(quotient(a, b), b));
    else
        return std::fmod(a, b);
};

/// Whether truncating a / b went up, where flooring goes down.
template <class T>
bool truncatesUp(T a, T b)
{
    return rest(a, b) != 0 && isNegative(a) != isNegative(b);
}

constexpr auto flooredQuotient = []<class T>(T a, T b) -> T {
    if constexpr (std::is_integral_v<T>)
        return quotient(a, b) - (truncatesUp(a, b) ? 1 : 0);
    else
        return std::floor(a / b);
};

constexpr auto raised = []<class T>(T base, T exponent) -> T {
    if constexpr (std::is_integral_v<T>) {
        if (isNegative(exponent))
            base = quotient(T(1), base);
        T result = 1;
        for (; exponent != 0; exponent /= 2, base = product(base, base))
            result = exponent % 2 != 0 ? product(result, base) : result;
        return result;
    } else {
        return std::pow(base, exponent);
    }
};

template <class T>
bool shiftsAllOut(T count)
{
    return static_cast<std::uint64_t>(count) >= 64;
}

template <class Generic>
constexpr BinaryFunction onNumbers(Generic function, std::optional<FastBinary> fast = {}) noexcept
{
    return {function, function, function, function, fast};
}

template <class Generic>
constexpr BinaryFunction onIntegers(Generic function) noexcept
{
    return {.onSigned = function, .onUnsigned = function};
}

} // namespace

namespace binary {

constexpr BinaryFunction add = onNumbers(sum, FastBinary::Add);
constexpr BinaryFunction subtract = onNumbers(difference, FastBinary::Subtract);
constexpr BinaryFunction multiply = onNumbers(product, FastBinary::Multiply);
constexpr BinaryFunction divide = onNumbers(quotient, FastBinary::Divide);
constexpr BinaryFunction floorDivide = onNumbers(flooredQuotient);
constexpr BinaryFunction remainder = onNumbers(rest);
constexpr BinaryFunction floorModulo =
    onNumbers([]<class T>(T a, T b) -> T { return rest(a, b) + (truncatesUp(a, b) ? b : 0); });
constexpr BinaryFunction squaredDifference =
    onNumbers([]<class T>(T a, T b) { return product(difference(a, b), difference(a, b)); });
constexpr BinaryFunction power = onNumbers(raised);
constexpr BinaryFunction arcTangent{[](float y, float x) { return std::atan2(y, x); },
                                    [](double y, double x) { return std::atan2(y, x); }};
constexpr BinaryFunction prelu =
    onNumbers([]<class T>(T x, T slope) { return isNegative(x) ? product(x, slope) : x; }, FastBinary::Prelu);

constexpr BinaryFunction maximum =
    onNumbers([]<class T>(T a, T b) { return a < b || std::isnan(b) ? b : a; }, FastBinary::Maximum);
constexpr BinaryFunction minimum =
    onNumbers([]<class T>(T a, T b) { return b < a || std::isnan(b) ? b : a; }, FastBinary::Minimum);

constexpr BinaryFunction equal = onNumbers([]<class T>(T a, T b) { return T(a == b); }, FastBinary::Equal);
constexpr BinaryFunction notEqual = onNumbers([]<class T>(T a, T b) { return T(a != b); });
constexpr BinaryFunction less = onNumbers([]<class T>(T a, T b) { return T(a < b); }, FastBinary::Less);
constexpr BinaryFunction lessOrEqual = onNumbers([]<class T>(T a, T b) { return T(a <= b); });
constexpr BinaryFunction greater = onNumbers([]<class T>(T a, T b) { return T(a > b); }, FastBinary::Greater);
constexpr BinaryFunction greaterOrEqual = onNumbers([]<class T>(T a, T b) { return T(a >= b); });

constexpr BinaryFunction bitAnd = onIntegers([]<class T>(T a, T b) -> T { return a & b; });
constexpr BinaryFunction bitOr = onIntegers([]<class T>(T a, T b) -> T { return a | b; });
constexpr BinaryFunction bitXor = onIntegers([]<class T>(T a, T b) -> T { return a ^ b; });
constexpr BinaryFunction shiftLeft = onIntegers([]<class T>(T a, T b) -> T { return shiftsAllOut(b) ? 0 : a << b; });
constexpr BinaryFunction shiftRight =
    onIntegers([]<class T>(T a, T b) -> T { return shiftsAllOut(b) ? a >> 63 >> 1 : a >> b; });

} // namespace binary

RowMoments standardize(std::span<const double> row, Standardization how, std::span<double> result)
{
    const auto length = static_cast<double>(row.size());
    const double mean = how.centres ? std::accumulate(row.begin(), row.end(), 0.0) / length : 0;
    double squares = 0;
    for (const double value : row)
        squares += (value - mean) * (value - mean);
    const double inverseDeviation = 1 / std::sqrt(squares / length + how.epsilon);
    for (std::size_t i = 0; i < row.size(); ++i)
        result[i] = (row[i] - mean) * inverseDeviation;
    return {mean, inverseDeviation};
}

void softmax(std::span<const double> row, float beta, bool logarithmic, std::span<double> result)
{
    const double peak = std::ranges::max(row);
    double total = 0;
    for (std::size_t i = 0; i < row.size(); ++i) {
        result[i] = (row[i] - peak) * beta;
        total += std::exp(result[i]);
    }
    for (double& value : result)
        value = logarithmic ? value - std::log(total) : std::exp(value) / total;
}

} // namespace layerscope
