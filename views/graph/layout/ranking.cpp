#include "views/graph/layout/stages.h"

#include <deque>

namespace layerscope::layout {
namespace {

using Neighbours = std::vector<std::vector<int>>;

/// Each node's successors, without the edges that a depth-first search finds to close a cycle.
Neighbours acyclicSuccessors(const LayoutGraph& graph)
{
    Neighbours all(graph.nodes.size());
    for (const LayoutEdge& edge : graph.edges)
        all[edge.from].push_back(edge.to);

    enum class Visit : std::uint8_t { NotYet, Open, Closed };
    std::vector<Visit> visits(all.size());
    std::vector<std::pair<int, std::size_t>> path;
    for (int root = 0; root < std::ssize(all); ++root) {
        if (visits[root] == Visit::NotYet)
            path.emplace_back(root, 0);
        while (!path.empty()) {
            const auto [node, next] = path.back();
            visits[node] = Visit::Open;
            if (next == all[node].size()) {
                visits[node] = Visit::Closed;
                std::erase(all[node], -1);
                path.pop_back();
                continue;
            }
            ++path.back().second;
            int& successor = all[node][next];
            if (visits[successor] == Visit::Open)
                successor = -1;
            else if (visits[successor] == Visit::NotYet)
                path.emplace_back(successor, 0);
        }
    }
    return all;
}

/// Takes the nodes in topological order, one group at a time, so that each group gets ranks of its own.
class Ranker {
public:
    explicit Ranker(const LayoutGraph& graph)
        : m_graph(graph), m_successors(acyclicSuccessors(graph)), m_predecessors(graph.nodes.size()),
          m_waiting(graph.nodes.size())
    {
        int queues = 1;
        for (int node = 0; node < std::ssize(graph.nodes); ++node)
            queues = std::max(queues, queueOf(node) + 1);
        m_ready.resize(queues);
        m_waitingOutside.resize(queues);
        for (int node = 0; node < std::ssize(graph.nodes); ++node) {
            for (const int successor : m_successors[node]) {
                m_predecessors[successor].push_back(node);
                ++m_waiting[successor];
                m_waitingOutside[queueOf(successor)] += queueOf(node) != queueOf(successor) ? 1 : 0;
            }
        }
        m_ranking.rankOfNode.resize(graph.nodes.size());
        m_ranking.bandOfNode.resize(graph.nodes.size());
    }

    Ranking rank()
    {
        for (int node = 0; node < std::ssize(m_waiting); ++node) {
            if (m_waiting[node] == 0)
                makeReady(node);
        }
        while (m_order.size() < m_graph.nodes.size())
            fillBand(nextQueue());
        sinkTowardsSuccessors();
        liftTowardsPredecessors();
        return std::move(m_ranking);
    }

private:
    /// Queue 0 is for the nodes of no group.
    int queueOf(int node) const { return m_graph.nodes[node].group + 1; }

    void makeReady(int node)
    {
        const int queue = queueOf(node);
        m_ready[queue].push_back(node);
        (m_waitingOutside[queue] == 0 ? m_wholeGroups : m_partialGroups).push_back(queue);
    }

    /// A group is split only when none can be taken whole.
    int nextQueue()
    {
        int queue = 0;
        while (m_ready[queue].empty()) {
            std::deque<int>& candidates = m_wholeGroups.empty() ? m_partialGroups : m_wholeGroups;
            queue = candidates.front();
            candidates.pop_front();
        }
        return queue;
    }

    void fillBand(int queue)
    {
        const int first = m_ranking.bands.empty() ? 1 : m_ranking.bands.back().last + 1;
        Band& band = m_ranking.bands.emplace_back(Band{queue - 1, first, first});
        while (!m_ready[queue].empty()) {
            const int node = m_ready[queue].back();
            m_ready[queue].pop_back();
            m_order.push_back(node);
            m_ranking.bandOfNode[node] = static_cast<int>(m_ranking.bands.size()) - 1;
            m_ranking.rankOfNode[node] = earliestRank(node);
            band.last = std::max(band.last, m_ranking.rankOfNode[node]);
            for (const int successor : m_successors[node])
                release(successor, queue);
        }
    }

    void release(int node, int fromQueue)
    {
        const int queue = queueOf(node);
        if (queue != fromQueue && --m_waitingOutside[queue] == 0)
            m_wholeGroups.push_back(queue);
        if (--m_waiting[node] == 0)
            makeReady(node);
    }

    int earliestRank(int node) const
    {
        int rank = m_ranking.bands[m_ranking.bandOfNode[node]].first;
        for (const int predecessor : m_predecessors[node])
            rank = std::max(rank, m_ranking.rankOfNode[predecessor] + 1);
        return rank;
    }

    /// Brings side inputs down to where they are used.
    void sinkTowardsSuccessors()
    {
        for (const int node : Row(m_order.rbegin(), m_order.rend())) {
            if (m_successors[node].empty())
                continue;
            int rank = m_ranking.bands[m_ranking.bandOfNode[node]].last;
            for (const int successor : m_successors[node])
                rank = std::min(rank, m_ranking.rankOfNode[successor] - 1);
            m_ranking.rankOfNode[node] = rank;
        }
    }

    /// A short branch then starts at its fork again, unless that lengthens more edges than it shortens.
    void liftTowardsPredecessors()
    {
        for (const int node : m_order) {
            if (m_predecessors[node].size() >= m_successors[node].size())
                m_ranking.rankOfNode[node] = earliestRank(node);
        }
    }

    const LayoutGraph& m_graph;
    Neighbours m_successors;
    Neighbours m_predecessors;
    std::vector<int> m_waiting;
    std::vector<int> m_waitingOutside;
    Neighbours m_ready;
    std::deque<int> m_wholeGroups;
    std::deque<int> m_partialGroups;
    std::vector<int> m_order;
    Ranking m_ranking;
};

} // namespace

Ranking rankNodes(const LayoutGraph& graph)
{
    return Ranker(graph).rank();
}

} // namespace layerscope::layout
