#pragma once

#include "engine/compare/finding.h"

#include <QSize>

#include <functional>
#include <optional>
#include <stop_token>
#include <string>
#include <variant>
#include <vector>

class QPainter;

namespace layerscope {
struct ReportData;
}

/// A report's content, described once. Each format only lays it out. All text is plain.
namespace layerscope::report {

struct Paragraph {
    enum class Style : std::uint8_t { Plain, Muted, Heading, Code };

    std::string text;
    Style style = Style::Plain;
};

/// A finding, or the verdict.
struct Callout {
    std::optional<Severity> severity;
    std::string title;
    std::vector<std::string> lines;
};

/// Names with their values.
struct Facts {
    std::vector<std::pair<std::string, std::string>> entries;
};

struct Cell {
    std::string text;
    /// For a figure: what it sorts by.
    std::optional<double> number;
    bool isAlarming = false;
};

struct Table {
    std::vector<std::string> headings;
    std::vector<std::vector<Cell>> rows;
    /// The rows that matter most, for a format with little room. Otherwise it takes the first ones.
    std::vector<std::size_t> briefRows;
};

struct Figure {
    std::string caption;
    QSize size;
    /// Paints at the origin.
    std::function<void(QPainter&)> paint;
    /// Plots are widgets, so `drawPlots` must turn them into `svg` first.
    bool isPlot = false;
    /// It relies on clipping, which Qt's SVG lacks, so HTML embeds it as pixels.
    bool isRaster = false;
    std::string svg;
    /// The same at full size, for a format that can scroll. May be empty.
    std::string fullSizeSvg;
};

using Block = std::variant<Paragraph, Callout, Facts, Table, Figure>;

struct Section {
    /// As in `reportParts`.
    std::string name;
    std::string title;
    std::vector<Block> blocks;
};

struct Document {
    std::string title;
    std::string subtitle;
    Callout verdict;
    std::vector<Section> sections;
};

/// For any thread. `withFigures` is false for a format that shows none.
Document describe(const ReportData& data, bool withFigures, const std::stop_token& stop);

/// For the UI thread, and quick. The formats below then work on any thread.
void drawPlots(Document& document);

std::string svgOf(const Figure& figure);

std::string toHtml(const Document& document);
std::string toPdf(const Document& document, const std::stop_token& stop);
/// Short enough for a GitHub issue.
std::string toMarkdown(const Document& document);

} // namespace layerscope::report
