#pragma once

#include "engine/audio/audio_choices.h"
#include "engine/input/input_set.h"
#include "engine/input/preprocess.h"
#include "model/base/progress.h"

namespace layerscope {

struct InputRequest {
    int graph = 0;
    /// "[NAME=]FILE", as `--input` takes them.
    std::vector<std::string> arguments;
    /// For text. Empty for the one beside the model.
    Path tokenizer;
    ImageChoices image;
    /// Whether a photo is turned by its EXIF orientation.
    bool turnsUpright = true;
    AudioChoices audio;
    std::uint32_t seed = 0;
    /// For reading through a data set.
    int threads = 1;
    Progress progress;
};

/// For each of the graph's inputs, the file or folder that the arguments give it; empty for none.
std::vector<Path> assignInputs(const Model& model, int graph, const std::vector<std::string>& arguments);

/// Inputs without a file get seeded noise, but for those that follow from token ids. Every file is tried at once: those
/// that cannot be used are passed over and named, and if that leaves no sample, the first one's error is thrown.
InputSet openInputs(const ModelPtr& model, const InputRequest& request);

} // namespace layerscope
