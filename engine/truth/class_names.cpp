#include "engine/truth/class_names.h"

#include "model/base/text.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

namespace layerscope {
namespace {

/// Folders are named "great_white_shark".
std::string simplified(std::string_view name)
{
    std::string simple = lowercase(trimmed(name));
    std::ranges::replace_if(simple, [](char letter) { return letter == '_' || letter == '-'; }, ' ');
    return simple;
}

/// The length of WordNet's number in "n01440764 tench", or 0.
std::size_t synsetLength(std::string_view name)
{
    constexpr std::size_t length = 9;
    return name.size() > length && name[0] == 'n' && name.find_first_not_of("0123456789", 1) == length ? length : 0;
}

std::array<std::string, 3> formsOf(std::string_view name)
{
    const std::string simple = simplified(name);
    const std::string_view names = std::string_view(simple).substr(synsetLength(simple));
    return {std::string(trimmed(name)), simple, std::string(trimmed(names.substr(0, names.find(','))))};
}

} // namespace

ClassNames::ClassNames(const Task& task)
{
    for (int index = 0; index < std::ssize(task.labels) && hasClass(task, index); ++index) {
        const auto forms = formsOf(task.labels[index]);
        for (std::size_t form = 0; form < forms.size(); ++form) {
            if (!forms[form].empty() && !m_byForm[form].emplace(forms[form], index).second)
                m_byForm[form][forms[form]] = noIndex;
        }
        if (const std::size_t length = synsetLength(forms[1]); length > 0)
            m_byForm[1].emplace(forms[1].substr(0, length), index);
    }
}

std::optional<int> ClassNames::lookUp(std::string_view name) const
{
    const auto forms = formsOf(name);
    for (std::size_t form = 0; form < forms.size(); ++form) {
        if (const auto found = m_byForm[form].find(forms[form]); found != m_byForm[form].end())
            return found->second;
    }
    return {};
}

int ClassNames::find(std::string_view name) const
{
    return lookUp(name).value_or(noIndex);
}

bool ClassNames::isShared(std::string_view name) const
{
    return lookUp(name) == noIndex;
}

std::optional<std::int64_t> wholeNumberIn(std::string_view text)
{
    constexpr double largest = 1e15;
    const std::optional<double> number = parseNumber(trimmed(text));
    if (!number || !(std::abs(*number) < largest) || *number != std::round(*number))
        return {};
    return static_cast<std::int64_t>(*number);
}

bool hasClass(const Task& task, std::int64_t index)
{
    return index >= 0 && (task.classCount > 0 ? index < task.classCount : std::in_range<int>(index));
}

bool hasBackgroundClass(const Task& task)
{
    constexpr std::int64_t imageNetWithBackground = 1001;
    if (task.labels.empty())
        return task.classCount == imageNetWithBackground;
    const std::string first(trimmed(simplified(task.labels.front())));
    return first == "background" || first == "dummy" || first == "???";
}

} // namespace layerscope
