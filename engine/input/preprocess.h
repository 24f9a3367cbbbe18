#pragma once

#include "model/graph/model.h"
#include "model/tensor/axes.h"

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace layerscope {

/// 8-bit RGB, interleaved, row after row without padding.
struct Picture {
    int width = 0;
    int height = 0;
    std::vector<std::uint8_t> pixels;
    /// By its EXIF orientation.
    bool wasTurned = false;
    /// The same pixels from 0 to 65535, if the file has more than 8 bits; else empty.
    std::vector<std::uint16_t> deepPixels;
};

enum class Fit : std::uint8_t { Stretch, Crop, Letterbox };
/// Antialiased bilinear is Pillow's; plain bilinear is OpenCV's and TensorFlow's.
enum class Resampling : std::uint8_t { Antialias, Bilinear, Nearest };
enum class Colours : std::uint8_t { Rgb, Bgr, Grey };

/// As options spell them, in the order of the enums.
inline constexpr std::string_view fitNames[] = {"stretch", "crop", "letterbox"};
inline constexpr std::string_view resamplingNames[] = {"antialias", "bilinear", "nearest"};
inline constexpr std::string_view colourNames[] = {"rgb", "bgr", "grey"};

/// (pixel − mean) / deviation, for pixels from 0 to 255. One entry each, or one for each of red, green and blue.
struct Normalization {
    std::vector<float> mean{0};
    std::vector<float> deviation{1};

    float valueOf(float pixel, int colour) const;
    float pixelOf(float value, int colour) const;
    /// Whether it has the right number of usable figures for a picture with this many channels.
    bool suits(std::int64_t channels) const;
    bool operator==(const Normalization&) const = default;
};

/// What a model seldom says about its pictures, and what may therefore have to be inferred.
struct PixelForm {
    Normalization normalization;
    Colours colours = Colours::Rgb;

    bool operator==(const PixelForm&) const = default;
};

/// The options, without their dashes, and the values that ask for exactly this form.
std::vector<std::pair<std::string, std::string>> optionsFor(const PixelForm& form);
/// "--normalize raw --colours bgr"
std::string flagsFor(const PixelForm& form);

enum class PreprocessingSource : std::uint8_t { Given, Metadata, Inferred };
inline constexpr std::string_view preprocessingSourceNames[] = {"given", "metadata", "inferred"};

/// A form that was chosen by evidence.
struct Inference {
    PixelForm form;
    PreprocessingSource source = PreprocessingSource::Inferred;
    std::string reason;
    std::vector<PixelForm> rivals;
};

struct NormalizationPreset {
    std::string_view name;
    std::string_view summary;
    Normalization normalization;
};

std::span<const NormalizationPreset> normalizationPresets();

/// What the user has chosen. The rest is taken from the model.
struct ImageChoices {
    Fit fit = Fit::Stretch;
    Resampling resampling = Resampling::Antialias;
    std::uint8_t letterboxFill = 114;
    std::optional<Colours> colours;
    std::optional<AxisOrder> order;
    std::optional<Normalization> normalization;
    /// For an input whose height or width is open; 0 keeps the picture's own.
    int width = 0;
    int height = 0;
    /// By the input's tensor. It counts where the user chose no normalization.
    std::map<int, Inference> inferred;
};

/// Every step from a picture to one input.
struct Preprocessing {
    /// The height and width may be `openDimension`.
    ImageSize size;
    /// Below 4, the input has no batch axis; at 2, no channel axis either.
    std::size_t rank = 4;
    AxisOrder order = AxisOrder::Nhwc;
    Fit fit = Fit::Stretch;
    Resampling resampling = Resampling::Antialias;
    std::uint8_t letterboxFill = 114;
    Colours colours = Colours::Rgb;
    Normalization normalization;
    PreprocessingSource source = PreprocessingSource::Given;
    /// Why this form, if the user did not choose it, and the others that the evidence does not rule out.
    std::string reason;
    std::vector<PixelForm> rivals;
    bool areColoursGiven = false;

    PixelForm form() const { return {normalization, colours}; }
};

/// One of a graph's inputs that takes pictures.
struct PicturePlan {
    /// Among the graph's inputs.
    std::size_t position = 0;
    int graph = 0;
    int tensor = noIndex;
    Preprocessing plan;
};

/// An integer input without a scale, whose model does its own normalizing.
bool takesWholeNumbers(const TensorInfo& input);

/// Throws if the input cannot hold a picture.
Preprocessing planPreprocessing(const Model& model, const Graph& graph, int tensor, const ImageChoices& choices);

/// One line on size and colours, and one on normalization.
std::vector<std::string> describe(const Preprocessing& plan);

/// The picture at the input's size, still RGB, and grey if the plan says so.
Picture fitPicture(const Picture& picture, const Preprocessing& plan);

/// A fitted picture as float32 real values in the input's shape.
Tensor normalizePicture(const Picture& fitted, const Preprocessing& plan);

/// What `normalizePicture` gave with this plan, as it would be in another form with as many channels.
Tensor renormalized(const Tensor& real, const Preprocessing& plan, const PixelForm& form);

} // namespace layerscope
