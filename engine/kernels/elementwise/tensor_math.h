#pragma once

#include "engine/kernels/elementwise/scalar_math.h"
#include "engine/kernels/movement/blocks.h"
#include "model/tensor/convert.h"

/// Arithmetic on whole tensors of any numeric type. It works on the stored numbers, broadcasts, and picks the fast
/// kernel where there is one. Results have the first argument's type and no quantization.
namespace layerscope {

/// Float32, Float64, Int64 or UInt64: the type that arithmetic on `type` is done in.
ElementType workingType(ElementType type);

/// Calls `visit(T{})` with the C++ type of `workingType(type)`.
template <class Visitor>
decltype(auto) visitWorkingType(ElementType type, Visitor visit)
{
    switch (workingType(type)) {
    case ElementType::Float32: return visit(float{});
    case ElementType::Float64: return visit(double{});
    case ElementType::Int64: return visit(std::int64_t{});
    default: return visit(std::uint64_t{});
    }
}

/// Throws unless the function is defined for the type.
void requireDefined(const BinaryFunction& function, ElementType type);

/// In the working type of `a`, which `b` is converted to.
Tensor combineWide(const BinaryFunction& function, const Tensor& a, const Tensor& b, Workers workers);
Tensor combine(const BinaryFunction& function, const Tensor& a, const Tensor& b, Workers workers);
/// values × scale + shift. The shift may have no value.
Tensor scaledAndShifted(const Tensor& values, const Tensor& scale, const Tensor& shift, Workers workers);

using RealFunction = std::function<double(double)>;

Tensor mapReals(const RealFunction& function, const Tensor& values, Workers workers);
Tensor mapCurve(Curve curve, const Tensor& values, Workers workers);
/// Each limit has one element. Counts what it clips. NaN stays; where the limits cross, `highest` holds.
Tensor clamped(const Tensor& values, const Tensor& lowest, const Tensor& highest, Workers workers);

/// `a` where the condition holds, else `b`. These two may have any one type.
Tensor selected(const Tensor& condition, const Tensor& a, const Tensor& b, Workers workers);

/// The largest or smallest value of a type, which for floats is infinite. It has the type's working type.
Tensor extremeOf(ElementType type, bool highest);

/// A function to run along rows, and the value that it starts from.
struct RowFold {
    enum class Start : std::uint8_t { Zero, One, Lowest, Highest };

    const BinaryFunction* function;
    Start start;

    /// In the working type.
    Tensor startFor(ElementType type) const;
};

namespace folds {

inline constexpr RowFold sum{&binary::add, RowFold::Start::Zero};
inline constexpr RowFold product{&binary::multiply, RowFold::Start::One};
inline constexpr RowFold maximum{&binary::maximum, RowFold::Start::Lowest};
inline constexpr RowFold minimum{&binary::minimum, RowFold::Start::Highest};

} // namespace folds

/// These two keep the reduced axes, with size 1. The mean of integers is cut toward zero.
Tensor reduce(const RowFold& fold, const Tensor& values, const RowLayout& rows, Workers workers);
Tensor meanOf(const Tensor& values, const RowLayout& rows, Workers workers);

/// Of beta × values along the rows. `logarithmic` gives the logarithm of each probability.
Tensor softmaxOf(const Tensor& values, const RowLayout& rows, float beta, bool logarithmic, Workers workers);

} // namespace layerscope
