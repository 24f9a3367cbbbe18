#include "model/formats/tflite/metadata.h"

#include "model/base/error.h"
#include "model/files/labels.h"
#include "model/files/zip_archive.h"
#include "model/formats/tflite/flat_lists.h"

#include <metadata_generated.h>

namespace layerscope {
namespace {

using tfl::tablesOf;
using tfl::textOf;
namespace meta = tfl::meta;

void readNormalization(const meta::TensorMetadata& input, UsageHints& hints)
{
    for (const meta::ProcessUnit* unit : tablesOf(input.process_units())) {
        if (const meta::Normalization* normalization = unit->options_as_Normalization()) {
            hints.mean = tfl::listOf<float>(normalization->mean());
            hints.deviation = tfl::listOf<float>(normalization->deviation());
        }
    }
}

std::vector<std::string> readLabels(const meta::GraphMetadata& graph, const Path& file)
{
    constexpr std::int64_t largestLabelFile = 16 << 20;
    for (const meta::TensorMetadata* output : tablesOf(graph.outputs())) {
        for (const meta::AssociatedFile* associated : tablesOf(output->associated_files())) {
            if (associated->kind() == meta::FileKind::TENSOR_AXIS_LABELS ||
                associated->kind() == meta::FileKind::TENSOR_VALUE_LABELS)
                return parseLabels(ZipReader(file, largestLabelFile).read(textOf(associated->name())));
        }
    }
    return {};
}

} // namespace

void readTfLiteMetadata(const std::string& buffer, const Path& file, Model& model)
{
    flatbuffers::Verifier verifier(reinterpret_cast<const std::uint8_t*>(buffer.data()), buffer.size());
    if (buffer.size() < 12 || !meta::VerifyModelMetadataBuffer(verifier)) {
        model.properties.push_back({"Metadata", "damaged, and ignored"});
        return;
    }
    const meta::ModelMetadata& root = *meta::GetModelMetadata(buffer.data());
    for (const Property& property : {Property{"Name", textOf(root.name())},
                                     {"About", textOf(root.description())},
                                     {"Version", textOf(root.version())},
                                     {"Author", textOf(root.author())},
                                     {"Licence", textOf(root.license())}}) {
        if (!property.value.empty())
            model.properties.push_back(property);
    }
    if (tfl::countOf(root.graphs()) == 0)
        return;

    const meta::GraphMetadata& graph = *root.graphs()->Get(0);
    if (tfl::countOf(graph.inputs()) > 0)
        readNormalization(*graph.inputs()->Get(0), model.hints);
    if (const auto labels = attempt([&] { return readLabels(graph, file); }))
        model.hints.labels = *labels;
    else
        model.properties.push_back({"Labels", "named in the metadata, but missing or damaged"});
}

} // namespace layerscope
