#include "engine/truth/picture_frames.h"

#include "engine/input/input_kind.h"
#include "engine/input/read_picture.h"

#include <algorithm>

namespace layerscope {

PictureFrames::PictureFrames(TruthReading& reading) : m_turnsUpright(reading.inputs.turnsUpright)
{
    const InputSet& inputs = reading.inputs;
    const PicturePlan picture = inputs.pictures.empty() ? PicturePlan() : inputs.pictures.front();
    m_plan = picture.plan;
    for (const std::vector<Path>& files : inputs.files)
        m_files.push_back(isPicture(files[picture.position]) ? files[picture.position] : Path());
    if (std::ranges::any_of(m_files, &Path::empty))
        reading.notes.emplace_back("an array is assumed to show the whole picture that its labels describe");
}

std::optional<PictureSize> PictureFrames::sizeOf(std::size_t input) const
{
    if (m_files[input].empty())
        return {};
    return readPictureSize(m_files[input], m_turnsUpright);
}

Area PictureFrames::frameOf(std::size_t input) const
{
    const std::optional<PictureSize> size = m_plan.fit == Fit::Stretch ? std::nullopt : sizeOf(input);
    if (!size)
        return {};
    const auto [across, down] = placeInInput(*size, m_plan);
    return {static_cast<float>(across.start), static_cast<float>(down.start),
            static_cast<float>(across.start + across.length), static_cast<float>(down.start + down.length)};
}

} // namespace layerscope
