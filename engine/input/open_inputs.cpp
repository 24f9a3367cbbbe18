#include "engine/input/open_inputs.h"

#include "engine/input/array_files.h"
#include "engine/input/feed.h"
#include "model/base/error.h"
#include "model/base/text.h"
#include "model/files/zip_archive.h"
#include "model/tensor/convert.h"

#include <algorithm>

namespace layerscope {
namespace {

/// What an input may be called: its tensor's name, its signatures' names for it, and "#index".
std::vector<std::string> namesOf(const Model& model, int graph, int tensor)
{
    std::vector<std::string> names;
    if (const std::string& own = model.graphs[graph].tensors[tensor].name; !own.empty())
        names.push_back(own);
    for (const Signature& signature : model.signatures) {
        for (const NamedIndex& input : signature.inputs) {
            if (signature.graph == graph && input.index == tensor)
                names.push_back(input.name);
        }
    }
    names.push_back(fmt::format("#{}", tensor));
    return names;
}

/// In an .npz file it may also go by its position, as `numpy.savez` numbers arrays.
std::vector<std::string> archiveNamesOf(const Model& model, int graph, std::size_t position)
{
    std::vector<std::string> names = namesOf(model, graph, model.graphs[graph].inputs[position]);
    names.push_back(fmt::format("arr_{}", position));
    names.push_back(fmt::format("input_{}", position));
    return names;
}

class Assigner {
public:
    Assigner(const Model& model, int graph)
        : m_model(model), m_graph(graph), m_inputs(model.graphs[graph].inputs), m_paths(m_inputs.size())
    {
    }

    std::vector<Path> assign(const std::vector<std::string>& arguments)
    {
        std::vector<Path> unnamed;
        for (const std::string& argument : arguments) {
            if (!assignNamed(argument))
                unnamed.emplace_back(argument);
        }
        for (const Path& path : unnamed) {
            if (m_inputs.size() > 1 && (assignNumberedFiles(path) || assignArchive(path)))
                continue;
            const auto vacant = std::ranges::find(m_paths, Path());
            require(vacant != m_paths.end(), "{}: the model has only {}; put several samples in a folder",
                    pathText(path), plural(std::ssize(m_inputs), "input"));
            *vacant = path;
        }
        return m_paths;
    }

private:
    bool assignNamed(const std::string& argument)
    {
        require(!argument.empty() && !argument.ends_with('='), "--input \"{}\" names no file", argument);
        std::string known;
        for (std::size_t position = 0; position < m_inputs.size(); ++position) {
            const std::vector<std::string> names = namesOf(m_model, m_graph, m_inputs[position]);
            known += (known.empty() ? "" : ", ") + printable(names.front());
            for (const std::string& name : names) {
                if (!argument.starts_with(name + '='))
                    continue;
                require(m_paths[position].empty(), "the input \"{}\" is given twice", printable(name));
                m_paths[position] = argument.substr(name.size() + 1);
                return true;
            }
        }
        const std::size_t equals = argument.find('=');
        std::error_code ignored;
        require(equals == std::string::npos || exists(Path(argument), ignored),
                "{}: no such file, and no input is named \"{}\"; the inputs are {}", argument,
                argument.substr(0, equals), known);
        return false;
    }

    /// A reproducer, or one of ONNX's test data sets: input_0, input_1 and so on are one sample.
    bool assignNumberedFiles(const Path& folder)
    {
        for (const char* extension : {"npy", "pb"}) {
            std::vector<Path> files;
            for (std::size_t position = 0; position < m_inputs.size(); ++position)
                files.push_back(folder / fmt::format("input_{}.{}", position, extension));
            std::error_code ignored;
            if (!std::ranges::all_of(files, [&](const Path& file) { return exists(file, ignored); }))
                continue;
            for (std::size_t position = 0; position < files.size(); ++position)
                m_paths[position] = m_paths[position].empty() ? files[position] : m_paths[position];
            return true;
        }
        return false;
    }

    /// An .npz file of several arrays, or a folder of such, feeds every input that it names.
    bool assignArchive(const Path& path)
    {
        const Path first = inputFilesIn(path).front();
        if (inputFileKindOf(first) != InputFileKind::Npz)
            return false;
        const std::vector<std::string> entries = ZipReader(first).names();
        bool assigned = false;
        for (std::size_t position = 0; position < m_inputs.size(); ++position) {
            for (const std::string& name : archiveNamesOf(m_model, m_graph, position)) {
                if (m_paths[position].empty() && std::ranges::count(entries, name + ".npy") > 0) {
                    m_paths[position] = path;
                    assigned = true;
                }
            }
        }
        return assigned;
    }

    const Model& m_model;
    int m_graph;
    const std::vector<int>& m_inputs;
    std::vector<Path> m_paths;
};

/// Where one input's values come from: noise, the rows of one file, or a file for each sample.
struct Source {
    Path path;
    std::vector<Path> files;
    Tensors arrays;

    std::size_t count() const { return arrays.empty() ? files.size() : arrays.size(); }

    std::string nameOf(std::size_t sample) const
    {
        if (arrays.size() > 1)
            return fmt::format("{}, row {}", pathText(path.filename()), sample + 1);
        return pathText((files[sample] == path ? path.filename() : files[sample].lexically_relative(path)));
    }
};

class Loader {
public:
    Loader(ModelPtr model, InputRequest request)
        : m_model(std::move(model)), m_graph(m_model->graphs.at(request.graph)), m_request(std::move(request))
    {
        for (const Path& path : assignInputs(*m_model, m_request.graph, m_request.arguments))
            m_sources.push_back(openSource(path, m_sources.size()));
        for (const Source& source : m_sources) {
            if (source.path.empty())
                continue;
            if (source.count() > 1 && count() > 1 && source.count() != count()) {
                fail("{} has {} samples, but {} has {}", pathText(source.path), source.count(),
                     pathText(m_leader->path), count());
            }
            if (!m_leader || source.count() > count())
                m_leader = &source;
        }
    }

    std::size_t count() const { return m_leader ? m_leader->count() : 1; }
    std::string nameOf(std::size_t sample) const { return m_leader ? m_leader->nameOf(sample) : "seeded noise"; }
    const std::vector<std::string>& notes() const { return m_notes; }

    std::vector<std::size_t> noiseInputs() const
    {
        std::vector<std::size_t> positions;
        for (std::size_t position = 0; position < m_sources.size(); ++position) {
            if (m_sources[position].path.empty())
                positions.push_back(position);
        }
        return positions;
    }

    Sample load(std::size_t index, std::vector<std::string>& notes) const
    {
        require(index < count(), "there is no sample {}: the input has {}", index, count());
        Sample sample{.name = nameOf(index)};
        for (std::size_t position = 0; position < m_sources.size(); ++position) {
            const Source& source = m_sources[position];
            const std::size_t own = source.count() == 1 ? 0 : index;
            const Path& file = source.arrays.empty() ? source.files[own] : source.path;
            const Tensor array = source.arrays.empty() ? readOne(file, position, notes) : source.arrays[own];
            naming(pathText(file), [&] { feedArray(sample, *m_model, m_graph, m_graph.inputs[position], array); });
            if (isFloat(array.type()) && isInteger(sample.tensors.back().type()))
                noteClipping(sample, position, notes);
        }
        return sample;
    }

private:
    const TensorInfo& inputAt(std::size_t position) const { return m_graph.tensors[m_graph.inputs[position]]; }

    void note(std::size_t position, const std::vector<std::string>& lines, std::vector<std::string>& notes) const
    {
        for (const std::string& line : lines)
            notes.push_back(m_graph.inputs.size() > 1
                                ? fmt::format("\"{}\": {}", tensorLabel(m_graph, m_graph.inputs[position]), line)
                                : line);
    }

    Source openSource(const Path& path, std::size_t position)
    {
        if (path.empty()) {
            const std::string label = inputLabel(m_graph, m_graph.inputs[position]);
            const auto seed = static_cast<std::uint32_t>(m_request.seed * m_graph.inputs.size() + position + 1);
            const Tensor noise = naming(label, [&] { return noiseFor(inputAt(position), seed); });
            const bool isOpen = noise.shape() != inputAt(position).declaredShape;
            m_notes.push_back(label + " is seeded noise" + (isOpen ? " of shape " + shapeText(noise.shape()) : ""));
            return {.arrays = {noise}};
        }
        Source source{path, inputFilesIn(path)};
        if (source.files.front() == path && inputFileKindOf(path) != InputFileKind::Picture)
            source.arrays = readArrays(path, position, m_notes);
        return source;
    }

    Tensors readArrays(const Path& file, std::size_t position, std::vector<std::string>& notes) const
    {
        ArrayFile read = readArrayFile(file, inputAt(position), archiveNamesOf(*m_model, m_request.graph, position));
        note(position, read.notes, notes);
        return std::move(read.samples);
    }

    Tensor readOne(const Path& file, std::size_t position, std::vector<std::string>& notes) const
    {
        if (inputFileKindOf(file) != InputFileKind::Picture) {
            const Tensors arrays = readArrays(file, position, notes);
            require(arrays.size() == 1, "{}: it holds {} samples, but a file in a folder must hold one", pathText(file),
                    arrays.size());
            return arrays.front();
        }
        const Picture picture = m_request.readPicture(file);
        return naming(pathText(file), [&] {
            const Preprocessing plan = planPreprocessing(*m_model, m_graph, m_graph.inputs[position], m_request.image);
            if (picture.wasTurned)
                note(position, {"photos are turned upright by their EXIF orientation"}, notes);
            note(position, describe(plan), notes);
            Tensor real = normalizePicture(fitPicture(picture, plan), plan);
            const TensorInfo& input = inputAt(position);
            if (!isInteger(input.type) || input.quantization)
                return real;
            return quantize(real, input.type, perTensorQuantization(1, 0), Ties::AwayFromZero).withQuantization({});
        });
    }

    /// The usual sign of a wrong normalization.
    void noteClipping(const Sample& sample, std::size_t position, std::vector<std::string>& notes) const
    {
        constexpr double shareWorthSaying = 0.01;
        const Tensor& codes = sample.tensors.back();
        const Tensor kept = realValues(codes);
        const std::span<const float> wanted = sample.real.back().values<float>();
        const float step = std::ranges::max(codes.quantization()->scales);
        std::size_t clipped = 0;
        for (std::size_t element = 0; element < wanted.size(); ++element)
            clipped += std::abs(kept.values<float>()[element] - wanted[element]) > 1.5F * step;
        const double share =
            static_cast<double>(clipped) / static_cast<double>(std::max<std::size_t>(wanted.size(), 1));
        if (share > shareWorthSaying) {
            note(position,
                 {fmt::format("{} of the values of {} lie outside the input's quantized range and are clipped",
                              percentText(share), printable(sample.name))},
                 notes);
        }
    }

    ModelPtr m_model;
    const Graph& m_graph;
    InputRequest m_request;
    std::vector<Source> m_sources;
    /// The source that the samples are counted and named by.
    const Source* m_leader = nullptr;
    std::vector<std::string> m_notes;
};

bool isSampleFile(const std::filesystem::directory_entry& entry)
{
    const std::string name = lowercase(pathText(entry.path().filename()));
    const bool isAnswer = name.starts_with("expected") || name.starts_with("output_") || name.starts_with("device_");
    const InputFileKind kind = inputFileKindOf(name);
    // Text files in a data set are mostly labels and notes.
    return kind != InputFileKind::Unknown && !name.ends_with(".txt") && !isAnswer && entry.is_regular_file();
}

} // namespace

std::vector<Path> assignInputs(const Model& model, int graph, const std::vector<std::string>& arguments)
{
    return Assigner(model, graph).assign(arguments);
}

std::vector<Path> inputFilesIn(const Path& fileOrFolder)
{
    std::error_code ignored;
    if (!is_directory(fileOrFolder, ignored))
        return {fileOrFolder};

    std::vector<Path> files;
    using Walker = std::filesystem::recursive_directory_iterator;
    for (Walker walker(fileOrFolder, std::filesystem::directory_options::skip_permission_denied); walker != Walker();
         ++walker) {
        if (pathText(walker->path().filename()).starts_with('.'))
            walker.disable_recursion_pending();
        else if (isSampleFile(*walker))
            files.push_back(walker->path());
    }
    // Beside pictures, a table holds their labels.
    const auto isOfKind = [](InputFileKind kind) {
        return [kind](const Path& file) { return inputFileKindOf(file) == kind; };
    };
    if (std::ranges::any_of(files, isOfKind(InputFileKind::Picture)))
        std::erase_if(files, isOfKind(InputFileKind::Csv));
    require(!files.empty(), "{}: the folder holds no .npy, .npz, .pb, .bin or .csv file and no picture",
            pathText(fileOrFolder));
    std::ranges::sort(files, naturallyBefore, [](const Path& file) { return pathText(file); });
    return files;
}

InputSet openInputs(const ModelPtr& model, const InputRequest& request)
{
    const auto loader = std::make_shared<const Loader>(model, request);
    InputSet inputs{.assumptions = loader->notes(),
                    .labels = model->hints.labels,
                    .isNoise = request.arguments.empty(),
                    .noiseInputs = loader->noiseInputs()};
    for (std::size_t sample = 0; sample < loader->count(); ++sample)
        inputs.names.push_back(loader->nameOf(sample));

    Result<Sample> first = attempt([&] { return loader->load(0, inputs.assumptions); });
    // A data set may start with a bad file, but one that has nothing else is a mistake.
    constexpr std::size_t samplesToTry = 8;
    bool isUsable = first.has_value();
    for (std::size_t sample = 1; !isUsable && sample < std::min(loader->count(), samplesToTry); ++sample) {
        inputs.assumptions = loader->notes();
        isUsable = attempt([&] { return loader->load(sample, inputs.assumptions); }).has_value();
    }
    if (!isUsable)
        throw Error(first.error());
    inputs.load = [loader, first = std::move(first)](std::size_t index) {
        std::vector<std::string> alreadyNoted;
        return index == 0 && first ? *first : loader->load(index, alreadyNoted);
    };
    return inputs;
}

} // namespace layerscope
