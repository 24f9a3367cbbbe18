#pragma once

#include "app/session/options.h"
#include "model/base/files.h"

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace layerscope {

/// What the user has chosen, by option name, spelled as on the command line. The window edits one and a command is
/// handed one, so both call the same code. The model's file is an option too.
class Settings {
public:
    using Values = std::vector<std::string>;

    Settings() = default;
    Settings(std::initializer_list<std::pair<std::string_view, Values>> entries);

    /// No values remove the option. A flag is set with any one value.
    void set(std::string_view name, Values values);

    bool has(std::string_view name) const;
    Values list(std::string_view name) const;
    std::string text(std::string_view name, std::string_view fallback = {}) const;
    /// These throw, naming the option, if the value is not a number or is out of range.
    std::optional<double> number(std::string_view name) const;
    std::optional<std::int64_t> integer(std::string_view name, std::int64_t least, std::int64_t most) const;
    /// Bytes, or a number with K, M, G or T, which count by 1024.
    std::optional<std::int64_t> byteSize(std::string_view name) const;

    /// Whether any of these options has other values in `other`.
    bool differsIn(OptionTable options, const Settings& other) const;

    auto begin() const { return m_entries.begin(); }
    auto end() const { return m_entries.end(); }
    bool operator==(const Settings& other) const { return m_entries == other.m_entries; }

    /// A copy that, with its own copies, remembers which options were asked for. An option that nothing asked for has
    /// had no effect.
    Settings watched() const;
    Settings unwatched() const;
    bool wasRead(std::string_view name) const;
    /// For an option that was read before it was known not to apply.
    void markUnread(std::string_view name) const;

private:
    struct Reads;

    std::map<std::string, Values, std::less<>> m_entries;
    std::shared_ptr<Reads> m_reads;
};

/// A value as it would be typed in a shell.
std::string shellQuoted(const std::string& word);

} // namespace layerscope
