#include "engine/audio/cut_sound.h"

#include "engine/audio/front_ends.h"
#include "model/base/error.h"
#include "model/base/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace layerscope {
namespace {

void amplify(std::vector<float>& samples, std::optional<double> gain)
{
    const auto [lowest, highest] = std::ranges::minmax(samples);
    const double peak = std::max(-lowest, highest);
    const double factor = gain.value_or(peak > 0 ? 1 / peak : 1);
    for (float& sample : samples)
        sample = static_cast<float>(sample * factor);
}

/// The first frame of the piece with the most energy.
std::int64_t loudestStart(const CutSound& cut)
{
    const std::vector<float>& samples = cut.sound.samples;
    const std::int64_t length = cut.plan.samplesIn(cut.frames);
    double gained = 0;
    double most = 0;
    std::int64_t loudest = 0;
    for (std::int64_t start = 1; start + length <= std::ssize(samples); ++start) {
        const double left = samples[start - 1];
        const double entered = samples[start + length - 1];
        gained += entered * entered - left * left;
        if (start % cut.plan.frameStep == 0 && gained > most) {
            most = gained;
            loudest = start;
        }
    }
    return loudest / cut.plan.frameStep;
}

void placePieces(CutSound& cut, const AudioChoices& choices)
{
    const AudioPlan& plan = cut.plan;
    const std::int64_t frames = std::max<std::int64_t>(wholeFramesIn(plan, std::ssize(cut.sound.samples)), 1);
    cut.frames = plan.frames == openDimension ? frames : plan.frames;
    cut.step = cut.frames;
    if (choices.pieceStep) {
        const double step = *choices.pieceStep * plan.sampleRate / 1000 / static_cast<double>(plan.frameStep);
        cut.step = std::max<std::int64_t>(std::llround(step), 1);
    }
    if (choices.cut == AudioCut::Loudest)
        cut.first = loudestStart(cut);
    // A last piece is made if the recording fills at least half of what is new in it.
    if (choices.cut == AudioCut::All && frames > cut.frames)
        cut.pieces += (frames - cut.frames + std::min(cut.step, cut.frames) / 2) / cut.step;
    require(checkedProduct(checkedProduct(cut.pieces, cut.frames), plan.width) <= mostAudioSamples &&
                cut.endOf(cut.pieces - 1) <= 2 * mostAudioSamples,
            "its {} of {} frames are over the limit of {} values", plural(cut.pieces, "piece"), cut.frames,
            mostAudioSamples);
}

} // namespace

CutSound cutSound(const Path& file, const TensorInfo& input, const AudioChoices& choices)
{
    CutSound cut{.sound = readSound(file, choices.sampleRate)};
    amplify(cut.sound.samples, choices.gain);
    naming(pathText(file), [&] {
        cut.plan = planAudio(input, choices);
        placePieces(cut, choices);
    });
    return cut;
}

Tensors piecesOf(const CutSound& cut, const TensorInfo& input)
{
    const AudioPlan& plan = cut.plan;
    std::vector<float> samples(cut.sound.samples.begin() + cut.startOf(0), cut.sound.samples.end());
    samples.resize(cut.endOf(cut.pieces - 1) - cut.startOf(0));
    const Tensor features = featuresOf(plan, input, samples);

    Shape shape = plan.shape;
    const bool isFlat = std::ranges::count(shape, 1) + 1 == std::ssize(shape);
    std::ranges::replace(shape, openDimension, cut.frames * (isFlat ? plan.width : 1));
    const std::int64_t size = features.byteSize() / features.count();
    Tensors pieces;
    for (std::int64_t index = 0; index < cut.pieces; ++index) {
        const std::span<const std::byte> values =
            features.bytes().subspan(index * cut.step * plan.width * size, cut.frames * plan.width * size);
        Tensor piece = Tensor::copyOf({features.type(), shape}, values);
        for (std::int64_t at = 0; plan.hasFramesLast && at < piece.count(); ++at) {
            std::ranges::copy(values.subspan((at % cut.frames * plan.width + at / cut.frames) * size, size),
                              piece.writableBytes().begin() + at * size);
        }
        pieces.push_back(std::move(piece));
    }
    return pieces;
}

std::vector<std::string> notesOf(const CutSound& cut)
{
    const auto seconds = [&](std::int64_t samples) {
        return numberText(static_cast<double>(samples) / cut.plan.sampleRate);
    };
    const std::int64_t length = std::ssize(cut.sound.samples);
    const std::int64_t end = cut.endOf(cut.pieces - 1);
    std::vector<std::string> notes = cut.sound.notes;
    if (cut.pieces > 1) {
        notes.push_back(fmt::format("the recording gives {} samples of {} s, one every {} s", cut.pieces,
                                    seconds(cut.endOf(0)), seconds(cut.startOf(1))));
    }
    if (end > length)
        notes.push_back(fmt::format("{} s of silence are added at the end", seconds(end - length)));
    else if (cut.first > 0 || length - end >= cut.plan.frameStep)
        notes.push_back(fmt::format("of the recording's {} s, the part from {} to {} s is used", seconds(length),
                                    seconds(cut.startOf(0)), seconds(end)));
    notes.push_back(describeAudio(cut.plan));
    return notes;
}

} // namespace layerscope
