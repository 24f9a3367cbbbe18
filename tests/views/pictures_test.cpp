#include "model/formats/onnx/format.h"
#include "tests/support/model_builder.h"
#include "tests/support/paths.h"
#include "views/common/pictures.h"
#include "views/common/theme.h"
#include "views/graph/graph_export.h"
#include "views/report/document.h"

#include <QPainter>
#include <gmock/gmock.h>

#include <filesystem>
#include <stop_token>

namespace layerscope::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

std::stop_token stopped()
{
    std::stop_source source;
    source.request_stop();
    return source.get_token();
}

TEST(Pictures, AnSvgHasNoForbiddenCharacterAndCanNameOtherFonts)
{
    const std::string svg = svgBytes({100, 40}, "Title", [](QPainter& painter) {
        painter.setFont(interfaceFont());
        painter.drawText(0, 20, QString("name") + QChar(0xffff));
    });
    EXPECT_THAT(svg, AllOf(HasSubstr("name"), Not(HasSubstr("\uffff"))));
    EXPECT_THAT(withFallbackFonts(svg), HasSubstr(", Arial, sans-serif\""));
}

TEST(Pictures, AStoppedExportWritesNoFile)
{
    ModelBuilder builder(&onnxFormat);
    builder.output(builder.apply("Relu", {builder.input({ElementType::Float32, {1}})}));
    const GraphPicture picture{buildScene({builder.build()})};
    const ScratchFolder folder;
    for (const char* name : {"graph.svg", "graph.png", "graph.pdf"}) {
        EXPECT_ANY_THROW(writeGraph(picture, folder / name, stopped())) << name;
        EXPECT_FALSE(std::filesystem::exists(folder / name)) << name;
    }
}

TEST(Pictures, AStoppedPdfEndsAtTheNextPage)
{
    const report::Section section{"notes", "Notes", std::vector<report::Block>(300, report::Paragraph{"A line"})};
    const report::Document document{.title = "Long", .sections = {section}};
    EXPECT_ANY_THROW(report::toPdf(document, stopped()));
}

} // namespace
} // namespace layerscope::test
