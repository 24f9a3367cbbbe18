#include "engine/input/open_inputs.h"

#include "engine/input/data_set.h"
#include "engine/input/feed.h"
#include "engine/input/input_kind.h"
#include "engine/input/input_source.h"
#include "engine/input/text_files.h"
#include "engine/text/sentences.h"
#include "model/base/error.h"
#include "model/base/text.h"
#include "model/files/csv.h"
#include "model/files/zip_archive.h"
#include "model/tensor/convert.h"

#include <algorithm>
#include <deque>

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
    // A data set of x and y.
    if (model.graphs[graph].inputs.size() == 1)
        names.insert(names.end(), {"x", "X"});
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
        const std::optional<std::size_t> ids = TokenInputs(m_model, m_graph).ids();
        for (const Path& path : unnamed) {
            if (ids && holdsSentences(path)) {
                require(m_paths[*ids].empty(), "{}: the token ids already come from {}; put all text in one file",
                        pathText(path), pathText(m_paths[*ids]));
                m_paths[*ids] = path;
                continue;
            }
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
        if (lowercaseExtension(first) != ".npz")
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

class Loader {
public:
    Loader(ModelPtr model, InputRequest request)
        : m_model(std::move(model)), m_graph(m_model->graphs.at(request.graph)), m_request(std::move(request)),
          m_tokens(*m_model, m_request.graph)
    {
        for (const Path& path : assignInputs(*m_model, m_request.graph, m_request.arguments)) {
            const std::size_t position = m_sources.size();
            const InputSlot slot{*m_model,
                                 m_graph,
                                 m_graph.inputs[position],
                                 archiveNamesOf(*m_model, m_request.graph, position),
                                 m_request,
                                 position == m_tokens.ids() ? tokenizerFor(path) : nullptr};
            const InputSource& source = m_sources.emplace_back(path, slot, position);
            if (path.empty())
                continue;
            if (source.count() > 1 && count() > 1 && source.count() != count()) {
                fail("{} has {} samples, but {} has {}", pathText(path), source.count(), pathText(m_leader->path()),
                     count());
            }
            if (!m_leader || source.count() > count())
                m_leader = &source;
        }
        // The samples are loaded long after whoever watched the opening has gone.
        m_request.progress = {};
    }

    /// Unreadable samples are counted too, so that the folders of several inputs stay paired.
    std::size_t count() const { return m_leader ? m_leader->count() : 1; }
    std::string nameOf(std::size_t sample) const { return m_leader ? m_leader->nameOf(sample) : "seeded noise"; }
    const std::deque<InputSource>& sources() const { return m_sources; }

    const std::optional<Tokenizer>& tokenizer() const { return m_tokenizer; }

    /// What is made to go with noise is no better than noise.
    bool isNoise(std::size_t position) const
    {
        return m_sources[position].path().empty() && !takesSampleRate(position) &&
               (!m_tokens.canMake(position) || m_sources[*m_tokens.ids()].path().empty());
    }

    Sample load(std::size_t index, std::vector<std::string>& notes) const
    {
        const Tensors arrays = arraysOf(index, notes);
        Sample sample{.name = nameOf(index)};
        for (std::size_t position = 0; position < m_sources.size(); ++position) {
            naming(pathText(m_sources[position].at(index).file),
                   [&] { feedArray(sample, *m_model, m_graph, m_graph.inputs[position], arrays[position]); });
            if (isFloat(arrays[position].type()) && isInteger(sample.tensors.back().type()))
                noteClipping(sample, position, notes);
        }
        return sample;
    }

private:
    /// A single number beside a recording, named as Silero's voice detector and its like name it.
    bool takesSampleRate(std::size_t position) const
    {
        const TensorInfo& input = m_graph.tensors[m_graph.inputs[position]];
        const std::string name = lowercase(input.name);
        return m_sources[position].path().empty() &&
               (name == "sr" || name.ends_with("sample_rate") || name == "sampling_rate") &&
               elementCount(assumedShape(input)) == 1 && m_leader && isAudio(m_leader->at(0).file);
    }

    Tensor sampleRateFor(std::size_t position, std::vector<std::string>& notes) const
    {
        const TensorInfo& input = m_graph.tensors[m_graph.inputs[position]];
        notes.push_back(fmt::format("{} is the rate, {}", inputLabel(m_graph, m_graph.inputs[position]),
                                    m_request.audio.sampleRate));
        return convert(Tensor::of<std::int32_t>(assumedShape(input), {m_request.audio.sampleRate}), input.type);
    }

    /// Files come first, as they tell the sizes of the rest.
    Tensors arraysOf(std::size_t index, std::vector<std::string>& notes) const
    {
        Tensors arrays(m_sources.size());
        std::vector<std::vector<std::string>> lines(m_sources.size());
        NamedSizes sizes;
        for (const bool hasFile : {true, false}) {
            for (std::size_t position = 0; position < m_sources.size(); ++position) {
                if (m_sources[position].path().empty() == hasFile || (!hasFile && m_tokens.canMake(position)))
                    continue;
                const TensorInfo& input = m_graph.tensors[m_graph.inputs[position]];
                const Tensor array = takesSampleRate(position)
                                         ? sampleRateFor(position, lines[position])
                                         : m_sources[position].load(index, sizes, lines[position]);
                const std::optional<Shape> shape = fittedShape(array.shape(), input);
                if (!shape) {
                    fail("{}: an array of shape {} does not fit {}", pathText(m_sources[position].at(index).file),
                         shapeText(array.shape()), inputLabel(m_graph, m_graph.inputs[position]));
                }
                arrays[position] = array.reshaped(*shape);
                for (std::size_t axis = 0; axis < std::min(shape->size(), input.dimensionNames.size()); ++axis) {
                    if (!input.dimensionNames[axis].empty())
                        sizes.try_emplace(input.dimensionNames[axis], (*shape)[axis]);
                }
            }
        }
        for (std::size_t position = 0; position < lines.size(); ++position)
            note(position, lines[position], notes);
        const EncodedLine* line = m_tokens.ids() ? m_sources[*m_tokens.ids()].lineOf(index) : nullptr;
        m_tokens.complete(arrays, line != nullptr ? &line->encoding : nullptr, sizes, notes);
        return arrays;
    }

    /// The tokenizer, if the file is text. With none at hand, whatever reads as a table is one.
    const Tokenizer* tokenizerFor(const Path& file)
    {
        const bool isAtHand = !m_request.tokenizer.empty() || !tokenizerBeside(m_model->path).empty();
        const bool isText = holdsSentences(file) && (isAtHand || !attempt([&] { parseCsv(readFile(file)); }));
        if (isText || !m_request.tokenizer.empty())
            m_tokenizer = openTokenizer(m_request.tokenizer, *m_model);
        return isText ? &*m_tokenizer : nullptr;
    }

    void note(std::size_t position, const std::vector<std::string>& lines, std::vector<std::string>& notes) const
    {
        for (const std::string& line : lines)
            notes.push_back(m_graph.inputs.size() > 1 && !m_sources[position].path().empty()
                                ? fmt::format("\"{}\": {}", tensorLabel(m_graph, m_graph.inputs[position]), line)
                                : line);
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
    TokenInputs m_tokens;
    std::optional<Tokenizer> m_tokenizer;
    std::deque<InputSource> m_sources;
    /// The source that the samples are counted and named by.
    const InputSource* m_leader = nullptr;
};

/// Lists the samples whose files can all be read, and returns the loader's index of each.
std::vector<std::size_t> listSamples(const Loader& loader, InputSet& inputs)
{
    std::vector<std::size_t> usable;
    for (std::size_t index = 0; index < loader.count(); ++index) {
        std::vector<Path> files;
        for (const InputSource& source : loader.sources()) {
            const InputSource::Entry& entry = source.at(index);
            if (entry.problem.empty())
                files.push_back(entry.file);
            else
                inputs.unreadable.push_back({entry.file, entry.problem});
        }
        if (files.size() < loader.sources().size())
            continue;
        usable.push_back(index);
        inputs.names.push_back(loader.nameOf(index));
        inputs.files.push_back(std::move(files));
    }
    if (usable.empty())
        throw Error(inputs.unreadable.front().message);
    return usable;
}

} // namespace

std::vector<Path> assignInputs(const Model& model, int graph, const std::vector<std::string>& arguments)
{
    return Assigner(model, graph).assign(arguments);
}

InputSet openInputs(const ModelPtr& model, const InputRequest& request)
{
    const auto loader = std::make_shared<const Loader>(model, request);
    InputSet inputs{
        .labels = model->hints.labels, .isNoise = request.arguments.empty(), .turnsUpright = request.turnsUpright};
    std::vector<std::size_t> usable = listSamples(*loader, inputs);
    Sample first = loader->load(usable.front(), inputs.assumptions);
    for (std::size_t position = 0; position < loader->sources().size(); ++position) {
        const InputSource& source = loader->sources()[position];
        if (loader->isNoise(position))
            inputs.noiseInputs.push_back(position);
        std::ranges::copy(source.warnings(), std::back_inserter(inputs.assumptions));
    }
    if (inputs.labels.empty() && loader->tokenizer())
        inputs.labels = tokenLabels(*loader->tokenizer(), model->graphs[request.graph]);
    inputs.load = [loader, usable = std::move(usable), first = std::move(first)](std::size_t index) {
        require(index < usable.size(), "there is no sample {}: the input has {}", index, usable.size());
        std::vector<std::string> alreadyNoted;
        return index == 0 ? first : loader->load(usable[index], alreadyNoted);
    };
    return inputs;
}

} // namespace layerscope
