#include "app/workspace/samples.h"

#include "app/session/named_files.h"
#include "model/base/error.h"

#include <QDirIterator>
#include <QFile>

namespace layerscope {
namespace {

constexpr SampleSession sessions[] = {
    {"An int8 model with a fault", "TFLite, against its float twin: find the guilty layer", "shapes_int8.tflite",
     "shapes_float.tflite"},
    {"A healthy quantized model", "ONNX in QDQ form, against its float twin", "shapes_qdq.onnx", "shapes_float.onnx"},
    {"A float model", "ONNX: see what int8 would do to it", "shapes_float.onnx", ""},
};

Path unpackSampleFiles()
{
    for (QDirIterator files(":/sample", QDir::Files, QDirIterator::Subdirectories); files.hasNext();) {
        QFile source(files.next());
        require(source.open(QIODevice::ReadOnly), "the built-in sample cannot be read");
        unpackFile(cacheFolder() / source.fileName().mid(2).toStdString(), source.readAll().toStdString());
    }
    return cacheFolder() / "sample";
}

} // namespace

std::span<const SampleSession> sampleSessions()
{
    return sessions;
}

Settings withSample(const SampleSession& sample, Settings settings)
{
    const Path folder = unpackSampleFiles();
    const auto fillIn = [&](std::string_view option, std::string_view file) {
        if (!settings.has(option))
            settings.set(option, {pathText(folder / file)});
    };
    settings.set(option::model, {pathText(folder / sample.model)});
    fillIn(option::input, "images/star_1.png");
    fillIn(option::labels, "labels.txt");
    if (settings.has(option::reference) || settings.has(option::trace) || settings.has(option::runOn) ||
        settings.has(option::simulate))
        return settings;
    if (sample.reference.empty())
        settings.set(option::simulate, {"int8"});
    else
        fillIn(option::reference, sample.reference);
    return settings;
}

} // namespace layerscope
