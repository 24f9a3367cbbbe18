#include "engine/delegation/node_times.h"

#include "model/base/text.h"
#include "model/graph/layer_names.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>

namespace layerscope {

std::string millisecondsText(double milliseconds)
{
    return milliseconds < 1 ? fmt::format("{:.0f} µs", milliseconds * 1000) : fmt::format("{:.1f} ms", milliseconds);
}

std::vector<std::vector<std::string>> slowestTable(const Model& model, const NodeTimes& times)
{
    constexpr std::size_t mostRows = 12;
    std::multimap<double, std::string, std::greater<>> sorted;
    for (const auto& [node, milliseconds] : times.milliseconds)
        sorted.emplace(milliseconds, namedLayerLabel(model, node));
    for (const auto& [kernel, milliseconds] : times.otherKernels)
        sorted.emplace(milliseconds, kernel + ", of no one node");
    double total = 0;
    for (const auto& [milliseconds, label] : sorted)
        total += milliseconds;
    std::vector<std::vector<std::string>> rows{{"Slowest, " + times.label(), millisecondsText(total), ""}};
    for (const auto& [milliseconds, label] : sorted) {
        if (rows.size() <= mostRows)
            rows.push_back({label, millisecondsText(milliseconds), total > 0 ? percentText(milliseconds / total) : ""});
    }
    return rows;
}

} // namespace layerscope
