#include "app/window/parts/recent_files.h"

#include "views/common/qt_text.h"

#include <QFileInfo>
#include <QSettings>

namespace layerscope {
namespace {

constexpr int mostKept = 10;

} // namespace

QStringList recentFiles()
{
    QStringList paths = QSettings().value("files/recent").toStringList();
    paths.removeIf([](const QString& path) { return !QFileInfo::exists(path); });
    return paths;
}

void addRecentFile(const Path& path)
{
    const QString absolute = QFileInfo(qs(pathText(path))).absoluteFilePath();
    QStringList paths = recentFiles();
    paths.removeAll(absolute);
    paths.prepend(absolute);
    QSettings().setValue("files/recent", paths.mid(0, mostKept));
}

} // namespace layerscope
