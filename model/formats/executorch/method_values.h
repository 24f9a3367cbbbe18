#pragma once

#include "model/formats/executorch/flat_program.h"
#include "model/graph/model.h"

#include <optional>

namespace layerscope::pte {

/// The table of a method's tensors, numbers and lists, which its instructions refer to by index. Each function throws
/// for an index outside it.
class MethodValues {
public:
    MethodValues(FlatProgram& program, const flat::Method& method) : m_program(program), m_method(method) {}

    const flat::Value& at(std::int64_t index) const { return entryOf(m_method.values(), index, "value"); }
    /// Null for another kind of value.
    const flat::TensorValue* tensorAt(int index) const { return at(index).content_as_TensorValue(); }
    bool isNumber(int index) const;
    /// Also true for `noIndex`.
    bool isNull(int index) const;

    /// The members of a list of tensors or integers, with `noIndex` for one that is left out. Else the value itself.
    std::vector<int> membersOf(int index) const;
    /// Nothing for a null and for tensors.
    std::optional<AttributeValue> attributeAt(int index) const;
    /// Its name, type and shape. A number is a scalar.
    TensorInfo describe(int index) const;
    /// None unless the file has its values. They are in the order of its sizes, whatever their order in the file.
    Constant constantAt(int index) const;
    /// The order of a tensor's axes in memory; empty if it is that of its sizes.
    Shape unusualOrderAt(int index) const;

private:
    FlatProgram& m_program;
    const flat::Method& m_method;
};

} // namespace layerscope::pte
