#pragma once

#include "engine/diagnose/mixed_precision.h"

#include <QDialog>

class QComboBox;
class QDoubleSpinBox;
class QLabel;
class QPlainTextEdit;

namespace layerscope {

class Job;

/// Asks for a target, searches for the layers to raise, and shows them as each converter's option.
class MixedPrecisionDialog : public QDialog {
    Q_OBJECT

public:
    /// Called on a worker.
    using Search = std::function<MixedPrecision(const MixedPrecisionGoal&, const Progress&)>;

    MixedPrecisionDialog(Search search, double targetDb, QWidget* parent);

signals:
    void tryRequested(const std::string& whatIf);
    void saveRequested(const QString& text);

private:
    void startSearch();
    void showResult(const Result<MixedPrecision>& choice);

    Search m_search;
    Job* m_job;
    QDoubleSpinBox* m_target;
    QComboBox* m_raise;
    QLabel* m_summary;
    QPlainTextEdit* m_options;
    /// Enabled while there is a suggestion.
    QWidget* m_actions;
    std::string m_whatIf;
};

} // namespace layerscope
