#pragma once

#include "model/tensor/tensor.h"

#include <string>
#include <string_view>
#include <vector>

namespace layerscope {

/// A line such as "0,5" is two numbers or one, and only the caller knows how many it needs.
enum class LoneComma : std::uint8_t { Separator, DecimalMark };

struct CsvTable {
    /// Float64, rows × columns.
    Tensor numbers;
    /// What was left out or read in a special way.
    std::vector<std::string> notes;
};

/// Numbers between commas, semicolons, tabs, bars or spaces. Title and header rows, comments and empty rows are passed
/// over. Throws, with the line and the value, for anything else that is not a number.
CsvTable parseCsv(std::string_view bytes, LoneComma comma = LoneComma::Separator);

/// One class a line. Lines that all start with a number, such as "3 dog", are placed by it.
std::vector<std::string> parseLabels(std::string_view bytes);

} // namespace layerscope
