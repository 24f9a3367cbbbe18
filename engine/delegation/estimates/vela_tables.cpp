#include "engine/delegation/estimates/vela_tables.h"

#include "engine/delegation/evidence/record.h"
#include "model/base/text.h"
#include "model/files/csv.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <span>

namespace layerscope::vela {
namespace {

using Cells = std::vector<std::string>;
using evidence::Lines;

constexpr double bytesPerKiB = 1024;
constexpr double largestFigure = 1e14;
constexpr std::string_view secondHeading = "NNG Operator";

double figureIn(std::string_view text, std::size_t line)
{
    const std::optional<double> value = parseNumber(text);
    if (!(value >= 0 && value <= largestFigure))
        fail("line {}: found \"{}\", expected a figure", line, printable(text.substr(0, 40)));
    return *value;
}

/// A row's cells by their headings, of which Vela has changed some over time.
class Record {
public:
    Record(const Cells& headings, Cells cells, std::size_t line)
        : m_headings(headings), m_cells(std::move(cells)), m_line(line)
    {
        if (m_cells.size() < headings.size())
            fail("line {}: found {}, expected {}", line, plural(std::ssize(m_cells), "column"), headings.size());
    }

    /// Of the first heading that starts so; empty if there is none.
    std::string text(std::string_view start) const
    {
        const auto found = std::ranges::find_if(m_headings, [&](const auto& each) { return each.starts_with(start); });
        return found == m_headings.end() ? "" : m_cells[found - m_headings.begin()];
    }

    std::optional<double> figure(std::string_view start, double unit = 1) const
    {
        const std::string cell = text(start);
        return cell.empty() ? std::nullopt : std::optional(figureIn(cell, m_line) * unit);
    }

    /// The name comes last, and may hold the separator.
    Row row(std::string_view separator) const
    {
        const std::string target = text("Target");
        const double cycles = figure("Op Cycles").value_or(0);
        return {m_cells.front(),
                fmt::to_string(fmt::join(std::span(m_cells).subspan(m_headings.size() - 1), separator)),
                target.empty() ? std::nullopt : std::optional(target == "CPU"),
                {cycles, figure("Staging Usage").value_or(figure("SRAM Usage").value_or(0)),
                 cycles * figure("Util%").value_or(0) / 100}};
    }

private:
    const Cells& m_headings;
    Cells m_cells;
    std::size_t m_line;
};

void addSummary(const Lines& lines, Tables& tables)
{
    require(lines.size() > 1, "the summary is cut off after its headings");
    const Cells headings = csvCells(lines[0], ',');
    const Record record(headings, csvCells(lines[1], ','), 2);
    CompilerEstimates& totals = tables.totals;
    tables.network = record.text("network");
    totals.setup = fmt::format("{}, {}", record.text("accelerator_configuration"), record.text("memory_mode"));
    totals.sramBytes = record.figure("sram_memory_used", bytesPerKiB);
    totals.dramBytes = record.figure("dram_memory_used", bytesPerKiB);
    totals.flashBytes = record.figure("on_chip_flash_memory_used", bytesPerKiB).value_or(0) +
                        record.figure("off_chip_flash_memory_used", bytesPerKiB).value_or(0);
    totals.cycles = record.figure("cycles_total");
    totals.cyclesPerSecond = record.figure("core_clock");
}

void addLayerTable(const Lines& lines, Tables& tables)
{
    const Cells headings = csvCells(lines[0], ',');
    for (std::size_t index = 1; index < lines.size(); ++index) {
        if (lines[index].empty() || lines[index] == lines[0])
            continue;
        Cells cells = csvCells(lines[index], ',');
        // A tensor without a name leaves the last cell empty.
        if (lines[index].ends_with(','))
            cells.emplace_back();
        tables.rows.push_back(Record(headings, std::move(cells), index + 1).row(","));
    }
}

Cells wordsOf(std::string_view text)
{
    Cells words;
    for (const std::string_view word : split(text, ' ')) {
        if (!word.empty())
            words.emplace_back(word);
    }
    return words;
}

/// A table in a log has headings, a rule under each, and rows up to an empty line. All may follow a timestamp. Gives
/// the index of its last line.
std::size_t addPrintedTable(const Lines& lines, std::size_t top, Tables& tables)
{
    const std::string& rule = lines[top + 1];
    const std::size_t margin = rule.find("-----");
    Cells headings;
    for (std::size_t start = margin; start < std::min(rule.size(), lines[top].size());) {
        const std::size_t end = std::min(rule.find(' ', start), rule.size());
        headings.emplace_back(trimmed(std::string_view(lines[top]).substr(start, end - start)));
        start = end + 1;
    }
    std::size_t index = top + 2;
    for (; !headings.empty() && index < lines.size() && lines[index].size() > margin && lines[index][margin] != '#';
         ++index) {
        Cells cells = wordsOf(std::string_view(lines[index]).substr(margin));
        // Warnings go to another stream, and can land anywhere.
        if (cells.empty() || cells.front().starts_with("Warning") || cells.front() == "Info:")
            break;
        if (cells.size() + 1 == headings.size())
            cells.emplace_back();
        tables.rows.push_back(Record(headings, std::move(cells), index + 1).row(" "));
    }
    return index - 1;
}

void addLogLine(const std::string& line, std::size_t number, Tables& tables)
{
    static const RE2 name(R"((Network summary for|Accelerator configuration|Memory mode) +(\S.*))");
    static const RE2 figure(
        R"((Accelerator clock|Total cycles|Total \S+ (?:Flash )?used) +([\d.]+) (?:MHz|KiB|cycles))");
    CompilerEstimates& totals = tables.totals;
    std::string key;
    std::string value;
    if (RE2::PartialMatch(line, name, &key, &value)) {
        if (key.starts_with("Network"))
            tables.network = value;
        else
            totals.setup = key.starts_with("Memory") ? fmt::format("{}, {}", totals.setup, value) : value;
    } else if (RE2::PartialMatch(line, figure, &key, &value)) {
        const double amount = figureIn(value, number);
        if (key.ends_with("clock"))
            totals.cyclesPerSecond = amount * 1e6;
        else if (key.ends_with("cycles"))
            totals.cycles = amount;
        else if (key.ends_with("Flash used"))
            totals.flashBytes = totals.flashBytes.value_or(0) + amount * bytesPerKiB;
        else if (key.ends_with("RAM used"))
            (key.ends_with("DRAM used") ? totals.dramBytes : totals.sramBytes) = amount * bytesPerKiB;
    }
}

void addLog(const Lines& lines, Tables& tables)
{
    for (std::size_t index = 0; index < lines.size(); ++index) {
        if (index + 1 < lines.size() && lines[index].find(secondHeading) != std::string::npos)
            index = addPrintedTable(lines, index, tables);
        else
            addLogLine(lines[index], index + 1, tables);
    }
}

} // namespace

bool startsSummary(std::string_view text)
{
    return text.starts_with("experiment,network,");
}

bool startsLayerTable(std::string_view text)
{
    const std::size_t comma = text.substr(0, text.find('\n')).find(',');
    return comma != std::string_view::npos && text.substr(comma + 1).starts_with(secondHeading);
}

void addTables(std::string_view bytes, Tables& tables)
{
    const Lines lines = evidence::linesOf(bytes);
    if (!lines.empty() && startsSummary(lines[0]))
        addSummary(lines, tables);
    else if (!lines.empty() && startsLayerTable(lines[0]))
        addLayerTable(lines, tables);
    else
        addLog(lines, tables);
}

} // namespace layerscope::vela
