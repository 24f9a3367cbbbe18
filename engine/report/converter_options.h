#pragma once

#include "engine/diagnose/mixed_precision.h"

namespace layerscope {

/// The choice as a converter's option.
struct ConverterOption {
    /// The option's name, which is also its key in JSON.
    std::string_view name;
    std::string_view converter;
    std::vector<std::string> values;
    /// A line of Python to paste.
    std::string code;
    /// What it is predicted to gain and to cost, a sentence on each line.
    std::vector<std::string> effects;
    /// It names some layer, for a converter that takes this model.
    bool applies = true;
};

std::vector<ConverterOption> converterOptions(const MixedPrecision& choice);

} // namespace layerscope
