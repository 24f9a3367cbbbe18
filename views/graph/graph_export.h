#pragma once

#include "views/graph/colouring.h"

#include <QRectF>

#include <stop_token>

class QPainter;

namespace layerscope {

/// A whole graph with its legend, for a file or a report. It needs a QGuiApplication, and may be used on any thread.
/// For example: `GraphPicture{buildScene({.model = model, .delegation = delegation}), {.comparison = comparison}}`.
struct GraphPicture {
    ScenePtr scene;
    ColouringData measurements;
    /// Otherwise `defaultColouring`.
    std::optional<ColourBy> colourBy;
    const Theme* colours = &lightTheme();
    /// Other graphs of the model, each drawn under its title below the first.
    std::vector<ScenePtr> subgraphs;
};

/// A document in which text stays text.
std::string graphSvg(const GraphPicture& picture);

/// Fits the graph into `area`. A tall graph is cut into columns, which are read from left to right.
void paintGraph(QPainter& painter, const GraphPicture& picture, const QRectF& area);

/// The part of the graph around one of its nodes, which is outlined, large enough to read.
void paintGraphAround(QPainter& painter, const GraphPicture& picture, int node, const QRectF& area);

/// Throws what `writeGraph` would for this path.
void requireGraphWritable(const Path& path);

/// As .svg, .png or .pdf. Returns what the user should know about the result, or "". Once stopped, it writes no file.
std::string writeGraph(const GraphPicture& picture, const Path& path, const std::stop_token& stop = {});

} // namespace layerscope
