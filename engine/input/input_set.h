#pragma once

#include "engine/input/preprocess.h"
#include "model/base/files.h"
#include "model/tensor/tensor.h"

#include <functional>
#include <string>
#include <vector>

namespace layerscope {

/// One value for each of a model's inputs.
struct Sample {
    /// The file's name without its folder, or what was made up.
    std::string name;
    /// As the model takes them.
    Tensors tensors;
    /// For a float model: floats as they were before quantization, codes dequantized, anything else as it is.
    Tensors real;
};

struct UnreadableFile {
    Path file;
    /// Names the file and the cause.
    std::string message;
};

/// One sample or a data set. Samples are loaded when asked for, so a large folder takes no memory.
struct InputSet {
    /// One for each sample; never empty.
    std::vector<std::string> names;
    /// Any thread may call it. Throws, naming the file, for a sample that cannot be used.
    std::function<Sample(std::size_t)> load;
    /// What was assumed, to be shown: resizing, normalization, seeded noise.
    std::vector<std::string> assumptions;
    /// Class names, from the model's metadata or a file. May be empty.
    std::vector<std::string> labels;
    /// No file at all was given.
    bool isNoise = false;
    /// The positions of the inputs that were given none.
    std::vector<std::size_t> noiseInputs;
    /// For each sample, the file of each input; an empty path for noise.
    std::vector<std::vector<Path>> files;
    /// Passed over, so not among the samples. Each also has a line in `assumptions`.
    std::vector<UnreadableFile> unreadable;
    /// How each input that takes pictures is fed. Filled in by `openInputsByEvidence`.
    std::vector<PicturePlan> pictures;
    /// Whether photos are turned by their EXIF orientation.
    bool turnsUpright = true;
};

} // namespace layerscope
