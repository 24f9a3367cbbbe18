#include "model/formats/read_model.h"

#include "model/base/error.h"
#include "model/base/text.h"
#include "model/files/c_array.h"
#include "model/formats/formats.h"
#include "model/formats/onnx/format.h"
#include "model/formats/onnx/read_onnx.h"
#include "model/formats/source_model.h"
#include "model/graph/model_file.h"

#include <fmt/format.h>

#include <algorithm>

namespace layerscope {
namespace {

constexpr std::uint64_t telltaleBytes = 64;
/// Source may start with a licence.
constexpr std::int64_t telltaleSourceBytes = 64 << 10;

struct ForeignFormat {
    std::size_t offset;
    std::string_view magic;
    std::string_view description;
};

constexpr ForeignFormat foreignFormats[] = {
    {0, "version https://git-lfs", "a Git LFS pointer (fetch the real file with `git lfs pull`)"},
    {0, "PK\x03\x04", "a zip archive, such as a PyTorch, Keras or MediaPipe .task file"},
    {0, "\x1f\x8b", "a gzip archive (unpack it first)"},
    {0, "\x89HDF", "an HDF5 file, such as a Keras model"},
    {0, "\x93NUMPY", "a NumPy array"},
    {0, "\x89PNG", "a PNG image"},
    {0, "\xff\xd8\xff", "a JPEG image"},
    {0, "GGUF", "a GGUF file"},
    {0, "<!DOCTYPE", "a web page (the download may have failed)"},
    {4, "FT01", "ExecuTorch's weights (open the .pte file that they belong to)"},
    {4, "BP0", "ExecuTorch's bundle of a program and its test cases (open the .pte file that it was made from)"},
    {4, "ORTM", "an ONNX Runtime .ort file (open the .onnx file that it was made from)"},
};

bool hasMagic(std::string_view start, std::size_t offset, std::string_view magic)
{
    return start.size() > offset && start.substr(offset).starts_with(magic);
}

const ModelFormat* formatOf(std::string_view start)
{
    const auto found =
        std::ranges::find_if(modelFormats(), [&](const ModelFormat* format) { return format->recognizes(start); });
    return found == modelFormats().end() ? nullptr : *found;
}

Model readAs(const ModelFormat& format, const ModelFilePtr& file)
{
    Model model = format.read(file);
    model.format = &format;
    return model;
}

Model readByContent(const ModelFilePtr& file)
{
    require(file->size() > 0, "the file is empty");
    const std::string start = file->read({0, std::min(telltaleBytes, file->size())});
    if (const ModelFormat* format = formatOf(start))
        return readAs(*format, file);

    std::vector<std::string_view> names;
    for (const ModelFormat* format : modelFormats())
        names.push_back(format->name);
    const std::string refusal =
        fmt::format("not a {} or {} model", fmt::join(names.begin(), names.end() - 1, ", "), names.back());
    for (const ForeignFormat& format : foreignFormats)
        require(!hasMagic(start, format.offset, format.magic), "{}, but {}", refusal, format.description);

    // Protobuf allows fields in any order.
    Result<Model> unusual = attempt([&] { return readAs(onnxFormat, file); });
    require(unusual.has_value(), "{}, or one whose first bytes are damaged", refusal);
    return std::move(*unusual);
}

Model readConnected(const ModelFilePtr& file)
{
    Model model = readByContent(file);
    model.path = file->path();
    model.fileSize = static_cast<std::int64_t>(file->size());
    model.file = file;
    connect(model);
    return model;
}

Model readSource(const ModelFile& file)
{
    SourceModel source = modelInSource(file.path(), file.read({0, file.size()}));
    const std::string subject = fmt::format("the array {} of {} bytes", source.array, source.bytes.size());
    Model model = naming(subject, [&] {
        return readConnected(std::make_shared<const ModelFile>(file.path(), std::move(source.bytes)));
    });
    model.properties.push_back({std::string(arrayProperty), source.array});
    if (source.others > 0)
        model.properties.push_back({"Further models in the file", std::to_string(source.others)});
    return model;
}

} // namespace

Model readModel(const Path& path)
{
    return readModel(std::make_shared<const ModelFile>(path));
}

Model readModel(const ModelFilePtr& file)
{
    return naming(pathText(file->path()), [&] {
        const bool isSource = isSourceText(file->path(), file->read({0, std::min(telltaleBytes, file->size())}));
        return isSource ? readSource(*file) : readConnected(file);
    });
}

bool looksLikeModel(const Path& path)
{
    const std::string extension = lowercaseExtension(path);
    if (std::ranges::any_of(modelFormats(), [&](auto format) { return extension == extensionOf(format); }))
        return true;
    if (isCSource(path))
        return attempt([&] { return startsModelArray(readFileStart(path, telltaleSourceBytes)); }).value_or(false);
    const std::string start = attempt([&] { return readFileStart(path, telltaleBytes); }).value_or("");
    // A tensor in a .pb file can start just as a model does.
    return formatOf(start) != nullptr && (extension != ".pb" || formatOf(start) != &onnxFormat);
}

std::vector<Path> weightFilesOf(const ModelFilePtr& file)
{
    if (isCSource(file->path()))
        return {};
    // As in `readByContent`, a file that no format recognizes may still be ONNX.
    const ModelFormat* recognized = formatOf(file->read({0, std::min(telltaleBytes, file->size())}));
    const ModelFormat& format = recognized ? *recognized : onnxFormat;
    return format.weightFiles ? format.weightFiles(file) : std::vector<Path>();
}

NamedTensor parseTensorMessage(std::string_view bytes)
{
    return parseOnnxTensor(bytes);
}

} // namespace layerscope
