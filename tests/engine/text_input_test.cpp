#include "engine/input/open_inputs.h"
#include "engine/input/token_inputs.h"
#include "engine/stepping/stream.h"
#include "engine/text/tokenizer.h"
#include "model/files/npy.h"
#include "model/formats/onnx/format.h"
#include "model/tensor/convert.h"
#include "tests/support/model_builder.h"
#include "tests/support/paths.h"

#include <fmt/format.h>
#include <gmock/gmock.h>

namespace layerscope::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using enum ElementType;

std::string wordPiece(const std::string& more = "")
{
    return R"({"added_tokens": [{"id": 12, "content": "[MASK]", "normalized": false}],
        "normalizer": {"type": "BertNormalizer", "lowercase": true}, "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 2], "sep": ["[SEP]", 3]},
        "model": {"type": "WordPiece", "unk_token": "[UNK]", "continuing_subword_prefix": "##",
                  "max_input_chars_per_word": 20, "vocab": {"[UNK]": 0, "[PAD]": 1, "[CLS]": 2, "[SEP]": 3, "cafe": 4,
                  "##s": 5, "!": 6, "中": 7, "a": 8, "b": 9, "ca": 10, "##f": 11}})" +
           more + "}";
}

constexpr std::string_view byteLevel = R"({"added_tokens": [{"id": 10, "content": "<m>", "lstrip": true}],
    "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": false},
    "model": {"vocab": {"a": 0, "b": 1, "Ġ": 2, "ab": 3, "aa": 4, "Ġab": 5, "Ã": 6, "©": 7, "Ã©": 8, "Ċ": 9},
              "merges": ["a b", ["a", "a"], "Ġ ab", "Ã ©"]}})";

TEST(Tokenizer, WordPieceNormalizesSplitsAndTakesTheLongestPieces)
{
    const Tokenizer tokenizer(wordPiece());
    EXPECT_THAT(tokenizer.encode({"CAF\u00C9s!a中b\u00A0ca\u200Bf"}).ids, ElementsAre(2, 4, 5, 6, 8, 7, 9, 10, 11, 3));
    EXPECT_THAT(tokenizer.encode({"cafex 🙂 a[MASK]b"}).ids, ElementsAre(2, 0, 0, 8, 12, 9, 3));
    EXPECT_EQ(tokenizer.decode(std::vector{4, 5, 8}), " cafes a");
}

TEST(Tokenizer, BpeMergesByRankAndSpellsBytes)
{
    const Tokenizer tokenizer(byteLevel);
    EXPECT_THAT(tokenizer.encode({"aab aaa"}).ids, ElementsAre(0, 3, 2, 4, 0));
    EXPECT_THAT(tokenizer.encode({"a  ab  <m>"}).ids, ElementsAre(0, 2, 5, 10));
    const std::vector<int> ids = tokenizer.encode({"é ab\n"}).ids;
    EXPECT_THAT(ids, ElementsAre(8, 5, 9));
    EXPECT_EQ(tokenizer.decode(ids), "é ab\n");
}

TEST(Tokenizer, CutsTheLongerOfAPairAndPadsOnlyToAGivenLength)
{
    const Tokenizer tokenizer(wordPiece(R"(, "truncation": {"max_length": 6, "strategy": "LongestFirst"},
        "padding": {"strategy": {"Fixed": 6}, "direction": "Left", "pad_id": 1})"));
    const TokenEncoding pair = tokenizer.encode({"a a a a", "b"});
    EXPECT_THAT(pair.ids, ElementsAre(2, 8, 8, 3, 9, 3));
    EXPECT_THAT(pair.types, ElementsAre(0, 0, 0, 0, 1, 1));
    EXPECT_THAT(tokenizer.encode({"a"}).ids, ElementsAre(2, 8, 3));
    EXPECT_THAT(tokenizer.encode({"a"}, 5).mask, ElementsAre(0, 0, 1, 1, 1));
}

TEST(Tokenizer, RefusesByNameWhatItCannotFollow)
{
    const auto refusal = [](const std::string& json) { return refusalOf([&] { Tokenizer{json}.size(); }); };
    EXPECT_THAT(refusal(R"({"model": {"type": "Unigram", "vocab": []}})"), HasSubstr("model \"Unigram\""));
    EXPECT_THAT(refusal(wordPiece(R"(, "pre_tokenizer": {"type": "Metaspace"})")), HasSubstr("\"Metaspace\""));
    EXPECT_THAT(refusal(wordPiece(R"(, "normalizer": {"type": "Sequence", "normalizers": [{"type": "Nmt"}]})")),
                HasSubstr("normalizer \"Nmt\""));
    EXPECT_THAT(refusal(R"({"a": 0})"), HasSubstr("not a tokenizer.json"));
}

class TextInputs : public testing::Test {
protected:
    TextInputs() { writeFile(scratch / "tokenizer.json", wordPiece()); }

    int add(const std::string& name, ElementType type, const Shape& shape, std::vector<std::string> dimensions = {})
    {
        const int index = builder.input({type, {}});
        TensorInfo& info = builder.graph().tensors[index];
        info.name = name;
        info.declaredShape = info.shape = shape;
        info.dimensionNames = std::move(dimensions);
        return index;
    }

    void addDecoderInputs()
    {
        for (const char* name : {"attention_mask", "input_ids", "token_type_ids", "position_ids"})
            add(name, Int64, {-1, -1});
        add("past_key_values.0.key", Float16, {-1, 3, -1, 4}, {"batch", "", "past_sequence_length", ""});
    }

    InputSet open(const std::string& name, const std::string& bytes, const std::string& prefix = "")
    {
        auto model = std::make_shared<Model>(*builder.build());
        model->path = scratch / "model.onnx";
        writeFile(scratch / name, bytes);
        return openInputs(model, {.arguments = {prefix + pathText(scratch / name)}});
    }

    ScratchFolder scratch;
    ModelBuilder builder{&onnxFormat};
};

TEST_F(TextInputs, OneFileFeedsEveryInput)
{
    addDecoderInputs();
    const InputSet inputs = open("s.txt", "\xEF\xBB\xBF"
                                          "b\r\n\r\na b\r\n");
    EXPECT_THAT(inputs.names, ElementsAre("s.txt, line 1", "s.txt, line 3"));
    EXPECT_THAT(inputs.noiseInputs, IsEmpty());
    const Tensors fed = inputs.load(1).tensors;
    EXPECT_EQ(fed[0], Tensor::of<std::int64_t>({1, 4}, {1, 1, 1, 1}));
    EXPECT_EQ(fed[1], Tensor::of<std::int64_t>({1, 4}, {2, 8, 9, 3}));
    EXPECT_THAT(toIntegers(fed[2]), ElementsAre(0, 0, 0, 0));
    EXPECT_THAT(toIntegers(fed[3]), ElementsAre(0, 1, 2, 3));
    EXPECT_EQ(fed[4].spec(), (TensorSpec{Float16, {1, 3, 0, 4}}));
}

TEST_F(TextInputs, APairIsPaddedToAFixedLength)
{
    for (const char* name : {"input_word_ids", "input_mask", "segment_ids"})
        add(name, Int32, {1, 6});
    const InputSet inputs = open("s.jsonl", "{\"text\": \"a\", \"text_pair\": \"b\"}\n\"a a a a a a a\"");
    const Tensors fed = inputs.load(0).tensors;
    EXPECT_THAT(toIntegers(fed[0]), ElementsAre(2, 8, 3, 9, 3, 1));
    EXPECT_THAT(toIntegers(fed[1]), ElementsAre(1, 1, 1, 1, 1, 0));
    EXPECT_THAT(toIntegers(fed[2]), ElementsAre(0, 0, 0, 1, 1, 0));
    EXPECT_THAT(inputs.assumptions, testing::Contains(HasSubstr("1 line is cut to 6 tokens")));
}

TEST_F(TextInputs, IdsAsAnArrayGetTheRestMadeAndNamedSizesAgree)
{
    add("input_ids", Int64, {-1, -1}, {"batch", "length"});
    add("attention_mask", Int64, {-1, -1}, {"batch", "length"});
    add("extra", Float32, {-1, 5}, {"length", ""});
    const InputSet inputs = open("ids.npy", npyBytes(Tensor::zeros({Int64, {2, 3}})));
    EXPECT_THAT(inputs.noiseInputs, ElementsAre(2));
    EXPECT_EQ(inputs.load(0).tensors[1], Tensor::of<std::int64_t>({2, 3}, {1, 1, 1, 1, 1, 1}));
    EXPECT_THAT(inputs.load(0).tensors[2].shape(), ElementsAre(3, 5));
}

TEST_F(TextInputs, NumbersStayIds)
{
    add("input_ids", Int64, {1, -1});
    EXPECT_THAT(toIntegers(open("ids.txt", "2 8 3\n").load(0).tensors[0]), ElementsAre(2, 8, 3));
    EXPECT_THAT(toIntegers(open("ids.txt", "x,y\n2,8\n").load(0).tensors[0]), ElementsAre(2, 8));
    EXPECT_THAT(open("mixed.txt", "a b\n42\n").names, ElementsAre("mixed.txt, line 1", "mixed.txt, line 2"));
}

TEST_F(TextInputs, BadFilesAreRefusedWithTheirLine)
{
    add("input_ids", Int64, {1, -1});
    EXPECT_THAT(refusalOf([&] { open("s.txt", "a\ncaf\xE9 b"); }), HasSubstr("line 2: the text is not UTF-8"));
    EXPECT_THAT(refusalOf([&] { open("s.jsonl", "\"a\"\n{\"body\": \"b\"}"); }), HasSubstr("line 2: expected"));
    EXPECT_THAT(refusalOf([&] { open("s.txt", "\n"); }), HasSubstr("holds no text"));
    std::filesystem::remove(scratch / "tokenizer.json");
    EXPECT_THAT(refusalOf([&] { open("s.txt", "a b"); }), HasSubstr("give --tokenizer"));
}

TEST_F(TextInputs, ScoresOfTheVocabularyAreLabelledWithItsTokens)
{
    add("input_ids", Int64, {1, -1});
    EXPECT_THAT(open("s.txt", "a b").labels, IsEmpty());
    const int logits = builder.tensor();
    builder.graph().tensors[logits].shape = {1, -1, 13};
    builder.node("Identity", {0}, {logits});
    builder.output(logits);
    const std::vector<std::string> labels = open("s.txt", "a b").labels;
    ASSERT_EQ(labels.size(), 13);
    EXPECT_EQ(labels[4] + labels[5], " cafes");
}

TEST_F(TextInputs, AStreamGoesOnFromItsCache)
{
    addDecoderInputs();
    for (const char* name : {"logits", "present.0.value", "present.0.key"}) {
        builder.output(builder.apply("Identity", {4}));
        builder.graph().tensors.back().name = name;
    }
    const ModelPtr model = builder.build();
    const std::vector<FeedBack> pairs = guessFeedBack(model->main());
    ASSERT_EQ(pairs.size(), 1);
    EXPECT_EQ(std::pair(pairs[0].output, pairs[0].input), (std::pair<std::size_t, std::size_t>(2, 4)));

    const InputSet inputs = open("next.npy", npyBytes(Tensor::zeros({Int64, {1, 1}})), "input_ids=");
    const Tensors carried =
        withFeedBack(inputs.load(0).tensors, {{}, {}, Tensor::zeros({Float16, {1, 3, 2, 4}})}, pairs);
    const Tensors fed = TokenInputs(*model, 0).continued(carried, inputs.files[0]);
    EXPECT_THAT(toIntegers(fed[0]), ElementsAre(1, 1, 1));
    EXPECT_THAT(toIntegers(fed[3]), ElementsAre(2));
}

} // namespace
} // namespace layerscope::test
