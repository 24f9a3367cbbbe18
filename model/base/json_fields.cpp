#include "model/base/json_fields.h"

#include "model/base/error.h"
#include "model/base/text.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <limits>

namespace layerscope {
namespace {

void expect(bool holds, const Json& value, const std::string& path, std::string_view expected)
{
    if (holds)
        return;
    const std::string found = value.is_structured() ? fmt::format("an {}", value.type_name()) : value.dump();
    fail("{}found {}, expected {}", path.empty() ? "" : path + ": ", found, expected);
}

std::string textFrom(const Json& value, const std::string& path)
{
    expect(value.is_string(), value, path, "text");
    return value.get<std::string>();
}

int indexFrom(const Json& value, const std::string& path)
{
    expect(value.is_number_integer() && value.get<std::uint64_t>() <= std::numeric_limits<int>::max(), value, path,
           "a whole number, 0 or more");
    return value.get<int>();
}

JsonFields objectFrom(const Json& value, const std::string& path)
{
    return JsonFields(value, path);
}

template <class Element>
std::vector<Element> listFrom(const Json& list, const std::string& path,
                              Element (*read)(const Json&, const std::string&))
{
    expect(list.is_array(), list, path, "an array");
    std::vector<Element> elements;
    for (const Json& element : list)
        elements.push_back(read(element, fmt::format("{}[{}]", path, elements.size())));
    return elements;
}

} // namespace

JsonFields::JsonFields(const Json& object, std::string path) : m_object(&object), m_path(std::move(path))
{
    expect(object.is_object(), object, m_path, "an object");
}

std::string JsonFields::pathOf(const std::string& key) const
{
    return m_path.empty() ? key : m_path + "." + key;
}

bool JsonFields::has(const std::string& key) const
{
    return m_object->contains(key);
}

void JsonFields::allowOnly(std::string_view keys) const
{
    const std::vector<std::string_view> allowed = split(keys, ' ');
    for (const auto& entry : m_object->items()) {
        if (std::ranges::find(allowed, entry.key()) == allowed.end())
            fail("{}: unknown key, expected one of {}", pathOf(entry.key()),
                 fmt::format("{}", fmt::join(allowed, ", ")));
    }
}

void JsonFields::requireFormat(int newest) const
{
    const int format = index("format");
    require(format <= newest, "format: found {}, which a newer Layerscope wrote; this one reads {}", format, newest);
}

std::string JsonFields::text(const std::string& key) const
{
    return textFrom(at(key), pathOf(key));
}

std::string JsonFields::choice(const std::string& key, std::string_view words) const
{
    const std::vector<std::string_view> allowed = split(words, ' ');
    std::string word = text(key);
    expect(std::ranges::find(allowed, word) != allowed.end(), at(key), pathOf(key),
           fmt::format("one of {}", fmt::join(allowed, ", ")));
    return word;
}

bool JsonFields::flag(const std::string& key) const
{
    if (!has(key))
        return false;
    expect(at(key).is_boolean(), at(key), pathOf(key), "true or false");
    return at(key).get<bool>();
}

int JsonFields::index(const std::string& key) const
{
    return indexFrom(at(key), pathOf(key));
}

JsonFields JsonFields::object(const std::string& key) const
{
    return objectFrom(at(key), pathOf(key));
}

std::vector<std::string> JsonFields::texts(const std::string& key) const
{
    return at(key).is_string() ? std::vector{text(key)} : listFrom(at(key), pathOf(key), textFrom);
}

std::vector<int> JsonFields::indices(const std::string& key) const
{
    return listFrom(at(key), pathOf(key), indexFrom);
}

std::vector<JsonFields> JsonFields::objects(const std::string& key) const
{
    return objectsIn(at(key), pathOf(key));
}

const Json& JsonFields::at(const std::string& key) const
{
    if (!has(key))
        fail("{}: the key is missing", pathOf(key));
    return m_object->at(key);
}

std::vector<JsonFields> objectsIn(const Json& list, const std::string& path)
{
    return listFrom(list, path, objectFrom);
}

} // namespace layerscope
