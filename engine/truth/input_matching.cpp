#include "engine/truth/input_matching.h"

#include "engine/input/input_kind.h"
#include "model/base/error.h"
#include "model/base/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace layerscope {
namespace {

constexpr std::string_view rowMark = ", row ";

/// Labels are often written on Windows.
std::vector<std::string> partsOf(std::string path)
{
    std::ranges::replace(path, '\\', '/');
    std::vector<std::string> parts;
    for (const std::string_view part : split(path, '/')) {
        if (!part.empty() && part != "." && part != "..")
            parts.emplace_back(part);
    }
    return parts;
}

std::vector<std::string> absoluteParts(const Path& path)
{
    return path.empty() ? std::vector<std::string>() : partsOf(pathText(absolute(path).lexically_normal()));
}

std::string endingOf(const std::vector<std::string>& parts, std::size_t depth)
{
    return fmt::to_string(fmt::join(std::span(parts).last(depth), "/"));
}

/// Only a known extension is one: a stem may hold dots too.
std::string stemKeyOf(const std::string& ending)
{
    return lowercase(inputKindOf(ending) ? ending.substr(0, ending.rfind('.')) : ending);
}

} // namespace

InputOrigin originOf(const InputSet& inputs, std::size_t input)
{
    const std::string& name = inputs.names[input];
    const std::size_t mark = name.rfind(rowMark);
    const std::int64_t row =
        mark == std::string::npos ? 0 : parseInteger(name.substr(mark + rowMark.size())).value_or(0);
    const Path own = Path(row > 0 ? name.substr(0, mark) : name).filename();
    const auto file = std::ranges::find(inputs.files[input], own, &Path::filename);
    return {file == inputs.files[input].end() ? own : *file, static_cast<std::size_t>(std::max<std::int64_t>(row, 0))};
}

std::vector<std::size_t> positionsAmongAllFiles(const InputSet& inputs)
{
    std::vector<std::size_t> positions;
    std::size_t skipped = 0;
    for (std::size_t input = 0; input < inputs.names.size(); ++input) {
        while (skipped < inputs.unreadable.size() &&
               naturallyBefore(pathText(inputs.unreadable[skipped].file), pathText(originOf(inputs, input).file)))
            ++skipped;
        positions.push_back(input + skipped);
    }
    return positions;
}

InputMatcher::InputMatcher(const InputSet& inputs) : m_inputs(inputs)
{
    for (std::size_t input = 0; input < inputs.names.size(); ++input) {
        const auto [file, row] = originOf(inputs, input);
        const std::vector<std::string> parts = absoluteParts(file);
        m_depths.push_back(partsOf(inputs.names[input]).size());
        for (std::size_t depth = 1; depth <= parts.size(); ++depth) {
            const std::string ending = endingOf(parts, depth);
            m_byPath[ending].push_back(input);
            m_byStem[stemKeyOf(ending)].push_back(input);
            if (row > 0)
                m_byPath[fmt::format("{}{}{}", ending, rowMark, row)].push_back(input);
        }
    }
}

InputMatcher::Hit InputMatcher::bestFor(const std::string& name, const std::vector<std::string>& above) const
{
    std::vector<std::string> parts = partsOf(name);
    const std::size_t ownDepth = parts.size();
    parts.insert(parts.begin(), above.begin(), above.end());
    for (std::size_t depth = ownDepth == 0 ? 0 : parts.size(); depth > 0; --depth) {
        const std::string ending = endingOf(parts, depth);
        for (const bool isExact : {true, false}) {
            const auto& known = isExact ? m_byPath : m_byStem;
            const auto found = known.find(isExact ? ending : stemKeyOf(ending));
            if (found == known.end())
                continue;
            // "dog/1.jpg" is not "cat/1.jpg", but either may be "1.jpg".
            Hit hit{found->second, 2 * depth + (isExact ? 1 : 0)};
            std::erase_if(hit.inputs, [&](std::size_t input) { return depth < std::min(ownDepth, m_depths[input]); });
            if (!hit.inputs.empty())
                return hit;
        }
    }
    return {};
}

InputMatcher::Matches InputMatcher::find(std::span<const std::string> names, const Path& folder) const
{
    const std::vector<std::string> above = absoluteParts(folder);
    Matches matches{.byInput = std::vector<std::vector<std::size_t>>(m_depths.size())};
    std::vector<std::size_t> closeness(m_depths.size());
    for (std::size_t position = 0; position < names.size(); ++position) {
        const Hit hit = bestFor(names[position], above);
        for (const std::size_t input : hit.inputs) {
            if (matches.ambiguity.empty() && m_inputs.files[input] != m_inputs.files[hit.inputs.front()]) {
                matches.ambiguity =
                    fmt::format("\"{}\" may mean {} or {}; name its folder and extension too", names[position],
                                m_inputs.names[hit.inputs.front()], m_inputs.names[input]);
            }
            if (hit.closeness > closeness[input]) {
                matches.strength += hit.closeness - std::exchange(closeness[input], hit.closeness);
                matches.byInput[input].clear();
            }
            if (hit.closeness == closeness[input])
                matches.byInput[input].push_back(position);
        }
    }
    return matches;
}

std::vector<std::vector<std::size_t>> InputMatcher::match(std::span<const std::string> names, const Path& folder) const
{
    Matches matches = find(names, folder);
    require(matches.ambiguity.empty(), "{}", printable(matches.ambiguity));
    require(matches.strength > 0, "it names none of the inputs: it has \"{}\", where they are named like \"{}\"",
            printable(names.empty() ? "" : names.back().substr(0, 100)), printable(m_inputs.names.front()));
    return std::move(matches.byInput);
}

std::vector<Path> filesBelow(const Path& folder, bool (*isWanted)(const Path&))
{
    using Walk = std::filesystem::recursive_directory_iterator;
    std::vector<Path> files;
    std::error_code problem;
    for (Walk entry(folder, std::filesystem::directory_options::follow_directory_symlink); entry != Walk(); ++entry) {
        // A link to a folder above itself would never end.
        const bool leadsBack = entry->is_symlink() && entry->is_directory(problem) &&
                               !pathText(relative(entry->path().parent_path(), entry->path())).starts_with("..");
        if (pathText(entry->path().filename()).starts_with('.') || leadsBack)
            entry.disable_recursion_pending();
        else if (!entry->is_directory(problem) && isWanted(entry->path()))
            files.push_back(entry->path().lexically_relative(folder));
    }
    std::ranges::sort(files);
    return files;
}

std::vector<Path> filesByStem(const Path& folder, const std::vector<Path>& files, const InputSet& inputs)
{
    std::vector<std::string> stems;
    for (Path file : files) {
        // The usual layout has "images" and "labels" side by side.
        Path stem;
        for (const Path& part : file.replace_extension().parent_path())
            stem /= part == "labels" ? "images" : part;
        stems.push_back(pathText(stem / file.filename()));
    }
    std::vector<Path> own;
    for (const std::vector<std::size_t>& found : InputMatcher(inputs).match(stems, folder)) {
        if (found.size() > 1) {
            fail("both {} and {} may belong to {}", printable(pathText(files[found[0]])),
                 printable(pathText(files[found[1]])), printable(inputs.names[own.size()]));
        }
        own.push_back(found.empty() ? Path() : files[found.front()]);
    }
    return own;
}

} // namespace layerscope
