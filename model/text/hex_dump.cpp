#include "model/text/hex_dump.h"

#include "model/base/error.h"
#include "model/base/text.h"
#include "model/text/log_lines.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <charconv>

namespace layerscope {
namespace {

constexpr std::size_t mostBytes = std::size_t{1} << 28;
constexpr std::size_t longestWord = 8;

struct HexLine {
    std::size_t number = 0;
    std::string offset;
    /// The offset has a colon, as in xxd, whose groups are bytes in their order and not words.
    bool hasColon = false;
    bool hasPrefixes = false;
    /// The column of characters shows that each group is a word.
    bool showsWords = false;
    /// The digits of each group.
    std::vector<std::string_view> groups;
    /// A "*" before it stands for repeats of the line before that.
    bool followsRepeats = false;
};

bool isHex(std::string_view digits)
{
    return !digits.empty() && digits.find_first_not_of("0123456789abcdefABCDEF") == std::string_view::npos;
}

/// `width` is the bytes of a word, or 0 for groups of bytes in their order. Half a byte is left out.
std::string bytesOfLine(const HexLine& line, std::size_t width)
{
    std::string bytes;
    for (const std::string_view group : line.groups) {
        const std::size_t zeros = line.hasPrefixes && group.size() < 2 * width ? 2 * width - group.size() : 0;
        const std::string digits = std::string(zeros, '0').append(group);
        std::string part = *bytesOfHex(std::string_view(digits).substr(0, digits.size() / 2 * 2));
        if (width > 0)
            std::ranges::reverse(part);
        bytes += part;
    }
    return bytes;
}

/// Whether `text` is the column that shows these bytes as characters, or the start of it.
bool showsBytes(std::string_view text, std::string bytes)
{
    std::ranges::replace_if(bytes, [](char byte) { return byte < ' ' || byte > '~'; }, '.');
    return trimmed(bytes).starts_with(text) || fmt::format("|{}|", bytes).starts_with(text) ||
           fmt::format(">{}<", bytes).starts_with(text);
}

std::optional<HexLine> hexLineOf(std::string_view text)
{
    static const RE2 withColon(R"((?:0[xX])?([[:xdigit:]]{2,16})(?: <[^>]*>)?:\s+)", RE2::Latin1);
    static const RE2 plain(R"((?:0[xX])?([[:xdigit:]]{6,16})\s+([[:xdigit:]]+))", RE2::Latin1);
    HexLine line;
    re2::StringPiece rest(text.data(), text.size());
    re2::StringPiece next;
    if (std::string offset; RE2::Consume(&rest, withColon, &offset)) {
        line = {.offset = offset, .hasColon = true};
        text = {rest.data(), rest.size()};
    } else if (RE2::Consume(&rest, plain, &offset, &next) && next.size() != offset.size() && next.size() % 2 == 0) {
        line.offset = offset;
        text.remove_prefix(next.data() - text.data());
    }
    line.hasPrefixes = text.starts_with("0x") || text.starts_with("0X");
    for (const std::string_view word : wordsBetween(text, line.hasPrefixes ? " \t,{};" : " \t")) {
        constexpr std::size_t mostGroupsBesideText = 256;
        const std::size_t at = word.data() - text.data();
        if (at > 2 && text[at - 2] == ' ' && line.groups.size() <= mostGroupsBesideText) {
            if (showsBytes(text.substr(at), bytesOfLine(line, 0)))
                break;
            line.showsWords = showsBytes(text.substr(at), bytesOfLine(line, 1));
            if (line.showsWords)
                break;
        }
        const std::string_view digits = word.substr(line.hasPrefixes && word.size() > 2 ? 2 : 0);
        if (!isHex(digits) || (line.hasPrefixes && lowercase(word.substr(0, 2)) != "0x"))
            return std::nullopt;
        line.groups.push_back(digits);
    }
    return line.groups.empty() ? std::nullopt : std::optional(std::move(line));
}

/// Decimals differ in length, and have neither letters nor zeros in front.
bool cannotBeDecimals(const std::vector<HexLine>& lines)
{
    const HexLine& first = lines.front();
    const std::size_t digits = first.groups.front().size();
    bool isTelling = false;
    for (const HexLine& line : lines) {
        for (const std::string_view group : line.groups) {
            if (group.size() != digits && group.data() != lines.back().groups.back().data() && !first.hasPrefixes &&
                !first.hasColon)
                return false;
            const bool isPadded = group.size() == digits && group.starts_with('0') && digits > 1;
            isTelling = isTelling || isPadded || group.size() > 20 || !parseNumber(group);
        }
        isTelling = isTelling || (line.offset.size() >= 4 && line.offset.starts_with('0'));
    }
    return first.hasPrefixes || (isTelling && digits % 2 == 0);
}

/// 0 if the groups are bytes in their order.
std::size_t wordBytesOf(const std::vector<HexLine>& lines)
{
    const HexLine& first = lines.front();
    std::size_t digits = 0;
    for (const HexLine& line : lines) {
        for (const std::string_view group : line.groups)
            digits = std::max(digits, group.size());
    }
    const bool isOneRun = first.offset.empty() && lines.size() == 1 && first.groups.size() == 1;
    const bool areWords = first.hasPrefixes || std::ranges::any_of(lines, &HexLine::showsWords) ||
                          (!first.hasColon && !isOneRun && first.groups.front().size() <= 2 * longestWord);
    if (first.hasPrefixes)
        require(digits <= 2 * longestWord, "it has a number of {} digits, expected at most 16", digits);
    return !areWords ? 0 : first.hasPrefixes ? (digits + 1) / 2 : first.groups.front().size() / 2;
}

std::string joinLines(const std::vector<HexLine>& lines, std::size_t width, int radix)
{
    const auto numberIn = [radix](std::string_view digits) {
        std::uint64_t number = 0;
        std::from_chars(digits.data(), digits.data() + digits.size(), number, radix);
        return number;
    };
    const bool hasOffsets = !lines.front().offset.empty();
    std::string bytes;
    std::string last;
    for (const HexLine& line : lines) {
        // hexdump and od end with the size, which may leave out the padding of the last word.
        const bool isSize = hasOffsets && line.offset.empty() && &line == &lines.back() && line.groups.size() == 1 &&
                            line.groups[0].size() == lines.front().offset.size();
        const std::uint64_t start = numberIn(isSize ? line.groups[0] : line.offset) - numberIn(lines.front().offset);
        while (line.followsRepeats && !last.empty() && bytes.size() < start && start <= mostBytes)
            bytes += last;
        if (isSize && start < bytes.size() && bytes.size() - start < width)
            bytes.resize(start);
        require(!hasOffsets || isSize || !line.offset.empty(), "line {} has lost its offset, after {} bytes",
                line.number, bytes.size());
        require(!hasOffsets || start == bytes.size(), "line {} starts at byte {}, but the lines before it hold {}",
                line.number, start, bytes.size());
        last = isSize ? "" : bytesOfLine(line, width);
        bytes += last;
        for (const std::string_view group : line.groups) {
            require(isSize || line.hasPrefixes || group.size() % 2 == 0 || &line == &lines.back(),
                    "line {} has \"{}\", which is not whole bytes", line.number, group.substr(0, 40));
        }
    }
    return bytes;
}

} // namespace

std::optional<std::string> bytesOfHex(std::string_view digits)
{
    if (digits.size() % 2 != 0 || (!digits.empty() && !isHex(digits)))
        return std::nullopt;
    std::string bytes(digits.size() / 2, '\0');
    for (std::size_t at = 0; at < bytes.size(); ++at) {
        unsigned byte = 0;
        std::from_chars(&digits[2 * at], &digits[2 * at] + 2, byte, 16);
        bytes[at] = static_cast<char>(byte);
    }
    return bytes;
}

std::optional<WrittenValues> parseHexDump(std::span<const std::string> lines)
{
    constexpr std::size_t linesAround = 3;
    std::vector<HexLine> dump;
    std::size_t others = 0;
    for (std::size_t at = 0; at < lines.size(); ++at) {
        if (std::optional<HexLine> line = hexLineOf(lines[at])) {
            line->number = at + 1;
            line->followsRepeats =
                !dump.empty() &&
                std::ranges::count(lines.subspan(dump.back().number, at - dump.back().number), "*") > 0;
            dump.push_back(std::move(*line));
        } else if (!lines[at].empty() && lines[at] != "*") {
            // A line that starts with a number is not a title, but a row of some table.
            const bool isRow = std::string_view("+-.0123456789").find(lines[at].front()) != std::string_view::npos;
            others += isRow ? linesAround + 1 : 1;
        }
    }
    if (dump.empty() || others > dump.size() + linesAround - 1 || !cannotBeDecimals(dump))
        return std::nullopt;

    const std::size_t width = wordBytesOf(dump);
    // od counts in octal, with seven digits, unless it is told otherwise. hexdump has as many, but only beside words.
    const bool looksOctal = dump.front().offset.size() == 7 && width != 2;
    Result<std::string> bytes = attempt([&] { return joinLines(dump, width, looksOctal ? 8 : 16); });
    for (const int radix : {8, 10}) {
        if (bytes || dump.front().offset.size() != 7)
            break;
        if (const Result<std::string> other = attempt([&] { return joinLines(dump, width, radix); }))
            bytes = other;
    }
    if (!bytes)
        throw Error(bytes.error());
    return WrittenValues{
        .form = WrittenValues::Form::Bytes,
        .values = Tensor::copyOf({ElementType::UInt8, {std::ssize(*bytes)}}, std::as_bytes(std::span(*bytes))),
        .line = dump.back().number,
        .description = width > 1 ? fmt::format("the hex dump of {}-bit words", 8 * width) : "the hex dump"};
}

} // namespace layerscope
