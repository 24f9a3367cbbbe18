#include "engine/input/input_source.h"

#include "engine/input/data_set.h"
#include "engine/input/feed.h"
#include "engine/input/open_inputs.h"
#include "engine/kernels/parallel.h"
#include "model/base/text.h"
#include "model/tensor/convert.h"

#include <algorithm>
#include <atomic>
#include <cmath>

namespace layerscope {
namespace {

Tensor noiseSample(const InputSlot& slot, std::size_t position, const NamedSizes& sizes,
                   std::vector<std::string>& notes)
{
    TensorInfo input = slot.info();
    Shape& shape = input.runnableShape.emplace(assumedShape(slot.info()));
    for (std::size_t axis = 0; axis < std::min(shape.size(), input.dimensionNames.size()); ++axis) {
        if (const auto size = sizes.find(input.dimensionNames[axis]); size != sizes.end())
            shape[axis] = size->second;
    }
    const std::string label = inputLabel(slot.graph, slot.tensor);
    const auto seed = static_cast<std::uint32_t>(slot.request.seed * slot.graph.inputs.size() + position + 1);
    Tensor noise = naming(label, [&] { return noiseFor(input, seed); });
    const bool isOpen = noise.shape() != slot.info().declaredShape;
    notes.push_back(label + " is seeded noise" + (isOpen ? " of shape " + shapeText(noise.shape()) : ""));
    return noise;
}

/// "holds 3 NaN values", or nothing if all are finite.
std::string nonFiniteText(const Tensors& samples, const TensorInfo& input)
{
    std::int64_t nans = 0;
    std::int64_t infinities = 0;
    std::size_t first = 0;
    for (std::size_t row = 0; row < samples.size() && isFloat(samples[row].type()); ++row) {
        first = nans + infinities == 0 ? row : first;
        for (const double value : toDoubles(samples[row])) {
            nans += std::isnan(value);
            infinities += std::isinf(value);
        }
    }
    if (nans + infinities == 0)
        return {};
    return fmt::format("holds {}{}{}{}{}", nans > 0 ? plural(nans, "NaN value") : "",
                       nans > 0 && infinities > 0 ? " and " : "",
                       infinities > 0 ? plural(infinities, "infinite value") : "",
                       samples.size() > 1 ? fmt::format(", the first in row {}", first + 1) : "",
                       nans > 0 && isInteger(input.type) ? "; quantizing the input turns NaN into 0" : "");
}

} // namespace

InputSource::InputSource(Path path, InputSlot slot, std::size_t position)
    : m_path(std::move(path)), m_slot(std::move(slot)), m_position(position)
{
    if (m_path.empty()) {
        m_entries.emplace_back();
        return;
    }
    const std::vector<Path> files = inputFilesIn(m_path);
    std::vector<Tried> tried(files.size());
    std::atomic<std::size_t> done = 0;
    parallelFor(m_slot.request.threads, std::ssize(files), 1, [&](std::int64_t first, std::int64_t last) {
        for (std::int64_t index = first; index < last; ++index) {
            m_slot.request.progress.report("Reading the inputs",
                                           static_cast<double>(done++) / static_cast<double>(files.size()));
            const Result<Tried> result = attempt([&] { return tryFile(files[index]); });
            tried[index] = result ? *result : Tried{.problem = result.error().message()};
        }
    });
    for (std::size_t index = 0; index < files.size(); ++index) {
        const auto& [samples, problem, warning] = tried[index];
        for (std::size_t row = 1; row <= samples; ++row)
            m_entries.push_back({files[index], samples > 1 ? row : 0, problem});
        if (!warning.empty())
            m_warnings.push_back(printable(nameOf(files[index]) + " " + warning));
        // Notes end up in reports, which name no folder.
        const std::string whole = pathText(files[index]);
        const std::string cause = problem.starts_with(whole) ? problem.substr(whole.size()) : ": " + problem;
        if (!problem.empty())
            m_warnings.push_back(printable("skipped " + nameOf(files[index]) + cause));
    }
}

std::string InputSource::nameOf(std::size_t sample) const
{
    const Entry& entry = at(sample);
    if (const EncodedLine* line = lineOf(sample))
        return fmt::format("{}, line {}", nameOf(entry.file), line->number);
    return nameOf(entry.file) + (entry.row > 0 ? fmt::format(", row {}", entry.row) : "");
}

const EncodedLine* InputSource::lineOf(std::size_t sample) const
{
    // Text is one file, which is kept for as long as the source.
    if (m_slot.tokenizer == nullptr || !at(sample).problem.empty())
        return nullptr;
    return &read(m_path)->lines.at(count() == 1 ? 0 : sample);
}

Tensor InputSource::load(std::size_t sample, const NamedSizes& sizes, std::vector<std::string>& notes) const
{
    if (m_path.empty())
        return noiseSample(m_slot, m_position, sizes, notes);
    const Entry& entry = at(sample);
    const std::shared_ptr<const FileSamples> held = read(entry.file);
    require(entry.row == 0 ? held->samples.size() == 1 : entry.row <= held->samples.size(),
            "{}: the file has changed since it was opened", pathText(entry.file));
    notes.insert(notes.end(), held->notes.begin(), held->notes.end());
    return held->samples[entry.row == 0 ? 0 : entry.row - 1];
}

InputSource::Tried InputSource::tryFile(const Path& file) const
{
    if (const InputKind* kind = inputKindOf(file); kind && kind->check && file != m_path) {
        kind->check(file);
        return {};
    }
    const std::shared_ptr<const FileSamples> held = read(file);
    Sample sample;
    naming(pathText(file),
           [&] { feedArray(sample, m_slot.model, m_slot.graph, m_slot.tensor, held->samples.front()); });
    return {.samples = held->samples.size(), .warning = nonFiniteText(held->samples, m_slot.info())};
}

std::shared_ptr<const FileSamples> InputSource::read(const Path& file) const
{
    if (const std::scoped_lock lock(m_mutex); m_kept.second && m_kept.first == file)
        return m_kept.second;
    const InputKind* kind = m_slot.tokenizer != nullptr ? &textFiles : inputKindOf(file);
    if (!kind) {
        require(!is_directory(file), "{}: the folder cannot be listed", pathText(file));
        fileSize(file); // That it is missing says more than that its kind is unknown.
        fail("{}: not a kind of input that is known: {}, or a folder of them", pathText(file), inputKindsText());
    }
    auto held = std::make_shared<const FileSamples>(kind->read(file, m_slot));
    if (const std::scoped_lock lock(m_mutex); held->samples.size() > 1 || file == m_path)
        m_kept = {file, held};
    return held;
}

std::string InputSource::nameOf(const Path& file) const
{
    return pathText(file == m_path ? file.filename() : file.lexically_relative(m_path));
}

} // namespace layerscope
