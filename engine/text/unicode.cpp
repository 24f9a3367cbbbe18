#include "engine/text/unicode.h"

#include "model/base/error.h"
#include "model/base/text.h"

#include <unicode/locid.h>
#include <unicode/normalizer2.h>
#include <unicode/regex.h>
#include <unicode/ustring.h>

#include <algorithm>
#include <array>

namespace layerscope {
namespace {

icu::UnicodeString wide(std::string_view text)
{
    return icu::UnicodeString::fromUTF8(text);
}

std::string narrow(const icu::UnicodeString& text)
{
    std::string bytes;
    text.toUTF8String(bytes);
    return bytes;
}

/// Bytes that are visible in Latin-1 stand for themselves, and the others take the code points from 256 on.
const std::array<std::string, 256>& byteSpellings()
{
    static const std::array<std::string, 256> spellings = [] {
        std::array<std::string, 256> all;
        UChar32 spare = 256;
        for (UChar32 byte = 0; byte < 256; ++byte) {
            const bool isVisible = (byte > 0x20 && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
            all[byte] = narrow(icu::UnicodeString(isVisible ? byte : spare++));
        }
        return all;
    }();
    return spellings;
}

} // namespace

struct Pattern::Compiled {
    std::unique_ptr<icu::RegexPattern> pattern;
};

Pattern::Pattern(std::string_view expression, bool isLiteral)
{
    UErrorCode status = U_ZERO_ERROR;
    auto compiled = std::make_shared<Compiled>();
    compiled->pattern.reset(icu::RegexPattern::compile(wide(expression), isLiteral ? UREGEX_LITERAL : 0, status));
    require(U_SUCCESS(status), "the pattern \"{}\" cannot be followed ({})", printable(expression),
            u_errorName(status));
    m_compiled = std::move(compiled);
}

std::vector<TextSpan> Pattern::spansOf(std::string_view text) const
{
    // ICU counts ten thousand steps as one. A pattern from a file may backtrack without end.
    constexpr int mostWork = 10'000;
    UErrorCode status = U_ZERO_ERROR;
    const icu::LocalUTextPointer input(utext_openUTF8(nullptr, text.data(), std::ssize(text), &status));
    const std::unique_ptr<icu::RegexMatcher> matcher(m_compiled->pattern->matcher(status));
    require(U_SUCCESS(status), "the text cannot be searched ({})", u_errorName(status));
    matcher->reset(input.getAlias());
    matcher->setTimeLimit(mostWork, status);

    std::vector<TextSpan> spans;
    std::size_t done = 0;
    while (matcher->find(status)) {
        const auto begin = static_cast<std::size_t>(matcher->start64(status));
        if (begin > done)
            spans.push_back({done, begin, false});
        done = static_cast<std::size_t>(matcher->end64(status));
        spans.push_back({begin, done, true});
    }
    require(U_SUCCESS(status), "a pattern of the tokenizer cannot be matched ({})", u_errorName(status));
    if (done < text.size())
        spans.push_back({done, text.size(), false});
    return spans;
}

std::string Pattern::replaced(std::string_view text, std::string_view replacement) const
{
    std::string result;
    for (const TextSpan& span : spansOf(text))
        result += span.isMatch ? replacement : text.substr(span.begin, span.end - span.begin);
    return result;
}

bool Pattern::isFoundIn(std::string_view text) const
{
    return std::ranges::any_of(spansOf(text), &TextSpan::isMatch);
}

bool isUtf8(std::string_view text)
{
    UErrorCode status = U_ZERO_ERROR;
    u_strFromUTF8(nullptr, 0, nullptr, text.data(), static_cast<int>(text.size()), &status);
    return status != U_INVALID_CHAR_FOUND;
}

std::vector<std::string_view> charactersOf(std::string_view text)
{
    std::vector<std::string_view> characters;
    for (std::size_t begin = 0, end = 1; begin < text.size(); begin = end++) {
        while (end < text.size() && U8_IS_TRAIL(text[end]))
            ++end;
        characters.push_back(text.substr(begin, end - begin));
    }
    return characters;
}

std::string unicodeLowercase(std::string_view text)
{
    std::string lower;
    for (const std::string_view character : charactersOf(text))
        wide(character).toLower(icu::Locale::getRoot()).toUTF8String(lower);
    return lower;
}

std::string inNormalForm(std::string_view text, std::string_view form)
{
    UErrorCode status = U_ZERO_ERROR;
    const icu::Normalizer2* normalizer =
        icu::Normalizer2::getInstance(nullptr, form.starts_with("NFK") ? "nfkc" : "nfc",
                                      form.ends_with('C') ? UNORM2_COMPOSE : UNORM2_DECOMPOSE, status);
    require(U_SUCCESS(status), "this system cannot put text into {} ({})", form, u_errorName(status));
    return narrow(normalizer->normalize(wide(text), status));
}

std::string spelledBytes(std::string_view bytes)
{
    std::string spelled;
    for (const char byte : bytes)
        spelled += byteSpellings()[static_cast<unsigned char>(byte)];
    return spelled;
}

std::string bytesSpelledBy(std::string_view token)
{
    const std::array<std::string, 256>& spellings = byteSpellings();
    std::string bytes;
    for (const std::string_view character : charactersOf(token)) {
        const auto found = std::ranges::find(spellings, character);
        if (found == spellings.end())
            return std::string(token);
        bytes.push_back(static_cast<char>(found - spellings.begin()));
    }
    return bytes;
}

} // namespace layerscope
