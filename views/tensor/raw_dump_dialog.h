#pragma once

#include "model/base/error.h"
#include "model/trace/raw_dump.h"
#include "views/tensor/tensor_subject.h"

#include <QDialog>

class QComboBox;
class QLabel;
class QLineEdit;
class QListWidget;

namespace layerscope {

class InspectorPanel;
class Job;
class LayoutEditor;

/// A file without a header: its type, shape and layout on the left, and the tensor that they make of it on the right.
class RawDumpDialog : public QDialog {
    Q_OBJECT

public:
    /// Starts from `expected`, which the dump may be of; without it, from a flat array of bytes.
    RawDumpDialog(const Path& path, const std::optional<TensorSpec>& expected, AxisOrder order,
                  QWidget* parent = nullptr);

private:
    struct Preview {
        std::shared_ptr<const std::string> bytes;
        TensorSubjectPtr subject;
        /// Why there is no subject.
        std::string problem;
        std::vector<std::string> notes;
        std::vector<BufferLayout> offers;
    };

    QWidget* buildForm();
    BufferLayout chosenLayout() const;
    void startPreview();
    void showPreview(Preview preview);
    static Preview decode(Preview preview, const Path& path, const BufferLayout& layout, const std::stop_token& stop);

    Path m_path;
    Preview m_preview;
    Job* m_job;
    QComboBox* m_type;
    QLineEdit* m_shape;
    QComboBox* m_shapeOrder;
    LayoutEditor* m_editor;
    QLabel* m_status;
    QLabel* m_offersTitle;
    QListWidget* m_offers;
    InspectorPanel* m_panel;
};

} // namespace layerscope
