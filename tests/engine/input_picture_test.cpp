#include "engine/input/input_picture.h"

#include <gmock/gmock.h>

#include <cmath>
#include <numeric>

namespace layerscope::test {
namespace {

Picture ramp(int width, int height)
{
    Picture picture{width, height, std::vector<std::uint8_t>(std::size_t{3} * width * height)};
    std::iota(picture.pixels.begin(), picture.pixels.end(), 0);
    return picture;
}

TEST(InputPicture, UndoesThePlanInEveryOrderAndColouring)
{
    const Picture original = ramp(5, 4);
    for (const AxisOrder order : {AxisOrder::Nchw, AxisOrder::Nhwc}) {
        for (const Colours colours : {Colours::Rgb, Colours::Bgr}) {
            const Preprocessing plan{.size = {2, 3, openDimension, openDimension},
                                     .order = order,
                                     .colours = colours,
                                     .normalization = {{120, 110, 100}, {58, 57, 56}}};
            const PicturePlan second{.position = 1, .plan = plan};
            const Picture shown = inputPicture({Tensor(), normalizePicture(original, plan)}, {&second, 1});
            EXPECT_EQ(shown.width, 5);
            EXPECT_EQ(shown.pixels, original.pixels);
        }
    }
}

TEST(InputPicture, StretchesAnArrayThatHasAPicturesShape)
{
    std::vector<float> values(80, 1);
    values[0] = -2;
    values[1] = NAN;
    values[79] = 3;
    const Picture shown = inputPicture({Tensor::of<float>({4}, {1, 2, 3, 4}), Tensor::of({1, 8, 10}, values)}, {});
    ASSERT_EQ(std::pair(shown.width, shown.height), std::pair(10, 8));
    EXPECT_THAT(std::span(shown.pixels).first(9), testing::ElementsAre(0, 0, 0, 0, 0, 0, 153, 153, 153));
    EXPECT_EQ(shown.pixels.back(), 255);
}

TEST(InputPicture, FindsNoneInAVectorOrAFeatureMap)
{
    for (const Shape& shape : {Shape{1, 640}, Shape{1, 8, 8, 16}, Shape{}})
        EXPECT_TRUE(inputPicture({Tensor::zeros({ElementType::Float32, shape})}, {}).pixels.empty());
}

} // namespace
} // namespace layerscope::test
