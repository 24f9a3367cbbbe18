#include "engine/runtime/named_shapes.h"

#include "engine/runtime/shape_inference.h"
#include "model/base/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>

namespace layerscope {
namespace {

/// One dimension in two trials. A size is known by a name if it follows that name in both.
using TrialSizes = std::array<std::int64_t, 2>;
using NamedTrials = std::map<std::string, TrialSizes>;

/// Sums and products are tried for each pair of names.
constexpr std::size_t mostNames = 16;

std::string declaredName(const TensorInfo& tensor, std::size_t axis)
{
    // Shape inference makes up a name of this form for each size that it cannot follow.
    const bool isNamed = axis < tensor.dimensionNames.size() && !tensor.dimensionNames[axis].starts_with("unk__");
    return isNamed ? tensor.dimensionNames[axis] : std::string();
}

/// No two are in proportion. All but the batch can be halved five times, and are short enough for a text.
NamedTrials trialSizesFor(const Graph& graph)
{
    NamedTrials trials;
    bool hasBatch = false;
    std::int64_t others = 0;
    for (const int input : graph.inputs) {
        const TensorInfo& info = graph.tensors[input];
        for (std::size_t axis = 0; axis < info.dimensionNames.size() && trials.size() < mostNames; ++axis) {
            const std::string name = declaredName(info, axis);
            if (name.empty() || trials.contains(name))
                continue;
            const bool isBatch = axis == 0 && info.dimensionNames.size() > 1 && !hasBatch;
            trials[name] = isBatch ? TrialSizes{3, 7} : TrialSizes{32 * (2 + others), 32 * (3 + 2 * others)};
            hasBatch = hasBatch || isBatch;
            others += isBatch ? 0 : 1;
        }
    }
    return trials;
}

Graph inferredWith(Model model, int graph, const NamedTrials& trials, std::size_t trial)
{
    std::map<TensorId, Shape> given;
    for (const int input : model.main().inputs) {
        const TensorInfo& info = model.main().tensors[input];
        if (!info.shape)
            continue;
        Shape& shape = given[{0, input}] = *info.shape;
        for (std::size_t axis = 0; axis < shape.size(); ++axis) {
            if (const auto sizes = trials.find(declaredName(info, axis)); sizes != trials.end())
                shape[axis] = sizes->second[trial];
        }
    }
    inferShapes(model, given);
    return std::move(model.graphs[graph]);
}

std::string nameOfSize(const TrialSizes& size, const NamedTrials& trials)
{
    if (size[0] == size[1] || size[0] <= 0 || size[1] <= 0)
        return {};
    const auto ratio = [](const TrialSizes& whole, const TrialSizes& part) {
        const bool isWhole = whole[0] % part[0] == 0 && whole[1] % part[1] == 0;
        return isWhole && whole[0] / part[0] == whole[1] / part[1] ? whole[0] / part[0] : 0;
    };
    for (const auto& [name, trial] : trials) {
        if (const std::int64_t times = ratio(size, trial); times > 0)
            return times == 1 ? name : fmt::format("{}·{}", times, name);
        if (const std::int64_t parts = ratio(trial, size); parts > 0)
            return fmt::format("{}/{}", name, parts);
    }
    for (auto first = trials.begin(); first != trials.end(); ++first) {
        for (auto second = std::next(first); second != trials.end(); ++second) {
            const TrialSizes& a = first->second;
            const TrialSizes& b = second->second;
            if (size == TrialSizes{a[0] * b[0], a[1] * b[1]})
                return fmt::format("{}·{}", first->first, second->first);
            if (size == TrialSizes{a[0] + b[0], a[1] + b[1]})
                return fmt::format("({}+{})", first->first, second->first);
        }
    }
    return {};
}

/// `tried` are the same tensor in the two trials.
std::string namedShapeOf(const TensorInfo& tensor, const std::array<const TensorInfo*, 2>& tried,
                         const NamedTrials& trials)
{
    if (!tensor.shape)
        return {};
    const std::size_t rank = tensor.shape->size();
    const bool wasInferred =
        std::ranges::all_of(tried, [&](const TensorInfo* each) { return each->shape && each->shape->size() == rank; });
    std::vector<std::string> sizes;
    bool hasName = false;
    for (std::size_t axis = 0; axis < rank; ++axis) {
        const TrialSizes size = wasInferred ? TrialSizes{(*tried[0]->shape)[axis], (*tried[1]->shape)[axis]}
                                            : TrialSizes{openDimension, openDimension};
        std::string name = nameOfSize(size, trials);
        const bool isFixed = size[0] == size[1] && size[0] != openDimension;
        if (name.empty() && !isFixed && tensor.dimensionNames.size() == rank)
            name = declaredName(tensor, axis);
        hasName = hasName || !name.empty();
        sizes.push_back(name.empty() ? shapeText(std::span(*tensor.shape).subspan(axis, 1)) : printable(name));
    }
    return hasName ? fmt::to_string(fmt::join(sizes, "×")) : std::string();
}

} // namespace

std::vector<std::string> namedShapes(const Model& model, int graph)
{
    const std::vector<TensorInfo>& tensors = model.graphs[graph].tensors;
    std::vector<std::string> texts(tensors.size());
    const NamedTrials trials = trialSizesFor(model.main());
    if (trials.empty())
        return texts;
    const Graph first = inferredWith(model, graph, trials, 0);
    const Graph second = inferredWith(model, graph, trials, 1);
    for (std::size_t tensor = 0; tensor < tensors.size(); ++tensor)
        texts[tensor] = namedShapeOf(tensors[tensor], {&first.tensors[tensor], &second.tensors[tensor]}, trials);
    return texts;
}

} // namespace layerscope
