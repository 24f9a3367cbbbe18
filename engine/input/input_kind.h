#pragma once

#include "model/graph/model.h"

#include <span>
#include <string>
#include <vector>

namespace layerscope {

struct InputRequest;

/// The input that a file is read for.
struct InputSlot {
    const Model& model;
    const Graph& graph;
    int tensor;
    /// What an archive may call it.
    std::vector<std::string> names;
    const InputRequest& request;

    const TensorInfo& info() const { return graph.tensors[tensor]; }
};

/// The values that a file holds for one input, not yet checked against it.
struct FileSamples {
    /// At least one.
    Tensors samples;
    /// What was assumed.
    std::vector<std::string> notes;
};

/// A kind of file that can be fed to a model. Any thread may call its functions, which name the file when they throw.
struct InputKind {
    /// For messages and file dialogs.
    std::string_view name;
    /// In lower case, with their dots and with spaces between.
    std::string_view extensions;
    FileSamples (*read)(const Path&, const InputSlot&);
    /// For a kind with one sample in a file: a quicker way than `read` to learn that the file can be read.
    void (*check)(const Path&) = nullptr;
};

extern const InputKind pictureFiles;
extern const InputKind arrayFiles;

std::span<const InputKind* const> inputKinds();

/// By the extension; null for a file of no known kind.
const InputKind* inputKindOf(const Path& file);

inline bool isPicture(const Path& file)
{
    return inputKindOf(file) == &pictureFiles;
}

/// "pictures (.png .jpg …) or arrays (…)"
std::string inputKindsText();

} // namespace layerscope
