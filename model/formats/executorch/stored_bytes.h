#pragma once

#include "model/base/error.h"
#include "model/formats/tflite/flat_lists.h"
#include "model/graph/constant.h"
#include "model/graph/model_file.h"

#include <cstring>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

/// What the readers of a program, a payload and a data file share.
namespace layerscope::pte {

using tfl::countOf;
using tfl::listOf;
using tfl::tablesOf;
using tfl::textOf;

/// A stretch of the program or of a data file.
struct StoredBytes {
    ModelFilePtr file;
    ByteRange range;

    static StoredBytes wholeOf(const ModelFilePtr& file) { return {file, {0, file->size()}}; }

    /// These throw if the part does not lie within the stretch.
    StoredBytes part(std::uint64_t offset, std::uint64_t size) const;
    StoredBytes from(std::uint64_t offset) const;

    std::string read() const { return file->read(range); }
    /// False if the stretch ends before the text would.
    bool hasAt(std::uint64_t offset, std::string_view text) const;

    template <class T>
    T numberAt(std::uint64_t offset) const
    {
        T value{};
        file->readInto(part(offset, sizeof(T)).range.offset, std::as_writable_bytes(std::span(&value, 1)));
        return value;
    }

    /// From the first bytes, as padding may follow.
    Tensor tensor(const TensorSpec& spec) const;
};

/// A copy of a FlatBuffer that has passed the verifier.
class VerifiedBuffer {
public:
    /// `subject` names it in the error: "an ExecuTorch program".
    VerifiedBuffer(StoredBytes place, bool (*verify)(flatbuffers::Verifier&), std::string_view subject);

    template <class Root>
    const Root& root() const
    {
        return *flatbuffers::GetRoot<Root>(m_bytes.data());
    }

    StoredBytes placeOf(const flatbuffers::Vector<std::uint8_t>* inside) const;

private:
    StoredBytes m_place;
    std::string m_bytes;
};

/// Weights that cannot be found keep no model from opening: their error is given when they are used.
Constant storedConstant(const std::string& name, Result<StoredBytes> place,
                        std::function<Tensor(const StoredBytes&)> decode);

template <class Table>
const Table& entryOf(const flatbuffers::Vector<flatbuffers::Offset<Table>>* tables, std::int64_t index,
                     std::string_view what)
{
    require(index >= 0 && index < countOf(tables), "it names {} {}, but there are {}", what, index, countOf(tables));
    return *tables->Get(static_cast<std::uint32_t>(index));
}

/// The verifier lets through 64-bit lists that are aligned to 32 bits only.
template <class T>
T wideEntryOf(const flatbuffers::Vector<T>* values, std::uint32_t index, std::string_view what)
{
    require(index < countOf(values), "it names {} {}, but there are {}", what, index, countOf(values));
    T value{};
    std::memcpy(&value, values->Data() + index * sizeof(T), sizeof(T));
    return value;
}

} // namespace layerscope::pte
