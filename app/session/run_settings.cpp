#include "app/session/run_settings.h"

#include "app/session/engine_settings.h"
#include "app/session/host.h"
#include "app/session/input_settings.h"
#include "engine/compare/comparison.h"
#include "engine/runtime/cost.h"
#include "engine/runtime/replacement.h"
#include "model/base/text.h"
#include "model/files/npy.h"
#include "model/files/trace_folder.h"
#include "model/graph/tensor_names.h"

#include <algorithm>
#include <cmath>

namespace layerscope {
namespace {

constexpr Option forRuns[] = {
    {"pick", OptionKind::Text, "N", "The sample of a data set to run, counted from 0"},
    {"stream", OptionKind::Flag, "", "Feed a data set's samples one after another, keeping the model's state"},
    {"feed-back", OptionKind::Text, "OUTPUT=INPUT",
     "In a stream, give this output to that input (default: paired by type and shape)", true},
    {"supply", OptionKind::File, "TENSOR=NPY|TRACE",
     "Outputs for a node that cannot run, from a file or a trace folder", true},
    {"change", OptionKind::File, "TENSOR=NPY", "Let every node read these values in place of the tensor's own", true},
    {"replay", OptionKind::File, "TRACE", "Let each node read its inputs from this trace, where it has them"},
    {"memory-budget", OptionKind::Text, "SIZE",
     "For kept tensors, such as 512M or 4G (default: half of RAM); past it they are computed again"},
};

constexpr Option forTheDebugger[] = {
    {"break", OptionKind::Text, "CONDITION",
     "Stop at node=N, op=TYPE, nonfinite, clipped>FRACTION, sqnr<DB or outside=LOW,HIGH", true},
    {"watch", OptionKind::Text, "TENSOR", "Keep this tensor's range in view while stepping", true},
};

std::int64_t memoryBudget(const Settings& settings)
{
    if (!settings.has("memory-budget"))
        return host::physicalMemory() / 2;
    const std::string text = lowercase(settings.text("memory-budget"));
    const std::size_t unitAt = std::min(text.find_first_of("kmgtb"), text.size());
    const std::string unit = text.substr(unitAt);
    const std::size_t power = unit.empty() ? 0 : std::string_view("bkmgt").find(unit[0]);
    const std::optional<double> amount = parseNumber(text.substr(0, unitAt));
    require(amount && *amount >= 0 && (unit.size() <= 1 || unit.substr(1) == "b" || unit.substr(1) == "ib"),
            "--memory-budget is \"{}\", expected a size such as 512M or 4G", settings.text("memory-budget"));
    return static_cast<std::int64_t>(std::min(std::ldexp(*amount, 10 * static_cast<int>(power)), 0x1p62));
}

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

InterpreterOptions interpreterOptions(const Model& model, const Settings& settings)
{
    InterpreterOptions options{.execution = executionOptions(settings),
                               .graph = entryGraph(model, settings),
                               .memoryBudget = memoryBudget(settings)};
    if (settings.has("memory-budget") || outgrows(model.graphs[options.graph], options.memoryBudget))
        host::returnFreedMemory();
    if (settings.has("replay"))
        options.replay = std::make_shared<const Trace>(readTraceFolder(settings.text("replay"), model));
    if (settings.has("supply"))
        options.supplied = std::make_shared<const Trace>(givenTensors(model, options.graph, settings.list("supply")));
    return options;
}

} // namespace

OptionTable runOptions()
{
    return forRuns;
}

OptionTable debuggerOptions()
{
    return forTheDebugger;
}

Run::Run(const ModelPtr& model, InputSet inputs, const Settings& settings)
    : m_inputs(std::move(inputs)), m_firstSample(pickedSample(m_inputs, settings)), m_isStream(settings.has("stream")),
      m_interpreter(model, m_inputs.load(m_firstSample).tensors, interpreterOptions(*model, settings))
{
    const Graph& graph = model->graphs[entryGraph(*model, settings)];
    // What the first sample has already, such as an input, tells the shape that a change must have.
    Trace later;
    const int entry = entryGraph(*model, settings);
    for (const auto& [key, values] : givenTensors(*model, entry, settings.list("change")).tensors) {
        if (key == TraceKey{entry, key.tensor})
            m_interpreter.change({key.graph, key.tensor}, values);
        else
            later.tensors[key] = values;
    }
    m_interpreter.restoreChanges(later);
    for (const std::string& text : settings.list("feed-back"))
        m_feedBack.push_back(naming("--feed-back", [&] { return parseFeedBack(graph, text); }));
    if (!m_isStream || !m_feedBack.empty())
        return;
    m_feedBack = guessFeedBack(graph);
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
        m_interpreter.feed(withFeedBack(m_inputs.load(sampleIndex() + 1).tensors, m_interpreter.outputs(), m_feedBack));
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
    return settings.integer("pick", 0, std::ssize(inputs.names) - 1).value_or(0);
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
    settings.set("change", std::move(values));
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
    for (const std::string& text : settings.list("break"))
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
