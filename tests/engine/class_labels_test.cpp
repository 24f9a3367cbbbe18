#include "engine/input/class_labels.h"
#include "tests/support/model_builder.h"
#include "tests/support/paths.h"

#include <gmock/gmock.h>

namespace layerscope::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::vector<std::string> labelsFor(const Shape& output, const std::string& text)
{
    const ScratchFolder scratch;
    writeFile(scratch / "labels.txt", text);
    Graph graph;
    graph.tensors.push_back({.type = ElementType::Float32, .shape = output});
    graph.outputs = {0};
    return readLabelsFor(graph, scratch / "labels.txt");
}

TEST(Labels, AreTheSameHoweverTheyWereSaved)
{
    for (const char* text :
         {"cat\ndog\nsea lion", "\uFEFF\r\ncat\r\n\r\ndog \r\n\r\nsea lion\r\n\r\n", "Class name\ncat\ndog\nsea lion\n",
          "# animals\n\"cat\"\n\"dog\"\n\"sea lion\"\n", "background\ncat\ndog\nsea lion\n", "cat, dog, sea lion",
          "0 cat\n1 dog\n2 sea lion\n", "1. cat\n2. dog\n3. sea lion\n", "2: sea lion\n0: cat\n1: dog\n",
          "dog,1\ncat,0\nsea lion,2\n", "Nummer;Tier\n3;sea lion\n1;cat\n2;dog\n",
          "index,mid,display_name\n0,/m/1,cat\n1,/m/2,dog\n2,/m/3,\"sea lion\"\n", R"(["cat", "dog", "sea lion"])",
          R"({"id2label": {"2": "sea lion", "0": "cat", "1": "dog"}})",
          R"({"0": ["n1", "cat"], "1": ["n2", "dog"], "2": ["n3", "sea lion"]})",
          R"({"dog": 1, "cat": 0, "sea lion": 2})",
          R"([{"id": 1, "name": "cat"}, {"id": 2, "name": "dog"}, {"id": 3, "name": "sea lion"}])"})
        EXPECT_THAT(labelsFor({1, 3}, text), ElementsAre("cat", "dog", "sea lion")) << text;
}

TEST(Labels, MayStartWithNumbers)
{
    EXPECT_THAT(labelsFor({1, 2}, "20 km/h\n30 km/h\n"), ElementsAre("20 km/h", "30 km/h"));
    EXPECT_THAT(labelsFor({1, 3}, "1 star\n2 stars\n3 stars\n"), ElementsAre("1 star", "2 stars", "3 stars"));
    EXPECT_THAT(labelsFor({1, 2}, "50 cent\n2 euro\n"), ElementsAre("50 cent", "2 euro"));
    EXPECT_THAT(labelsFor({1, 2}, "0\n1\n"), ElementsAre("0", "1"));
}

TEST(Labels, KeepThePlacesOfClassesWithoutAName)
{
    EXPECT_THAT(labelsFor({1, 3}, "cat\r\n\r\n3 toed sloth\r\n"), ElementsAre("cat", "", "3 toed sloth"));
    EXPECT_THAT(labelsFor({1, 3}, "1 cat\n2 dog\n"), ElementsAre("", "cat", "dog"));
    EXPECT_THAT(labelsFor({1, 10, 4}, "0  person\n2  fire hydrant\n"), ElementsAre("person", "", "fire hydrant"));
}

TEST(Labels, ACountThatCannotFitIsRefused)
{
    EXPECT_THAT(refusalOf([] { labelsFor({1, 2}, "cat\ndog\nfox\n"); }),
                HasSubstr("labels.txt: it has 3 labels, but the model scores 2 classes"));
    EXPECT_THAT(refusalOf([] { labelsFor({1, 2}, "id,name\n0,\n1,\n"); }), HasSubstr("names no class"));
    EXPECT_THAT(labelsFor({1, 1}, "no\nyes\n"), ElementsAre("no", "yes"));
}

} // namespace
} // namespace layerscope::test
