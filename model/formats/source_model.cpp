#include "model/formats/source_model.h"

#include "model/base/encoding.h"
#include "model/base/error.h"
#include "model/files/c_array.h"
#include "model/formats/formats.h"
#include "model/graph/model_format.h"

#include <algorithm>
#include <span>
#include <vector>

namespace layerscope {
namespace {

constexpr std::size_t telltaleValues = 64;

bool holdsModel(const CArray& array)
{
    if (array.type != ElementType::Unknown && bitsOf(array.type) != 8)
        return false;
    const std::span first = std::span(array.values).first(std::min(array.values.size(), telltaleValues));
    const std::string start =
        attempt([&] { return CArray{.values = {first.begin(), first.end()}}.bytes(); }).value_or("");
    return std::ranges::any_of(modelFormats(), [&](const ModelFormat* format) { return format->recognizes(start); });
}

} // namespace

bool isSourceText(const Path& path, std::string_view start)
{
    const auto isControl = [](unsigned char letter) { return letter < '\t'; };
    return isCSource(path) && std::ranges::none_of(decodeText(start), isControl);
}

bool startsModelArray(std::string_view start)
{
    return std::ranges::any_of(parseCArrays(decodeText(start)), holdsModel);
}

SourceModel modelInSource(const Path& path, std::string_view source)
{
    const std::vector<CArray> arrays = parseCArraysOf(path, decodeText(source));
    require(!arrays.empty(), "it defines no array; if it only declares the model, open the file that holds its bytes");
    const auto found = std::ranges::find_if(arrays, holdsModel);
    if (found == arrays.end()) {
        const CArray& longest =
            *std::ranges::max_element(arrays, {}, [](const CArray& each) { return each.values.size(); });
        require(longest.problem.empty(), "{}", longest.problem);
        fail("line {}: the array {} does not start as a model does, and no other does", longest.line, longest.name);
    }
    return {found->name, found->bytes(), static_cast<int>(std::ranges::count_if(arrays, holdsModel)) - 1};
}

std::string modelFileContents(const Path& path, std::string bytes, const Model& original)
{
    if (!isCSource(path))
        return bytes;
    const auto named = std::ranges::find(original.properties, arrayProperty, &Property::name);
    return cArraySource(path, bytes, named == original.properties.end() ? "" : named->value);
}

} // namespace layerscope
