#pragma once

#include <QDialog>

#include <vector>

class QCheckBox;
class QComboBox;
class QLabel;
class QLineEdit;
class QPushButton;

namespace layerscope {

struct NodeChoice {
    QString label;
    /// "3-8,12", or empty for nodes that are found when the reproducer is made.
    QString nodes;
};

/// Asks which nodes to extract, whether to scramble them, and where to.
class ReproducerDialog : public QDialog {
    Q_OBJECT

public:
    /// It starts on the choice labelled `chosen`, or else the first.
    ReproducerDialog(const std::vector<NodeChoice>& choices, const QString& chosen, std::size_t nodeCount,
                     const QString& folder, QWidget* parent = nullptr);

    QString nodes() const;
    bool scrambles() const;
    bool writesArray() const;
    QString folder() const;

private:
    QLayout* buildFolderRow(const QString& folder);
    void showChoice();
    void check();

    std::size_t m_nodeCount;
    QComboBox* m_choice;
    QLineEdit* m_nodes;
    QLineEdit* m_folder;
    QCheckBox* m_scramble;
    QCheckBox* m_array;
    QLabel* m_summary;
    QPushButton* m_write = nullptr;
};

} // namespace layerscope
