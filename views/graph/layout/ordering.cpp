#include "model/base/error.h"
#include "views/graph/layout/stages.h"

#include <limits>
#include <random>
#include <span>

namespace layerscope::layout {
namespace {

constexpr int sweeps = 4;
constexpr std::size_t mostStarts = 48;
/// A large graph gets fewer starts, so that all of them together go over about this many items.
constexpr std::size_t effort = 100'000;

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

    /// The rows from `first` to `last` get the best order that any start leads to. The first start is the order they
    /// have.
    void untangle(int first, int last, std::size_t starts, const std::stop_token& stop)
    {
        m_first = first;
        m_last = last;
        const auto rows = std::span(m_layered.rows).subspan(first, last - first + 1);
        std::vector<Row> best;
        std::int64_t fewest = std::numeric_limits<std::int64_t>::max();
        for (std::size_t step = 0; step < starts * sweeps && fewest > 0; ++step) {
            throwIfCancelled(stop);
            if (step > 0 && step % sweeps == 0)
                shuffle(rows);
            sweep(step % 2 == 0);
            if (const std::int64_t count = crossings(); count < fewest) {
                fewest = count;
                best.assign(rows.begin(), rows.end());
            }
        }
        std::ranges::move(best, rows.begin());
    }

private:
    /// Not `std::shuffle`, whose results differ between libraries.
    void shuffle(std::span<Row> rows)
    {
        for (Row& row : rows) {
            for (std::size_t i = 1; i < row.size(); ++i)
                std::swap(row[i], row[m_random() % (i + 1)]);
        }
    }

    void sweep(bool down)
    {
        for (int step = 1; step <= m_last - m_first; ++step) {
            const int rank = down ? m_first + step : m_last - step;
            if (m_layered.rows[rank].size() > 1)
                sortRow(rank, down);
        }
    }

    std::int64_t crossings()
    {
        std::int64_t count = 0;
        std::vector<int> ends;
        for (int rank = m_first + 1; rank <= m_last; ++rank) {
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
    int m_first = 0;
    int m_last = 0;
    std::minstd_rand m_random;
};

} // namespace

void orderRows(LayeredGraph& layered, const std::stop_token& stop)
{
    Sweeper sweeper(layered);
    const std::size_t starts = std::clamp<std::size_t>(effort / layered.items.size(), 1, mostStarts);
    // Nothing above a row of one item can cross anything below it, so each stretch between two is a problem of its own.
    const int last = static_cast<int>(layered.rows.size()) - 1;
    int first = 0;
    for (int rank = 1; rank <= last; ++rank) {
        if (layered.rows[rank].size() > 1 && rank < last)
            continue;
        if (rank > first + 1 || layered.rows[rank].size() > 1)
            sweeper.untangle(first, rank, starts, stop);
        first = rank;
    }
}

} // namespace layerscope::layout
