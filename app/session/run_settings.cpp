#include "app/session/run_settings.h"

#include "app/session/engine_settings.h"
#include "app/session/host.h"
#include "app/session/input_settings.h"
#include "engine/answers/answer_text.h"
#include "engine/compare/comparison.h"
#include "engine/input/text_files.h"
#include "engine/precision/edited_model.h"
#include "engine/runtime/cost.h"
#include "engine/stepping/replacement.h"
#include "model/base/text.h"
#include "model/files/npy.h"
#include "model/files/trace_folder.h"
#include "model/graph/tensor_names.h"
#include "model/tensor/convert.h"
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

std::vector<FeedBack> chosenFeedBack(const Graph& graph, const Settings& settings,
                                     std::vector<std::string>& assumptions)
{
    std::vector<FeedBack> pairs;
    for (const std::string& text : settings.list(option::feedBack))
        pairs.push_back(naming("--feed-back", [&] { return parseFeedBack(graph, text); }));
    if (!pairs.empty())
        return pairs;
    pairs = guessFeedBack(graph);
    if (constexpr std::size_t mostListed = 8; pairs.size() > mostListed) {
        assumptions.push_back(fmt::format("{} outputs are fed back, the first of them {} to the input {}", pairs.size(),
                                          tensorLabel(graph, graph.outputs[pairs.front().output]),
                                          tensorLabel(graph, graph.inputs[pairs.front().input])));
        return pairs;
    }
    for (const FeedBack& pair : pairs) {
        assumptions.push_back(fmt::format("the output {} is fed back to the input {}",
                                          tensorLabel(graph, graph.outputs[pair.output]),
                                          tensorLabel(graph, graph.inputs[pair.input])));
    }
    return pairs;
}

InputStream chosenStream(const ModelPtr& model, int graph, Session& session, std::vector<std::string>& assumptions)
{
    const Settings& settings = session.settings();
    InputSet inputs = inputsWithEdits(session);
    const std::size_t first = pickedSample(inputs, settings);
    std::optional<std::vector<FeedBack>> feedBack;
    if (settings.has(option::stream))
        feedBack = chosenFeedBack(model->graphs[graph], settings, assumptions);
    return {model, graph, std::move(inputs), first, std::move(feedBack)};
}

} // namespace

Run::Run(Session& session)
    : m_model(session.edits() ? editedModel(*session.edits()) : session.model()),
      m_graph(entryGraph(*m_model, session.settings())),
      m_tokenizerFile(
          session.settings().unwatched().text(option::tokenizer, pathText(tokenizerBeside(session.model()->path)))),
      m_stream(chosenStream(m_model, m_graph, session, m_assumptions)),
      m_interpreter(m_model, m_stream.inputsOf(0, {}), interpreterOptions(*m_model, session))
{
    // What the first sample has already, such as an input, tells the shape that a change must have.
    Trace later;
    for (const auto& [key, values] : givenTensors(*m_model, m_graph, session.settings().list(option::change)).tensors) {
        if (key == TraceKey{m_graph, key.tensor})
            m_interpreter.change({key.graph, key.tensor}, values);
        else
            later.tensors[key] = values;
    }
    m_interpreter.restoreChanges(later);
}

void Run::proceed(const Interpreter::ShouldStop& shouldStop, const std::stop_token& stop)
{
    bool stopped = false;
    const auto watch = [&](const Step& step) { return stopped = shouldStop && shouldStop(step); };
    m_interpreter.run(watch, stop);
    while (!stopped && m_stream.goesOnAfter(m_interpreter.invocation())) {
        m_interpreter.feed(m_stream.inputsOf(m_interpreter.invocation() + 1, m_interpreter.outputs()));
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
    return m_interpreter.isFinished() && !m_stream.goesOnAfter(m_interpreter.invocation());
}

std::string Run::sampleName() const
{
    return m_stream.inputs().names[part().sample];
}

std::string Run::placeText()
{
    if (part().tokens == 0)
        return fmt::format("input {}: {}", m_interpreter.invocation() + 1, sampleName());
    const std::optional<std::string> predicted = predictedToken();
    return fmt::format("token {} of {}: {}{} · {}", part().token + 1, part().tokens,
                       quotedToken(tokens().current.front()), predicted ? ", predicts " + quotedToken(*predicted) : "",
                       sampleName());
}

/// Ids may come from arrays, and then a tokenizer is a help that nobody asked for.
const std::vector<std::string>& Run::vocabulary()
{
    if (!m_vocabulary) {
        m_vocabulary = attempt([&] {
                           return openTokenizer(m_tokenizerFile, *m_model).tokenTexts();
                       }).value_or(std::vector<std::string>());
    }
    return *m_vocabulary;
}

RunTokens Run::tokens()
{
    RunTokens fed;
    const int first = part().tokens > 0 ? m_interpreter.invocation() - static_cast<int>(part().token) : 0;
    for (int invocation = first; invocation <= m_interpreter.invocation(); ++invocation) {
        for (const std::int64_t id : m_stream.partOf(invocation).ids) {
            (invocation < m_interpreter.invocation() ? fed.earlier : fed.current)
                .push_back(id >= 0 && id < std::ssize(vocabulary()) ? vocabulary()[id] : fmt::format("#{}", id));
        }
    }
    return fed;
}

std::optional<std::string> Run::predictedToken()
{
    if (!m_interpreter.isFinished() || part().ids.empty() || vocabulary().empty())
        return std::nullopt;
    for (const Tensor& output : m_interpreter.outputs()) {
        if (!output || output.rank() == 0 || output.count() == 0 || output.shape().back() < std::ssize(vocabulary()))
            continue;
        const Tensor real = realValues(output);
        const auto scores = real.values<float>().last(output.shape().back()).first(vocabulary().size());
        return vocabulary()[std::ranges::max_element(scores) - scores.begin()];
    }
    return std::nullopt;
}

std::string quotedToken(std::string_view token)
{
    return fmt::format("\"{}\"", inOneLine(token));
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
