#include "app/session/run_settings.h"

#include "app/session/engine_settings.h"
#include "app/session/host.h"
#include "app/session/input_settings.h"
#include "engine/compare/comparison.h"
#include "engine/input/token_inputs.h"
#include "engine/precision/edited_model.h"
#include "engine/runtime/cost.h"
#include "engine/stepping/replacement.h"
#include "model/base/text.h"
#include "model/files/npy.h"
#include "model/files/trace_folder.h"
#include "model/graph/tensor_names.h"
#include "model/tensor/tensor_memory.h"

#include <algorithm>

namespace layerscope {
namespace {

/// "NAME" or "#5" in that graph; or "2:#5" in graph 2, perhaps with "@SAMPLE" and then ",ITERATION" for each loop.
TraceKey keyNamed(const Model& model, int graph, const std::string& text)
{
    const std::size_t colon = text.find(":#");
    if (colon == std::string::npos || !parseInteger(text.substr(0, colon)))
        return {graph, findTensor(model.graphs[graph], text)};
    const std::size_t at = text.find('@');
    const TensorId id = tensorNamed(model, text.substr(0, at));
    const Shape when = at == std::string::npos ? Shape{0} : parseIntegers(text.substr(at + 1));
    require(!when.empty() && std::ranges::min(when) >= 0 && std::in_range<int>(when.front()),
            "\"{}\": expected a sample and iterations after the @, counted from 0", text);
    return {id.graph, id.tensor, {when.begin() + 1, when.end()}, static_cast<int>(when.front())};
}

std::string textOf(const TraceKey& key)
{
    std::string text = fmt::format("{}:#{}@{}", key.graph, key.tensor, key.invocation);
    for (const std::int64_t iteration : key.iteration)
        text += fmt::format(",{}", iteration);
    return text;
}

/// What the values of an option give: "TENSOR=FILE.npy", or a trace folder.
Trace givenTensors(const Model& model, int graph, const Settings::Values& values)
{
    Trace all;
    for (const std::string& text : values) {
        const std::size_t sign = text.find('=');
        if (sign == std::string::npos || std::filesystem::exists(text)) {
            all.tensors.merge(readTraceFolder(text, model).tensors);
            continue;
        }
        const TraceKey key = keyNamed(model, graph, text.substr(0, sign));
        const std::string file = text.substr(sign + 1);
        const Tensor array = readNpy(file);
        all.tensors[key] = naming(file, [&] { return fittedTo(model, {key.graph, key.tensor}, array); });
    }
    return all;
}

bool outgrows(const Graph& graph, std::int64_t budget)
{
    for (int node = 0; node < std::ssize(graph.nodes) && budget >= 0; ++node)
        budget -= outputBytes(graph, node);
    return budget < 0;
}

InputSet inputsWithEdits(Session& session)
{
    InputSet inputs = *session.inputs();
    if (const std::shared_ptr<const Edits> edits = session.edits()) {
        inputs.load = [edits, load = inputs.load](std::size_t index) {
            Sample sample = load(index);
            sample.tensors = edits->inputsFor(sample);
            return sample;
        };
    }
    return inputs;
}

InterpreterOptions interpreterOptions(const Model& model, Session& session)
{
    const Settings& settings = session.settings();
    // Computing a tensor again is cheaper than a file, so the run keeps less than may stay in memory.
    InterpreterOptions options{.execution = session.edits() ? session.edits()->execution : executionOptions(settings),
                               .graph = entryGraph(model, settings),
                               .memoryBudget = memoryBudgetBytes() / 2,
                               .original = session.model()};
    if (outgrows(model.graphs[options.graph], options.memoryBudget))
        host::returnFreedMemory();
    if (settings.has(option::replay))
        options.replay = std::make_shared<const Trace>(readTraceFolder(settings.text(option::replay), model));
    if (settings.has(option::supply))
        options.supplied =
            std::make_shared<const Trace>(givenTensors(model, options.graph, settings.list(option::supply)));
    return options;
}

} // namespace

Run::Run(Session& session)
    : m_model(session.edits() ? editedModel(*session.edits()) : session.model()), m_inputs(inputsWithEdits(session)),
      m_firstSample(pickedSample(m_inputs, session.settings())), m_isStream(session.settings().has(option::stream)),
      m_graph(entryGraph(*m_model, session.settings())),
      m_interpreter(m_model, m_inputs.load(m_firstSample).tensors, interpreterOptions(*m_model, session))
{
    const Settings& settings = session.settings();
    const ModelPtr& model = m_model;
    const Graph& graph = model->graphs[entryGraph(*model, settings)];
    // What the first sample has already, such as an input, tells the shape that a change must have.
    Trace later;
    const int entry = entryGraph(*model, settings);
    for (const auto& [key, values] : givenTensors(*model, entry, settings.list(option::change)).tensors) {
        if (key == TraceKey{entry, key.tensor})
            m_interpreter.change({key.graph, key.tensor}, values);
        else
            later.tensors[key] = values;
    }
    m_interpreter.restoreChanges(later);
    if (!m_isStream)
        return;
    for (const std::string& text : settings.list(option::feedBack))
        m_feedBack.push_back(naming("--feed-back", [&] { return parseFeedBack(graph, text); }));
    if (!m_feedBack.empty())
        return;
    m_feedBack = guessFeedBack(graph);
    if (constexpr std::size_t mostListed = 8; m_feedBack.size() > mostListed) {
        m_assumptions.push_back(fmt::format("{} outputs are fed back, the first of them {} to the input {}",
                                            m_feedBack.size(),
                                            tensorLabel(graph, graph.outputs[m_feedBack.front().output]),
                                            tensorLabel(graph, graph.inputs[m_feedBack.front().input])));
        return;
    }
    for (const FeedBack& pair : m_feedBack) {
        m_assumptions.push_back(fmt::format("the output {} is fed back to the input {}",
                                            tensorLabel(graph, graph.outputs[pair.output]),
                                            tensorLabel(graph, graph.inputs[pair.input])));
    }
}

void Run::proceed(const Interpreter::ShouldStop& shouldStop, const std::stop_token& stop)
{
    bool stopped = false;
    const auto watch = [&](const Step& step) { return stopped = shouldStop && shouldStop(step); };
    m_interpreter.run(watch, stop);
    while (!stopped && hasNextSample()) {
        const std::size_t next = sampleIndex() + 1;
        const Tensors carried = withFeedBack(m_inputs.load(next).tensors, m_interpreter.outputs(), m_feedBack);
        const TokenInputs tokens(*m_model, m_graph);
        m_interpreter.feed(tokens.ids() ? tokens.continued(carried, m_inputs.files.at(next)) : carried);
        m_interpreter.run(watch, stop);
    }
}

Tensor Run::valueOf(TensorId id, const Progress& progress)
{
    const NodeId producer{id.graph, m_interpreter.model().graphs[id.graph].tensors[id.tensor].producer};
    if (Tensor known = m_interpreter.value(id); known || producer.node == noIndex)
        return known;
    m_interpreter.run(
        [&](const Step& step) {
            progress.report("Running", step.progress);
            return step.id == producer;
        },
        progress.stop);
    return m_interpreter.value(id);
}

bool Run::isOver() const
{
    return m_interpreter.isFinished() && !hasNextSample();
}

std::string Run::sampleName() const
{
    return m_inputs.names[sampleIndex()];
}

std::size_t Run::sampleIndex() const
{
    return m_firstSample + m_interpreter.invocation();
}

bool Run::hasNextSample() const
{
    return m_isStream && sampleIndex() + 1 < m_inputs.names.size();
}

std::size_t pickedSample(const InputSet& inputs, const Settings& settings)
{
    return settings.integer(option::pick, 0, std::ssize(inputs.names) - 1).value_or(0);
}

Settings withChangesStored(Settings settings, const Trace& changes, const Path& folder)
{
    Settings::Values values;
    for (const auto& [key, tensor] : changes.tensors) {
        // Named by its content, so that saving never writes over a file that the workspace before still needs.
        const std::string_view bytes(reinterpret_cast<const char*>(tensor.bytes().data()), tensor.bytes().size());
        const std::size_t hash = std::hash<std::string>()(shapeText(tensor.shape()) + std::string(bytes));
        const Path file = folder / fmt::format("g{}_t{}_{:016x}.npy", key.graph, key.tensor, hash);
        makeFolder(folder);
        if (!exists(file))
            writeNpy(file, tensor);
        values.push_back(textOf(key) + '=' + pathText(file));
    }
    settings.set(option::change, std::move(values));
    return settings;
}

Result<Breakpoint> checkedBreakpoint(const Model& model, const std::string& text)
{
    return attempt([&] {
        Breakpoint breakpoint = parseBreakpoint(text);
        checkBreakpoint(breakpoint, model);
        return breakpoint;
    });
}

std::vector<Breakpoint> breakpointsOf(const Model& model, const Settings& settings)
{
    std::vector<Breakpoint> breakpoints;
    for (const std::string& text : settings.list(option::breakAt))
        checkBreakpoint(breakpoints.emplace_back(parseBreakpoint(text)), model);
    return breakpoints;
}

SqnrByTensor sqnrFor(const std::vector<Breakpoint>& breakpoints, const Comparison* comparison)
{
    SqnrByTensor sqnr;
    if (std::ranges::count(breakpoints, Breakpoint::Kind::Sqnr, &Breakpoint::kind) == 0)
        return sqnr;
    require(comparison != nullptr, "a breakpoint on SQNR needs a finished comparison to take its figures from");
    for (const LayerError& layer : comparison->layers) {
        if (layer.total)
            sqnr[layer.measuredId()] = layer.total->sqnrDb;
    }
    return sqnr;
}

} // namespace layerscope
