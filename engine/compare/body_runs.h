#pragma once

#include "engine/precision/pass_runner.h"

namespace layerscope {

/// The values of each run of each subgraph during one pass. Of a long loop it keeps runs at even distances.
class BodyRuns {
public:
    explicit BodyRuns(const Inlining& inlining) : m_inlining(inlining), m_graphs(inlining.bodies.size()) {}

    /// For the pass to be recorded. This object must outlive it.
    Watcher watcher();
    /// Records the run that has just ended, with `values` in place of the pass's own.
    void add(const RunPlace& place, const Tensors& values);

    /// Of the runs that were kept, in their order.
    std::vector<RunKey> keysOf(int graph) const;
    /// Of all its runs.
    std::int64_t countOf(int graph) const { return m_graphs[graph].count; }
    /// Puts one run's tensors in their places. False if it was not kept.
    bool restore(int graph, const RunKey& key, Tensors& values) const;

private:
    struct Run {
        std::int64_t number = 0;
        /// One for each of `Body::tensors`.
        Tensors values;
        std::int64_t bytes = 0;
    };
    struct Runs {
        std::map<RunKey, Run> kept;
        std::int64_t count = 0;
        std::int64_t stride = 1;
        std::int64_t bytes = 0;
    };

    const Inlining& m_inlining;
    std::vector<Runs> m_graphs;
};

} // namespace layerscope
