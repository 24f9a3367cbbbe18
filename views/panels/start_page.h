#pragma once

#include <QStringList>
#include <QWidget>

class QVBoxLayout;

namespace layerscope {

/// What the window shows while no model is open.
class StartPage : public QWidget {
    Q_OBJECT

public:
    explicit StartPage(QWidget* parent = nullptr);

    /// A card that emits `samplePicked` with the number of cards added before it.
    void addSample(const QString& title, const QString& description);
    void setRecentFiles(const QStringList& paths);

signals:
    void openRequested();
    void samplePicked(int index);
    void recentFilePicked(const QString& path);

protected:
    void paintEvent(QPaintEvent* event) override;

private:
    QVBoxLayout* m_samples;
    QVBoxLayout* m_recent;
};

} // namespace layerscope
