#include "engine/input/read_picture.h"
#include "tests/support/model_builder.h"
#include "tests/support/paths.h"

#include <gmock/gmock.h>

namespace layerscope::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

Path stored(const std::string& name)
{
    return sourcePath("tests/data/pictures") / name;
}

/// Pillow saved each file of that folder from one picture of 3×2 pixels, whose levels are 10, 20, … 180.
TEST(ReadPicture, EveryFormatAndOrientationGivesTheSamePixels)
{
    int files = 0;
    for (const auto& entry : std::filesystem::directory_iterator(stored(""))) {
        SCOPED_TRACE(pathText(entry.path()));
        const Picture picture = readPicture(entry.path());
        ASSERT_EQ(picture.width, 3);
        ASSERT_EQ(picture.height, 2);
        const int jpegLoss = entry.path().extension() == ".jfif" ? 2 : 0;
        for (int at = 0; at < 18; ++at)
            EXPECT_NEAR(picture.pixels[at], 10 + 10 * at, jpegLoss);
        ++files;
    }
    EXPECT_EQ(files, 16);
    EXPECT_EQ(readPicture(stored("exif6.webp"), false).width, 2);
}

TEST(ReadPicture, GoesByTheContentWhateverTheName)
{
    const ScratchFolder scratch;
    for (const char* name : {"really a png.jpg", "really a png.tga", "caf\xE9.png", "text:a[1].png"}) {
        copy_file(stored("alpha.png"), scratch / name);
        EXPECT_EQ(readPicture(scratch / name).pixels, readPicture(stored("plain.bmp")).pixels) << name;
    }
}

TEST(ReadPicture, NamesACutOffFileAsDamaged)
{
    const ScratchFolder scratch;
    for (const char* name : {"exif6.jfif", "plain.pnm", "plain.bmp"}) {
        const std::string bytes = readFile(stored(name));
        writeFile(scratch / name, bytes.substr(0, bytes.size() - 10));
        EXPECT_THAT(refusalOf([&] { readPicture(scratch / name); }), AllOf(HasSubstr(name), HasSubstr("damaged")));
        EXPECT_THAT(refusalOf([&] { checkPicture(scratch / name); }), HasSubstr("damaged"));
    }
}

TEST(ReadPicture, RefusesDocumentsAndAbsurdSizes)
{
    const ScratchFolder scratch;
    for (const char* text : {"%!PS-Adobe-3.0\nshowpage\n", "<?xml version='1.0'?><svg width='2' height='2'/>",
                             "push graphic-context\nviewbox 0 0 2 2\npop graphic-context\n"}) {
        writeFile(scratch / "x.png", text);
        EXPECT_THAT(refusalOf([&] { readPicture(scratch / "x.png"); }), HasSubstr("it is no PNG, JPEG"));
    }
    std::string huge = "P4 16000 16000\n";
    huge.resize(huge.size() + 32'000'000);
    writeFile(scratch / "x.pbm", huge);
    EXPECT_THAT(refusalOf([&] { readPicture(scratch / "x.pbm"); }), HasSubstr("limit of 250 M pixels"));
}

} // namespace
} // namespace layerscope::test
