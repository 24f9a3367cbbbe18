#include "app/session/settings.h"

#include "model/base/error.h"
#include "model/base/text.h"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <mutex>
#include <set>

namespace layerscope {

struct Settings::Reads {
    std::mutex mutex;
    std::set<std::string, std::less<>> names;
};

Settings::Settings(std::initializer_list<std::pair<std::string_view, Values>> entries)
{
    for (const auto& [name, values] : entries)
        set(name, values);
}

Settings Settings::watched() const
{
    Settings copy = *this;
    copy.m_reads = std::make_shared<Reads>();
    return copy;
}

Settings Settings::unwatched() const
{
    Settings copy = *this;
    copy.m_reads = nullptr;
    return copy;
}

bool Settings::wasRead(std::string_view name) const
{
    const std::scoped_lock lock(m_reads->mutex);
    return m_reads->names.contains(name);
}

void Settings::markUnread(std::string_view name) const
{
    if (!m_reads)
        return;
    const std::scoped_lock lock(m_reads->mutex);
    m_reads->names.erase(std::string(name));
}

bool Settings::has(std::string_view name) const
{
    return !list(name).empty();
}

void Settings::set(std::string_view name, Values values)
{
    if (values.empty())
        m_entries.erase(std::string(name));
    else
        m_entries[std::string(name)] = std::move(values);
}

Settings::Values Settings::list(std::string_view name) const
{
    if (m_reads) {
        const std::scoped_lock lock(m_reads->mutex);
        m_reads->names.emplace(name);
    }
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

std::optional<std::int64_t> Settings::byteSize(std::string_view name) const
{
    if (!has(name))
        return std::nullopt;
    const std::string value = lowercase(text(name));
    const std::size_t unitAt = std::min(value.find_first_of("kmgtb"), value.size());
    const std::string unit = value.substr(unitAt);
    const std::size_t power = unit.empty() ? 0 : std::string_view("bkmgt").find(unit[0]);
    const std::optional<double> amount = parseNumber(trimmed(std::string_view(value).substr(0, unitAt)));
    require(amount && *amount >= 0 && (unit.size() <= 1 || unit.substr(1) == "b" || unit.substr(1) == "ib"),
            "--{} is \"{}\", expected a size such as 256K, 512M or 4G", name, text(name));
    return static_cast<std::int64_t>(std::min(std::ldexp(*amount, 10 * static_cast<int>(power)), 0x1p62));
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
