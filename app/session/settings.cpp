#include "app/session/settings.h"

#include "model/base/error.h"
#include "model/base/text.h"

#include <algorithm>
#include <cctype>
#include <cmath>

namespace layerscope {

void Settings::set(std::string_view name, Values values)
{
    if (values.empty())
        m_entries.erase(std::string(name));
    else
        m_entries[std::string(name)] = std::move(values);
}

Settings::Values Settings::list(std::string_view name) const
{
    const auto found = m_entries.find(name);
    return found == m_entries.end() ? Values() : found->second;
}

std::string Settings::text(std::string_view name, std::string_view fallback) const
{
    const Values values = list(name);
    return values.empty() ? std::string(fallback) : values.back();
}

std::optional<double> Settings::number(std::string_view name) const
{
    if (!has(name))
        return std::nullopt;
    const std::optional<double> value = parseNumber(text(name));
    require(value && !std::isnan(*value), "--{} is \"{}\", expected a number", name, text(name));
    return value;
}

std::optional<std::int64_t> Settings::integer(std::string_view name, std::int64_t least, std::int64_t most) const
{
    if (!has(name))
        return std::nullopt;
    const std::optional<std::int64_t> value = parseInteger(text(name));
    require(value && *value >= least && *value <= most, "--{} is \"{}\", expected a whole number from {} to {}", name,
            text(name), least, most);
    return value;
}

bool Settings::differsIn(OptionTable options, const Settings& other) const
{
    return std::ranges::any_of(options,
                               [&](const Option& option) { return list(option.name) != other.list(option.name); });
}

std::string shellQuoted(const std::string& word)
{
    const auto isSafe = [](unsigned char c) {
        return std::isalnum(c) != 0 ||
               std::string_view("-_.,=:/+").find(static_cast<char>(c)) != std::string_view::npos;
    };
    if (!word.empty() && std::ranges::all_of(word, isSafe))
        return word;
    std::string quoted = "'";
    for (const char c : word)
        quoted += c == '\'' ? std::string("'\\''") : std::string(1, c);
    return quoted + '\'';
}

} // namespace layerscope
