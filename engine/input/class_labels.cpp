#include "engine/input/class_labels.h"

#include "model/base/error.h"
#include "model/base/text.h"
#include "model/files/labels.h"

#include <fmt/format.h>

#include <algorithm>

namespace layerscope {

std::vector<std::string> readLabelsFor(const Graph& graph, const Path& file)
{
    // Only where every output is one row of scores does a shape tell the number of classes.
    Shape counts;
    bool isClassifier = !graph.outputs.empty();
    for (const int output : graph.outputs) {
        const TensorInfo& info = graph.tensors[output];
        Shape sizes = info.shape.value_or(Shape());
        if (sizes.size() > 1)
            sizes.erase(sizes.begin());
        std::erase(sizes, 1);
        const bool holdsScores = isFloat(info.type) || bitsOf(info.type) <= 16;
        isClassifier = isClassifier && holdsScores && sizes.size() == 1 && sizes.front() > 1;
        counts.insert(counts.end(), sizes.begin(), sizes.end());
    }

    const std::string bytes = readFile(file);
    return naming(pathText(file), [&] {
        std::vector<std::string> labels = parseLabels(bytes, isClassifier ? counts : Shape());
        require(!isClassifier || std::ranges::count(counts, std::ssize(labels)) > 0,
                "it has {}, but the model scores {} classes", plural(std::ssize(labels), "label"),
                fmt::to_string(fmt::join(counts, " or ")));
        return labels;
    });
}

} // namespace layerscope
