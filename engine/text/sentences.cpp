#include "engine/text/sentences.h"

#include "engine/text/unicode.h"
#include "model/base/encoding.h"
#include "model/base/error.h"
#include "model/base/json.h"
#include "model/base/text.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>

namespace layerscope {
namespace {

/// The keys of a text and of its partner, as the common data sets name them.
constexpr std::pair<const char*, const char*> textKeys[] = {
    {"text", "text_pair"},      {"text", "pair"},           {"prompt", "pair"},        {"sentence", "pair"},
    {"sentence1", "sentence2"}, {"question", "sentence"},   {"premise", "hypothesis"}, {"question", "context"},
    {"query", "passage"},       {"question1", "question2"},
};

std::vector<std::string_view> linesOf(std::string_view text)
{
    std::vector<std::string_view> lines = split(text, text.find('\n') == std::string_view::npos ? '\r' : '\n');
    for (std::string_view& line : lines) {
        while (line.ends_with('\r'))
            line.remove_suffix(1);
    }
    return lines;
}

std::vector<std::string> textsIn(const Json& record)
{
    if (record.is_string())
        return {record.get<std::string>()};
    if (record.is_array() && record.size() == 2 && record[0].is_string() && record[1].is_string())
        return record.get<std::vector<std::string>>();
    const auto has = [&](const char* key) { return record.contains(key) && record.at(key).is_string(); };
    for (const auto& [first, second] : textKeys) {
        if (has(first) && has(second))
            return {record.at(first).get<std::string>(), record.at(second).get<std::string>()};
    }
    for (const auto& [first, second] : textKeys) {
        if (has(first))
            return {record.at(first).get<std::string>()};
    }
    fail(R"(expected a string, a list of two, or an object with a string under "text", "prompt" or "sentence")");
}

std::size_t fieldsIn(std::string_view line)
{
    static const Pattern field(R"([^\s,;]+)");
    return std::ranges::count(field.spansOf(line), true, &TextSpan::isMatch);
}

/// Rows of numbers to the end, under a few lines of titles that have no more words than there are numbers.
bool isTable(std::string_view text)
{
    constexpr std::size_t mostTitles = 4;
    std::size_t titles = 0;
    std::size_t headings = 0;
    std::size_t numbers = 0;
    for (const std::string_view line : linesOf(text)) {
        if (line.find_first_not_of("0123456789+-.,;eE\"[] \t") == std::string_view::npos) {
            numbers += fieldsIn(line);
        } else if (numbers > 0 || ++titles > mostTitles) {
            return false;
        } else {
            headings = fieldsIn(line);
        }
    }
    return titles == 0 ? numbers > 0 : numbers > 1 && numbers >= headings;
}

} // namespace

bool holdsSentences(const Path& file)
{
    constexpr std::int64_t glance = 1 << 16;
    const std::string extension = lowercaseExtension(file);
    if (extension != ".txt")
        return extension == ".jsonl";
    return !attempt([&] { return isTable(decodeText(readFileStart(file, glance))); }).value_or(true);
}

std::vector<Sentence> readSentences(const Path& file)
{
    const std::string bytes = readFile(file);
    const std::string text = naming(pathText(file), [&] { return decodeText(bytes); });
    const bool isJson = lowercaseExtension(file) == ".jsonl";
    std::vector<Sentence> sentences;
    std::size_t number = 0;
    for (const std::string_view line : linesOf(text)) {
        ++number;
        if (trimmed(line).empty())
            continue;
        naming(fmt::format("{}: line {}", pathText(file), number), [&] {
            require(isUtf8(line) && line.find('\0') == std::string_view::npos,
                    "the text is not UTF-8; save the file as UTF-8");
            sentences.push_back({number, isJson ? textsIn(parseJson(line)) : std::vector{std::string(line)}});
        });
    }
    require(!sentences.empty(), "{}: the file holds no text", pathText(file));
    return sentences;
}

} // namespace layerscope
