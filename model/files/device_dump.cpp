#include "model/files/device_dump.h"

#include "model/base/error.h"
#include "model/base/text.h"
#include "model/files/npy.h"
#include "model/files/raw_dump.h"
#include "model/files/tidl_trace.h"
#include "model/files/trace_folder.h"
#include "model/graph/model_format.h"

#include <re2/re2.h>

#include <algorithm>
#include <cctype>

namespace layerscope {
namespace {

bool isArrayFile(const Path& file)
{
    const std::string extension = lowercaseExtension(file);
    return extension == ".npy" || extension == ".bin" || extension == ".raw";
}

bool hasIndex(const Path& path)
{
    return is_directory(path) ? exists(path / "trace.json") : path.filename() == "trace.json";
}

std::vector<Path> filesIn(const Path& folder)
{
    std::vector<Path> files;
    for (const auto& entry : std::filesystem::directory_iterator(folder)) {
        if (entry.is_regular_file())
            files.push_back(entry.path());
    }
    std::ranges::sort(files);
    return files;
}

/// Whoever writes a tensor's name as a file's replaces its slashes, and perhaps more.
std::string asFileName(std::string name)
{
    std::ranges::replace_if(name, [](unsigned char letter) { return std::isalnum(letter) == 0; }, '_');
    return name.erase(0, name.find_first_not_of('_'));
}

class TensorFinder {
public:
    explicit TensorFinder(const Model& model) : m_model(model)
    {
        for (int index = 0; index < std::ssize(model.main().tensors); ++index) {
            const std::string& name = model.main().tensors[index].name;
            add(m_byName, name, index);
            add(m_byFileName, asFileName(name), index);
        }
    }

    /// `noIndex` if there is none, or several.
    int find(const std::string& name) const
    {
        if (const auto exact = m_byName.find(name); exact != m_byName.end())
            return exact->second;
        if (const auto close = m_byFileName.find(asFileName(name)); close != m_byFileName.end())
            return close->second;
        // An ONNX file does not number its tensors.
        static const RE2 numbered(R"((?:t|tensor_?|#)?0*(\d{1,9}))");
        int index = noIndex;
        const bool isIndex = m_model.format->numbersTensors && RE2::FullMatch(name, numbered, &index);
        return isIndex && index < std::ssize(m_model.main().tensors) ? index : noIndex;
    }

private:
    static void add(std::map<std::string, int>& table, const std::string& name, int index)
    {
        if (!name.empty() && !table.emplace(name, index).second)
            table[name] = noIndex;
    }

    const Model& m_model;
    std::map<std::string, int> m_byName;
    std::map<std::string, int> m_byFileName;
};

struct Array {
    std::string name;
    std::function<Tensor(const TensorInfo&)> read;
};

DeviceDump matchArrays(const std::vector<Array>& arrays, const Model& model)
{
    const TensorFinder finder(model);
    DeviceDump dump;
    std::vector<std::string> unmatched;
    for (const Array& array : arrays) {
        const int tensor = finder.find(array.name);
        if (tensor == noIndex) {
            unmatched.push_back(array.name);
            continue;
        }
        const TensorInfo& info = model.main().tensors[tensor];
        dump.trace.tensors[{.tensor = tensor}] =
            naming(array.name, [&] { return inModelTerms(array.read(info), info); });
    }
    require(!arrays.empty(), "it holds no tensors; expected trace.json, or .npy, .bin, .raw or TIDL trace files");
    require(!dump.trace.tensors.empty(),
            "none of its {}, such as \"{}\", is named after a tensor of the model; is this another model's trace?",
            plural(std::ssize(arrays), "array"), arrays.front().name);
    if (!unmatched.empty()) {
        dump.notes.push_back(fmt::format("The model has no tensor for {} of the trace, such as \"{}\".",
                                         plural(std::ssize(unmatched), "array"), unmatched.front()));
    }
    return dump;
}

DeviceDump readFolder(const Path& folder, const Model& model, const Path& tidlArtifacts)
{
    const std::vector<Path> files = filesIn(folder);
    if (std::ranges::any_of(files, isTidlTraceFile))
        return readTidlTrace(files, model, tidlArtifacts.empty() ? folder : tidlArtifacts);
    std::vector<Array> arrays;
    for (const Path& file : files) {
        const auto read = [file](const TensorInfo& info) {
            return lowercaseExtension(file) == ".npy" ? readNpy(file) : decodeBareDump(readFile(file), info.spec());
        };
        if (isArrayFile(file))
            arrays.push_back({pathText(file.stem()), read});
    }
    return matchArrays(arrays, model);
}

} // namespace

bool isCertainlyDeviceDump(const Path& path)
{
    return hasIndex(path) || (is_directory(path) && std::ranges::any_of(filesIn(path), isTidlTraceFile));
}

bool mayBeDeviceDump(const Path& path)
{
    if (!is_directory(path))
        return lowercaseExtension(path) == ".npz";
    return !isCertainlyDeviceDump(path) && std::ranges::any_of(filesIn(path), isArrayFile);
}

DeviceDump readDeviceDump(const Path& path, const Model& model, const Path& tidlArtifacts)
{
    if (!hasIndex(path) && hasIndex(path / "trace"))
        return {readTraceFolder(path / "trace", model, LongDumps::Flat)};
    if (hasIndex(path) || lowercaseExtension(path) == ".json")
        return {readTraceFolder(path, model, LongDumps::Flat)};
    if (is_directory(path))
        return naming(pathText(path), [&] { return readFolder(path, model, tidlArtifacts); });
    std::vector<Array> arrays;
    for (const auto& [name, tensor] : readNpz(path))
        arrays.push_back({name, [array = tensor](const TensorInfo&) { return array; }});
    return naming(pathText(path), [&] { return matchArrays(arrays, model); });
}

} // namespace layerscope
