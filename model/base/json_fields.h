#pragma once

#include "model/base/json.h"

#include <string>
#include <vector>

namespace layerscope {

/// A JSON object that someone may have edited. Its getters throw an error with the key's path, what was found and
/// what was expected. The document must outlive it.
class JsonFields {
public:
    explicit JsonFields(const Json& object, std::string path = {});

    const std::string& path() const { return m_path; }
    std::string pathOf(const std::string& key) const;
    bool has(const std::string& key) const;

    /// The keys are separated by spaces.
    void allowOnly(std::string_view keys) const;
    void requireFormat(int newest) const;

    std::string text(const std::string& key) const;
    /// One of the words, which are separated by spaces.
    std::string choice(const std::string& key, std::string_view words) const;
    /// False if it is missing.
    bool flag(const std::string& key) const;
    /// A whole number that is not negative.
    int index(const std::string& key) const;
    JsonFields object(const std::string& key) const;

    /// A single text counts as a list of one.
    std::vector<std::string> texts(const std::string& key) const;
    std::vector<int> indices(const std::string& key) const;
    std::vector<JsonFields> objects(const std::string& key) const;

private:
    const Json& at(const std::string& key) const;

    const Json* m_object;
    std::string m_path;
};

/// The objects of a list.
std::vector<JsonFields> objectsIn(const Json& list, const std::string& path = {});

} // namespace layerscope
