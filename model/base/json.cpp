#include "model/base/json.h"

#include "model/base/encoding.h"
#include "model/base/error.h"

#include <nlohmann/json.hpp>

#include <cmath>

namespace layerscope {
namespace {

constexpr int deepestNesting = 100;

void spellNonFinite(Json& value)
{
    if (value.is_structured()) {
        for (Json& child : value)
            spellNonFinite(child);
    } else if (value.is_number_float()) {
        const auto number = value.get<double>();
        if (std::isnan(number))
            value = "nan";
        else if (std::isinf(number))
            value = number > 0 ? "inf" : "-inf";
    }
}

} // namespace

std::string jsonText(Json document)
{
    spellNonFinite(document);
    return document.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

Json parseJson(std::string_view bytes)
{
    const auto limitNesting = [](int depth, Json::parse_event_t, const Json&) {
        require(depth <= deepestNesting, "JSON nested deeper than {} levels", deepestNesting);
        return true;
    };
    try {
        return Json::parse(decodeText(bytes), limitNesting, true, true);
    } catch (const Json::exception& problem) {
        const std::string_view text = problem.what();
        fail("not valid JSON: {}", text.substr(text.find("] ") + 2));
    }
}

} // namespace layerscope
