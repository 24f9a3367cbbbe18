#include "model/text/number_lists.h"

#include "model/base/text.h"
#include "model/text/log_lines.h"

#include <fmt/format.h>

#include <optional>

namespace layerscope {
namespace {

constexpr std::string_view separators = " \t,;[]{}()";

/// Nothing if there is anything else. NumPy writes "array([1, 2], dtype=int8)".
std::optional<std::vector<double>> numbersIn(std::string_view text)
{
    std::vector<double> numbers;
    for (const std::string_view word : wordsBetween(text.substr(0, text.find("dtype=")), separators)) {
        if (const std::optional<double> number = parseNumber(word))
            numbers.push_back(*number);
        else if (word != "array")
            return std::nullopt;
    }
    return numbers;
}

class ListBuilder {
public:
    void begin(std::string_view name)
    {
        finish();
        m_name = trimmed(name);
    }

    void add(const std::vector<double>& numbers, std::size_t line)
    {
        if (numbers.empty())
            return;
        m_isTable = m_rows == 0 || (m_isTable && numbers.size() * m_rows == m_numbers.size());
        m_numbers.insert(m_numbers.end(), numbers.begin(), numbers.end());
        m_line = line;
        ++m_rows;
    }

    /// Before its first number, such a line is only a title.
    void spoil(std::string problem)
    {
        if (m_problem.empty() && m_rows > 0)
            m_problem = std::move(problem);
    }

    void finish()
    {
        const std::int64_t count = std::ssize(m_numbers);
        if (count > 0) {
            lists.push_back({.name = m_name,
                             .values = Tensor::of(
                                 m_isTable && m_rows > 1 ? Shape{m_rows, count / m_rows} : Shape{count}, m_numbers),
                             .line = m_line,
                             .description = "the list",
                             .problem = m_problem});
        }
        m_name.clear();
        m_problem.clear();
        m_numbers.clear();
        m_rows = 0;
    }

    std::vector<WrittenValues> lists;

private:
    std::string m_name;
    std::string m_problem;
    std::vector<double> m_numbers;
    std::int64_t m_rows = 0;
    bool m_isTable = true;
    std::size_t m_line = 0;
};

} // namespace

std::vector<WrittenValues> parseNumberLists(std::span<const std::string> lines)
{
    ListBuilder builder;
    for (std::size_t at = 0; at < lines.size(); ++at) {
        const std::string_view line = lines[at];
        if (const std::optional<std::vector<double>> numbers = numbersIn(line)) {
            builder.add(*numbers, at + 1);
            continue;
        }
        const std::size_t mark = line.substr(0, line.find("dtype=")).find_last_of(":=");
        const auto numbers = mark == std::string_view::npos ? std::nullopt : numbersIn(line.substr(mark + 1));
        if (const std::vector<std::string_view> words = wordsBetween(line, separators);
            !numbers && !words.empty() && parseNumber(words[0])) {
            builder.spoil(fmt::format("line {} has more than numbers: \"{}\"", at + 1, printable(line.substr(0, 60))));
            continue;
        }
        builder.begin(numbers ? line.substr(0, mark) : line);
        builder.add(numbers.value_or(std::vector<double>()), at + 1);
        // "size: 1960" is a remark, and not the start of what follows.
        if (numbers && numbers->size() == 1)
            builder.finish();
    }
    builder.finish();
    return std::move(builder.lists);
}

} // namespace layerscope
