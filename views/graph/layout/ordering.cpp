#include "model/base/error.h"
#include "views/graph/layout/stages.h"

#include <limits>

namespace layerscope::layout {
namespace {

constexpr int sweepPairs = 4;

/// Pairs that are out of order, counted with a Fenwick tree. Every value is below `limit`.
std::int64_t inversions(const std::vector<int>& values, std::size_t limit)
{
    std::vector<int> tree(limit + 1);
    std::int64_t count = 0;
    int seen = 0;
    for (const int value : values) {
        count += seen++;
        for (int i = value + 1; i > 0; i -= i & -i)
            count -= tree[i];
        for (int i = value + 1; i < std::ssize(tree); i += i & -i)
            ++tree[i];
    }
    return count;
}

/// The barycentre heuristic. A lane that goes on into the next row is its own neighbour there, so lanes keep their
/// order.
class Sweeper {
public:
    explicit Sweeper(LayeredGraph& layered) : m_layered(layered), m_position(layered.items.size()) {}

    void sweep(bool down)
    {
        const int ranks = static_cast<int>(m_layered.rows.size());
        for (int step = 1; step < ranks; ++step) {
            const int rank = down ? step : ranks - 1 - step;
            if (m_layered.rows[rank].size() > 1)
                sortRow(rank, down);
        }
    }

    std::int64_t crossings()
    {
        std::int64_t count = 0;
        std::vector<int> ends;
        for (int rank = 1; rank < std::ssize(m_layered.rows); ++rank) {
            if (m_layered.rows[rank].size() < 2 || m_layered.rows[rank - 1].size() < 2)
                continue;
            notePositions(rank - 1);
            ends.clear();
            for (const int item : m_layered.rows[rank]) {
                const auto known = std::ssize(ends);
                forEachNeighbour(item, rank, true, [&](int position) { ends.push_back(position); });
                std::sort(ends.begin() + known, ends.end());
            }
            count += inversions(ends, m_layered.rows[rank - 1].size());
        }
        return count;
    }

private:
    void notePositions(int rank)
    {
        int position = 0;
        for (const int item : m_layered.rows[rank])
            m_position[item] = position++;
    }

    template <class Visit>
    void forEachNeighbour(int index, int rank, bool above, Visit visit) const
    {
        const Item& item = m_layered.items[index];
        if (rank != (above ? item.first : item.last)) {
            visit(m_position[index]);
            return;
        }
        for (const int link : above ? item.above : item.below)
            visit(m_position[above ? m_layered.links[link].upper : m_layered.links[link].lower]);
    }

    /// An item with no neighbour on that side stays beside the one on its left.
    void sortRow(int rank, bool down)
    {
        notePositions(down ? rank - 1 : rank + 1);
        Row& row = m_layered.rows[rank];
        m_keyed.clear();
        double key = -1;
        for (const int item : row) {
            double sum = 0;
            int count = 0;
            forEachNeighbour(item, rank, down, [&](int position) {
                sum += position;
                ++count;
            });
            key = count > 0 ? sum / count : key;
            m_keyed.push_back({key, m_keyed.size(), item});
        }
        std::ranges::sort(m_keyed, {}, [](const Keyed& entry) { return std::pair(entry.key, entry.before); });
        std::ranges::transform(m_keyed, row.begin(), &Keyed::item);
    }

    struct Keyed {
        double key;
        std::size_t before;
        int item;
    };

    LayeredGraph& m_layered;
    std::vector<int> m_position;
    std::vector<Keyed> m_keyed;
};

} // namespace

void orderRows(LayeredGraph& layered, const std::stop_token& stop)
{
    Sweeper sweeper(layered);
    std::vector<Row> best;
    std::int64_t fewest = std::numeric_limits<std::int64_t>::max();
    for (int sweep = 0; sweep < 2 * sweepPairs && fewest > 0; ++sweep) {
        throwIfCancelled(stop);
        sweeper.sweep(sweep % 2 == 0);
        if (const std::int64_t crossings = sweeper.crossings(); crossings < fewest) {
            fewest = crossings;
            best = layered.rows;
        }
    }
    layered.rows = std::move(best);
}

} // namespace layerscope::layout
