#include "model/graph/tensor_names.h"

#include "model/base/error.h"
#include "model/base/text.h"

namespace layerscope {

TensorId tensorNamed(const Model& model, std::string_view text)
{
    const std::size_t colon = text.find(":#");
    const std::optional<std::int64_t> graph =
        colon == std::string_view::npos ? std::nullopt : parseInteger(text.substr(0, colon));
    if (!graph)
        return {0, findTensor(model.main(), text)};
    require(*graph >= 0 && *graph < std::ssize(model.graphs), "graph {}, expected 0 to {}", *graph,
            model.graphs.size() - 1);
    return {static_cast<int>(*graph), findTensor(model.graphs[*graph], text.substr(colon + 1))};
}

std::string referenceTo(const Model& model, TensorId id)
{
    if (id.graph != 0)
        return fmt::format("{}:#{}", id.graph, id.tensor);
    const std::string& name = model.main().tensors[id.tensor].name;
    return !name.empty() && findTensor(model.main(), name) == id.tensor ? name : fmt::format("#{}", id.tensor);
}

} // namespace layerscope
