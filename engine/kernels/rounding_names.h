#pragma once

#include "engine/kernels/arithmetic.h"

#include <array>
#include <cstddef>
#include <string_view>

namespace layerscope {

struct RoundingName {
    Rounding rounding = Rounding::Double;
    /// The value of `--rounding`.
    std::string_view key;
    std::string_view title;
    std::string_view example;
};

/// In the order of `Rounding`.
inline constexpr std::array<RoundingName, 3> roundingNames{
    {{Rounding::Double, "double", "double rounding", "as in TensorFlow Lite 2.19's reference kernels"},
     {Rounding::Single, "single", "single rounding", "as in XNNPACK"},
     {Rounding::LiteRt, "litert", "LiteRT's rounding", "which is single in dense layers and double elsewhere"}}};

inline const RoundingName& namesOf(Rounding rounding)
{
    return roundingNames[static_cast<std::size_t>(rounding)];
}

} // namespace layerscope
