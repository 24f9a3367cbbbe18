#include "engine/compare/body_runs.h"

#include <algorithm>

namespace layerscope {
namespace {

/// For each subgraph. Past either, every second run is dropped.
constexpr std::size_t mostRuns = 256;
constexpr std::int64_t mostBytes = std::int64_t{64} << 20;

} // namespace

Watcher BodyRuns::watcher()
{
    return {.afterBody = [this](const Pass& pass) { add(pass.place, pass.values); }};
}

void BodyRuns::add(const RunPlace& place, const Tensors& values)
{
    Runs& runs = m_graphs[place.graph()];
    Run run{runs.count++};
    if (run.number % runs.stride != 0)
        return;
    const Graph& own = m_inlining.source.graphs[place.graph()];
    for (const int tensor : m_inlining.bodies[place.graph()].tensors) {
        run.values.push_back(values[tensor]);
        const TensorId id = m_inlining.tensorIds[tensor];
        if (id.graph == place.graph() && values[tensor] && own.tensors[id.tensor].producer != noIndex)
            run.bytes += values[tensor].byteSize();
    }
    runs.bytes += run.bytes;
    runs.kept.try_emplace(place.key, std::move(run));

    if (runs.kept.size() > mostRuns || (runs.bytes > mostBytes && runs.kept.size() > 2)) {
        runs.stride *= 2;
        std::erase_if(runs.kept, [&](const auto& entry) { return entry.second.number % runs.stride != 0; });
        runs.bytes = 0;
        for (const auto& [key, kept] : runs.kept)
            runs.bytes += kept.bytes;
    }
}

std::vector<RunKey> BodyRuns::keysOf(int graph) const
{
    const std::map<RunKey, Run>& kept = m_graphs[graph].kept;
    std::vector<RunKey> keys;
    for (const auto& [key, run] : kept)
        keys.push_back(key);
    std::ranges::sort(keys, {}, [&](const RunKey& key) { return kept.at(key).number; });
    return keys;
}

bool BodyRuns::restore(int graph, const RunKey& key, Tensors& values) const
{
    const auto run = m_graphs[graph].kept.find(key);
    if (run == m_graphs[graph].kept.end())
        return false;
    const std::vector<int>& tensors = m_inlining.bodies[graph].tensors;
    for (std::size_t position = 0; position < tensors.size(); ++position)
        values[tensors[position]] = run->second.values[position];
    return true;
}

} // namespace layerscope
