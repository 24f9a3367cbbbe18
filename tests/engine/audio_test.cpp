#include "engine/audio/audio_plan.h"
#include "engine/input/input_picture.h"
#include "engine/input/open_inputs.h"
#include "engine/runtime/executor.h"
#include "model/formats/read_model.h"
#include "model/formats/tflite/format.h"
#include "model/tensor/convert.h"
#include "tests/support/model_builder.h"
#include "tests/support/paths.h"
#include "tests/support/wav_bytes.h"

#include <gmock/gmock.h>

#include <algorithm>

namespace layerscope::test {
namespace {

using testing::Contains;
using testing::DoubleNear;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pointwise;
using Numbers = std::vector<double>;
using enum ElementType;

class AudioInput : public testing::Test {
protected:
    InputSet open(const TensorSpec& spec, const std::string& bytes, const AudioChoices& choices = {}) const
    {
        ModelBuilder builder(&tfLiteFormat);
        const int input = builder.input(spec);
        builder.graph().tensors[input].declaredShape = spec.shape;
        writeFile(scratch / "x.wav", bytes);
        return openInputs(builder.build(), {.arguments = {pathText(scratch / "x.wav")}, .audio = choices});
    }

    static Numbers fed(const InputSet& inputs, std::size_t sample = 0)
    {
        return toDoubles(inputs.load(sample).tensors[0]);
    }

    ScratchFolder scratch;
    const TensorSpec speechCodes{Int8, {1, 2, 40}, perTensorQuantization(26.0F / 255, -128)};
};

TEST_F(AudioInput, SamplesTakeTheInputsType)
{
    const std::string wav = wavBytes({-32768, 16384, 256});
    EXPECT_THAT(fed(open({Float32, {1, 4}}, wav)), ElementsAre(-1, 0.5, 1.0 / 128, 0));
    EXPECT_THAT(fed(open({Int16, {3}}, wav)), ElementsAre(-32768, 16384, 256));
    EXPECT_THAT(fed(open({UInt8, {3}}, wav)), ElementsAre(0, 192, 129));
    EXPECT_THAT(fed(open({Int8, {3}, perTensorQuantization(0.25, 1)}, wav)), ElementsAre(-3, 3, 1));
    EXPECT_THAT(fed(open({Float32, {1, openDimension}}, wavBytes({8, -4}), {.gain = {}})), ElementsAre(1, -0.5));
    EXPECT_THAT(fed(open({Int16, {2}}, wavBytes({10, 30, -8, 0}, 16000, 2))), ElementsAre(20, -4));
}

TEST_F(AudioInput, AnInputForTheRateGetsIt)
{
    ModelBuilder builder(&tfLiteFormat);
    builder.input({Float32, {4}});
    builder.graph().tensors[builder.input({Int64, {1}})].name = "sr";
    writeFile(scratch / "x.wav", wavBytes({1, 2, 3, 4}, 8000));
    const InputSet inputs =
        openInputs(builder.build(), {.arguments = {pathText(scratch / "x.wav")}, .audio = {.sampleRate = 8000}});
    EXPECT_THAT(toDoubles(inputs.load(0).tensors[1]), ElementsAre(8000));
    EXPECT_THAT(inputs.noiseInputs, ElementsAre());
}

TEST_F(AudioInput, FlacIsMixedAndResampled)
{
    // A kilohertz at half of full scale on the left of two channels, at 48 kHz.
    const InputSet inputs = open({Float32, {320}}, readFile(sourcePath("tests/data/tone.flac")));
    EXPECT_THAT(inputs.assumptions, Contains(HasSubstr("resampled from 48000 to 16000 Hz")));
    const Numbers samples = fed(inputs);
    const std::vector<std::int16_t> tone = toneOf(1000, 320);
    for (int at = 120; at < 200; ++at)
        EXPECT_NEAR(samples[at], tone[at] / 65536.0, 1e-3) << at;
}

TEST_F(AudioInput, ALongRecordingIsCutIntoSamples)
{
    const TensorSpec four{Int16, {4}};
    const std::string wav = wavBytes({1, 2, 3, 4, 5, 60, 70, 80, 90, 10});
    const InputSet all = open(four, wav);
    ASSERT_EQ(all.names.size(), 3);
    EXPECT_THAT(fed(all, 2), ElementsAre(90, 10, 0, 0));
    EXPECT_EQ(open(four, wavBytes({1, 2, 3, 4, 5})).names.size(), 1);
    EXPECT_EQ(open(four, wav, {.cut = AudioCut::First}).names.size(), 1);
    EXPECT_THAT(fed(open(four, wav, {.cut = AudioCut::Loudest})), ElementsAre(60, 70, 80, 90));
    EXPECT_THAT(fed(open(four, wav, {.pieceStep = 0.125}), 1), ElementsAre(3, 4, 5, 60));
    EXPECT_FALSE(samplePicture(all, 1, all.load(1).real).pixels.empty());
}

TEST_F(AudioInput, BadFilesAndShapesAreNamed)
{
    const std::string wav = wavBytes(toneOf(500, 100));
    EXPECT_THAT(open({Float32, {100}}, wav.substr(0, 44 + 120)).assumptions,
                Contains(HasSubstr("cut off after 60 of its 100 samples")));
    EXPECT_THAT(refusalOf([&] { open({Float32, {4}}, "no sound at all"); }), HasSubstr("x.wav: it cannot be read"));
    EXPECT_THAT(refusalOf([&] { open({Float32, {4}}, wavBytes({})); }), HasSubstr("empty"));
    EXPECT_THAT(refusalOf([&] { open({Float32, {1, 8, 8, 3}}, wav); }), HasSubstr("neither samples nor frames"));
    EXPECT_THAT(refusalOf([&] { open({Float32, {1, 777}}, wav, {.frontEnd = FrontEnd::Mfcc}); }),
                HasSubstr("give --feature-count"));
}

TEST_F(AudioInput, TheShapeAndScaleTellTheFrontEnd)
{
    const auto planned = [](const Shape& shape, const QuantizationPtr& quantization = {}) {
        const AudioPlan plan = planAudio({.type = quantization ? Int8 : Float32,
                                          .shape = shape,
                                          .declaredShape = shape,
                                          .quantization = quantization},
                                         {});
        return std::tuple(plan.frontEnd, plan.frames, plan.width, plan.frameStep);
    };
    EXPECT_EQ(planned({15600}), std::tuple(FrontEnd::Waveform, 15600, 1, 1));
    EXPECT_EQ(planned({1, 1960}), std::tuple(FrontEnd::Micro, 49, 40, 320));
    EXPECT_EQ(planned({1, 3, 40}, speechCodes.quantization), std::tuple(FrontEnd::Micro, 3, 40, 160));
    EXPECT_EQ(planned({1, 49, 10, 1}), std::tuple(FrontEnd::Mfcc, 49, 10, 320));
    EXPECT_EQ(planned({1, 96, 64}), std::tuple(FrontEnd::LogMel, 96, 64, 160));
    EXPECT_EQ(planned({1, 80, 3000}), std::tuple(FrontEnd::LogMel, 3000, 80, 160));
}

/// The figures are TensorFlow's, for the same samples.
TEST_F(AudioInput, MelFeaturesAreTensorFlows)
{
    std::vector<std::int16_t> samples(480);
    for (std::size_t at = 0; at < samples.size(); ++at)
        samples[at] = static_cast<std::int16_t>(at * at % 4001);
    const auto features = [&](FrontEnd frontEnd) {
        return fed(open({Float32, {1, 4}}, wavBytes(samples), {.frontEnd = frontEnd, .featureCount = 4}));
    };
    EXPECT_THAT(features(FrontEnd::LogMel), Pointwise(DoubleNear(1e-4), Numbers{1.97955, 3.14352, 3.13571, 3.07045}));
    EXPECT_THAT(features(FrontEnd::Mfcc), Pointwise(DoubleNear(1e-4), Numbers{0.42828, -5.96243, -1.69359, 1.50332}));
    EXPECT_THAT(features(FrontEnd::MfccOp), Pointwise(DoubleNear(1e-4), Numbers{-0.0823, -6.47261, -2.20258, 0.9963}));

    const std::string wav = wavBytes(toneOf(700, 720));
    const Numbers framesFirst = fed(open({Float32, {3, 40}}, wav));
    EXPECT_EQ(fed(open({Float32, {40, 3}}, wav))[7 * 3 + 2], framesFirst[2 * 40 + 7]);
}

/// The figures are those of TFLite Micro's own preprocessor. The second frame depends on the first.
TEST_F(AudioInput, MicroFeaturesAreTheDevices)
{
    std::vector<std::int16_t> samples(640);
    for (std::size_t at = 0; at < samples.size(); ++at)
        samples[at] = static_cast<std::int16_t>(at * at % 4001);
    EXPECT_THAT(fed(open(speechCodes, wavBytes(samples))),
                testing::ElementsAreArray(Numbers{110, 91,  109, 96,  113, 95,  118, 98,  118, 99,  120, 100, 121, 100,
                                                  122, 101, 123, 101, 123, 101, 123, 101, 123, 101, 123, 101, 122, 101,
                                                  121, 100, 121, 100, 122, 101, 121, 100, 121, 100, 121, 101, 91,  73,
                                                  100, 81,  102, 89,  104, 85,  108, 65,  85,  51,  82,  53,  76,  58,
                                                  87,  63,  83,  57,  90,  68,  99,  80,  108, 89,  113, 92,  116, 93,
                                                  110, 86,  105, 79,  106, 86,  108, 87,  108, 88}));
}

TEST(SignalOperators, TheNoiseEstimateLastsFromRunToRun)
{
    ModelBuilder builder(&tfLiteFormat);
    const Tensor bands = Tensor::of<std::uint32_t>({2}, {64, 64});
    const std::vector<int> outputs{builder.tensor(UInt32), builder.tensor(UInt32)};
    const auto whole = [](std::int64_t value) { return value; };
    builder.node("SignalFilterBankSpectralSubtraction", {builder.constant(bands)}, outputs,
                 {{"num_channels", whole(2)},
                  {"smoothing", whole(2)},
                  {"one_minus_smoothing", whole(2)},
                  {"alternate_smoothing", whole(1)},
                  {"alternate_one_minus_smoothing", whole(3)},
                  {"spectral_subtraction_bits", whole(2)}});
    Executor executor(builder.build());
    RecurrentState state;
    const auto run = [&] { return toDoubles(executor.run({0, 0}, {&bands, 1}, state).outputs[0]); };
    EXPECT_THAT(run(), ElementsAre(32, 48));
    EXPECT_THAT(run(), ElementsAre(16, 36));
    state = {};
    EXPECT_THAT(run(), ElementsAre(32, 48));
}

TEST(SignalOperators, TheTransformOfIntegersIsThatOfFloatsOverItsLength)
{
    for (const std::int64_t length : {32, 64}) {
        const Tensor samples = Tensor::of<std::int16_t>({30}, toneOf(1700, 30));
        const auto spectrum = [&](ElementType type) {
            return toDoubles(
                runNode(&tfLiteFormat, "SignalRfft", {convert(samples, type)}, {{"fft_length", length}}, {{type}})[0]);
        };
        Numbers exact = spectrum(Float32);
        for (double& part : exact)
            part /= static_cast<double>(length);
        EXPECT_THAT(spectrum(Int16), Pointwise(DoubleNear(3), exact));
    }
}

TEST(SpeechModels, HearWhatIsSaid)
{
    SKIP_WITHOUT_CORPUS();
    const auto model = std::make_shared<const Model>(readModel(corpusPath("tflite/micro-speech-int8/model.tflite")));
    const auto heard = [&](const char* recording, const AudioChoices& choices) {
        const InputSet inputs = openInputs(model, {.arguments = {pathText(corpusPath(recording))}, .audio = choices});
        return toDoubles(runModel(model, inputs.load(0).tensors)[model->main().outputs[0]]);
    };
    const Numbers yes = heard("tasks/yes_1000ms.wav", {});
    const Numbers no = heard("tasks/no_1000ms.wav", {});
    EXPECT_EQ(std::ranges::max_element(yes) - yes.begin(), 2);
    EXPECT_EQ(std::ranges::max_element(no) - no.begin(), 3);
    EXPECT_EQ(yes, heard("tasks/yes_1000ms.wav", {.frontEnd = FrontEnd::Model,
                                                  .featureModel = corpusPath("tasks/audio_preprocessor_int8.tflite")}));
}

} // namespace
} // namespace layerscope::test
