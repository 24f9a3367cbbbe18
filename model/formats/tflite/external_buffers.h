#pragma once

#include "model/formats/tflite/flat_model.h"

#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <vector>

namespace layerscope::tfl {

/// Weights that a model keeps in files beside it. A file is opened when it is first read from; any thread may read.
class ExternalBuffers {
public:
    explicit ExternalBuffers(const FlatModel& model);

    layerscope::Tensor read(std::uint32_t id, const TensorSpec& spec) const;
    /// Without those whose path is refused.
    std::vector<Path> files() const;

private:
    struct Place {
        std::uint32_t group = 0;
        ByteRange range;
        std::string packing;
    };

    ModelFilePtr fileOf(std::uint32_t group) const;

    Path m_model;
    /// A group's name is the path of its file.
    std::vector<std::string> m_groups;
    std::map<std::uint32_t, Place> m_places;
    mutable std::mutex m_mutex;
    mutable std::map<std::uint32_t, ModelFilePtr> m_files;
};

/// See `ModelFormat::weightFiles`. Empty for a damaged model.
std::vector<Path> externalBufferFiles(const ModelFilePtr& model);

} // namespace layerscope::tfl
