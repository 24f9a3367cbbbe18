#include "model/text/serial_log.h"

#include "model/base/error.h"
#include "model/base/text.h"
#include "model/tensor/convert.h"
#include "model/text/hex_dump.h"
#include "model/text/log_lines.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <map>
#include <set>

namespace layerscope {
namespace {

constexpr std::string_view tensorMark = "@tensor ";

struct TensorLine {
    std::size_t number = 0;
    /// Empty if the line is damaged before its values.
    std::string name;
    std::string type;
    std::int64_t first = 0;
    std::int64_t count = 0;
    /// With the semicolon and whatever follows it.
    std::string values;
};

using LoggedRun = std::vector<TensorLine>;

TensorLine tensorLineOf(std::string_view text, std::size_t number)
{
    static const RE2 form(R"(@tensor +(.+?) +(\w+) +(\d{1,12})/(\d{1,12}):(.*))", RE2::Latin1);
    TensorLine line{number};
    if (!RE2::FullMatch({text.data(), text.size()}, form, &line.name, &line.type, &line.first, &line.count,
                        &line.values))
        line.name.clear();
    return line;
}

/// A run starts at "@run". In a log without those, it starts where a tensor starts for the second time.
std::vector<LoggedRun> runsIn(std::span<const std::string> lines, std::vector<std::string>& notes)
{
    const auto isRunMark = [](std::string_view line) { return line.ends_with("@run"); };
    const bool hasMarks = std::ranges::any_of(lines, isRunMark);
    std::vector<LoggedRun> runs(1);
    std::set<std::string> started;
    for (std::size_t at = 0; at < lines.size(); ++at) {
        const std::size_t mark = lines[at].find(tensorMark);
        if (isRunMark(lines[at]))
            runs.emplace_back();
        if (mark == std::string::npos)
            continue;
        TensorLine line = tensorLineOf(std::string_view(lines[at]).substr(mark), at + 1);
        if (!hasMarks && line.first == 0 && !started.insert(line.name).second) {
            runs.emplace_back();
            started = {line.name};
        }
        runs.back().push_back(std::move(line));
    }
    const bool beginsMidRun = hasMarks && !runs.front().empty();
    std::erase_if(runs, [](const LoggedRun& run) { return run.empty(); });
    if (beginsMidRun && runs.size() > 1) {
        notes.push_back(fmt::format("The log begins in the middle of a run, which is passed over up to line {}.",
                                    runs.front().back().number));
        runs.erase(runs.begin());
    }
    return runs;
}

/// A tensor, as far as its lines have come.
struct Gathered {
    const TensorLine* last = nullptr;
    ElementType type = ElementType::Unknown;
    std::string bytes;

    std::int64_t count() const { return static_cast<std::int64_t>(bytes.size() / sizeOf(type)); }
};

/// Of a line that is cut off, those that are whole.
std::string bytesOfValues(std::string_view text, ElementType type, bool isCut)
{
    std::vector<std::string_view> words = wordsBetween(text, " \t,");
    if (!words.empty() && words.front() == "hex") {
        std::string digits = fmt::to_string(fmt::join(words.begin() + 1, words.end(), ""));
        const std::size_t extra = digits.size() % (2 * sizeOf(type));
        require(isCut || extra == 0, "it has {} hex digits, but each {} takes {}", digits.size(), nameOf(type),
                2 * sizeOf(type));
        digits.resize(digits.size() - extra);
        const std::optional<std::string> bytes = bytesOfHex(digits);
        require(bytes || isCut, "it holds more than hex digits");
        return bytes.value_or("");
    }
    std::vector<double> numbers;
    for (const std::string_view word : words) {
        const std::optional<double> number = parseNumber(word);
        require(number || isCut, "\"{}\" is not a number", printable(word.substr(0, 40)));
        if (number)
            numbers.push_back(*number);
    }
    const Tensor read = Tensor::of({std::ssize(numbers)}, numbers);
    const Tensor typed = isFloat(type) || isCut ? convert(read, type) : convertExactly(read, type);
    require(static_cast<bool>(typed), "it has a number that is no {}", nameOf(type));
    return {reinterpret_cast<const char*>(typed.bytes().data()), typed.bytes().size()};
}

void addLine(const TensorLine& line, Gathered& tensor)
{
    const std::string name = printable(line.name);
    const std::optional<ElementType> type = elementTypeNamed(line.type);
    require(type && (isFloat(*type) || isInteger(*type) || type == ElementType::Bool) && sizeOf(*type) > 0,
            "the type is \"{}\", expected a name such as int8 or float32", line.type);
    if (const TensorLine* last = tensor.last) {
        require(line.type == last->type && line.count == last->count, "\"{}\" has {} {} values, but on line {} {} {}",
                name, line.count, line.type, last->number, last->count, last->type);
    }
    tensor.type = *type;
    require(line.first == tensor.count(), "\"{}\" goes on from value {}, but the lines before hold {} of its values",
            name, line.first, tensor.count());
    const std::size_t end = line.values.find(';');
    tensor.bytes += bytesOfValues(std::string_view(line.values).substr(0, end), *type, end == std::string::npos);
    tensor.last = &line;
    require(end != std::string::npos, "it is cut off before its semicolon, after {} of the {} values of \"{}\"",
            tensor.count(), line.count, name);
    require(tensor.count() <= line.count, "it brings \"{}\" to {} values, but states {}", name, tensor.count(),
            line.count);
}

std::vector<WrittenValues> tensorsOf(const LoggedRun& run)
{
    std::map<std::string, Gathered> gathered;
    for (const TensorLine& line : run) {
        if (line.name.empty()) {
            const Gathered* before = &line == &run.front() ? nullptr : &gathered[(&line - 1)->name];
            fail("line {} is cut off, or not of the form \"@tensor NAME TYPE FIRST/COUNT: VALUES;\"{}", line.number,
                 before ? fmt::format("; the lines before hold {} of the {} values of \"{}\"", before->count(),
                                      before->last->count, printable(before->last->name))
                        : "");
        }
        naming(fmt::format("line {}", line.number), [&] { addLine(line, gathered[line.name]); });
    }
    std::vector<WrittenValues> tensors;
    for (const auto& [name, tensor] : gathered) {
        require(tensor.count() == tensor.last->count, "\"{}\" ends on line {} after {} of its {} values",
                printable(name), tensor.last->number, tensor.count(), tensor.last->count);
        tensors.push_back(
            {.name = name,
             .form = WrittenValues::Form::Typed,
             .values = Tensor::copyOf({tensor.type, {tensor.count()}}, std::as_bytes(std::span(tensor.bytes))),
             .line = tensor.last->number,
             .description = fmt::format("\"{}\"", printable(name))});
    }
    return tensors;
}

} // namespace

bool hasTensorLines(std::string_view text)
{
    static const RE2 start(R"(@tensor +.+ \d+/\d+:)", RE2::Latin1);
    return RE2::PartialMatch({text.data(), text.size()}, start);
}

std::vector<WrittenValues> parseSerialLog(std::span<const std::string> lines, std::vector<std::string>& notes)
{
    const std::vector<LoggedRun> runs = runsIn(lines, notes);
    require(!runs.empty(), "it has no line that starts a tensor with \"@tensor\"");
    std::string firstProblem;
    for (const LoggedRun& run : runs) {
        const Result<std::vector<WrittenValues>> tensors = attempt([&] { return tensorsOf(run); });
        if (!tensors) {
            firstProblem = firstProblem.empty() ? tensors.error().message() : firstProblem;
            continue;
        }
        if (!firstProblem.empty())
            notes.push_back(fmt::format("The log's first run is damaged: {}.", firstProblem));
        if (runs.size() > 1) {
            notes.push_back(fmt::format("The log has {} runs. The one on lines {} to {} is used.", runs.size(),
                                        run.front().number, run.back().number));
        }
        return *tensors;
    }
    throw Error(firstProblem);
}

} // namespace layerscope
