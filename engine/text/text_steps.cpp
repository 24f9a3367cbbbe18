#include "engine/text/text_steps.h"

#include "engine/text/unicode.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <iterator>

namespace layerscope {
namespace {

// Hugging Face's library takes these three classes from Unicode 8, and newer characters are ordinary ones to it.
// The single characters have changed their class since.
constexpr const char* punctuation = R"([[\p{P}&&\p{Age=8.0}][\x21-\x2F\x3A-\x40\x5B-\x60\x7B-\x7E\u166D\x{111C9}]])";
constexpr const char* accents = R"([[[\p{Mn}\u1734]&&\p{Age=8.0}]--[\u1885\u1886\uA9BD\x{111C9}]])";
constexpr const char* controls = R"([[[\p{Cc}\p{Cf}\p{Co}\uFFFD]&&\p{Age=8.0}]--[\t\n\r]])";

constexpr const char* ideographs = R"([\u4E00-\u9FFF\u3400-\u4DBF\uF900-\uFAFF\x{20000}-\x{2A6DF}\x{2A700}-\x{2B81F})"
                                   R"(\x{2B920}-\x{2CEAF}\x{2F800}-\x{2FA1F}])";
constexpr const char* byteLevelWords = R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";

Pattern patternIn(const TokenizerPart& step)
{
    const TokenizerPart& pattern = step.at("pattern");
    const bool isLiteral = pattern.contains("String");
    return Pattern(textIn(pattern, isLiteral ? "String" : "Regex"), isLiteral);
}

Normalizer replacing(const Pattern& pattern, const std::string& replacement)
{
    return [=](const std::string& text) { return pattern.replaced(text, replacement); };
}

Normalizer normalForm(const std::string& form)
{
    return [=](const std::string& text) { return inNormalForm(text, form); };
}

Normalizer spacingOut(const Pattern& pattern)
{
    return [=](const std::string& text) {
        std::string spaced;
        for (const TextSpan& span : pattern.spansOf(text)) {
            const char* gap = span.isMatch ? " " : "";
            spaced.append(gap).append(text, span.begin, span.end - span.begin).append(gap);
        }
        return spaced;
    };
}

std::vector<Normalizer> bertNormalizers(const TokenizerPart& step)
{
    std::vector<Normalizer> steps;
    const bool lowers = flagIn(step, "lowercase", true);
    if (flagIn(step, "clean_text", true))
        steps = {replacing(Pattern(controls), ""), replacing(Pattern(R"(\s)"), " ")};
    if (flagIn(step, "handle_chinese_chars", true))
        steps.push_back(spacingOut(Pattern(ideographs)));
    if (flagIn(step, "strip_accents", lowers))
        steps.insert(steps.end(), {normalForm("NFD"), replacing(Pattern(accents), "")});
    if (lowers)
        steps.emplace_back(unicodeLowercase);
    return steps;
}

std::vector<Normalizer> normalizersFor(const TokenizerPart& step)
{
    const std::string type = textIn(step, "type");
    if (type == "BertNormalizer")
        return bertNormalizers(step);
    if (type == "NFC" || type == "NFD" || type == "NFKC" || type == "NFKD")
        return {normalForm(type)};
    if (type == "Lowercase")
        return {unicodeLowercase};
    if (type == "StripAccents")
        return {replacing(Pattern(R"([\p{M}&&\p{Age=9.0}])"), "")};
    if (type == "Replace")
        return {replacing(patternIn(step), textIn(step, "content"))};
    if (type == "Prepend")
        return {
            [start = textIn(step, "prepend")](const std::string& text) { return text.empty() ? text : start + text; }};
    if (type != "Strip")
        refusePart("normalizer", type);
    std::vector<Normalizer> steps;
    if (flagIn(step, "strip_left"))
        steps.push_back(replacing(Pattern(R"(\A\s+)"), ""));
    if (flagIn(step, "strip_right"))
        steps.push_back(replacing(Pattern(R"(\s+\z)"), ""));
    return steps;
}

/// `behaviour` says what becomes of the matches, in the file's words.
PreTokenizer splitting(const Pattern& pattern, const std::string& behaviour, bool inverts = false)
{
    const bool removes = behaviour == "Removed";
    const bool joinsPrevious = behaviour == "MergedWithPrevious";
    const bool joinsNext = behaviour == "MergedWithNext";
    const bool joinsAlike = behaviour == "Contiguous";
    if (!removes && !joinsPrevious && !joinsNext && !joinsAlike && behaviour != "Isolated")
        refusePart("way of splitting", behaviour);
    return [=](const std::string& text) {
        std::vector<std::string> words;
        bool wasMatch = false;
        for (const TextSpan& span : pattern.spansOf(text)) {
            const bool isMatch = span.isMatch != inverts;
            const bool joins = isMatch == wasMatch ? joinsAlike : (isMatch ? joinsPrevious : joinsNext);
            wasMatch = isMatch;
            if (isMatch && removes)
                continue;
            if (!joins || words.empty())
                words.emplace_back();
            words.back().append(text, span.begin, span.end - span.begin);
        }
        std::erase(words, "");
        return words;
    };
}

std::vector<PreTokenizer> byteLevelSteps(const TokenizerPart& step)
{
    std::vector<PreTokenizer> steps;
    if (flagIn(step, "add_prefix_space", true)) {
        steps.emplace_back([](const std::string& text) {
            return std::vector{text.starts_with(' ') ? text : std::string(" ").append(text)};
        });
    }
    if (flagIn(step, "use_regex", true))
        steps.push_back(splitting(Pattern(byteLevelWords), "Isolated"));
    steps.emplace_back([](const std::string& text) { return std::vector{spelledBytes(text)}; });
    return steps;
}

std::vector<PreTokenizer> preTokenizersFor(const TokenizerPart& step)
{
    const std::string type = textIn(step, "type");
    if (type == "ByteLevel")
        return byteLevelSteps(step);
    if (type == "BertPreTokenizer")
        return {splitting(Pattern(R"(\s)"), "Removed"), splitting(Pattern(punctuation), "Isolated")};
    if (type == "WhitespaceSplit")
        return {splitting(Pattern(R"(\s)"), "Removed")};
    if (type == "Whitespace")
        return {splitting(Pattern(R"(\w+|[^\w\s]+)"), "Removed", true)};
    if (type == "Punctuation")
        return {splitting(Pattern(punctuation), step.value("behavior", "Isolated"))};
    if (type == "Digits")
        return {splitting(Pattern(R"(\p{N})"), flagIn(step, "individual_digits") ? "Isolated" : "Contiguous")};
    if (type == "Split")
        return {splitting(patternIn(step), textIn(step, "behavior"), flagIn(step, "invert"))};
    refusePart("pre-tokenizer", type);
}

} // namespace

Normalizer readNormalizer(const TokenizerPart& part)
{
    std::vector<Normalizer> steps;
    for (const TokenizerPart* step : stepsOf(part, "normalizers"))
        std::ranges::move(normalizersFor(*step), std::back_inserter(steps));
    return [steps](std::string text) {
        for (const Normalizer& step : steps)
            text = step(text);
        return text;
    };
}

PreTokenizer readPreTokenizer(const TokenizerPart& part)
{
    std::vector<PreTokenizer> steps;
    for (const TokenizerPart* step : stepsOf(part, "pretokenizers"))
        std::ranges::move(preTokenizersFor(*step), std::back_inserter(steps));
    return [steps](const std::string& text) {
        std::vector<std::string> words(text.empty() ? 0 : 1, text);
        for (const PreTokenizer& step : steps) {
            std::vector<std::string> finer;
            for (const std::string& word : words)
                std::ranges::move(step(word), std::back_inserter(finer));
            words = std::move(finer);
        }
        return words;
    };
}

} // namespace layerscope
