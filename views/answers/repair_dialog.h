#pragma once

#include "engine/repair/repair.h"
#include "model/base/progress.h"

#include <QDialog>

#include <functional>
#include <optional>

class QCheckBox;
class QComboBox;
class QDoubleSpinBox;
class QFormLayout;
class QLabel;
class QLineEdit;
class QProgressBar;
class QPushButton;
class QScrollArea;

namespace layerscope {

class Job;

struct RepairChoices {
    /// Empty for the inputs that are open.
    Path inputFolder;
    bool keepsPerTensor = false;
    bool keepsIoScales = false;
    /// As `--raise-to` spells it; empty to stay in 8 bits.
    std::string raiseTo;
    std::optional<double> lossPoints;
    Path output;
};

/// What the dialog starts from, and how it asks for things.
struct RepairSetup {
    /// The inputs that are open: their name, and how many real ones there are.
    QString inputsName;
    std::size_t inputCount = 0;
    /// Where a single input lies; empty if there is no such folder to offer.
    Path folderOfInput;
    Path output;
    /// Then a repair may change what the codes of an input or output mean.
    bool hasIntegerEnds = false;
    /// Then there is nothing to choose, and the writing starts at once.
    bool isOnlyTried = false;

    /// These give nothing if the user cancels.
    std::function<std::optional<Path>()> askFolder;
    std::function<std::optional<Path>()> askOutput;
    /// Called on a worker.
    std::function<Repair(const RepairChoices&, const Progress&)> write;
};

/// Asks how to repair the model and where to save it, does so, and tells what came of it.
class RepairDialog : public QDialog {
    Q_OBJECT

public:
    RepairDialog(RepairSetup setup, QWidget* parent);

    /// While the work runs, it only cancels that.
    void reject() override;

signals:
    void openRequested(const layerscope::Repair& repair);

private:
    QWidget* buildChoices();
    void addInputRows(QFormLayout& form);
    QLayout* buildButtons();
    void useFolder(const Path& folder);
    void preferRepairing();
    bool settleOutput();
    void start();
    void showState(const QString& status, const char* role);
    void showRepair(const Repair& repair);

    RepairSetup m_setup;
    Job* m_job;
    Path m_inputFolder;
    /// Where the last repair was saved.
    std::optional<Path> m_written;
    std::optional<Repair> m_repair;

    QWidget* m_choices = nullptr;
    QLabel* m_inputs;
    QWidget* m_fewInputs;
    QCheckBox* m_perTensor;
    QCheckBox* m_ioScales;
    QComboBox* m_raise;
    QDoubleSpinBox* m_loss;
    QLineEdit* m_output;
    QLabel* m_status;
    QProgressBar* m_progress;
    QScrollArea* m_result;
    QPushButton* m_start = nullptr;
    QPushButton* m_open = nullptr;
    QPushButton* m_close = nullptr;
};

} // namespace layerscope
