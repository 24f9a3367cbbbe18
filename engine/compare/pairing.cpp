#include "engine/compare/pairing.h"

#include "engine/answers/task_rules.h"
#include "engine/compare/twin/early_bias.h"
#include "engine/precision/roles.h"
#include "engine/runtime/fitting.h"
#include "engine/tensors/error_sums.h"
#include "model/base/text.h"

#include <algorithm>
#include <fmt/format.h>
#include <map>
#include <set>

namespace layerscope {
namespace {

/// Operators between a paired tensor of the twin and the next, conversions aside.
constexpr int longestPath = 8;
constexpr std::size_t mostStarts = 8;
constexpr std::size_t mostCandidates = 64;
/// Where the operators differ, only values this close make a pair.
constexpr double sameValuesDb = 30;
/// Below this a layer is damaged, and the likeness of its values says more than their error.
constexpr double intactDb = 15;
constexpr double equalDb = 90;
/// The tensor after a tiny bias may be this much nearer than the namesake before it.
constexpr double chanceDb = 0.5;
constexpr double relatedCosine = 0.7;
constexpr double codedCosine = 0.9;
/// A twin is refused if no more than one in this many layers with weights have a related partner.
constexpr int layersPerRelatedOne = 5;

/// A place in the twin, and the way there from a paired tensor.
struct Trail {
    int tensor = noIndex;
    /// Weighted operators that the model has passed and the trail has not.
    int weightedToPass = 0;
    int length = 0;
    bool passedSameOperator = false;
    bool passedOtherOperator = false;
    int weightedNode = noIndex;
    /// A bias or a batch normalization came after the weighted node, whose own constants are thus not the whole.
    bool passedArithmetic = false;
    bool isNamesake = false;

    bool fitsStructure() const { return passedSameOperator && !passedOtherOperator; }
};

struct Candidate {
    Trail trail;
    Permutation order;
    ErrorSums error;
};

/// Without what quantizers add to the name of a tensor that they replace.
std::string_view plainName(std::string_view name)
{
    for (const std::string_view suffix :
         {"_DequantizeLinear_Output", "_QuantizeLinear_Output", "_QuantizeLinear_Input", "_quantized", "_int8"}) {
        if (name.ends_with(suffix))
            name.remove_suffix(suffix.size());
    }
    return name;
}

/// Whether a converter may fold the node into the layer before it.
bool isFoldable(const Edits& edits, const Node& node)
{
    const OpKind kind = node.facts.kind;
    const bool hasConstant =
        std::ranges::any_of(node.inputs, [&](int input) { return input != noIndex && edits.isFixed[input]; });
    return kind == OpKind::Clamp || kind == OpKind::BatchNormalization ||
           (hasConstant &&
            (kind == OpKind::Add || kind == OpKind::Multiply || kind == OpKind::Subtract || kind == OpKind::Divide));
}

bool hasBias(const Node& node)
{
    return roleOf(node) == Role::Weighted && node.input(node.facts.bias) != noIndex;
}

/// The one node that computes with a tensor, conversions aside; null if there are none or several.
const Node* soleReader(const Edits& edits, int tensor)
{
    const Graph& graph = edits.shadow->main();
    for (std::size_t hops = 0; hops < graph.nodes.size() && graph.tensors[tensor].consumers.size() == 1; ++hops) {
        const Node& reader = graph.nodes[graph.tensors[tensor].consumers.front()];
        if (roleOf(reader) != Role::Converts || reader.outputs.empty() || reader.outputs.front() == noIndex)
            return &reader;
        tensor = reader.outputs.front();
    }
    return nullptr;
}

/// Loop bodies, and others whose inputs cannot be followed from their caller, in the order in which they are reached.
std::vector<int> graphsWithOwnInputs(const Inlining& inlining)
{
    std::vector<int> graphs;
    for (int graph = 1; graph < std::ssize(inlining.bodies); ++graph) {
        if (!inlining.bodies[graph].inputs.empty())
            graphs.push_back(graph);
    }
    std::ranges::sort(graphs, {}, [&](int graph) { return inlining.bodies[graph].firstTensor; });
    return graphs;
}

/// Other inputs may take a branch that this one does not, so its layers need partners too.
void runUntakenBranches(PassRunner& runner, Pass& pass)
{
    const Edits& edits = runner.edits();
    for (const int node : edits.graph().order) {
        const std::vector<int>& outputs = edits.graph().nodes[node].outputs;
        pass.place = {{0, edits.inlining->graphOf(node)}};
        if (pass.place.graph() != 0 && !outputs.empty() && outputs[0] != noIndex && !pass.values[outputs[0]])
            runner.runNode(node, pass);
    }
}

/// Two exports may list the same inputs in another order.
std::size_t ownPositionOf(const Graph& graph, const TensorInfo& twinInput, std::size_t position)
{
    const auto isNamesake = [&](int input) { return graph.tensors[input].name == twinInput.name; };
    return std::ranges::count_if(graph.inputs, isNamesake) == 1
               ? std::ranges::find_if(graph.inputs, isNamesake) - graph.inputs.begin()
               : position;
}

class Matcher {
public:
    Matcher(PassRunner& model, PassRunner& twin, const Sample& sample, const GivenPairs& given);

    void match(const Layer& layer);
    Pairing finish();

private:
    void pairBodyInputs();
    std::vector<Trail> startsOf(const Node& node) const;
    Trail extended(Trail trail, int twinNode, const Node& node) const;
    std::vector<Trail> explore(std::vector<Trail> trails, const Node& node) const;
    bool endsWhereTheLayerDoes(const Trail& trail, const Node& node, int measured) const;
    bool canDifferInValue(const Trail& trail, const Node& node, int measured) const;
    std::optional<Candidate> choose(const std::vector<Trail>& trails, const Node& node, int measured) const;
    void keepTrailsFor(int graph, std::vector<Trail>& trails) const;
    void accept(const Layer& layer, const LayerOutput& output, const Candidate& candidate);
    void takeWeights(int node, int twinNode);
    Trail trailTo(int twinTensor, const Node& node) const;
    void addNamesake(std::vector<Trail>& trails, const Node& node, int tensor) const;
    std::optional<Candidate> settled(const Node& node, const LayerOutput& output) const;
    int outputLike(int measured) const;

    PassRunner& m_model;
    const Edits& m_twin;
    const GivenPairs& m_given;
    std::map<std::string_view, int> m_twinNames;
    Tensors m_twinValues;
    /// The twin's values where a layer is paired, and what the model makes of them where it is not.
    Pass m_fed;
    std::map<int, std::vector<Trail>> m_starts;
    std::set<int> m_claimedNodes;
    Pairing m_pairing;
    bool m_twinRanToItsEnd = true;
    int m_weightedLayers = 0;
    int m_relatedLayers = 0;
};

Matcher::Matcher(PassRunner& model, PassRunner& twin, const Sample& sample, const GivenPairs& given)
    : m_model(model), m_twin(twin.edits()), m_given(given), m_fed(model.begin(sample))
{
    const Graph& graph = model.edits().graph();
    Pass pass = twin.run(sampleForTwin(graph, m_twin.graph(), sample));
    m_twinRanToItsEnd = !pass.failure;
    runUntakenBranches(twin, pass);
    m_twinValues = std::move(pass.values);
    for (int tensor = 0; tensor < std::ssize(m_twin.graph().tensors); ++tensor)
        m_twinNames.try_emplace(m_twin.graph().tensors[tensor].name, tensor);
    m_twinNames.erase("");
    pairBodyInputs();
    for (std::size_t position = 0; position < graph.inputs.size(); ++position) {
        m_fed.values[graph.inputs[position]] = sample.real[position];
        const int twinInput = m_twin.graph().inputs[position];
        m_starts[graph.inputs[ownPositionOf(graph, m_twin.graph().tensors[twinInput], position)]] = {
            {.tensor = twinInput}};
    }
}

/// Such subgraphs correspond by their order, and their inputs by position.
void Matcher::pairBodyInputs()
{
    const Inlining& inlining = *m_model.edits().inlining;
    const std::vector<int> graphs = graphsWithOwnInputs(inlining);
    const std::vector<int> twinGraphs = graphsWithOwnInputs(*m_twin.inlining);
    for (std::size_t index = 0; graphs.size() == twinGraphs.size() && index < graphs.size(); ++index) {
        const std::vector<int>& inputs = inlining.bodies[graphs[index]].inputs;
        const std::vector<int>& twinInputs = m_twin.inlining->bodies[twinGraphs[index]].inputs;
        const auto correspond = [&](int input, int twinInput) {
            const std::optional<Shape>& declared = m_model.edits().graph().tensors[input].declaredShape;
            return !declared || !m_twinValues[twinInput] || shapeFits(m_twinValues[twinInput].shape(), *declared);
        };
        if (!std::ranges::equal(inputs, twinInputs, correspond))
            continue;
        m_pairing.graphs[graphs[index]] = twinGraphs[index];
        for (std::size_t position = 0; position < inputs.size(); ++position) {
            const Tensor& value = m_twinValues[twinInputs[position]];
            m_fed.values[inputs[position]] = holdsReals(value) ? realValues(value) : value;
            m_starts[inputs[position]] = {{.tensor = twinInputs[position]}};
            m_pairing.partners[inputs[position]] = {twinInputs[position]};
        }
    }
}

std::vector<Trail> Matcher::startsOf(const Node& node) const
{
    std::vector<Trail> starts;
    for (const int operand : node.operands()) {
        if (operand == noIndex)
            continue;
        auto found = m_starts.find(operand);
        if (found == m_starts.end())
            found = m_starts.find(codesBehind(m_model.edits().graph(), operand));
        if (found != m_starts.end())
            starts.insert(starts.end(), found->second.begin(), found->second.end());
    }
    starts.resize(std::min(starts.size(), mostStarts));
    for (Trail& start : starts)
        start.weightedToPass += roleOf(node) == Role::Weighted ? 1 : 0;
    return starts;
}

Trail Matcher::extended(Trail trail, int twinNode, const Node& node) const
{
    const Node& passed = m_twin.shadow->main().nodes[twinNode];
    const Role role = roleOf(passed);
    trail.length += role == Role::Converts ? 0 : 1;
    if (role == Role::Weighted) {
        --trail.weightedToPass;
        trail.weightedNode = twinNode;
        trail.passedArithmetic = false;
        trail.passedSameOperator = roleOf(node) == Role::Weighted || isFoldable(m_model.edits(), node);
    } else if (familyOf(passed) == familyOf(node)) {
        trail.passedSameOperator = true;
    } else if (role != Role::Converts && role != Role::Moves && role != Role::Clamps) {
        trail.passedArithmetic = true;
        trail.passedOtherOperator = trail.passedOtherOperator || !isFoldable(m_twin, passed);
    }
    return trail;
}

/// Breadth first, so that nearer tensors come first.
std::vector<Trail> Matcher::explore(std::vector<Trail> trails, const Node& node) const
{
    const Graph& twin = m_twin.shadow->main();
    std::set<std::pair<int, int>> seen;
    for (std::size_t next = 0; next < trails.size() && trails.size() < mostCandidates; ++next) {
        for (const int consumer : twin.tensors[trails[next].tensor].consumers) {
            Trail trail = extended(trails[next], consumer, node);
            if (trail.weightedToPass < 0 || trail.length > longestPath || m_claimedNodes.contains(consumer))
                continue;
            for (const int output : twin.nodes[consumer].outputs) {
                trail.tensor = output;
                if (output != noIndex && seen.emplace(output, trail.weightedToPass).second)
                    trails.push_back(trail);
            }
        }
    }
    std::erase_if(trails, [](const Trail& trail) { return trail.weightedToPass != 0; });
    return trails;
}

bool Matcher::endsWhereTheLayerDoes(const Trail& trail, const Node& node, int measured) const
{
    const Graph& twin = m_twin.graph();
    const std::vector<int>& readers = twin.tensors[trail.tensor].consumers;
    const auto quantizes = [&](int reader) { return twin.nodes[reader].facts.kind == OpKind::QuantizeStep; };
    if (!holdsReals(m_twinValues[trail.tensor]) || (!readers.empty() && std::ranges::all_of(readers, quantizes)))
        return false;
    const bool activates =
        !node.facts.activation.fusedName.empty() || m_model.edits().activations[measured] != Interval::everything();
    const Node* reader = soleReader(m_twin, trail.tensor);
    const Node* ownReader = soleReader(m_model.edits(), measured);
    const bool clampsNext = reader && roleOf(*reader) == Role::Clamps;
    return !activates || !clampsNext || (ownReader && roleOf(*ownReader) == Role::Clamps);
}

/// The structure alone makes a pair, unless the twin may have folded the model's next node into this one.
bool Matcher::canDifferInValue(const Trail& trail, const Node& node, int measured) const
{
    const Node* ownReader = soleReader(m_model.edits(), measured);
    if (!trail.fitsStructure() || !ownReader || !isFoldable(m_model.edits(), *ownReader))
        return trail.fitsStructure();
    const Node* reader = soleReader(m_twin, trail.tensor);
    const bool addsBiasEarlier =
        trail.weightedNode != noIndex && !hasBias(node) && hasBias(m_twin.shadow->main().nodes[trail.weightedNode]);
    return reader && familyOf(*reader) == familyOf(*ownReader) && !addsBiasEarlier;
}

std::optional<Candidate> Matcher::choose(const std::vector<Trail>& trails, const Node& node, int measured) const
{
    const Tensor expected = realValues(m_fed.values[measured]);
    const auto closeness = [](const Candidate& candidate) {
        const double db = candidate.error.sqnrDb();
        const double likeness = std::isfinite(candidate.error.noise) ? candidate.error.cosine() : -1;
        const bool isRelatedNamesake = candidate.trail.isNamesake && likeness >= relatedCosine;
        return std::tuple(db >= intactDb ? std::min(db + (isRelatedNamesake ? chanceDb : 0), equalDb) : likeness,
                          isRelatedNamesake, candidate.trail.fitsStructure());
    };
    std::optional<Candidate> best;
    for (const Trail& trail : trails) {
        if (m_twinValues[trail.tensor].count() != expected.count() || !endsWhereTheLayerDoes(trail, node, measured))
            continue;
        const EarlyBias bias(m_model.edits(), measured, m_twin, trail.tensor);
        const Tensor value = bias.takenOff(realValues(m_twinValues[trail.tensor]));
        for (const Permutation& order : layoutsBetween(value.shape(), expected.shape())) {
            const Candidate candidate{trail, order, errorBetween(aligned(value, order, expected.shape()), expected)};
            const bool hasSameValues = candidate.error.signal > 0 && candidate.error.sqnrDb() >= sameValuesDb;
            const bool isNamedSo = trail.isNamesake && value.shape() == expected.shape() && order.empty() &&
                                   candidate.error.cosine() >= relatedCosine;
            // Such a node is named and spelled unlike its float form, and its few bits leave it far from the same
            // values.
            const bool isCodedForm = node.facts.scales == OpScales::OfWeights && !trail.passedOtherOperator &&
                                     trail.length > 0 && candidate.error.cosine() >= codedCosine;
            if ((hasSameValues || isNamedSo || isCodedForm || (bias && trail.fitsStructure()) ||
                 canDifferInValue(trail, node, measured)) &&
                (!best || closeness(candidate) > closeness(*best)))
                best = candidate;
            if (hasSameValues)
                break;
        }
    }
    return best;
}

/// The two branches of a choice start from the same tensors, but each has its partners in the same branch of the twin.
void Matcher::keepTrailsFor(int graph, std::vector<Trail>& trails) const
{
    const auto branchOf = [](const Edits& edits, int subgraph) {
        const std::vector<int>& callers = edits.inlining->bodies[subgraph].callers;
        if (subgraph == 0)
            return std::ptrdiff_t{noIndex};
        const std::vector<int>& branches = edits.graph().nodes[callers.front()].subgraphs;
        return branches.size() < 2 ? std::ptrdiff_t{noIndex} : std::ranges::find(branches, subgraph) - branches.begin();
    };
    const auto known = m_pairing.graphs.find(graph);
    const std::ptrdiff_t branch = branchOf(m_model.edits(), graph);
    std::erase_if(trails, [&](const Trail& trail) {
        const int twinGraph = m_twin.inlining->tensorIds[trail.tensor].graph;
        if (graph != 0 && known != m_pairing.graphs.end())
            return twinGraph != known->second;
        return branchOf(m_twin, twinGraph) != branch && twinGraph != 0;
    });
}

/// For a tensor that the structure did not lead to.
Trail Matcher::trailTo(int twinTensor, const Node& node) const
{
    const Graph& twin = m_twin.shadow->main();
    const int producer = twin.tensors[twinTensor].producer;
    const bool isWeighted =
        producer != noIndex && roleOf(twin.nodes[producer]) == Role::Weighted && roleOf(node) == Role::Weighted;
    return {.tensor = twinTensor, .weightedNode = isWeighted ? producer : noIndex};
}

void Matcher::addNamesake(std::vector<Trail>& trails, const Node& node, int tensor) const
{
    const std::string& name = m_model.edits().graph().tensors[tensor].name;
    auto namesake = m_twinNames.find(name);
    if (namesake == m_twinNames.end())
        namesake = m_twinNames.find(plainName(name));
    if (namesake == m_twinNames.end())
        return;
    auto trail = std::ranges::find(trails, namesake->second, &Trail::tensor);
    if (trail == trails.end())
        trail = trails.insert(trail, trailTo(namesake->second, node));
    trail->isNamesake = true;
}

/// The twin's output of the same name, or else in the same place, if this is one of the model's. By place alone,
/// probabilities are not taken for the logits that a twin without a softmax ends with.
int Matcher::outputLike(int measured) const
{
    const Graph& graph = m_model.edits().graph();
    const Graph& twin = m_twin.graph();
    const auto own = std::ranges::find_if(
        graph.outputs, [&](int output) { return output == measured || codesBehind(graph, output) == measured; });
    if (own == graph.outputs.end())
        return noIndex;
    const std::string& name = graph.tensors[*own].name;
    const auto named = std::ranges::find_if(
        twin.outputs, [&](int output) { return !name.empty() && twin.tensors[output].name == name; });
    if (named == twin.outputs.end() && twin.outputs.size() != graph.outputs.size())
        return noIndex;
    const int other = named == twin.outputs.end() ? twin.outputs[own - graph.outputs.begin()] : *named;
    const auto squashes = [](const Edits& edits, int tensor) {
        const Node* node = computingNode(edits.shadow->main(), tensor);
        return node && roleOf(*node) == Role::Squashes;
    };
    const bool isAlike =
        holdsReals(m_twinValues[other]) && m_twinValues[other].shape() == m_fed.values[measured].shape();
    return isAlike && squashes(m_twin, other) == squashes(m_model.edits(), measured) ? other : noIndex;
}

std::optional<Candidate> Matcher::settled(const Node& node, const LayerOutput& output) const
{
    const auto given = std::ranges::find_if(
        m_given, [&](const auto& pair) { return pair.first == output.tensor || pair.first == output.measured; });
    if (given == m_given.end())
        return {};
    const Tensor expected = realValues(m_fed.values[output.measured]);
    const Tensor& value = m_twinValues[given->second];
    const std::vector<Permutation> orders =
        holdsReals(value) ? layoutsBetween(value.shape(), expected.shape()) : std::vector<Permutation>();
    require(!orders.empty(), "--pair: \"{}\" is {}, but \"{}\" is {}",
            tensorLabel(m_model.edits().graph(), given->first), shapeText(expected.shape()),
            tensorLabel(m_twin.graph(), given->second),
            holdsReals(value) ? shapeText(value.shape()) : "no computed tensor of real values");
    return Candidate{trailTo(given->second, node), orders.front(),
                     errorBetween(aligned(realValues(value), orders.front(), expected.shape()), expected)};
}

void Matcher::takeWeights(int node, int twinNode)
{
    const std::optional<Weights> own = realWeights(m_model.edits(), m_fed.values, node);
    const std::optional<Weights> original = realWeights(m_twin, m_twinValues, twinNode);
    if (!own || !original || own->values.count() != original->values.count())
        return;
    Weights weights{alignedByValue(original->values, own->values), {}, own->channelAxis};
    if (own->bias && original->bias)
        weights.bias = aligned(original->bias, {}, own->bias.shape());
    m_pairing.weights[node] = std::move(weights);
}

void Matcher::accept(const Layer& layer, const LayerOutput& output, const Candidate& candidate)
{
    const Trail& trail = candidate.trail;
    const Tensor value = aligned(EarlyBias(m_model.edits(), output.measured, m_twin, trail.tensor)
                                     .takenOff(realValues(m_twinValues[trail.tensor])),
                                 candidate.order, m_fed.values[output.measured].shape());
    m_pairing.partners[output.measured] = {trail.tensor, candidate.order};
    if (m_model.edits().isFixed[output.measured])
        return;
    m_starts[output.measured] = {{.tensor = trail.tensor}};
    m_pairing.graphs.try_emplace(m_fed.place.graph(), m_twin.inlining->tensorIds[trail.tensor].graph);
    assignOutput(m_model.edits().graph(), layer, output, value, m_fed.values);
    const bool isWeighted = roleOf(m_model.edits().shadow->main().nodes[layer.node]) == Role::Weighted;
    m_relatedLayers +=
        (isWeighted || trail.weightedNode != noIndex) && candidate.error.cosine() >= relatedCosine ? 1 : 0;
    if (trail.weightedNode == noIndex)
        return;
    m_claimedNodes.insert(trail.weightedNode);
    m_pairing.weightedNodes[layer.node] = trail.weightedNode;
    if (!trail.passedArithmetic)
        takeWeights(layer.node, trail.weightedNode);
}

void Matcher::match(const Layer& layer)
{
    const int ownGraph = m_model.edits().inlining->graphOf(layer.node);
    m_fed.place = ownGraph == 0 ? RunPlace() : RunPlace{{0, ownGraph}};
    for (const int node : layer.nodes)
        m_model.runUnrounded(node, m_fed);
    const Graph& graph = m_model.edits().shadow->main();
    const Node& node = graph.nodes[layer.node];
    const std::vector<Trail> starts = startsOf(node);
    for (const LayerOutput& output : layer.outputs) {
        m_starts[output.measured] = starts;
        if (!holdsReals(m_fed.values[output.measured]) || m_model.edits().isUnitless[output.measured])
            continue;
        m_weightedLayers += roleOf(node) == Role::Weighted ? 1 : 0;
        std::vector<Trail> trails = explore(starts, node);
        addNamesake(trails, node, output.tensor);
        keepTrailsFor(ownGraph, trails);
        std::optional<Candidate> chosen = settled(node, output);
        if (!chosen)
            chosen = choose(trails, node, output.measured);
        if (const int other = chosen ? noIndex : outputLike(output.measured); other != noIndex)
            chosen =
                Candidate{{.tensor = other},
                          {},
                          errorBetween(realValues(m_twinValues[other]), realValues(m_fed.values[output.measured]))};
        if (chosen)
            accept(layer, output, *chosen);
    }
}

Pairing Matcher::finish()
{
    // One damaged layer in two is still the same network.
    if (m_twinRanToItsEnd && 2 * m_relatedLayers < m_weightedLayers - 1) {
        m_pairing.doubt =
            fmt::format("only {} of this model's {} with weights have a counterpart that computes nearly the same",
                        m_relatedLayers, plural(m_weightedLayers, "layer"));
        require(layersPerRelatedOne * m_relatedLayers > m_weightedLayers || !m_given.empty(),
                "it is another network, or one trained apart: {}", m_pairing.doubt);
    }
    return std::move(m_pairing);
}

/// The shape in which the twin takes what the model takes as `given`.
std::pair<Permutation, Shape> twinLayout(const Shape& given, const TensorInfo& input)
{
    if (!input.declaredShape)
        return {{}, given};
    const Shape& declared = *input.declaredShape;
    if (shapeFits(given, declared))
        return {{}, given};
    if (given.size() == 4) {
        for (const Permutation& order : {Permutation{0, 3, 1, 2}, Permutation{0, 2, 3, 1}}) {
            if (const Shape moved{given[0], given[order[1]], given[order[2]], given[order[3]]};
                shapeFits(moved, declared))
                return {order, moved};
        }
    }
    require(input.hasFixedShape() && elementCount(*input.shape) == elementCount(given),
            "it is another network: its input \"{}\" is {}, and this model's is {}", input.name, shapeText(declared),
            shapeText(given));
    return {layoutsBetween(given, *input.shape).front(), *input.shape};
}

} // namespace

Sample sampleForTwin(const Graph& graph, const Graph& twin, const Sample& sample)
{
    require(twin.inputs.size() == graph.inputs.size(), "it is another network: it takes {}, and this model takes {}",
            plural(std::ssize(twin.inputs), "input"), graph.inputs.size());
    Sample converted{.name = sample.name};
    for (std::size_t position = 0; position < twin.inputs.size(); ++position) {
        const TensorInfo& input = twin.tensors[twin.inputs[position]];
        const Tensor& given = sample.real[ownPositionOf(graph, input, position)];
        const auto [order, shape] = twinLayout(given.shape(), input);
        const Tensor real = aligned(given, order, shape);
        converted.tensors.push_back(storeAs(real, {input.type, shape, input.quantization}, Ties::AwayFromZero));
        converted.real.push_back(real);
    }
    return converted;
}

Pairing pairLayers(PassRunner& model, const Layers& layers, PassRunner& twin, const Sample& sample,
                   const GivenPairs& given)
{
    Matcher matcher(model, twin, sample, given);
    for (const Layer& layer : layers.all)
        matcher.match(layer);
    return matcher.finish();
}

void assignOutput(const Graph& graph, const Layer& layer, const LayerOutput& output, const Tensor& value,
                  Tensors& values)
{
    std::set<int> forms{output.tensor};
    for (const int index : layer.nodes) {
        const Node& node = graph.nodes[index];
        if (index != layer.node && forms.contains(node.input(0)) && !node.outputs.empty() && node.outputs[0] != noIndex)
            forms.insert(node.outputs[0]);
    }
    for (const int tensor : forms)
        values[tensor] = value;
}

} // namespace layerscope
