#pragma once

#include "engine/text/encoding.h"
#include "model/graph/model.h"

#include <span>
#include <string>
#include <vector>

namespace layerscope {

struct InputRequest;
class Tokenizer;

/// The input that a file is read for.
struct InputSlot {
    const Model& model;
    const Graph& graph;
    int tensor;
    /// What an archive may call it.
    std::vector<std::string> names;
    const InputRequest& request;
    /// Set if the input takes token ids and is given text.
    const Tokenizer* tokenizer = nullptr;

    const TensorInfo& info() const { return graph.tensors[tensor]; }
};

struct EncodedLine {
    /// Counted from 1.
    std::size_t number = 0;
    TokenEncoding encoding;
};

/// The values that a file holds for one input, not yet checked against it.
struct FileSamples {
    /// At least one.
    Tensors samples;
    /// What was assumed.
    std::vector<std::string> notes;
    /// For text, one for each sample.
    std::vector<EncodedLine> lines;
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
extern const InputKind audioFiles;
extern const InputKind printedFiles;
extern const InputKind textFiles;

std::span<const InputKind* const> inputKinds();

/// By the extension; null for a file of no known kind.
const InputKind* inputKindOf(const Path& file);

inline bool isPicture(const Path& file)
{
    return inputKindOf(file) == &pictureFiles;
}

inline bool isAudio(const Path& file)
{
    return inputKindOf(file) == &audioFiles;
}

inline bool isText(const Path& file)
{
    return lowercaseExtension(file) == ".txt" || inputKindOf(file) == &textFiles;
}

/// "pictures (.png .jpg …) or arrays (…)"
std::string inputKindsText();

} // namespace layerscope
