#include "engine/kernels/elementwise/vector_convert.h"

#include "engine/kernels/simd_targets.h"

#include <algorithm>
#include <limits>
#include <span>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/kernels/elementwise/vector_convert.cpp"
#include <hwy/foreach_target.h>

#include "engine/kernels/simd_partial.h"

HWY_BEFORE_NAMESPACE();
namespace layerscope::HWY_NAMESPACE {
namespace {

constexpr hn::ScalableTag<float> floats;
constexpr std::int64_t lanes = lanesOf<decltype(floats)>;

void integersToFloats(std::span<const std::int32_t> from, std::span<float> to)
{
    const hn::RebindToSigned<decltype(floats)> integers;
    for (std::int64_t i = 0, count = std::ssize(from); i < count; i += lanes) {
        prefetchAhead(&to[i]);
        storeUpTo(hn::ConvertTo(floats, loadUpTo(integers, &from[i], count - i)), floats, &to[i], count - i);
    }
}

// Where the processor has no float16 of its own, Highway's stand-in neither rounds nor knows infinity.
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
constexpr hn::Rebind<std::uint16_t, decltype(floats)> bits;
constexpr hn::Rebind<hwy::float16_t, decltype(floats)> halves;

void halvesToFloats(std::span<const std::uint16_t> from, std::span<float> to)
{
    for (std::int64_t i = 0, count = std::ssize(from); i < count; i += lanes) {
        const auto narrow = hn::BitCast(halves, loadUpTo(bits, &from[i], count - i));
        storeUpTo(hn::PromoteTo(floats, narrow), floats, &to[i], count - i);
    }
}

void floatsToHalves(std::span<const float> from, std::span<std::uint16_t> to)
{
    const auto plainNan = hn::Set(floats, std::numeric_limits<float>::quiet_NaN());
    for (std::int64_t i = 0, count = std::ssize(from); i < count; i += lanes) {
        prefetchAhead(&to[i]);
        const auto values = loadUpTo(floats, &from[i], count - i);
        const auto wide = hn::IfThenElse(hn::IsNaN(values), hn::CopySignToAbs(plainNan, values), values);
        storeUpTo(hn::BitCast(bits, hn::DemoteTo(halves, wide)), bits, &to[i], count - i);
    }
}
#else
void halvesToFloats(std::span<const std::uint16_t> from, std::span<float> to)
{
    std::ranges::transform(from, to.begin(),
                           [](std::uint16_t bits) { return decodeSmallFloat(ElementType::Float16, bits); });
}

void floatsToHalves(std::span<const float> from, std::span<std::uint16_t> to)
{
    std::ranges::transform(from, to.begin(), [](float value) { return encodeSmallFloat(ElementType::Float16, value); });
}
#endif

} // namespace
} // namespace layerscope::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace layerscope {

HWY_EXPORT(integersToFloats);
HWY_EXPORT(halvesToFloats);
HWY_EXPORT(floatsToHalves);

Tensor convertQuickly(const Tensor& tensor, ElementType type, Overflow overflow)
{
    using enum ElementType;
    const auto by = [&]<class From, class To>(void (*loop)(std::span<const From>, std::span<To>)) {
        Tensor result = Tensor::uninitialized({type, tensor.shape()});
        loop(tensor.values<From>(), result.writable<To>());
        return result;
    };
    if (tensor.type() == Int32 && type == Float32)
        return by(HWY_DYNAMIC_DISPATCH(integersToFloats));
    if (tensor.type() == Float16 && type == Float32)
        return by(HWY_DYNAMIC_DISPATCH(halvesToFloats));
    if (tensor.type() == Float32 && type == Float16)
        return by(HWY_DYNAMIC_DISPATCH(floatsToHalves));
    return convert(tensor, type, overflow);
}

} // namespace layerscope
#endif
