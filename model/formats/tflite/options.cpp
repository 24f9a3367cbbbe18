#include "model/formats/tflite/options.h"

#include "model/base/error.h"
#include "model/formats/tflite/flat_lists.h"

#include <flatbuffers/flexbuffers.h>
#include <fmt/core.h>
#include <schema_bfbs_generated.h>

#include <algorithm>

namespace layerscope::tfl {
namespace {

std::string enumName(const reflection::Type& type, std::int64_t value)
{
    const reflection::EnumVal* known = schema().enums()->Get(type.index())->values()->LookupByKey(value);
    return known ? known->name()->str() : std::to_string(value);
}

template <class T, class Read>
std::vector<T> collect(std::size_t count, Read read)
{
    std::vector<T> values;
    for (std::size_t index = 0; index < count; ++index)
        values.push_back(read(index));
    return values;
}

AttributeValue listValue(const reflection::Type& type, const flatbuffers::VectorOfAny* list)
{
    const std::size_t count = list ? list->size() : 0;
    const reflection::BaseType element = type.element();
    const auto integerAt = [&](std::size_t index) { return flatbuffers::GetAnyVectorElemI(list, element, index); };
    if (element == reflection::UByte)
        return list ? std::string(reinterpret_cast<const char*>(list->Data()), count) : std::string();
    if (element == reflection::Long)
        return listOf<std::int64_t>(reinterpret_cast<const flatbuffers::Vector<std::int64_t>*>(list));
    if (flatbuffers::IsFloat(element))
        return collect<double>(count, [&](std::size_t i) { return flatbuffers::GetAnyVectorElemF(list, element, i); });
    if (type.index() >= 0)
        return collect<std::string>(count, [&](std::size_t index) { return enumName(type, integerAt(index)); });
    return collect<std::int64_t>(count, integerAt);
}

AttributeValue fieldValue(const reflection::Field& field, const flatbuffers::Table& table)
{
    const reflection::Type& type = *field.type();
    if (type.base_type() == reflection::Vector)
        return listValue(type, flatbuffers::GetFieldAnyV(table, field));
    if (type.base_type() == reflection::String)
        return flatbuffers::GetString(flatbuffers::GetFieldS(table, field));
    if (flatbuffers::IsFloat(type.base_type()))
        return flatbuffers::GetAnyFieldF(table, field);
    const std::int64_t value = flatbuffers::GetAnyFieldI(table, field);
    if (type.index() >= 0)
        return enumName(type, value);
    return value;
}

template <class List>
AttributeValue flexListValue(const List& list)
{
    bool hasFloats = false;
    bool hasOthers = false;
    for (std::size_t index = 0; index < list.size(); ++index) {
        hasFloats |= list[index].IsFloat();
        hasOthers |= !list[index].IsNumeric() && !list[index].IsBool();
    }
    if (hasOthers)
        return collect<std::string>(list.size(), [&](std::size_t index) { return list[index].AsString().str(); });
    if (hasFloats)
        return collect<double>(list.size(), [&](std::size_t index) { return list[index].AsDouble(); });
    return collect<std::int64_t>(list.size(), [&](std::size_t index) { return list[index].AsInt64(); });
}

AttributeValue flexValue(const flexbuffers::Reference& value)
{
    if (value.IsFloat())
        return value.AsDouble();
    if (value.IsIntOrUint() || value.IsBool())
        return value.AsInt64();
    if (value.IsBlob())
        return std::string(reinterpret_cast<const char*>(value.AsBlob().data()), value.AsBlob().size());
    if (value.IsTypedVector())
        return flexListValue(value.AsTypedVector());
    if (value.IsFixedTypedVector())
        return flexListValue(value.AsFixedTypedVector());
    if (value.IsUntypedVector())
        return flexListValue(value.AsVector());
    return value.IsMap() ? fmt::format("a map of {}", value.AsMap().size()) : value.AsString().str();
}

bool addFlexMap(std::string_view bytes, Attributes& attributes)
{
    // A copy is aligned, and its last zero ends any key that the verifier lets run on.
    std::vector<std::uint8_t> buffer(bytes.begin(), bytes.end());
    buffer.push_back(0);
    std::vector<std::uint8_t> visited;
    if (!flexbuffers::VerifyBuffer(buffer.data(), bytes.size(), &visited))
        return false;
    const flexbuffers::Reference root = flexbuffers::GetRoot(buffer.data(), bytes.size());
    if (!root.IsMap())
        return false;

    constexpr std::size_t mostEntries = 1000;
    const flexbuffers::TypedVector keys = root.AsMap().Keys();
    const flexbuffers::Vector values = root.AsMap().Values();
    for (std::size_t index = 0; index < std::min({keys.size(), values.size(), mostEntries}); ++index) {
        if (const char* key = keys[index].AsKey(); !attributes.has(key))
            attributes.set(key, flexValue(values[index]));
    }
    return true;
}

/// Each entry of the map becomes "quant_spec.ENTRY". Bytes that are no such map name no arithmetic.
void addQuantSpec(const std::string& bytes, Attributes& attributes)
{
    if (bytes.empty())
        return;
    Attributes entries{{"spec", std::string("unreadable")}};
    if (Attributes read; addFlexMap(bytes, read) && read.has("spec"))
        entries = std::move(read);
    for (const Attribute& entry : entries)
        attributes.set("quant_spec." + entry.name, entry.value);
}

/// MediaPipe stores the runtime's own struct, where padding 1 is SAME and 2 is VALID.
bool addWindowStruct(std::string_view bytes, Attributes& attributes)
{
    std::int32_t fields[3] = {};
    if (bytes.copy(reinterpret_cast<char*>(fields), sizeof fields) < sizeof fields || fields[0] < 1 || fields[0] > 2)
        return false;
    attributes.set("padding", fields[0] == 1 ? "SAME" : "VALID");
    attributes.set("stride_w", std::int64_t{fields[1]});
    attributes.set("stride_h", std::int64_t{fields[2]});
    return true;
}

/// The inverse of `fieldValue`, for an integer or an enum.
std::int64_t storedInteger(const reflection::Field& field, const AttributeValue& value)
{
    if (const auto* number = std::get_if<std::int64_t>(&value))
        return *number;
    if (const auto* name = std::get_if<std::string>(&value); name && field.type()->index() >= 0) {
        for (const reflection::EnumVal* known : *schema().enums()->Get(field.type()->index())->values()) {
            if (known->name()->string_view() == *name)
                return known->value();
        }
    }
    fail("its option {} cannot be written as {}", field.name()->str(), attributeText(value));
}

} // namespace

const reflection::Schema& schema()
{
    return *reflection::GetSchema(ModelBinarySchema::data());
}

const reflection::Object* unionMember(const char* unionName, int tag)
{
    const std::string qualifiedName = std::string("layerscope.tfl.") + unionName;
    const reflection::EnumVal* member =
        schema().enums()->LookupByKey(qualifiedName.c_str())->values()->LookupByKey(tag);
    return member && tag != 0 ? schema().objects()->Get(member->union_type()->index()) : nullptr;
}

bool isNewerThanSchema(const char* unionName, int tag, const void* table)
{
    if (tag == 0 || !table)
        return false;
    const reflection::Object* type = unionMember(unionName, tag);
    if (!type)
        return true;
    const auto& stored = *static_cast<const flatbuffers::Table*>(table);
    const int end = flatbuffers::ReadScalar<flatbuffers::voffset_t>(stored.GetVTable());
    for (int slot = flatbuffers::FieldIndexToOffset(type->fields()->size()); slot < end; slot += 2) {
        if (stored.CheckField(slot))
            return true;
    }
    return false;
}

void addOptions(const reflection::Object& type, const flatbuffers::Table& options, Attributes& attributes)
{
    std::vector<const reflection::Field*> fields(type.fields()->begin(), type.fields()->end());
    std::ranges::sort(fields, {}, &reflection::Field::id);
    for (const reflection::Field* field : fields) {
        if (field->name()->string_view() == "quant_spec")
            addQuantSpec(std::get<std::string>(fieldValue(*field, options)), attributes);
        else if (!field->deprecated())
            attributes.set(field->name()->str(), fieldValue(*field, options));
    }
    if (attributes.has("composite_attributes"))
        addFlexMap(attributes.text("composite_attributes"), attributes);
}

flatbuffers::Offset<void> changedOptions(flatbuffers::FlatBufferBuilder& builder, const reflection::Object& type,
                                         const flatbuffers::Table& options, const std::vector<Attribute>& changes)
{
    for (const Attribute& change : changes)
        require(type.fields()->LookupByKey(change.name.c_str()) != nullptr, "it has no option {}", change.name);
    const flatbuffers::uoffset_t start = builder.StartTable();
    for (const reflection::Field* field : *type.fields()) {
        const auto change = std::ranges::find(changes, field->name()->str(), &Attribute::name);
        if (field->deprecated() || (change == changes.end() && !options.CheckField(field->offset())))
            continue;
        const reflection::BaseType kind = field->type()->base_type();
        const std::size_t size = flatbuffers::GetTypeSize(kind);
        require(flatbuffers::IsInteger(kind) && (size == 1 || size == 4),
                "its options have been changed, and {} cannot be written", field->name()->str());
        const std::int64_t value =
            change == changes.end() ? flatbuffers::GetAnyFieldI(options, *field) : storedInteger(*field, change->value);
        if (size == 1)
            builder.AddElement(field->offset(), static_cast<std::int8_t>(value));
        else
            builder.AddElement(field->offset(), static_cast<std::int32_t>(value));
    }
    return builder.EndTable(start);
}

void addCustomOptions(std::string_view op, std::string_view bytes, Attributes& attributes)
{
    if (op == "Convolution2DTransposeBias" && addWindowStruct(bytes, attributes))
        return;
    if (!bytes.empty() && !addFlexMap(bytes, attributes))
        attributes.set("custom_options", std::string(bytes));
}

} // namespace layerscope::tfl
