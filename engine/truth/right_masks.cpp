#include "engine/input/input_kind.h"
#include "engine/input/read_picture.h"
#include "engine/truth/class_names.h"
#include "engine/truth/label_arrays.h"
#include "engine/truth/picture_frames.h"
#include "model/base/error.h"
#include "model/tensor/convert.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

namespace layerscope {
namespace {

constexpr std::int32_t white = 255;

/// For a mask with a plane for each class.
Tensor bestClasses(const Tensor& planes, const Shape& shape, std::int64_t classCount)
{
    const bool areLast = shape.back() == classCount;
    const Tensor real = convert(planes, ElementType::Float32);
    Tensor mask = Tensor::uninitialized({ElementType::Int32, {shape[areLast ? 0 : 1], shape[areLast ? 1 : 2]}});
    const std::span<const float> scores = real.values<float>();
    const std::span<std::int32_t> classes = mask.writable<std::int32_t>();
    for (std::int64_t pixel = 0; pixel < mask.count(); ++pixel) {
        float best = 0;
        classes[pixel] = unscoredPixel;
        for (std::int32_t index = 0; index < classCount; ++index) {
            if (const float score = scores[areLast ? pixel * classCount + index : index * mask.count() + pixel];
                score > best) {
                best = score;
                classes[pixel] = index;
            }
        }
    }
    return mask;
}

Tensor numbersOf(const Tensor& array, const Task& task)
{
    Shape shape = array.shape();
    if (shape.size() > 2)
        std::erase(shape, 1);
    if (shape.size() == 3 && task.classCount > 0 &&
        (shape.front() == task.classCount || shape.back() == task.classCount))
        return bestClasses(array, shape, task.classCount);
    require(shape.size() == 2 && array.count() > 0, "it has the shape {}, expected a mask of height × width",
            shapeText(array.shape()));
    const Tensor numbers = convertExactly(array, ElementType::Int32);
    require(bool(numbers), "it holds fractions, expected the class number of each pixel");
    return numbers.reshaped(shape).clone();
}

std::set<std::int32_t> valuesIn(std::span<const std::int32_t> pixels)
{
    std::set<std::int32_t> values;
    for (std::size_t pixel = 0; pixel < pixels.size(); ++pixel) {
        if (pixel == 0 || pixels[pixel] != pixels[pixel - 1])
            values.insert(pixels[pixel]);
    }
    return values;
}

struct Mask {
    Tensor classes;
    /// The numbers in it that are no class of the model.
    std::set<std::int32_t> lacking;
    bool hasScoredPixel = false;
};

Mask maskOf(const Tensor& array, const Task& task)
{
    constexpr std::size_t mostShadesInTwoClasses = 16;
    Mask mask{numbersOf(array, task)};
    const std::span<std::int32_t> pixels = mask.classes.writable<std::int32_t>();
    const std::set<std::int32_t> values = valuesIn(pixels);
    require(task.classCount != 2 || values.size() <= mostShadesInTwoClasses,
            "it has {} shades, but the model has two classes; save masks without soft edges, and not as JPEG",
            values.size());
    const bool isBlackAndWhite = task.classCount == 2 && std::ranges::all_of(values, [](std::int32_t value) {
                                     return value == 0 || value == white;
                                 });
    const auto classOf = [&](std::int32_t value) {
        if (value == white && task.classCount <= white)
            return isBlackAndWhite ? 1 : unscoredPixel;
        return hasClass(task, value) ? value : unscoredPixel;
    };
    for (const std::int32_t value : values) {
        if (classOf(value) != unscoredPixel)
            mask.hasScoredPixel = true;
        else if (value >= 0 && value != white)
            mask.lacking.insert(value);
    }
    std::ranges::transform(pixels, pixels.begin(), classOf);
    return mask;
}

Mask maskAt(const LabelArrays& arrays, std::size_t input, const Task& task)
{
    const Tensor array = arrays.of(input);
    return array ? naming(arrays.nameOf(input), [&] { return maskOf(array, task); }) : Mask();
}

} // namespace

RightAnswers readRightMasks(TruthReading& reading)
{
    require(is_directory(reading.path) || isArrayFile(reading.path) || isPicture(reading.path),
            "the output was taken for a mask, whose labels are a folder of mask pictures, or an .npy or .npz file; if "
            "it is something else, give --task");
    const LabelArrays arrays(reading, readMaskPicture);

    // Each mask is read once now and dropped, so that a bad one is found before any model has run.
    std::set<std::int32_t> lacking;
    bool hasScoredPixel = false;
    for (std::size_t input = 0; input < reading.inputs.names.size(); ++input) {
        Mask mask = maskAt(arrays, input, reading.task);
        lacking.merge(mask.lacking);
        hasScoredPixel = hasScoredPixel || mask.hasScoredPixel;
    }
    require(hasScoredPixel, "no pixel of its masks has one of the model's {} classes", reading.task.classCount);
    std::vector<std::string> names;
    for (const std::int32_t number : lacking)
        names.push_back(std::to_string(number));
    reading.noteNames("the model lacks these classes of the masks, whose pixels are not scored", names);

    return [arrays, frames = PictureFrames(reading),
            task = reading.task](std::size_t input) -> std::optional<RightAnswer> {
        const Mask mask = maskAt(arrays, input, task);
        if (!mask.classes)
            return {};
        return RightAnswer{.values = mask.classes, .frame = frames.frameOf(input)};
    };
}

} // namespace layerscope
