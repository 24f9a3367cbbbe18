#pragma once

#include "model/base/files.h"

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace layerscope {

enum class OptionKind : std::uint8_t {
    Flag,
    Text,
    /// A file or folder, perhaps after "NAME=". Stored files keep it relative, and reports drop its folder.
    File,
};

/// One choice that a user can make, on the command line as `--name` and in the window.
struct Option {
    std::string_view name;
    OptionKind kind = OptionKind::Text;
    std::string_view placeholder;
    std::string_view help;
    bool repeats = false;
};

using OptionTable = std::span<const Option>;

/// What the user has chosen, by option name, spelled as on the command line. The window edits one and a command is
/// handed one, so both call the same code. The model's file is under "model".
class Settings {
public:
    using Values = std::vector<std::string>;

    Settings() = default;
    Settings(std::initializer_list<std::pair<const std::string, Values>> entries) : m_entries(entries) {}

    /// No values remove the option. A flag is set with any one value.
    void set(std::string_view name, Values values);

    bool has(std::string_view name) const { return m_entries.contains(name); }
    Values list(std::string_view name) const;
    std::string text(std::string_view name, std::string_view fallback = {}) const;
    /// These throw, naming the option, if the value is not a number or is out of range.
    std::optional<double> number(std::string_view name) const;
    std::optional<std::int64_t> integer(std::string_view name, std::int64_t least, std::int64_t most) const;

    /// Whether any of these options has other values in `other`.
    bool differsIn(OptionTable options, const Settings& other) const;

    auto begin() const { return m_entries.begin(); }
    auto end() const { return m_entries.end(); }
    bool operator==(const Settings&) const = default;

private:
    std::map<std::string, Values, std::less<>> m_entries;
};

/// A value as it would be typed in a shell.
std::string shellQuoted(const std::string& word);

} // namespace layerscope
