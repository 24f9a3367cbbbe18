#include "model/formats/tflite/external_buffers.h"

#include "model/base/error.h"
#include "model/base/external_data.h"
#include "model/base/text.h"

#include <memory>

namespace layerscope::tfl {

ExternalBuffers::ExternalBuffers(const FlatModel& model) : m_model(model.file().path())
{
    for (const ExternalBufferGroup* group : tablesOf(model.root().external_buffer_groups()))
        m_groups.push_back(textOf(group->name()));
    for (const ExternalBuffer* buffer : tablesOf(model.root().external_buffers()))
        m_places.emplace(buffer->id(),
                         Place{buffer->group(), {buffer->offset(), buffer->length()}, textOf(buffer->packing())});
}

layerscope::Tensor ExternalBuffers::read(std::uint32_t id, const TensorSpec& spec) const
{
    const auto found = m_places.find(id);
    require(found != m_places.end(), "it names external buffer {}, which the model does not list", id);
    const Place& place = found->second;
    require(place.packing.empty() || place.packing == "unpacked",
            "its external buffer has the packing \"{}\", whose meaning is not known", printable(place.packing));
    return fileOf(place.group)->readTensor(spec, place.range);
}

ModelFilePtr ExternalBuffers::fileOf(std::uint32_t group) const
{
    require(group < m_groups.size() && !m_groups[group].empty(),
            "its external buffer is in group {}, which names no file", group);
    const std::scoped_lock lock(m_mutex);
    ModelFilePtr& file = m_files[group];
    if (!file)
        file = std::make_shared<const ModelFile>(externalDataPath(m_model, m_groups[group]), 0);
    return file;
}

std::vector<Path> ExternalBuffers::files() const
{
    std::vector<Path> files;
    for (const std::string& name : m_groups) {
        if (!name.empty())
            attempt([&] { files.push_back(externalDataPath(m_model, name)); });
    }
    return files;
}

std::vector<Path> externalBufferFiles(const ModelFilePtr& model)
{
    return attempt([&] { return ExternalBuffers(FlatModel(model)).files(); }).value_or(std::vector<Path>());
}

} // namespace layerscope::tfl
