#pragma once

#include <QDialog>

#include <string>
#include <vector>

class QButtonGroup;
class QCheckBox;

namespace layerscope {

/// Asks for a report's format, and for what to leave out of it.
class ExportDialog : public QDialog {
    Q_OBJECT

public:
    explicit ExportDialog(QWidget* parent = nullptr);

    /// Without the dot.
    QString extension() const;
    /// Names from `reportParts`.
    std::vector<std::string> omitted() const;
    bool wantsBaseline() const;

private:
    QButtonGroup* m_formats;
    std::vector<QCheckBox*> m_parts;
    QCheckBox* m_baseline;
};

} // namespace layerscope
