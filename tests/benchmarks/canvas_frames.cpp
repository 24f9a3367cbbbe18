// Pans and zooms over a model's graph with real wheel events, and prints each frame's time as "pan 100 1.7":
// the move, the zoom in percent, and milliseconds of CPU time.

#include "app/session/open_model.h"
#include "views/common/job.h"
#include "views/graph/graph_view.h"

#include <QApplication>
#include <QWheelEvent>
#include <fmt/core.h>

#include <ctime>

namespace layerscope {
namespace {

constexpr int frames = 60;

void timeFrame(GraphCanvas& canvas, int notches, Qt::KeyboardModifier modifier)
{
    const QPointF centre = canvas.rect().center();
    QWheelEvent wheel(centre, centre, {}, {0, 120 * notches}, Qt::NoButton, modifier, Qt::NoScrollPhase, false);
    const std::clock_t start = std::clock();
    QApplication::sendEvent(&canvas, &wheel);
    canvas.repaint();
    fmt::print("{} {:.3g} {:.3f}\n", modifier == Qt::NoModifier ? "pan" : "zoom", 100 * canvas.viewpoint().zoom,
               1000.0 * static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC);
}

void timeFrames(const std::string& model)
{
    applyTheme(darkTheme());
    GraphView view;
    view.resize(1600, 1000);
    view.show();
    view.setModel(openModel({{"model", {model}}}));
    while (Job::anyRunning())
        QApplication::processEvents(QEventLoop::WaitForMoreEvents);
    GraphCanvas& canvas = view.canvas();
    canvas.fit();
    canvas.repaint();
    const Viewpoint whole = canvas.viewpoint();
    for (const double zoom : {1.0, 0.55, 0.27, 0.1, 0.04, whole.zoom}) {
        canvas.setViewpoint({whole.centre, zoom});
        for (int frame = 0; frame < frames; ++frame)
            timeFrame(canvas, zoom == whole.zoom && frame % 2 == 0 ? 1 : -1, Qt::NoModifier);
    }
    canvas.setViewpoint(whole);
    while (canvas.viewpoint().zoom < 2)
        timeFrame(canvas, 1, Qt::ControlModifier);
}

} // namespace
} // namespace layerscope

int main(int argc, char** argv)
{
    qputenv("QT_QPA_PLATFORM", "offscreen");
    const QApplication application(argc, argv);
    const auto done = layerscope::attempt([&] {
        layerscope::require(argc == 2, "usage: canvas_frames MODEL");
        layerscope::timeFrames(argv[1]);
    });
    if (!done)
        qCritical("%s", done.error().what());
    return done ? 0 : 2;
}
