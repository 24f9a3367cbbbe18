#include "model/formats/onnx/external_files.h"

#include "model/base/error.h"
#include "model/formats/onnx/proto_model.h"

#include <set>

namespace layerscope {
namespace {

void collect(const onnx::TensorProto& tensor, std::set<std::string>& locations)
{
    for (const onnx::EntryProto& entry : tensor.external_data()) {
        if (onnx::isExternal(tensor) && entry.key() == "location")
            locations.insert(entry.value());
    }
}

void collect(const onnx::GraphProto& graph, std::set<std::string>& locations)
{
    for (const onnx::TensorProto& initializer : graph.initializer())
        collect(initializer, locations);
    for (const onnx::NodeProto& node : graph.node()) {
        for (const onnx::AttributeProto& attribute : node.attribute()) {
            collect(attribute.t(), locations);
            collect(attribute.g(), locations);
        }
    }
}

} // namespace

std::vector<Path> externalDataFiles(const ModelFilePtr& model)
{
    std::set<std::string> locations;
    attempt([&] { collect(onnx::ProtoModel(model).root().graph(), locations); });
    std::vector<Path> files;
    for (const std::string& location : locations)
        attempt([&] { files.push_back(externalDataPath(model->path(), location)); });
    return files;
}

Path externalDataPath(const Path& model, const std::string& location)
{
    const auto staysInside = [](const Path& relative) {
        return !relative.empty() && !relative.has_root_path() && *relative.begin() != "..";
    };
    Path beside = model.parent_path() / location;
    if (is_symlink(model) && staysInside(Path(location).lexically_normal()) &&
        staysInside(weakly_canonical(absolute(beside)).lexically_relative(canonical(model).parent_path())))
        return beside;
    return pathInside(model.parent_path(), location);
}

} // namespace layerscope
