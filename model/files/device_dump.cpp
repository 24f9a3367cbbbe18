#include "model/files/device_dump.h"

#include "model/base/encoding.h"
#include "model/base/error.h"
#include "model/base/text.h"
#include "model/files/c_array.h"
#include "model/files/npy.h"
#include "model/files/raw_dump.h"
#include "model/files/tensor_text.h"
#include "model/files/tidl_trace.h"
#include "model/files/trace_folder.h"
#include "model/graph/model_format.h"
#include "model/text/serial_log.h"

#include <re2/re2.h>

#include <algorithm>
#include <cctype>
#include <set>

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
        static const RE2 numbered(R"((?:t|[Tt]ensor[_ ]?#?|#)?0*(\d{1,9}))");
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

/// Text states no shape, so it takes the tensor's.
Tensor valuesOfText(const WrittenValues& written, const TensorInfo& info)
{
    return valuesFor(written, info, info.hasFixedShape() ? *info.shape : Shape{elementsGiven(written, info)});
}

/// Where a name comes again, the first counts.
DeviceDump readText(const Path& file, const Model& model)
{
    const TensorText text = parseTensorText(readFile(file));
    std::vector<Array> arrays;
    std::set<std::string> names;
    for (const WrittenValues& written : text.all) {
        // "3: 0.25" is more likely a class and its score than tensor 3.
        const bool isNamed = !written.name.empty() && !(text.arePlainNumbers && parseInteger(written.name));
        if (isNamed && names.insert(written.name).second)
            arrays.push_back(
                {written.name, [&written](const TensorInfo& info) { return valuesOfText(written, info); }});
    }
    require(!arrays.empty(), "it names no tensors; expected lines such as \"@tensor #3 int8 0/2: 5 -7;\"");
    DeviceDump dump = matchArrays(arrays, model);
    dump.notes.insert(dump.notes.begin(), text.notes.begin(), text.notes.end());
    return dump;
}

/// Only those that are named after a tensor, as the others are notes and logs.
void addTextFiles(const std::vector<Path>& files, const Model& model, std::vector<Array>& arrays)
{
    const TensorFinder finder(model);
    for (const Path& file : files) {
        const auto read = [file](const TensorInfo& info) {
            const std::vector<WrittenValues> all = parseTensorText(readFile(file)).all;
            require(!all.empty(), "it holds no C array, hex dump or list of numbers");
            const auto countOf = [](const WrittenValues& written) { return written.values.count(); };
            return valuesOfText(*std::ranges::max_element(all, {}, countOf), info);
        };
        const std::string name = pathText(file.stem());
        if (mayHoldTensorText(file) && finder.find(name) != noIndex &&
            std::ranges::count(arrays, name, &Array::name) == 0)
            arrays.push_back({name, read});
    }
}

bool startsAsSerialLog(const Path& file)
{
    constexpr std::int64_t quickLook = 1 << 20;
    return is_regular_file(file) && !isCSource(file) && hasTensorLines(decodeText(readFileStart(file, quickLook)));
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
    addTextFiles(files, model, arrays);
    return matchArrays(arrays, model);
}

} // namespace

bool isCertainlyDeviceDump(const Path& path)
{
    return hasIndex(path) || startsAsSerialLog(path) ||
           (is_directory(path) && std::ranges::any_of(filesIn(path), isTidlTraceFile));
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
    if (lowercaseExtension(path) != ".npz" && !readFileStart(path, 2).starts_with("PK"))
        return naming(pathText(path), [&] { return readText(path, model); });
    std::vector<Array> arrays;
    for (const auto& [name, tensor] : readNpz(path))
        arrays.push_back({name, [array = tensor](const TensorInfo&) { return array; }});
    return naming(pathText(path), [&] { return matchArrays(arrays, model); });
}

} // namespace layerscope
