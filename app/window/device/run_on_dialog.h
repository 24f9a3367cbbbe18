#pragma once

#include "app/session/settings.h"

#include <QDialog>

class QCheckBox;
class QComboBox;
class QLabel;
class QLineEdit;
class QPlainTextEdit;
class QPushButton;

namespace layerscope {

/// Asks for the options of `--run-on`. It starts nothing itself.
class RunOnDialog : public QDialog {
public:
    /// It starts on the options in force or, without any, on those that were last run with.
    RunOnDialog(const Settings& settings, const QString& usualRuntime, QWidget* parent);

    /// Those of `deviceOptions` that it asks for take the place of the ones in `settings`.
    Settings applyTo(Settings settings) const;

private:
    void check();
    void remember() const;

    QComboBox* m_runtime;
    QLineEdit* m_python;
    QLineEdit* m_host;
    QLineEdit* m_delegate;
    QPlainTextEdit* m_options;
    QComboBox* m_optimization;
    QLineEdit* m_timeout;
    QCheckBox* m_timesLayers;
    QLabel* m_problem;
    QPushButton* m_run = nullptr;
};

} // namespace layerscope
