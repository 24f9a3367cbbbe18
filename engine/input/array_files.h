#pragma once

#include "model/graph/model.h"

#include <string>
#include <vector>

namespace layerscope {

enum class InputFileKind : std::uint8_t { Unknown, Npy, Npz, OnnxTensor, Raw, Csv, Picture };

/// By the extension.
InputFileKind inputFileKindOf(const Path& file);

/// Values for one input, not yet checked against it.
struct ArrayFile {
    /// One, except for a CSV file with a sample in each row.
    Tensors samples;
    /// What was assumed.
    std::vector<std::string> notes;
};

/// Reads any kind but a picture. Raw and CSV files take their type and shape from `input`, and an .npz file gives the
/// array with one of these names, or its only one.
ArrayFile readArrayFile(const Path& file, const TensorInfo& input, const std::vector<std::string>& names);

} // namespace layerscope
