#pragma once

#include "model/tensor/tensor.h"

#include <string>
#include <string_view>
#include <vector>

namespace layerscope {

/// Where a table can be read in two ways, only the caller knows how many numbers it needs.
struct CsvReading {
    /// A first row of "0,1,2" is the header that pandas writes for columns without names.
    bool mayNumberColumns = true;
    /// A line such as "0,5" is one number, not two.
    bool hasDecimalCommas = false;
};

struct CsvTable {
    /// Float64, rows × columns.
    Tensor numbers;
    /// What was left out or read in a special way.
    std::vector<std::string> notes;
};

/// Numbers between commas, semicolons, tabs, bars or spaces. Title and header rows, comments and empty rows are passed
/// over. Throws, with the line and the value, for anything else that is not a number.
CsvTable parseCsv(std::string_view bytes, CsvReading reading = {});

/// A text file as UTF-8, with "\n" at the end of each line.
std::string withUnixLines(std::string_view bytes);

struct TextLine {
    std::size_t number = 0;
    std::string_view text;
};

/// All but comments and empty rows.
std::vector<TextLine> contentLines(std::string_view text);

/// Trimmed and unquoted, without the empty ones at the end.
std::vector<std::string> csvCells(std::string_view line, char separator);

} // namespace layerscope
