#include "tests/app/run_program.h"
#include "tests/support/paths.h"

#include <QCoreApplication>
#include <QProcess>
#include <QRegularExpression>
#include <gmock/gmock.h>

namespace layerscope::test {
namespace {

std::vector<Path> pages()
{
    std::vector<Path> all{sourcePath("README.md")};
    for (const auto& entry : std::filesystem::directory_iterator(sourcePath("docs"))) {
        if (entry.path().extension() == ".md")
            all.push_back(entry.path());
    }
    return all;
}

QStringList matchesIn(const QString& text, const QString& pattern)
{
    QStringList found;
    const auto options = QRegularExpression::MultilineOption | QRegularExpression::DotMatchesEverythingOption;
    for (const QRegularExpressionMatch& match : QRegularExpression(pattern, options).globalMatch(text))
        found << match.captured(1);
    return found;
}

QString textOf(const Path& page)
{
    return QString::fromStdString(readFile(page));
}

TEST(Docs, GeneratedPagesAreUpToDate)
{
    EXPECT_EQ(readFile(sourcePath("docs/commands.md")), runProgram({"manual", "markdown"}).out)
        << "run scripts/update-docs";
    EXPECT_EQ(readFile(sourcePath("python/layerscope/options.py")), runProgram({"manual", "python"}).out)
        << "run scripts/update-docs";
    EXPECT_EQ(readFile(sourcePath("docs/operators.md")), runProgram({"operators", "--markdown"}).out)
        << "run scripts/update-docs";
}

TEST(Docs, EveryLinkLeadsToAFile)
{
    for (const Path& page : pages()) {
        for (const QString& link : matchesIn(textOf(page), R"(\]\(([^):#]+)[)#])"))
            EXPECT_TRUE(exists(page.parent_path() / link.toStdString())) << page << " links to " << link.toStdString();
    }
}

/// A page's examples run in order, through a shell and the real program, in a folder that looks like the checkout.
TEST(Docs, EveryExampleRuns)
{
    const Path program = Path(QCoreApplication::applicationDirPath().toStdString()) / "layerscope";
    int examples = 0;
    for (const Path& page : pages()) {
        const ScratchFolder scratch;
        for (const char* folder : {"resources", "tests"})
            std::filesystem::create_directory_symlink(sourcePath(folder), scratch / folder);
        const QString blocks = matchesIn(textOf(page), "^```sh\n(.*?)^```").join("").remove("\\\n");
        for (const QString& arguments : matchesIn(blocks, "^layerscope ([^\n]*)")) {
            QProcess shell;
            shell.setWorkingDirectory(QString::fromStdString(scratch.path().string()));
            shell.start("sh", {"-c", "\"$0\" " + arguments, QString::fromStdString(program.string())});
            const bool ended = shell.waitForFinished();
            // A comment "# exit 1" marks an example that shows a failing check.
            EXPECT_TRUE(ended && shell.exitCode() == (arguments.contains("# exit 1") ? 1 : 0))
                << page.filename() << ": layerscope " << arguments.toStdString() << '\n'
                << shell.readAllStandardError().toStdString();
            ++examples;
        }
    }
    EXPECT_GT(examples, 10);
}

} // namespace
} // namespace layerscope::test
