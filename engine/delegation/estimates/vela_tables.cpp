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

/// In lower case, with "_" between words.
std::string plainHeading(std::string_view heading)
{
    std::string plain = lowercase(heading);
    std::ranges::replace(plain, ' ', '_');
    return plain;
}

/// A row's cells by their headings, of which Vela has changed some over time.
class Record {
public:
    /// Vela does not quote the last cell, which is a name and may hold the separator.
    Record(const Cells& headings, Cells cells, std::size_t line, char separator)
        : m_headings(headings), m_cells(std::move(cells)), m_line(line)
    {
        if (m_cells.size() < headings.size())
            fail("line {}: found {}, expected {}", line, plural(std::ssize(m_cells), "column"), headings.size());
        for (const std::string& more : std::span(m_cells).subspan(headings.size()))
            m_cells[headings.size() - 1].append(1, separator).append(more);
    }

    /// Under the first heading that starts so; empty if there is none.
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

    Row row() const
    {
        const std::string target = text("target");
        const double cycles = figure("op_cycles").value_or(0);
        return {.op = text("original_operator") + text("tflite_operator"),
                .name = text("name"),
                .isOnCpu = target.empty() ? std::nullopt : std::optional(target == "CPU"),
                .cost = {cycles, figure("staging_usage").value_or(figure("sram_usage").value_or(0)),
                         cycles * figure("util%").value_or(0) / 100},
                .percent = figure("network%_(cycles)").value_or(figure("network%").value_or(0))};
    }

private:
    const Cells& m_headings;
    Cells m_cells;
    std::size_t m_line;
};

/// One of Vela's CSV files, perhaps as a spreadsheet has saved it again.
struct Sheet {
    Cells headings;
    char separator = ',';
    /// The heading's line, and those after it.
    std::vector<TextLine> lines;

    bool has(std::string_view heading) const { return std::ranges::count(headings, heading) > 0; }
    bool isSummary() const { return has("cycles_total") && has("sram_memory_used"); }
    bool isOfLayers() const { return has("nng_operator") && has("op_cycles") && has("name"); }

    Record record(const TextLine& line) const
    {
        Cells cells = csvCells(line.text, separator);
        if (line.text.ends_with(separator))
            cells.resize(std::max(cells.size(), headings.size()));
        return {headings, std::move(cells), line.number, separator};
    }
};

/// The text must outlive it.
std::optional<Sheet> sheetIn(std::string_view text)
{
    constexpr std::size_t mostTitleLines = 8;
    const std::vector<TextLine> lines = contentLines(text);
    for (std::size_t top = 0; top < std::min(lines.size(), mostTitleLines); ++top) {
        for (const char separator : {',', ';', '\t'}) {
            Sheet sheet{csvCells(lines[top].text, separator), separator};
            std::ranges::transform(sheet.headings, sheet.headings.begin(), plainHeading);
            if (sheet.isSummary() || sheet.isOfLayers()) {
                sheet.lines.assign(lines.begin() + static_cast<std::ptrdiff_t>(top), lines.end());
                return sheet;
            }
        }
    }
    return std::nullopt;
}

void addSummary(const Record& record, Tables& tables)
{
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

void addSheet(const Sheet& sheet, Tables& tables)
{
    require(sheet.lines.size() > 1, "line {}: the table is cut off after its headings", sheet.lines[0].number);
    if (sheet.isSummary()) {
        addSummary(sheet.record(sheet.lines[1]), tables);
        return;
    }
    for (const TextLine& line : sheet.lines) {
        // The headings come again for each subgraph, and a row of totals has no operation.
        if (const Record record = sheet.record(line);
            line.text != sheet.lines[0].text && !record.text("nng_operator").empty())
            tables.rows.push_back(record.row());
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

/// A table in a log has a rule under each heading, and all its lines may follow a timestamp.
class PrintedTable {
public:
    PrintedTable(std::string_view top, std::string_view rule) : m_margin(rule.find("-----"))
    {
        for (std::size_t start = m_margin; start < std::min(rule.size(), top.size());) {
            const std::size_t end = std::min(rule.find(' ', start), rule.size());
            m_headings.push_back(plainHeading(trimmed(top.substr(start, end - start))));
            start = end + 1;
        }
    }

    /// Nothing for another line: warnings can land anywhere.
    std::optional<Row> rowIn(std::string_view line) const
    {
        Cells cells = wordsOf(line.substr(std::min(m_margin, line.size())));
        if (m_headings.size() < 2 || cells.size() + 1 < m_headings.size() || !parseNumber(cells[m_headings.size() - 2]))
            return std::nullopt;
        // The name may be empty.
        cells.resize(std::max(cells.size(), m_headings.size()));
        Result<Row> row = attempt([&] { return Record(m_headings, std::move(cells), 0, ' ').row(); });
        return row ? std::optional(std::move(*row)) : std::nullopt;
    }

private:
    std::size_t m_margin;
    Cells m_headings;
};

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
    std::optional<PrintedTable> table;
    for (std::size_t index = 0; index < lines.size(); ++index) {
        // A log may hold several runs, and the first counts.
        const bool startsTable = lines[index].find(secondHeading) != std::string::npos;
        if (!tables.network.empty() && (startsTable || lines[index].find("Network summary") != std::string::npos))
            return;
        if (startsTable && index + 1 < lines.size())
            table.emplace(lines[index], lines[index + 1]);
        else if (std::optional<Row> row = table ? table->rowIn(lines[index]) : std::nullopt)
            tables.rows.push_back(std::move(*row));
        else
            addLogLine(lines[index], index + 1, tables);
    }
}

} // namespace

bool startsSheet(std::string_view bytes)
{
    return sheetIn(withUnixLines(bytes)).has_value();
}

void addTables(std::string_view bytes, Tables& tables)
{
    const std::string text = withUnixLines(bytes);
    if (const std::optional<Sheet> sheet = sheetIn(text))
        addSheet(*sheet, tables);
    else
        addLog(evidence::linesOf(bytes), tables);
}

bool areAllRows(const std::vector<Row>& rows)
{
    // A log has two decimals.
    double percent = 0;
    for (const Row& row : rows)
        percent += row.percent + 0.005;
    return percent >= 100;
}

} // namespace layerscope::vela
