#pragma once

#include "model/graph/model_file.h"

#include <onnx.pb.h>

#include <array>
#include <map>
#include <mutex>

namespace layerscope::onnx {

/// A file's parsed message. The main graph's large initializers stay in the file until `decode` is asked for them.
class ProtoModel {
public:
    explicit ProtoModel(ModelFilePtr file);

    const ModelProto& root() const { return m_root; }

    /// Null for a node that calls no local function.
    const FunctionProto* functionCalledBy(const NodeProto& node) const;

    /// Any thread may decode. Throws if the data is missing or does not fit the shape.
    Tensor decode(const TensorProto& tensor) const;
    Tensor decode(const SparseTensorProto& tensor) const;

    /// The file that holds a tensor's external data. It is noted when first asked for, so that a change shows.
    ModelFilePtr externalFileOf(const TensorProto& tensor) const;

private:
    ModelFilePtr m_file;
    ModelProto m_root;
    /// By domain, name and overload.
    std::map<std::array<std::string, 3>, const FunctionProto*> m_functions;
    mutable std::mutex m_mutex;
    mutable std::map<std::string, ModelFilePtr> m_externalFiles;
};

inline bool isExternal(const TensorProto& tensor)
{
    return tensor.data_location() == 1;
}

/// The default domain has two spellings.
inline std::string domainOf(const std::string& stored)
{
    return stored == "ai.onnx" ? "" : stored;
}

} // namespace layerscope::onnx
