#include "model/files/csv.h"

#include "model/base/encoding.h"
#include "model/base/error.h"
#include "model/base/text.h"

#include <csv.h>

#include <algorithm>

namespace layerscope {
namespace {

using Cells = std::vector<std::string>;

std::string replaced(std::string text, std::string_view from, std::string_view to)
{
    std::string result;
    std::size_t done = 0;
    for (std::size_t at = text.find(from); at != std::string::npos; at = text.find(from, done)) {
        result.append(text, done, at - done).append(to);
        done = at + from.size();
    }
    return done == 0 ? std::move(text) : result.append(text, done);
}

/// The last line is data, where the first may be a title with any punctuation.
char separatorOf(std::string_view lastLine, CsvReading reading)
{
    for (const char separator : {';', '\t', '|'}) {
        if (lastLine.find(separator) != std::string_view::npos)
            return separator;
    }
    return !reading.hasDecimalCommas && lastLine.find(',') != std::string_view::npos ? ',' : ' ';
}

std::optional<double> numberIn(std::string cell)
{
    std::ranges::replace(cell, ',', '.');
    return parseNumber(cell);
}

bool isHeading(const Cells& cells)
{
    const auto words = std::ranges::count_if(cells, [](const std::string& cell) { return !numberIn(cell); });
    return 2 * words >= std::ssize(cells);
}

/// pandas heads unnamed columns with their numbers, and leaves the heading of its index column empty.
bool isColumnNumbers(const Cells& cells, std::span<const TextLine> below)
{
    const std::size_t first = cells.front().empty() ? 1 : 0;
    for (std::size_t column = first; column < cells.size(); ++column) {
        if (cells[column] != std::to_string(column - first))
            return false;
    }
    // One column of numbers may well start with 0, but pandas would write "0.0" among floats.
    return cells.size() > 1 ||
           std::ranges::all_of(below, [](const TextLine& line) { return !parseInteger(line.text); });
}

class TableBuilder {
public:
    void add(const TextLine& line, const Cells& cells, std::size_t firstColumn)
    {
        const auto width = static_cast<std::int64_t>(cells.size() - std::min(firstColumn, cells.size()));
        m_columns = m_rows++ == 0 ? width : m_columns;
        require(width == m_columns, "line {} has {} values, but the lines before it have {}", line.number, width,
                m_columns);
        for (std::size_t column = firstColumn; column < cells.size(); ++column) {
            const std::string& cell = cells[column];
            const std::optional<double> number = numberIn(cell);
            if (!number)
                fail("line {}, column {}: \"{}\" is not a plain number", line.number, column + 1,
                     printable(cell.substr(0, 40)));
            m_hasCommas |= cell.find(',') != std::string::npos;
            m_hasPoints |= cell.find('.') != std::string::npos;
            if (m_hasCommas && m_hasPoints)
                fail("line {}: \"{}\" is ambiguous, as the file has both decimal points and commas; save it without "
                     "thousands separators",
                     line.number, printable(cell));
            m_numbers.push_back(*number);
        }
    }

    bool hasDecimalCommas() const { return m_hasCommas; }
    Tensor numbers() const { return Tensor::of<double>({m_rows, m_columns}, m_numbers); }

private:
    std::vector<double> m_numbers;
    std::int64_t m_rows = 0;
    std::int64_t m_columns = 0;
    bool m_hasCommas = false;
    bool m_hasPoints = false;
};

} // namespace

std::string withUnixLines(std::string_view bytes)
{
    return replaced(replaced(decodeText(bytes), "\r\n", "\n"), "\r", "\n");
}

std::vector<TextLine> contentLines(std::string_view text)
{
    std::vector<TextLine> lines;
    std::size_t number = 0;
    for (const std::string_view line : split(text, '\n')) {
        ++number;
        const bool isComment = trimmed(line).starts_with("# ") || trimmed(line) == "#";
        if (line.find_first_not_of(" \t,;|\"") != std::string_view::npos && !isComment)
            lines.push_back({number, line});
    }
    return lines;
}

Cells csvCells(std::string_view line, char separator)
{
    Cells cells;
    const auto addCell = [](void* text, std::size_t size, void* target) {
        static_cast<Cells*>(target)->emplace_back(trimmed({static_cast<const char*>(text), size}));
    };
    csv_parser parser{};
    csv_init(&parser, 0);
    csv_set_delim(&parser, separator);
    csv_parse(&parser, line.data(), line.size(), addCell, nullptr, &cells);
    csv_fini(&parser, addCell, nullptr, &cells);
    csv_free(&parser);
    if (separator == ' ')
        std::erase(cells, "");
    while (!cells.empty() && cells.back().empty())
        cells.pop_back();
    return cells;
}

CsvTable parseCsv(std::string_view bytes, CsvReading reading)
{
    const std::string text = replaced(replaced(withUnixLines(bytes), "\u2212", "-"), "\u00A0", " ");
    const std::vector<TextLine> lines = contentLines(text);
    require(!lines.empty(), "the file is empty");
    const char separator = separatorOf(lines.back().text, reading);

    std::size_t first = 0;
    std::size_t firstColumn = 0;
    bool isNumbered = false;
    bool hasNames = false;
    for (; first + 1 < lines.size() && !isNumbered; ++first) {
        const Cells cells = csvCells(lines[first].text, separator);
        if (cells.empty())
            continue;
        const bool mayBeHeader = (reading.mayNumberColumns && !hasNames) || cells.front().empty();
        isNumbered = mayBeHeader && isColumnNumbers(cells, std::span(lines).subspan(first + 1));
        if (!isHeading(cells) && !isNumbered)
            break;
        firstColumn = cells.front().empty() ? 1 : 0;
        hasNames = cells.size() == csvCells(lines.back().text, separator).size();
    }

    TableBuilder builder;
    for (const TextLine& line : std::span(lines).subspan(first))
        builder.add(line, csvCells(line.text, separator), firstColumn);
    CsvTable table{builder.numbers()};
    if (first > 0)
        table.notes.push_back(fmt::format("the numbers start on line {}", lines[first].number));
    if (firstColumn > 0)
        table.notes.emplace_back("the first column has no heading and is left out as an index");
    if (builder.hasDecimalCommas())
        table.notes.emplace_back("commas are decimal marks");
    return table;
}

} // namespace layerscope
