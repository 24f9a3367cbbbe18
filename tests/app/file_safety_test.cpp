#include "app/session/comparison_settings.h"
#include "app/session/input_settings.h"
#include "app/session/open_model.h"
#include "app/session/session.h"
#include "app/workspace/report_export.h"
#include "app/workspace/workspace_file.h"
#include "model/base/file_guard.h"
#include "model/files/npy.h"
#include "model/files/trace_folder.h"
#include "model/files/zip_archive.h"
#include "model/formats/read_model.h"
#include "tests/app/run_program.h"
#include "tests/support/model_builder.h"
#include "tests/support/onnx_bytes.h"
#include "tests/support/paths.h"

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

namespace layerscope::test {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using Words = std::vector<std::string>;

/// Works in a copy of the sample's folder.
class FileSafety : public testing::Test {
protected:
    void SetUp() override
    {
        fs::copy(samplePath(""), scratch.path(), fs::copy_options::recursive);
        fs::current_path(scratch.path());
    }
    void TearDown() override { fs::current_path(home); }

    static ProgramOutput on(const std::string& command, Words words)
    {
        words.insert(words.begin(), {command, int8});
        return runProgram(words);
    }

    static void succeed(const std::string& command, const Words& words)
    {
        const ProgramOutput output = on(command, words);
        ASSERT_EQ(output.status, ExitStatus::Done) << output.err;
    }

    /// The command must say so and change no file.
    void expectRefusal(const Words& words, const std::string& why) const
    {
        const std::string before = fingerprintOf(scratch.path()).sha256;
        const ProgramOutput output = runProgram(words);
        EXPECT_EQ(output.status, ExitStatus::BadInput) << testing::PrintToString(words);
        EXPECT_THAT(output.err, HasSubstr(why)) << testing::PrintToString(words);
        EXPECT_EQ(fingerprintOf(scratch.path()).sha256, before) << testing::PrintToString(words);
    }

    static Words packed(const Path& bundle, const std::string& folder)
    {
        Words names = ZipReader(bundle).names();
        std::erase_if(names, [&](const std::string& name) { return !name.starts_with(folder); });
        for (std::string& name : names)
            name.erase(0, folder.size());
        return names;
    }

    static ReportSubject measure(const Settings& settings)
    {
        ReportSubject subject{.model = openModel(settings), .settings = settings};
        subject.inputs = std::make_shared<const InputSet>(loadInputs(subject.model, settings));
        subject.comparison =
            std::make_shared<const Comparison>(Session(settings, {}, subject.model, subject.inputs).compare());
        return subject;
    }

    static constexpr const char* int8 = "shapes_int8.tflite";
    static constexpr const char* star = "images/star_1.png";
    Path home = fs::current_path();
    ScratchFolder scratch;
};

TEST_F(FileSafety, NoCommandWritesOverWhatItReadsOrIsGiven)
{
    using namespace onnx_bytes;
    const std::string weights = number(1, 2) + number(2, 1) + nested(8, "w") + number(14, 1) +
                                nested(13, nested(1, "location") + nested(2, "weights.bin"));
    writeFile("m.onnx", model(graph({node("Add", {"x", "w"}, {"y"})}, {value("x", 2)}, {value("y", 2)}, {weights})));
    writeFile("weights.bin", std::string(8, '\0'));
    succeed("run", {"--input", star, "--dump", "tr"});
    succeed("report", {"--input", star, "-o", "b.zip"});
    succeed("report", {"--input", star, "-o", "base.json"});
    makeFolder("linked");
    fs::create_symlink("../images/ring_1.png", "linked/a.png");
    fs::create_hard_link("labels.txt", "twin.csv");

    for (const Words& words : std::vector<Words>{
             {"tensor", "m.onnx", "x", "--save", "weights.bin"},
             {"run", int8, "--replay", "tr", "--dump", "tr"},
             {"run", int8, "--trace", "tr/trace.json", "--dump", "tr"},
             {"report", int8, "--trace", "tr", "-o", "tr/trace.json"},
             {"report", int8, "--labels", "labels.txt", "-o", "twin.csv"},
             {"report", int8, "--input", star, "--baseline", "base.json", "-o", "base.json"},
             {"report", "b.zip", "-o", "b.zip"},
             {"graph", int8, "--input", "linked", "-o", "images/ring_1.png"},
             {"unpack", "weights.bin", "--type", "uint8", "--shape", "1,2,2,2", "-o", "./weights.bin"},
         })
        expectRefusal(words, "would be lost");

    for (int time = 0; time < 2; ++time)
        succeed("report", {"--input", "images", "-o", "images/report.md"});
}

TEST_F(FileSafety, AWorkspaceIsSavedOverItselfButNotOverItsModel)
{
    const InputGuard guard;
    saveWorkspace("w.layerscope", {{{"model", {int8}}}});
    SavedWorkspace saved = loadWorkspace("w.layerscope");
    protectNamedFiles(saved.settings);
    saved.settings.set("note", {"5=again"});
    saveWorkspace("w.layerscope", saved);
    EXPECT_THAT(readFile("w.layerscope"), HasSubstr("5=again"));
    EXPECT_THAT(refusalOf([&] { saveWorkspace(int8, saved); }), HasSubstr("would be lost"));
}

TEST_F(FileSafety, AFolderIsReplacedAsAWholeAndOtherFilesAreLeftAlone)
{
    succeed("run", {"--dump", "tr"});
    writeFile("tr/notes.txt", "mine");
    succeed("run", {"--break", "node=0", "--dump", "tr"});
    EXPECT_EQ(filesAt("tr").size(), 3);
    EXPECT_EQ(readFile("tr/notes.txt"), "mine");
    writeFile("tr/t40.npy", "mine");
    expectRefusal({"run", int8, "--dump", "tr"}, "t40.npy: Layerscope did not write");

    succeed("run", {"--input", "images", "--dump", "images/first"});

    makeFolder("device");
    writeFile("device/trace.json", R"({"format": 1, "tensors": []})");
    expectRefusal({"run", int8, "--dump", "device"}, "trace.json: Layerscope did not write");

    succeed("extract", {"--nodes", "1", "-o", "cut"});
    ASSERT_EQ(runProgram({"extract", "shapes_float.onnx", "--nodes", "0", "-o", "cut"}).status, ExitStatus::Done);
    EXPECT_FALSE(exists(Path("cut/model.tflite")));
    last_write_time("cut/run.py", fs::last_write_time("cut/reproducer.json") + std::chrono::seconds(1));
    expectRefusal({"extract", int8, "--nodes", "1", "-o", "cut"}, "run.py: Layerscope did not write");
    writeFile("run.py", "mine");
    expectRefusal({"extract", int8, "--nodes", "1", "-o", "."}, "run.py: Layerscope did not write");
}

TEST_F(FileSafety, AnInterruptedDumpHoldsNothingOfTheRunBeforeAndIsNotRead)
{
    succeed("run", {"--dump", "tr"});
    const Model model = readModel(Path(int8));
    TraceWriter("tr", model).add({.tensor = 0}, Tensor::of<float>({1}, {1}));
    EXPECT_THAT(filesAt("tr"), ElementsAre("tr/t0.npy", "tr/trace.json"));
    expectRefusal({"compare", int8, "--trace", "tr"}, "interrupted");
    succeed("run", {"--dump", "tr"});
    EXPECT_FALSE(exists(Path("tr/t0.npy")));
}

TEST_F(FileSafety, MistakesShowBeforeTheInputsAreRead)
{
    writeFile("empty.json", "{}");
    for (auto [words, why] : std::vector<std::pair<Words, std::string>>{
             {{"report", int8, "-o", "no/r.md"}, "cannot be written"},
             {{"report", int8, "-o", "r.md", "--omit", "nmes"}, "no part"},
             {{"report", int8, "-o", "r.md", "--baseline", "empty.json"}, "not a JSON report"},
             {{"graph", int8, "--colour-by", "error", "-o", "g.bmp"}, "should end in"},
             {{"tensor", int8, "#37", "--save", "images"}, "it is a folder"},
             {{"run", int8, "--dump", "labels.txt/tr"}, "labels.txt is a file"},
             {{"extract", int8, "--nodes", "900", "-o", "cut"}, "--nodes"},
         }) {
        words.insert(words.end(), {"--input", "absent.png"});
        expectRefusal(words, why);
    }
}

TEST_F(FileSafety, ABundleHoldsOnlyTheFilesThatWereUsed)
{
    makeFolder("set/.git");
    fs::copy(star, "set/a.png");
    for (const char* name : {"set/.git/config", "set/contract.docx", "set/unreadable.png"})
        writeFile(name, "private");
    succeed("report", {"--input", "set", "-o", "set.zip"});
    EXPECT_THAT(packed("set.zip", "files/input/"), ElementsAre("set/a.png"));
    EXPECT_THAT(runProgram({"info", "set.zip"}).err, Not(HasSubstr("has changed")));

    succeed("run", {"--input", star, "--break", "node=0", "--dump", "tr"});
    const std::string tensor = pathText(filesAt("tr").front().filename());
    writeNpy("tr/salaries.npy", Tensor::of<float>({1}, {1}));
    succeed("report", {"--input", star, "--trace", "tr", "-o", "listed.zip"});
    EXPECT_THAT(packed("listed.zip", "files/trace/tr/"), ElementsAre(tensor, "trace.json"));
    fs::remove("tr/trace.json");
    succeed("report", {"--input", star, "--trace", "tr", "-o", "loose.zip"});
    EXPECT_THAT(packed("loose.zip", "files/trace/tr/"), ElementsAre(tensor));
}

TEST_F(FileSafety, NoReportNamesTheFolderOfASkippedFile)
{
    writeFile("images/secret.png", "no picture");
    succeed("report", {"--input", pathText(scratch / "images"), "-o", "r.json"});
    EXPECT_THAT(readFile("r.json"), AllOf(HasSubstr("secret.png"), Not(HasSubstr(pathText(scratch.path())))));
    succeed("report", {"--input", pathText(scratch / "images"), "--omit", "names", "-o", "r.json"});
    EXPECT_THAT(readFile("r.json"), Not(HasSubstr("secret")));
}

TEST_F(FileSafety, WithoutTheModelTheFirstLayersReproducerDoesNotDependOnThePicture)
{
    const auto inputOfReproducer = [](const char* picture, const char* omit) {
        Settings settings{{"model", {"shapes_float.tflite"}}, {"input", {picture}}, {"omit", {omit}}};
        ReportSubject subject = measure(settings);
        subject.selection.node = 0;
        ReportExport report(subject, ReportFormat::Bundle, {});
        report.drawPlots();
        Words notes;
        writeFile("b.zip", report.bytes({}, notes));
        return ZipReader("b.zip").read("reproducer/input_0.npy");
    };
    EXPECT_EQ(inputOfReproducer(star, "model"), inputOfReproducer("images/ring_1.png", "model"));
    EXPECT_NE(inputOfReproducer(star, "graph"), inputOfReproducer("images/ring_1.png", "graph"));
}

TEST_F(FileSafety, AnExportHoldsWhatWasMeasuredOrRefuses)
{
    const std::string original = readFile(int8);
    const ReportSubject subject =
        measure({{"model", {int8}}, {"reference", {"shapes_float.tflite"}}, {"input", {star}}});
    writeFile(int8, "converted again");
    ReportExport report(subject, ReportFormat::Bundle, {});
    report.drawPlots();
    Words notes;
    writeFile("b.zip", report.bytes({}, notes));
    EXPECT_EQ(ZipReader("b.zip").read("files/model/shapes_int8.tflite"), original);
    EXPECT_EQ(report.data().files.front().sha256, fingerprintOf(samplePath(int8)).sha256);

    for (const char* name : {"shapes_float.tflite", star}) {
        const fs::file_time_type written = fs::last_write_time(name);
        fs::last_write_time(name, written + std::chrono::seconds(1));
        EXPECT_THAT(refusalOf([&] { ReportExport(subject, ReportFormat::Json, {}).data(); }),
                    HasSubstr(std::string(name) + " has changed"));
        fs::last_write_time(name, written);
    }
}

TEST_F(FileSafety, ABaselineThatCannotBeCheckedFails)
{
    const auto onFloat = [](Words words) {
        words.insert(words.begin(), {"report", "shapes_float.tflite", "--input", star});
        return runProgram(words);
    };
    onFloat({"--simulate", "int8", "-o", "figures.json"});
    onFloat({"-o", "none.json"});
    const auto expectUnchecked = [](const ProgramOutput& output, const char* why) {
        EXPECT_EQ(output.status, ExitStatus::BadInput);
        EXPECT_THAT(output.err, HasSubstr(why));
        EXPECT_THAT(output.out, Not(HasSubstr("Nothing is worse")));
    };
    expectUnchecked(onFloat({"--baseline", "figures.json", "-o", "r.md"}), "this run has no figures");
    expectUnchecked(onFloat({"--baseline", "none.json", "--simulate", "int8", "-o", "r.md"}),
                    "baseline has no figures");
    EXPECT_EQ(onFloat({"--baseline", "none.json", "--target", "xnnpack", "--deny", "2", "-o", "r.md"}).status,
              ExitStatus::CheckFailed);

    succeed("report", {"--input", "images", "-o", "int8.json"});
    expectUnchecked(on("report", {"--baseline", "int8.json", "-o", "r.md"}), "this run has no input");
    writeFile("images/broken.png", "no picture");
    expectUnchecked(on("report", {"--input", "images", "--baseline", "int8.json", "-o", "r.md"}), "1 input could not");
}

TEST_F(FileSafety, ALayerInABranchIsHeldAgainstTheBaselineShownAndExtracted)
{
    using namespace onnx_bytes;
    const auto writeWithScale = [](float scale) {
        const std::string body = graph({node("Neg", {"x"}, {"n"}), node("QuantizeLinear", {"n", "s", "z"}, {"q"}),
                                        node("DequantizeLinear", {"q", "s", "z"}, {"d"})},
                                       {}, {value("d", 64)});
        const std::string other = graph({node("Identity", {"x"}, {"k"})}, {}, {value("k", 64)});
        const auto oneByte = [](const char* name, int type, char byte) {
            return number(2, type) + nested(8, name) + nested(9, std::string(1, byte));
        };
        const std::string choice =
            node("If", {"flag"}, {"y"}, {graphAttribute("then_branch", body), graphAttribute("else_branch", other)});
        writeFile("m.onnx", model(graph({node("Abs", {"given"}, {"x"}), choice}, {value("given", 64)}, {value("y", 64)},
                                        {floats("s", {scale}), oneByte("z", 3, 0), oneByte("flag", 9, 1)})));
    };
    std::vector<float> ramp;
    for (int step = 0; step < 64; ++step)
        ramp.push_back(static_cast<float>(step) / 63);
    writeNpy("x.npy", Tensor::of<float>({64}, ramp));
    writeWithScale(0.008F);
    runProgram({"report", "m.onnx", "--input", "x.npy", "-o", "before.json"});
    writeWithScale(0.001F);
    const ProgramOutput now =
        runProgram({"report", "m.onnx", "--input", "x.npy", "--baseline", "before.json", "-o", "now.zip"});
    EXPECT_EQ(now.status, ExitStatus::CheckFailed) << now.err;
    EXPECT_THAT(now.out, HasSubstr("Worse: #1:0 Neg, own"));
    EXPECT_THAT(parseJson(ZipReader("now.zip").read("reproducer/reproducer.json"))["operators"], ElementsAre("If"));

    const ReportExport report(measure({{"model", {"m.onnx"}}, {"input", {"x.npy"}}}), ReportFormat::Json, {});
    EXPECT_THAT(report.data().suspects.at(0)->role, HasSubstr("Neg"));
}

} // namespace
} // namespace layerscope::test
