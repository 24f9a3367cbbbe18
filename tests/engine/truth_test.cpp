#include "engine/input/open_inputs.h"
#include "engine/input/read_picture.h"
#include "engine/truth/read_truth.h"
#include "model/files/npy.h"
#include "model/files/zip_archive.h"
#include "model/formats/tflite/format.h"
#include "model/tensor/convert.h"
#include "tests/support/model_builder.h"
#include "tests/support/paths.h"

#include <fmt/format.h>
#include <gmock/gmock.h>

namespace layerscope::test {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::FloatNear;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Pointwise;

const Task pets{.kind = TaskKind::Classes, .classCount = 3, .labels = {"Dog", "tabby cat, Felis catus", "sea lion"}};
const Task unnamed{.kind = TaskKind::Classes, .classCount = 3};

class RightAnswerFiles : public testing::Test {
protected:
    Path saved(const std::string& name, const std::string& bytes) const
    {
        makeFolder((scratch / name).parent_path());
        writeFile(scratch / name, bytes);
        return scratch / name;
    }

    /// Pictures of 8×4 pixels, for an input of 4×4.
    void usePictures(const std::vector<std::string>& names, Fit fit = Fit::Stretch)
    {
        inputs = {.names = names, .pictures = {{.plan = {.size = {1, 3, 4, 4}, .fit = fit}}}};
        for (const std::string& name : names)
            inputs.files.push_back({saved("images/" + name, "P5 8 4 255\n" + std::string(32, 'a'))});
    }

    void useArchive(const std::vector<std::pair<std::string, Tensor>>& arrays)
    {
        std::vector<ArchiveFile> files;
        for (const auto& [name, array] : arrays)
            files.push_back({name + ".npy", npyBytes(array)});
        ModelBuilder builder(&tfLiteFormat);
        builder.input({ElementType::Float32, {1, 2}});
        inputs = openInputs(builder.build(), {.arguments = {pathText(saved("set.npz", zipBytes(files)))}});
    }

    std::vector<int> classes(const Path& path, const Task& task = pets)
    {
        truth = readTruth(scratch / path, task, inputs);
        std::vector<int> found;
        for (std::size_t input = 0; input < inputs.names.size(); ++input)
            found.push_back(truth.of(input).value_or(RightAnswer()).label);
        return found;
    }

    /// The class and the four edges of each box.
    std::vector<float> boxes(const Path& path, const Task& task, std::size_t input = 0)
    {
        truth = readTruth(scratch / path, task, inputs);
        const RightAnswer right = truth.of(input).value();
        std::vector<float> numbers;
        for (const auto& [area, label, score, isCrowd] : right.boxes)
            numbers.insert(numbers.end(), {static_cast<float>(label), area.left, area.top, area.right, area.bottom});
        return numbers;
    }

    std::string refusal(const Path& path, const Task& task = pets) const
    {
        return refusalOf([&] { readTruth(scratch / path, task, inputs); });
    }

    ScratchFolder scratch;
    InputSet inputs;
    Truth truth;
    const Tensor threeRows = Tensor::of<float>({3, 2}, {1, 2, 3, 4, 5, 6});
};

auto areNear(const std::vector<float>& numbers)
{
    return Pointwise(FloatNear(1e-6F), numbers);
}

TEST_F(RightAnswerFiles, SubfoldersNameClassesByLabelOrNumber)
{
    usePictures({"DOG/1.pgm", "Sea_Lion/1.pgm", "tabby cat/more/1.pgm", "newt/1.pgm", "1/2.pgm", "loose.pgm"});
    EXPECT_THAT(classes("images"), ElementsAre(0, 2, 1, noIndex, 1, noIndex));
    EXPECT_THAT(truth.notes, ElementsAre(AllOf(HasSubstr("lacks"), HasSubstr("newt")),
                                         AllOf(HasSubstr("1 input has no label"), HasSubstr("loose.pgm"))));
}

TEST_F(RightAnswerFiles, OtherSubfoldersCountInSortedOrderIfThereIsOneForEachClass)
{
    usePictures({"n9/1.pgm", "n10/1.pgm", "Z/1.pgm"});
    EXPECT_THAT(classes("images", unnamed), ElementsAre(2, 1, 0));
    EXPECT_THAT(truth.notes, ElementsAre(HasSubstr("sorted order")));
    EXPECT_THAT(
        classes("images", {.kind = TaskKind::Classes, .classCount = 4, .labels = {"background", "a", "b", "c"}}),
        ElementsAre(3, 2, 1));
    EXPECT_THAT(refusal("images", {.kind = TaskKind::Classes, .classCount = 4}), HasSubstr("--labels"));
}

TEST_F(RightAnswerFiles, ATableIsReadHoweverItIsLaidOut)
{
    usePictures({"a b.pgm", "sub/c.pgm"});
    for (const char* table : {
             "a b.pgm,2\nsub/c.pgm,1\n",
             "\xEF\xBB\xBFMy labels\r\n\r\nfile;class\r\nc.pgm;Tabby Cat\r\na b.pgm;SEA LION\r\nother.pgm;dog\r\n",
             "label\tfile\n2.0\tA B.PNG\n1.0\tC:\\data\\sub\\c.pgm\n",
             "a b.pgm sea lion\n./sub/c.pgm tabby cat, Felis catus\n",
             "a b 2\nc 1\n",
             "a b.pgm,sea_lion\nc.pgm,tabby cat, Felis catus\n",
             ",name,fold,label\n0,x.pgm,1,0\n1,\"a b.pgm\",0,2\n2,c.pgm,0,1\n",
             "0,x.pgm,0\n1,a b.pgm,2\n2,c.pgm,1\n",
             "a b.pgm,2\nc.pgm,1\nc.pgm,tabby cat\nelsewhere/c.pgm,0\n",
             "class\n2\ntabby cat\n",
         }) {
        EXPECT_THAT(classes(saved("t.csv", table)), ElementsAre(2, 1)) << table;
    }
}

TEST_F(RightAnswerFiles, LabelsThatAreNumbersComeBeforeClassNumbers)
{
    usePictures({"a.pgm", "b.pgm"});
    const Task dice{.kind = TaskKind::Classes, .classCount = 3, .labels = {"1", "2", "3"}};
    EXPECT_THAT(classes(saved("t.csv", "a,1\nb,3"), dice), ElementsAre(0, 2));
    EXPECT_THAT(classes(saved("t.csv", "a,0\nb,2"), dice), ElementsAre(0, 2));
}

TEST_F(RightAnswerFiles, ATableNamesWhatItCannotMatch)
{
    usePictures({"a.pgm", "b.pgm", "c.pgm", "d.pgm"});
    EXPECT_THAT(classes(saved("t.csv", "a,0\nb,3\nc,\n")), ElementsAre(0, noIndex, noIndex, noIndex));
    EXPECT_THAT(truth.notes, ElementsAre(testing::EndsWith(": 3"), testing::EndsWith(": c.pgm; d.pgm")));
    EXPECT_THAT(classes(saved("t.csv", "a,1\nb,3\nc,2\nd,1")), ElementsAre(0, 2, 1, 0));
    EXPECT_THAT(truth.notes, ElementsAre(HasSubstr("1 is assumed to be the first class")));
}

TEST_F(RightAnswerFiles, UselessLabelsAreRefusedWithTheReason)
{
    usePictures({"x/a.pgm", "y/a.pgm", "b.pgm"});
    EXPECT_THAT(refusal(saved("t.csv", "b.pgm,0\nb.pgm,1")), AllOf(HasSubstr("t.csv"), HasSubstr("line 2")));
    EXPECT_THAT(refusal(saved("t.csv", "a.pgm,0")), HasSubstr("may mean x/a.pgm or y/a.pgm"));
    EXPECT_THAT(refusal(saved("t.csv", "q.pgm,0")), HasSubstr("q.pgm"));
    EXPECT_THAT(refusal(saved("t.csv", "b.pgm,0,1")), HasSubstr("both column 2 and column 3"));
    EXPECT_THAT(refusal(saved("t.csv", "b.pgm,newt")), HasSubstr("newt"));
    EXPECT_THAT(refusal(saved("t.csv", "0\n1\n")), HasSubstr("2 classes for 3 inputs"));
    EXPECT_THAT(refusal(saved("t.csv", "")), HasSubstr("empty"));
    EXPECT_THAT(refusal("missing.csv"), HasSubstr("no such file"));
    EXPECT_THAT(refusal(saved("t.json", "{}")), HasSubstr("taken for classes"));
    EXPECT_THAT(refusal("t.csv", {.kind = TaskKind::Boxes}), HasSubstr("taken for boxes"));
    EXPECT_THAT(refusal("t.csv", {.kind = TaskKind::Mask}), HasSubstr("taken for a mask"));
    EXPECT_THAT(refusal("t.csv", {.kind = TaskKind::Values}), HasSubstr("taken for plain values"));
    EXPECT_THAT(refusal("t.csv", {.kind = TaskKind::Embedding}), HasSubstr("no right answers"));
}

TEST_F(RightAnswerFiles, ArraysGoByRow)
{
    useArchive({{"x", threeRows}, {"y", Tensor::of<std::int64_t>({3}, {2, 0, 1})}});
    EXPECT_THAT(classes("set.npz"), ElementsAre(2, 0, 1));
    EXPECT_THAT(truth.notes, IsEmpty());
    EXPECT_THAT(classes(saved("t.csv", "set.npz, row 3,0\n\"set.npz, row 1\",1")), ElementsAre(1, noIndex, 0));
    EXPECT_THAT(classes(saved("y.npy", npyBytes(Tensor::of<float>({3, 3}, {0, 1, 0, 0, 0, 0, 0, 0, 1})))),
                ElementsAre(1, noIndex, 2));
    EXPECT_THAT(refusal(saved("y.npy", npyBytes(Tensor::of<float>({3}, {0, 0.5, 1})))), HasSubstr("row 2: it is 0.5"));
    EXPECT_THAT(refusal(saved("y.npy", npyBytes(Tensor::of<float>({2}, {0, 1})))), HasSubstr("each of 3 inputs"));
}

TEST_F(RightAnswerFiles, RowsKeepTheirPlacePastAnUnreadableFile)
{
    usePictures({"1.pgm", "10.pgm"});
    inputs.unreadable = {{scratch / "images/2.pgm"}};
    EXPECT_THAT(classes(saved("y.npy", npyBytes(Tensor::of<std::uint8_t>({3}, {1, 0, 2})))), ElementsAre(1, 2));
    EXPECT_THAT(truth.notes, ElementsAre(HasSubstr("order of the inputs' names")));
}

TEST_F(RightAnswerFiles, TargetsComeFromAnArchiveOrAFolder)
{
    useArchive({{"y", Tensor::of<double>({3, 2}, {9, 8, 7, 6, 5, 4})}, {"x", threeRows}});
    EXPECT_THAT(toDoubles(inputs.load(1).real[0]), ElementsAre(3, 4));
    EXPECT_EQ(readTruth(scratch / "set.npz", {}, inputs).of(1)->values, Tensor::of<float>({2}, {7, 6}));

    usePictures({"a.1.pgm", "a.2.pgm"});
    saved("targets/a.2.npy", npyBytes(threeRows));
    truth = readTruth(scratch / "targets", {}, inputs);
    EXPECT_FALSE(truth.of(0));
    EXPECT_EQ(truth.of(1)->values, threeRows);
}

constexpr const char* coco = R"({
    "annotations": [{"image_id": 7, "category_id": 4, "bbox": [20, 10, 40, 20], "iscrowd": 1, "segmentation": {"size": [1]}},
                    {"image_id": 7, "category_id": 1, "bbox": [0, 0, 8, 4]}],
    "images": [{"id": 7, "file_name": "a.jpg", "width": 80, "height": 40}, {"id": 8, "file_name": "b.jpg"}],
    "categories": [{"id": 4, "name": "dog"}, {"id": 1, "name": "newt"}]})";

TEST_F(RightAnswerFiles, CocoCategoriesGoByNameOrByTheNumberingThatFits)
{
    usePictures({"a.pgm", "b.pgm", "c.pgm"});
    saved("coco.json", coco);
    EXPECT_THAT(boxes("coco.json", {.kind = TaskKind::Boxes, .classCount = 3, .labels = pets.labels}),
                areNear({0, 0.25, 0.25, 0.75, 0.75}));
    EXPECT_TRUE(truth.of(0)->boxes[0].isCrowd);
    EXPECT_THAT(truth.of(1)->boxes, IsEmpty());
    EXPECT_FALSE(truth.of(2));
    EXPECT_THAT(truth.notes, ElementsAre(HasSubstr("c.pgm"), HasSubstr("newt")));

    for (const auto& [classCount, dog] : {std::pair(2, 1), {4, 3}, {5, 4}}) {
        EXPECT_EQ(boxes("coco.json", {.kind = TaskKind::Boxes, .classCount = classCount}).front(), dog);
        EXPECT_THAT(truth.notes, Contains(HasSubstr("assumed")));
    }
    EXPECT_THAT(refusal("coco.json", {.kind = TaskKind::Boxes, .classCount = 3}), HasSubstr("--labels"));
    EXPECT_THAT(refusal(saved("x.json", R"({"annotations": [{"image_id": 1}]})"), {.kind = TaskKind::Boxes}),
                HasSubstr("annotations[0]: it has no \"bbox\""));
    EXPECT_THAT(refusal(saved("x.json", "[]"), {.kind = TaskKind::Boxes}), HasSubstr("no COCO file"));
}

TEST_F(RightAnswerFiles, YoloFilesHoldBoxesOrPolygons)
{
    const Task detector{.kind = TaskKind::Boxes, .classCount = 3, .labels = pets.labels};
    usePictures({"a.pgm", "b.pgm"});
    saved("labels/a.txt", "1 0.5 0.5 0.5 0.2\r\n\r\n0 0.1 0.4 0.3 0.2 0.2 0.9\r\n3 0.5 0.5 1 1\r\n");
    EXPECT_THAT(boxes("labels", detector), areNear({1, 0.25, 0.4, 0.75, 0.6, 0, 0.1, 0.2, 0.3, 0.9}));
    EXPECT_THAT(truth.of(1)->boxes, IsEmpty());
    EXPECT_THAT(truth.notes, AllOf(Contains(HasSubstr("no object: b.pgm")), Contains(testing::EndsWith(": 3"))));

    saved("labels/classes.txt", "newt\nsea lion\n");
    EXPECT_THAT(boxes("labels", detector), areNear({2, 0.25, 0.4, 0.75, 0.6}));
    saved("labels/b.txt", "\n1 40 20 10 10");
    EXPECT_THAT(refusal("labels", detector), HasSubstr("b.txt: line 2: \"40\" is no share"));
}

TEST_F(RightAnswerFiles, CocoClassesAreNumberedWithOrWithoutTheirGaps)
{
    usePictures({"a.pgm"});
    const auto firstClass = [&](const Path& path, std::int64_t classCount) {
        return boxes(path, {.kind = TaskKind::Boxes, .classCount = classCount}).front();
    };
    // A teddy bear and an umbrella. With gaps, no class has the umbrella's number.
    saved("labels/a.txt", "77 0.5 0.5 1 1\n25 0.5 0.5 1 1\n0 0.5 0.5 1 1");
    EXPECT_EQ(firstClass("labels", 80), 77);
    EXPECT_EQ(firstClass("labels", 90), 87);
    EXPECT_EQ(firstClass("labels", 91), 88);
    EXPECT_THAT(truth.notes, ElementsAre(HasSubstr("COCO's 80 classes")));
    saved("labels/a.txt", "77 0.5 0.5 1 1");
    EXPECT_EQ(firstClass("labels", 90), 77);

    saved("dogs.json", R"({"images": [{"id": 1, "file_name": "a"}], "categories": [{"id": 18}],
                           "annotations": [{"image_id": 1, "category_id": 18, "bbox": [0, 0, 1, 1]}]})");
    EXPECT_EQ(firstClass("dogs.json", 80), 16);
    EXPECT_EQ(firstClass("dogs.json", 90), 17);
}

TEST_F(RightAnswerFiles, BoxesFollowThePicturesFit)
{
    const Task detector{.kind = TaskKind::Boxes, .classCount = 1};
    saved("labels/a.txt", "0 0.25 0.25 0.5 0.5\n0 0.9 0.5 0.2 1\n");
    usePictures({"a.pgm"}, Fit::Letterbox);
    EXPECT_THAT(boxes("labels", detector), areNear({0, 0, 0.25, 0.5, 0.5, 0, 0.8, 0.25, 1, 0.75}));
    usePictures({"a.pgm"}, Fit::Crop);
    EXPECT_THAT(boxes("labels", detector), areNear({0, 0, 0, 0.5, 0.5}));
    EXPECT_EQ(truth.of(0)->frame.left, -0.5);
    EXPECT_EQ(truth.of(0)->frame.right, 1.5);
}

TEST_F(RightAnswerFiles, APicturesSizeIsKnownWithoutItsPixels)
{
    for (const auto& entry : std::filesystem::directory_iterator(sourcePath("tests/data/pictures"))) {
        const auto [width, height] = readPictureSize(entry.path(), true);
        EXPECT_EQ(std::pair(width, height), std::pair(3, 2)) << entry.path();
    }
}

/// Pillow saved each file of that folder from the same numbers.
TEST_F(RightAnswerFiles, MasksAreGreyValuesOrPaletteIndices)
{
    usePictures({"a.pgm"});
    const Task segmenter{.kind = TaskKind::Mask, .classCount = 3};
    for (const char* name : {"grey.png", "grey16.png", "grey_as_rgb.png", "palette.png", "palette_alpha.png"}) {
        saved("masks/a.png", readFile(sourcePath("tests/data/masks") / name));
        EXPECT_EQ(readTruth(scratch / "masks", segmenter, inputs).of(0)->values,
                  Tensor::of<std::int32_t>({2, 3}, {0, 1, 2, unscoredPixel, 2, 0}))
            << name;
    }
    saved("masks/a.png", readFile(sourcePath("tests/data/pictures/plain.bmp")));
    EXPECT_THAT(refusal("masks", segmenter), HasSubstr("a.png: the mask has colours but no palette"));
}

TEST_F(RightAnswerFiles, WhiteIsTheObjectOnlyInAMaskOfBlackAndWhite)
{
    usePictures({"a.pgm", "b.pgm", "c.pgm"});
    saved("masks/a.pgm", "P2 3 1 255\n0 255 0\n");
    saved("masks/b.pgm", "P2 3 1 255\n1 255 7\n");
    saved("masks/c.npy", npyBytes(Tensor::of<float>({1, 3, 2, 2}, {1, 0, 0, 1, 0, 1, 1, 0, 0, 0, 1, 0})));
    truth = readTruth(scratch / "masks", {.kind = TaskKind::Mask, .classCount = 2}, inputs);
    EXPECT_THAT(toIntegers(truth.of(0)->values), ElementsAre(0, 1, 0));
    EXPECT_THAT(toIntegers(truth.of(1)->values), ElementsAre(1, unscoredPixel, unscoredPixel));
    EXPECT_THAT(toIntegers(truth.of(2)->values), ElementsAre(0, 1, 1, 0, unscoredPixel, 0));
    EXPECT_THAT(truth.notes, ElementsAre(testing::EndsWith(": 7")));
}

} // namespace
} // namespace layerscope::test
