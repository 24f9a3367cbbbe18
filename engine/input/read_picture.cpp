#include "engine/input/read_picture.h"

#include "model/base/error.h"
#include "model/base/text.h"

#include <exiv2/error.hpp>
#include <exiv2/image.hpp>
#include <magick/api.h>

#include <algorithm>
#include <mutex>
#include <set>

namespace layerscope {
namespace {

constexpr std::int64_t mostPixels = 250'000'000;
constexpr std::int64_t largestFile = std::int64_t{2} << 30;
/// Of the EXIF orientations.
constexpr int firstOnItsSide = 5;
constexpr std::string_view plainFormats = "BMP GIF JPEG JPG PAM PBM PGM PNG PNM PPM TGA TIF TIFF WEBP";

using ImagePtr = std::unique_ptr<Image, void (*)(Image*)>;

struct Problem : ExceptionInfo {
    Problem() { GetExceptionInfo(this); }
    Problem(const Problem&) = delete;
    ~Problem() { DestroyExceptionInfo(this); }
};

/// GraphicsMagick also knows scripts, documents and URLs, and can start programs. All of that is taken away.
void startLibraries()
{
    Exiv2::LogMsg::setLevel(Exiv2::LogMsg::mute);
    Exiv2::XmpParser::initialize();
    Problem problem;
    InitializeMagickEx(nullptr, MAGICK_OPT_NO_SIGNAL_HANDER, &problem);
    MagickSetConfirmAccessHandler([](ConfirmAccessMode mode, const char*, ExceptionInfo*) -> MagickPassFail {
        return mode == FileReadConfirmAccessMode ? MagickPass : MagickFail;
    });
    std::vector<std::string> names;
    const std::unique_ptr<MagickInfo*, void (*)(void*)> formats(GetMagickInfoArray(&problem), MagickFree);
    for (MagickInfo** format = formats.get(); format && *format; ++format)
        names.emplace_back((*format)->name);
    for (const std::string& name : names) {
        if (std::ranges::count(split(plainFormats, ' '), name) == 0)
            UnregisterMagickInfo(name.c_str());
    }
    SetMagickResourceLimit(PixelsResource, mostPixels);
    SetMagickResourceLimit(DiskResource, 0);
}

/// A JPEG can be decoded at a fraction of its size.
enum class Detail : std::uint8_t { Header, Rough, Full };

ImagePtr decode(const Path& file, const std::string& bytes, Detail detail = Detail::Full)
{
    static std::once_flag started;
    std::call_once(started, startLibraries);
    // Samples are decoded side by side already. The limit holds for the calling thread.
    SetMagickResourceLimit(ThreadsResource, 1);

    require(!bytes.empty(), "{}: the file is empty", pathText(file));
    const std::unique_ptr<ImageInfo, void (*)(ImageInfo*)> request(CloneImageInfo(nullptr), DestroyImageInfo);
    // The library reads commands in file names, so it never sees the real one. Only TGA has no signature.
    const std::string_view name = lowercaseExtension(file) == ".tga" ? "picture.tga" : "picture";
    request->filename[name.copy(request->filename, name.size())] = '\0';
    request->subrange = 1;
    request->ping = detail == Detail::Header;
    CloneString(&request->size, detail == Detail::Rough ? "1x1" : nullptr);

    Problem problem;
    ImagePtr image(BlobToImage(request.get(), bytes.data(), bytes.size(), &problem), DestroyImageList);
    if (image && image->exception.severity > problem.severity)
        CopyException(&problem, &image->exception);
    const std::string_view reason = problem.reason ? problem.reason : "";
    // A JPEG that stops early is only a warning to the library, which makes up the rest.
    const bool isCutOff = lowercase(reason).find("premature end") != std::string::npos;
    if (image && problem.severity < ErrorException && !isCutOff)
        return image;
    if (problem.severity == ResourceLimitError)
        fail("{}: the picture is over the limit of {} pixels, or too large for memory", pathText(file),
             countText(mostPixels));
    if (reason.empty() || problem.severity == MissingDelegateError || problem.severity == BlobError)
        fail("{}: cannot be read as a picture: it is no PNG, JPEG, BMP, GIF, WebP, TIFF, TGA or PNM", pathText(file));
    fail("{}: cannot be read as a picture: it is damaged ({})", pathText(file), printable(reason));
}

/// As EXIF numbers them, from 1 for upright to 8. GraphicsMagick does not find it in a PNG or a WebP.
int orientationIn(const std::string& bytes)
{
    const Result<std::string> tag = attempt([&] {
        const auto image =
            Exiv2::ImageFactory::open(reinterpret_cast<const Exiv2::byte*>(bytes.data()), std::ssize(bytes));
        image->readMetadata();
        return image->exifData()["Exif.Image.Orientation"].toString();
    });
    const std::int64_t number = parseInteger(tag.value_or("")).value_or(1);
    return number >= 1 && number <= 8 ? static_cast<int>(number) : 1;
}

/// Turned while it is copied, since a second copy of a large photo would take gigabytes.
Picture uprightPixels(const Image& image, int orientation)
{
    const bool swapsAxes = orientation >= firstOnItsSide;
    const bool mirrorsColumns = orientation == 2 || orientation == 3 || orientation >= 7;
    const bool mirrorsRows = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
    Picture picture{.width = static_cast<int>(swapsAxes ? image.rows : image.columns),
                    .height = static_cast<int>(swapsAxes ? image.columns : image.rows),
                    .wasTurned = orientation != 1};
    picture.pixels.resize(image.columns * image.rows * 3);
    picture.deepPixels.resize(image.depth > 8 ? picture.pixels.size() : 0);

    Problem problem;
    for (std::size_t row = 0; row < image.rows; ++row) {
        const PixelPacket* pixel = AcquireImagePixels(&image, 0, static_cast<long>(row), image.columns, 1, &problem);
        require(pixel != nullptr, "there is not enough memory for the picture");
        const std::size_t y = mirrorsRows ? image.rows - 1 - row : row;
        for (std::size_t column = 0; column < image.columns; ++column, ++pixel) {
            const std::size_t x = mirrorsColumns ? image.columns - 1 - column : column;
            std::size_t at = 3 * (swapsAxes ? x * image.rows + y : y * image.columns + x);
            for (const Quantum colour : {pixel->red, pixel->green, pixel->blue}) {
                if (image.depth > 8)
                    picture.deepPixels[at] = ScaleQuantumToShort(colour);
                picture.pixels[at++] = ScaleQuantumToChar(colour);
            }
        }
    }
    return picture;
}

bool isGreyColour(const PixelPacket& colour)
{
    return colour.red == colour.green && colour.green == colour.blue;
}

} // namespace

Picture readPicture(const Path& file, bool turnsUpright)
{
    const std::string bytes = readFile(file, largestFile);
    const ImagePtr image = decode(file, bytes);
    return naming(pathText(file), [&] {
        require(IsRGBColorspace(image->colorspace) || TransformColorspace(image.get(), RGBColorspace),
                "its colours cannot be made into red, green and blue");
        return uprightPixels(*image, turnsUpright ? orientationIn(bytes) : 1);
    });
}

PictureSize readPictureSize(const Path& file, bool turnsUpright)
{
    const std::string bytes = readFile(file, largestFile);
    const ImagePtr image = decode(file, bytes, Detail::Header);
    const PictureSize stored{static_cast<int>(image->columns), static_cast<int>(image->rows)};
    return turnsUpright && orientationIn(bytes) >= firstOnItsSide ? PictureSize{stored.height, stored.width} : stored;
}

Tensor readMaskPicture(const Path& file)
{
    const ImagePtr image = decode(file, readFile(file, largestFile));
    // The library gives grey pictures a palette too. With transparency it keeps the indices, but calls them unused.
    const bool hasIndices = !std::ranges::all_of(std::span(image->colormap, image->colors), isGreyColour);
    Tensor mask = Tensor::uninitialized(
        {ElementType::Int32, {static_cast<std::int64_t>(image->rows), static_cast<std::int64_t>(image->columns)}});
    std::int32_t* out = mask.writable<std::int32_t>().data();
    Problem problem;
    for (std::size_t row = 0; row < image->rows; ++row) {
        const PixelPacket* pixel =
            AcquireImagePixels(image.get(), 0, static_cast<long>(row), image->columns, 1, &problem);
        require(pixel != nullptr, "{}: there is not enough memory for the picture", pathText(file));
        const IndexPacket* indices = hasIndices ? AccessImmutableIndexes(image.get()) : nullptr;
        for (std::size_t column = 0; column < image->columns; ++column, ++pixel) {
            if (!indices && !isGreyColour(*pixel)) {
                fail("{}: the mask has colours but no palette, so nothing says which class a colour is; save it with "
                     "the class numbers as grey values",
                     pathText(file));
            }
            const int grey = image->depth > 8 ? ScaleQuantumToShort(pixel->red) : ScaleQuantumToChar(pixel->red);
            *out++ = indices ? indices[column] : grey;
        }
    }
    return mask;
}

void checkPicture(const Path& file)
{
    // The window opens a data set again for every option that changes.
    static std::mutex mutex;
    static std::set<std::tuple<std::int64_t, Path, std::filesystem::file_time_type>> readable;
    const std::tuple version{fileSize(file), canonical(file), last_write_time(file)};
    if (const std::scoped_lock lock(mutex); readable.contains(version))
        return;
    decode(file, readFile(file, largestFile), Detail::Rough);
    const std::scoped_lock lock(mutex);
    readable.insert(version);
}

} // namespace layerscope
