#pragma once

#include "model/tensor/tensor.h"

#include <cstdint>
#include <string>

namespace layerscope {

/// A tensor's values as a text has them, before they are held against the tensor.
struct WrittenValues {
    enum class Form : std::uint8_t {
        /// Of the type that the text states.
        Typed,
        /// Float64, since the text states no type.
        Numbers,
        /// UInt8: the tensor's memory.
        Bytes,
    };

    /// Empty if the text gives none.
    std::string name;
    Form form = Form::Numbers;
    /// Flat, or in the rows that the text has.
    Tensor values;
    /// The one that a message about their count names, counted from 1.
    std::size_t line = 0;
    /// "the hex dump"
    std::string description;
    /// Why they cannot be used, with the line. Other values in the same text may be sound.
    std::string problem;
};

} // namespace layerscope
