#pragma once

#include "model/tensor/tensor.h"

#include <cstdint>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace layerscope {

using AttributeValue = std::variant<std::int64_t, double, std::string, std::vector<std::int64_t>, std::vector<double>,
                                    std::vector<std::string>, Tensor>;

struct Attribute {
    std::string name;
    AttributeValue value;
};

/// A node's options under the names that its format gives them. TFLite enums are their names ("SAME", "RELU6") and
/// booleans are 0 or 1. A getter returns the fallback for a missing attribute and throws for one of another kind.
class Attributes {
public:
    Attributes() = default;
    Attributes(std::initializer_list<Attribute> entries) : m_entries(entries) {}

    void set(std::string name, AttributeValue value);

    const AttributeValue* find(std::string_view name) const;
    bool has(std::string_view name) const { return find(name) != nullptr; }

    std::int64_t integer(std::string_view name, std::int64_t fallback = 0) const;
    bool flag(std::string_view name, bool fallback = false) const { return integer(name, fallback ? 1 : 0) != 0; }
    double number(std::string_view name, double fallback = 0) const;
    std::string text(std::string_view name, std::string_view fallback = {}) const;
    std::vector<std::int64_t> integers(std::string_view name, std::vector<std::int64_t> fallback = {}) const;
    std::vector<double> numbers(std::string_view name, std::vector<double> fallback = {}) const;
    std::vector<std::string> texts(std::string_view name, std::vector<std::string> fallback = {}) const;
    Tensor tensor(std::string_view name) const;

    auto begin() const { return m_entries.begin(); }
    auto end() const { return m_entries.end(); }

private:
    std::vector<Attribute> m_entries;
};

/// One short line: long lists and texts are cut, and a tensor is described.
std::string attributeText(const AttributeValue& value);

} // namespace layerscope
