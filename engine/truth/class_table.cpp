#include "engine/truth/class_names.h"
#include "engine/truth/input_matching.h"
#include "engine/truth/readers.h"
#include "model/base/error.h"
#include "model/base/text.h"
#include "model/files/csv.h"

#include <fmt/format.h>

#include <algorithm>

namespace layerscope {
namespace {

using Cells = std::vector<std::string>;
/// Each has a cell for every line.
using Columns = std::vector<Cells>;

/// Names and labels may both hold spaces, so a line without another separator can be cut in several ways.
enum class Gaps : std::uint8_t { All, First, Last, AfterExtension };

struct Splitting {
    char separator;
    Gaps gaps = Gaps::All;
};

constexpr Splitting splittings[] = {
    {','}, {';'}, {'\t'}, {'|'}, {':'}, {' ', Gaps::First}, {' ', Gaps::Last}, {' ', Gaps::AfterExtension}, {' '}};

Cells cellsOf(std::string_view line, Splitting splitting)
{
    line = splitting.separator == ' ' ? trimmed(line) : line;
    if (splitting.gaps != Gaps::All) {
        const std::size_t from = splitting.gaps == Gaps::First ? 0 : line.find('.');
        const std::size_t gap =
            splitting.gaps == Gaps::Last ? line.find_last_of(" \t") : line.find_first_of(" \t", from);
        return {std::string(trimmed(line.substr(0, gap))),
                std::string(trimmed(line.substr(std::min(gap, line.size()))))};
    }
    Cells cells = csvCells(line, splitting.separator);
    // The name of a row, "x.npy, row 3", is seldom quoted.
    for (std::size_t cell = 1; splitting.separator == ',' && cell < cells.size(); ++cell) {
        if (cells[cell].starts_with("row ") && parseInteger(cells[cell].substr(4))) {
            cells[cell - 1] += ", " + cells[cell];
            cells.erase(cells.begin() + static_cast<std::ptrdiff_t>(cell));
        }
    }
    return cells;
}

Columns columnsOf(const std::vector<TextLine>& lines, Splitting splitting)
{
    constexpr std::size_t mostColumns = 32;
    Columns columns;
    for (std::size_t row = 0; row < lines.size(); ++row) {
        Cells cells = cellsOf(lines[row].text, splitting);
        for (std::size_t column = 0; column < std::min(cells.size(), mostColumns); ++column) {
            if (column == columns.size())
                columns.emplace_back(lines.size());
            columns[column][row] = std::move(cells[column]);
        }
    }
    return columns;
}

bool headsClasses(std::string heading)
{
    constexpr std::string_view words[] = {"class",  "classes",  "classid", "classname", "label",
                                          "labels", "category", "target",  "truth",     "y"};
    heading = lowercase(heading);
    std::ranges::replace_if(heading, [](char letter) { return letter == '_' || letter == '-'; }, ' ');
    const std::vector<std::string_view> own = split(heading, ' ');
    return std::ranges::find_first_of(words, own) != std::end(words) && !heading.starts_with("pred");
}

/// Which column holds what is told by what its cells match, so titles, headers and other columns do no harm.
class ClassTable {
public:
    ClassTable(TruthReading& reading, std::vector<TextLine> lines)
        : m_reading(reading), m_labels(reading.task), m_lines(std::move(lines))
    {
    }

    Cells classes()
    {
        const InputMatcher matcher(m_reading.inputs);
        std::size_t strongest = 0;
        for (const Splitting splitting : splittings) {
            const Columns columns = columnsOf(m_lines, splitting);
            for (std::size_t column = 0; column < columns.size() && hasTwoFilled(columns); ++column) {
                if (const std::size_t strength = matcher.find(columns[column]).strength; strength > strongest) {
                    strongest = strength;
                    m_columns = columns;
                    m_fileColumn = column;
                }
            }
        }
        if (strongest == 0)
            return classesInOrder();
        m_rows = matcher.match(m_columns[m_fileColumn]);
        return cellsOfInputs(m_columns[classColumn()]);
    }

private:
    static bool hasTwoFilled(const Columns& columns)
    {
        return std::ranges::count_if(columns, [](const Cells& cells) {
                   return 2 * std::ranges::count(cells, "") <= std::ssize(cells);
               }) > 1;
    }

    int classIn(const std::string& cell) const
    {
        const std::int64_t number = wholeNumberIn(cell).value_or(noIndex);
        const int named = m_labels.find(cell);
        return named == noIndex && hasClass(m_reading.task, number) ? static_cast<int>(number) : named;
    }

    /// A list of classes alone.
    Cells classesInOrder()
    {
        const InputSet& inputs = m_reading.inputs;
        Cells all;
        for (const TextLine& line : m_lines)
            all.emplace_back(trimmed(line.text));
        if (headsClasses(all.front()) && classIn(all.front()) == noIndex)
            all.erase(all.begin());
        const auto known =
            std::ranges::count_if(all, [&](const std::string& cell) { return classIn(cell) != noIndex; });
        require(
            2 * known > std::ssize(all),
            "it is no table of file and class for these inputs: line {} is \"{}\", where they are named like \"{}\"",
            m_lines.back().number, printable(m_lines.back().text.substr(0, 100)), printable(inputs.names.front()));
        const std::size_t count = inputs.names.size() + inputs.unreadable.size();
        require(all.size() == count, "it names no files, and lists {} classes for {}", all.size(),
                plural(static_cast<std::int64_t>(count), "input"));
        m_reading.noteOrder();
        Cells own;
        for (const std::size_t position : positionsAmongAllFiles(inputs))
            own.push_back(all[position]);
        return own;
    }

    /// For each input that is named.
    std::vector<int> classesIn(const Cells& column) const
    {
        std::vector<int> classes;
        for (const std::vector<std::size_t>& rows : m_rows) {
            if (!rows.empty())
                classes.push_back(classIn(column[rows.front()]));
        }
        return classes;
    }

    /// 0, 1, 2 and so on, as the index that pandas writes.
    static bool countsRows(const Cells& column)
    {
        std::vector<std::int64_t> numbers;
        for (const std::string& cell : column) {
            if (const auto number = wholeNumberIn(cell))
                numbers.push_back(*number);
        }
        return numbers.size() > 2 && numbers.front() <= 1 &&
               std::ranges::adjacent_find(numbers, [](auto one, auto next) { return next != one + 1; }) ==
                   numbers.end();
    }

    std::size_t classColumn() const
    {
        constexpr std::size_t mostLinesAboveHeader = 8;
        std::size_t firstRow = mostLinesAboveHeader;
        for (const std::vector<std::size_t>& rows : m_rows)
            firstRow = std::min(firstRow, rows.empty() ? firstRow : rows.front());
        const auto meritOf = [&](std::size_t column) {
            const Cells& cells = m_columns[column];
            const std::vector<int> classes = classesIn(cells);
            const auto known = std::ssize(classes) - std::ranges::count(classes, noIndex);
            const bool isHeaded = std::ranges::any_of(std::span(cells).first(firstRow), headsClasses);
            return std::tuple(column != m_fileColumn, isHeaded, !countsRows(cells) && known > 0, known,
                              -std::ranges::count(cells, ""));
        };
        std::size_t best = 0;
        for (std::size_t column = 1; column < m_columns.size(); ++column)
            best = meritOf(column) > meritOf(best) ? column : best;
        for (std::size_t column = best + 1; column < m_columns.size(); ++column) {
            require(meritOf(column) != meritOf(best) || classesIn(m_columns[column]) == classesIn(m_columns[best]),
                    "both column {} and column {} may hold the classes; head only the right one \"class\"", best + 1,
                    column + 1);
        }
        return best;
    }

    Cells cellsOfInputs(const Cells& column) const
    {
        Cells cells;
        for (const std::vector<std::size_t>& rows : m_rows) {
            const std::string first = rows.empty() ? "" : column[rows.front()];
            for (const std::size_t row : rows) {
                require(column[row] == first || (classIn(first) != noIndex && classIn(first) == classIn(column[row])),
                        "{} is \"{}\" on line {}, but \"{}\" on line {}",
                        printable(m_reading.inputs.names[cells.size()]), printable(first), m_lines[rows.front()].number,
                        printable(column[row]), m_lines[row].number);
            }
            cells.push_back(first);
        }
        return cells;
    }

    TruthReading& m_reading;
    ClassNames m_labels;
    std::vector<TextLine> m_lines;
    Columns m_columns;
    std::size_t m_fileColumn = 0;
    /// The rows that name each input.
    std::vector<std::vector<std::size_t>> m_rows;
};

} // namespace

std::vector<std::string> classesInTable(TruthReading& reading)
{
    const std::string text = withUnixLines(readFile(reading.path));
    std::vector<TextLine> lines = contentLines(text);
    require(!lines.empty(), "the file is empty");
    require(text.find('\0') == std::string::npos, "it is no text file; save the table as CSV");
    return ClassTable(reading, std::move(lines)).classes();
}

} // namespace layerscope
