#include "model/base/error.h"
#include "views/graph/layout/stages.h"

#include <cmath>
#include <map>
#include <numeric>

namespace layerscope::layout {
namespace {

constexpr double betweenNodes = 28;
constexpr double betweenLanes = 16;
constexpr int relaxations = 12;
constexpr int settlings = 4;

/// For each link, the number of nodes on the longest path through it. The trunk has the most.
std::vector<int> pathLengths(const LayeredGraph& layered)
{
    std::vector<int> fromTop(layered.items.size());
    std::vector<int> toBottom(layered.items.size());
    const auto extend = [&](std::vector<int>& lengths, int index, bool down) {
        const Item& item = layered.items[index];
        int longest = 0;
        for (const int link : down ? item.above : item.below)
            longest = std::max(longest, lengths[down ? layered.links[link].upper : layered.links[link].lower]);
        lengths[index] = longest + (item.kind == Item::Kind::Node ? 1 : 0);
    };
    for (std::size_t rank = 0; rank < layered.rows.size(); ++rank) {
        for (const int item : layered.rows[rank])
            extend(fromTop, item, true);
        for (const int item : layered.rows[layered.rows.size() - 1 - rank])
            extend(toBottom, item, false);
    }
    std::vector<int> lengths;
    for (const Link& link : layered.links)
        lengths.push_back(fromTop[link.upper] + toBottom[link.lower]);
    return lengths;
}

/// Joins items into columns, which are drawn straight. Columns never cross, so they can be ordered from left to right.
class Aligner {
public:
    explicit Aligner(const LayeredGraph& layered)
        : m_layered(layered), m_lengths(pathLengths(layered)), m_upperPosition(layered.items.size()),
          m_lowerPosition(layered.items.size()), m_head(layered.items.size())
    {
        std::iota(m_head.begin(), m_head.end(), 0);
    }

    /// For each item, the top one of its column.
    std::vector<int> heads()
    {
        for (int rank = 0; rank < std::ssize(m_layered.rows); ++rank) {
            std::swap(m_upperPosition, m_lowerPosition);
            alignWithRowAbove(rank);
        }
        return std::move(m_head);
    }

private:
    void alignWithRowAbove(int rank)
    {
        std::map<int, int> straight;
        std::vector<std::pair<Claim, int>> candidates;
        int position = 0;
        for (const int item : m_layered.rows[rank])
            m_lowerPosition[item] = position++;
        for (const int item : m_layered.rows[rank]) {
            if (m_layered.items[item].first < rank) {
                straight.emplace(m_upperPosition[item], m_lowerPosition[item]);
                continue;
            }
            for (const int link : m_layered.items[item].above)
                candidates.emplace_back(claimOf(link, rank), link);
        }
        std::ranges::sort(candidates);
        for (const auto& [claim, index] : candidates) {
            const Link& link = m_layered.links[index];
            const int upper = m_upperPosition[link.upper];
            const int lower = m_lowerPosition[link.lower];
            const auto right = straight.lower_bound(upper);
            const bool clearsRight = right == straight.end() || (right->first > upper && right->second > lower);
            if (clearsRight && (right == straight.begin() || std::prev(right)->second < lower)) {
                straight.emplace(upper, lower);
                m_head[link.lower] = m_head[link.upper];
            }
        }
    }

    /// The least goes first: a lane going on, then the longest path, then the middle one of equals.
    using Claim = std::tuple<bool, int, int>;

    Claim claimOf(int index, int rank) const
    {
        const Link& link = m_layered.links[index];
        const auto isLane = [&](int item) { return m_layered.items[item].kind == Item::Kind::Lane; };
        const auto offCentre = [&](int position, int row) {
            return std::abs(2 * position + 1 - static_cast<int>(m_layered.rows[row].size()));
        };
        return {!isLane(link.upper) || !isLane(link.lower), -m_lengths[index],
                offCentre(m_upperPosition[link.upper], rank - 1) + offCentre(m_lowerPosition[link.lower], rank)};
    }

    const LayeredGraph& m_layered;
    std::vector<int> m_lengths;
    std::vector<int> m_upperPosition;
    std::vector<int> m_lowerPosition;
    std::vector<int> m_head;
};

struct Clearance {
    int column = 0;
    double distance = 0;
};

struct Column {
    std::vector<Clearance> left;
    std::vector<Clearance> right;
    std::vector<int> linked;
};

/// Indexed by each column's top item.
std::vector<Column> makeColumns(const LayeredGraph& layered, const std::vector<int>& heads)
{
    std::vector<Column> columns(heads.size());
    for (const Row& row : layered.rows) {
        for (std::size_t i = 1; i < row.size(); ++i) {
            const Item& left = layered.items[row[i - 1]];
            const Item& right = layered.items[row[i]];
            const bool lanes = left.kind == Item::Kind::Lane && right.kind == Item::Kind::Lane;
            const double distance = (left.width + right.width) / 2 + (lanes ? betweenLanes : betweenNodes);
            std::vector<Clearance>& known = columns[heads[row[i]]].left;
            if (!known.empty() && known.back().column == heads[row[i - 1]] && known.back().distance >= distance)
                continue;
            known.push_back({heads[row[i - 1]], distance});
            columns[heads[row[i - 1]]].right.push_back({heads[row[i]], distance});
        }
    }
    for (const Link& link : layered.links) {
        if (heads[link.upper] != heads[link.lower]) {
            columns[heads[link.upper]].linked.push_back(heads[link.lower]);
            columns[heads[link.lower]].linked.push_back(heads[link.upper]);
        }
    }
    return columns;
}

std::vector<int> leftToRight(const std::vector<Column>& columns, const std::vector<int>& heads)
{
    std::vector<int> order;
    std::vector<std::size_t> passed(columns.size());
    for (int column = 0; column < std::ssize(columns); ++column) {
        if (heads[column] == column && columns[column].left.empty())
            order.push_back(column);
    }
    for (std::size_t i = 0; i < order.size(); ++i) {
        for (const Clearance& next : columns[order[i]].right) {
            if (++passed[next.column] == columns[next.column].left.size())
                order.push_back(next.column);
        }
    }
    return order;
}

double wishOf(int index, const Column& column, const std::vector<double>& x)
{
    double sum = 0;
    for (const int other : column.linked)
        sum += x[other];
    return column.linked.empty() ? x[index] : sum / static_cast<double>(column.linked.size());
}

double clearOfLeft(double wish, const Column& column, const std::vector<double>& x)
{
    for (const Clearance& left : column.left)
        wish = std::max(wish, x[left.column] + left.distance);
    return wish;
}

double clearOfRight(double wish, const Column& column, const std::vector<double>& x)
{
    for (const Clearance& right : column.right)
        wish = std::min(wish, x[right.column] - right.distance);
    return wish;
}

/// Moves each column towards those it is linked to. Pushing neighbours to the right keeps every clearance, and so
/// does pushing them to the left; their mean does too, and leans to neither side.
void relax(const std::vector<Column>& columns, const std::vector<int>& order, std::vector<double>& x)
{
    std::vector<double> pushedRight(x.size());
    std::vector<double> pushedLeft(x.size());
    const auto halfWay = [&](int column) { return (x[column] + wishOf(column, columns[column], x)) / 2; };
    for (std::size_t i = 0; i < order.size(); ++i) {
        const int fromLeft = order[i];
        const int fromRight = order[order.size() - 1 - i];
        pushedRight[fromLeft] = clearOfLeft(halfWay(fromLeft), columns[fromLeft], pushedRight);
        pushedLeft[fromRight] = clearOfRight(halfWay(fromRight), columns[fromRight], pushedLeft);
    }
    for (const int column : order)
        x[column] = (pushedRight[column] + pushedLeft[column]) / 2;
}

} // namespace

void placeItems(LayeredGraph& layered, const std::stop_token& stop)
{
    const std::vector<int> heads = Aligner(layered).heads();
    const std::vector<Column> columns = makeColumns(layered, heads);
    std::vector<int> order = leftToRight(columns, heads);
    std::vector<double> x(columns.size());
    for (int round = 0; round < relaxations; ++round) {
        throwIfCancelled(stop);
        relax(columns, order, x);
    }
    for (int round = 0; round < settlings; ++round) {
        for (const int index : order) {
            const Column& column = columns[index];
            x[index] = clearOfLeft(clearOfRight(wishOf(index, column, x), column, x), column, x);
        }
        std::ranges::reverse(order);
    }
    for (std::size_t item = 0; item < heads.size(); ++item)
        layered.items[item].x = std::round(x[heads[item]]);
}

} // namespace layerscope::layout
