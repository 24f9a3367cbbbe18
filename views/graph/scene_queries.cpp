#include "views/graph/scene_queries.h"

#include "engine/delegation/node_times.h"
#include "model/base/text.h"

#include <fmt/format.h>

#include <cmath>

namespace layerscope {
namespace {

constexpr double never = std::numeric_limits<double>::infinity();
constexpr std::size_t mostNodesListed = 8;

/// The index below `count` of the least cost that is not `never`.
template <class Cost>
int cheapest(std::size_t count, Cost cost)
{
    int best = -1;
    double least = never;
    for (std::size_t index = 0; index < count; ++index) {
        if (const double value = cost(index); value < least) {
            least = value;
            best = static_cast<int>(index);
        }
    }
    return best;
}

double distance(ScenePoint a, ScenePoint b)
{
    return std::abs(a.x - b.x) + std::abs(a.y - b.y);
}

double distanceTo(const Route& route, ScenePoint point, double reach)
{
    double least = never;
    for (std::size_t i = 1; i < route.points.size(); ++i) {
        const ScenePoint from = route.points[i - 1];
        const ScenePoint to = route.points[i];
        if (point.y < from.y || point.y > to.y)
            continue;
        const SceneBox swept = SceneBox::at({curveX(from, to, point.y - reach), point.y})
                                   .united(SceneBox::at({curveX(from, to, point.y + reach), point.y}));
        if (swept.overlaps(SceneBox::at(point).grown(reach)))
            least = std::min(least, std::abs(curveX(from, to, point.y) - point.x));
    }
    return least;
}

std::vector<int> neighbours(const Scene& scene, int card, bool down)
{
    std::vector<int> cards;
    for (const int wire : down ? scene.cards[card].outgoing : scene.cards[card].incoming)
        cards.push_back(down ? scene.wires[wire].to : scene.wires[wire].from);
    return cards;
}

std::string tensorLines(const Graph& graph, int tensor)
{
    const TensorInfo& info = graph.tensors[tensor];
    const std::string size = info.byteSize() > 0 ? " · " + bytesText(info.byteSize()) : "";
    return printable(tensorLabel(graph, tensor)) + "\n" + typeAndShapeText(info) + size;
}

} // namespace

std::string describeCard(const Scene& scene, const Colouring& colouring, int index)
{
    const Card& card = scene.cards[index];
    if (card.node == noIndex)
        return tensorLines(scene.graph(), card.tensor);
    const CardFold& fold = scene.folds.all[index];
    const bool isLayer = card.kind == Card::Kind::Layer;
    std::vector<std::string> lines{isLayer ? card.tag + " " + card.title : card.title + " · " + card.tag,
                                   isLayer ? printable(scene.graph().nodes[card.node].name) : "", card.summary,
                                   card.detail};
    if (isLayer && card.tensor != noIndex)
        lines.push_back("→ " + tensorLines(scene.graph(), card.tensor));
    if (const std::string figure = colouring.figureText(index); !figure.empty()) {
        const ColourBy measured = std::max(colouring.by, ColourBy::OwnError);
        const ColourChoice& choice = colourChoices()[static_cast<std::size_t>(measured)];
        const NodeTimes* times = measured == ColourBy::Time ? deviceTimesOf(scene.request) : nullptr;
        const std::string meaning = times != nullptr ? printable(times->label()) : std::string(choice.meaning);
        lines.push_back(fmt::format("{}: {} ({})", choice.title, figure, meaning));
    }
    if (isLayer && fold.nodes.size() > 1 && fold.nodes.size() <= mostNodesListed) {
        for (const int node : fold.nodes)
            lines.push_back(node == card.node ? "" : "with " + printable(nodeLabel(scene.graph(), node)));
    }
    if (card.hasSubgraphs || fold.nodes.size() > 1)
        lines.emplace_back(card.hasSubgraphs ? "Double-click to enter" : "Double-click to unfold");
    std::erase(lines, "");
    return fmt::format("{}", fmt::join(lines, "\n"));
}

int cardNear(const Scene& scene, ScenePoint point, double reach)
{
    const SceneBox around = SceneBox::at(point).grown(reach);
    const std::vector<SceneBox>& boxes = scene.layout.nodes;
    return cheapest(boxes.size(), [&](std::size_t card) {
        return boxes[card].overlaps(around) ? distance(boxes[card].centre(), point) : never;
    });
}

int wireNear(const Scene& scene, ScenePoint point, double reach)
{
    const std::vector<Route>& routes = scene.layout.routes;
    const int found = cheapest(routes.size(), [&](std::size_t index) {
        const Route& route = routes[index];
        if (route.label && route.label->overlaps(SceneBox::at(point)))
            return reach;
        return route.bounds.overlaps(SceneBox::at(point).grown(reach)) ? distanceTo(route, point, reach) : never;
    });
    return found < 0 ? -1 : routes[found].edge;
}

const Stub* stubAt(const Scene& scene, ScenePoint point)
{
    const std::vector<Stub>& stubs = scene.layout.stubs;
    const auto found =
        std::ranges::find_if(stubs, [&](const Stub& stub) { return stub.box.overlaps(SceneBox::at(point)); });
    return found == stubs.end() ? nullptr : &*found;
}

int topCard(const Scene& scene)
{
    return cheapest(scene.cards.size(), [&](std::size_t card) { return scene.layout.nodes[card].top; });
}

int bottomCard(const Scene& scene)
{
    return cheapest(scene.cards.size(), [&](std::size_t card) { return -scene.layout.nodes[card].bottom; });
}

int cardAlongWire(const Scene& scene, int card, bool down)
{
    const std::vector<int> cards = neighbours(scene, card, down);
    const std::vector<SceneBox>& boxes = scene.layout.nodes;
    const int found = cheapest(cards.size(), [&](std::size_t i) {
        const ScenePoint other = boxes[cards[i]].centre();
        return 8 * std::abs(other.y - boxes[card].centre().y) + std::abs(other.x - boxes[card].centre().x);
    });
    return found < 0 ? -1 : cards[found];
}

int cardBeside(const Scene& scene, int card, bool right)
{
    const std::vector<SceneBox>& boxes = scene.layout.nodes;
    std::vector<bool> isSibling(boxes.size());
    for (const bool down : {false, true}) {
        for (const int shared : neighbours(scene, card, down)) {
            for (const int sibling : neighbours(scene, shared, !down))
                isSibling[sibling] = true;
        }
    }
    const ScenePoint own = boxes[card].centre();
    return cheapest(boxes.size(), [&](std::size_t other) {
        const ScenePoint centre = boxes[other].centre();
        const bool inRow = boxes[other].top < own.y && own.y < boxes[other].bottom;
        if ((right ? centre.x <= own.x : centre.x >= own.x) || (!inRow && !isSibling[other]))
            return never;
        return distance(centre, own) + (inRow ? 0 : scene.layout.bounds.width());
    });
}

std::vector<int> reachedFrom(const Scene& scene, int card, bool down)
{
    std::vector<int> reached{card};
    std::vector<bool> seen(scene.cards.size());
    seen[card] = true;
    for (std::size_t i = 0; i < reached.size(); ++i) {
        for (const int next : neighbours(scene, reached[i], down)) {
            if (!seen[next])
                reached.push_back(next);
            seen[next] = true;
        }
    }
    return reached;
}

std::string describePoint(const Scene& scene, const Colouring& colouring, ScenePoint point, double reach)
{
    if (const Stub* stub = stubAt(scene, point)) {
        return fmt::format("{}\n{}\nClick to follow", stubText(scene, *stub),
                           tensorLines(scene.graph(), scene.wires[stub->edges.front()].tensor));
    }
    if (const int card = cardNear(scene, point, reach); card >= 0)
        return describeCard(scene, colouring, card);
    const int wire = wireNear(scene, point, reach);
    return wire < 0 ? "" : tensorLines(scene.graph(), scene.wires[wire].tensor);
}

} // namespace layerscope
