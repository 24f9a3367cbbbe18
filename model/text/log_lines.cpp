#include "model/text/log_lines.h"

#include "model/base/text.h"

#include <re2/re2.h>

#include <algorithm>

namespace layerscope {

std::vector<std::string> bareLines(std::string_view text)
{
    static const RE2 colour(R"(\x1B\[[0-9;]*[A-Za-z]|\x00)", RE2::Latin1);
    // A time in brackets or before Arduino's arrow, then ESP-IDF's, Zephyr's or a plain level.
    static const RE2 prefix(R"(^\s*(?:\[[\d .,T/-]*\d:\d[\d:.,]*\]|\d+:\d+:[\d.]+(?: ->)?\s)?\s*)"
                            R"((?:[EWIDV] \([\d:.]+\) [^:]*:|<\w+> \w+:|\[(?i:info|debug)\]|(?:INFO|DEBUG)(?::| -))?)",
                            RE2::Latin1);
    std::vector<std::string> lines;
    for (const std::string_view written : split(text, '\n')) {
        std::string line(written);
        RE2::GlobalReplace(&line, colour, "");
        RE2::Replace(&line, prefix, "");
        lines.emplace_back(trimmed(line));
    }
    return lines;
}

std::vector<std::string_view> wordsBetween(std::string_view text, std::string_view separators)
{
    std::vector<std::string_view> words;
    for (std::size_t start = text.find_first_not_of(separators); start != std::string_view::npos;) {
        const std::size_t end = std::min(text.find_first_of(separators, start), text.size());
        words.push_back(text.substr(start, end - start));
        start = text.find_first_not_of(separators, end);
    }
    return words;
}

} // namespace layerscope
