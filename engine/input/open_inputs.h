#pragma once

#include "engine/input/input_set.h"
#include "engine/input/preprocess.h"

namespace layerscope {

struct InputRequest {
    int graph = 0;
    /// "[NAME=]FILE", as `--input` takes them.
    std::vector<std::string> arguments;
    ImageChoices image;
    /// The engine has no image formats of its own. Any thread may call it.
    std::function<Picture(const Path&)> readPicture;
    std::uint32_t seed = 0;
};

/// For each of the graph's inputs, the file or folder that the arguments give it; empty for none.
std::vector<Path> assignInputs(const Model& model, int graph, const std::vector<std::string>& arguments);

/// The file itself, or the input files below a folder in the order of their names.
std::vector<Path> inputFilesIn(const Path& fileOrFolder);

/// Inputs without a file get seeded noise. The first sample is read at once, so that a mistake shows here.
InputSet openInputs(const ModelPtr& model, const InputRequest& request);

} // namespace layerscope
