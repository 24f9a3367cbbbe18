#pragma once

#include "engine/report/tensor_subject.h"
#include "model/base/error.h"
#include "model/files/raw_dump.h"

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
    /// A tensor that the dump may be of.
    struct Expected {
        /// Said if it is used.
        std::string origin;
        BufferLayout layout;
    };

    /// Starts from the expected tensor if some layout of it fills the file, and else from what the values suggest.
    explicit RawDumpDialog(const Path& path, const std::optional<Expected>& expected = {}, QWidget* parent = nullptr);

private:
    struct Preview {
        std::shared_ptr<const std::string> bytes;
        TensorSubjectPtr subject;
        /// Why there is no subject.
        std::string problem;
        std::vector<std::string> notes;
        std::vector<BufferLayout> offers;
    };

    struct Guess {
        BufferLayout layout;
        std::string origin;
    };

    QWidget* buildForm();
    static Guess guessFor(std::string_view bytes, const std::optional<Expected>& expected);
    void startGuess(const std::optional<Expected>& expected);
    void fillForm(const BufferLayout& layout);
    void previewOtherTensor();
    void previewEdit();
    BufferLayout chosenLayout() const;
    void startPreview();
    void showPreview(Preview preview);
    static Preview decode(Preview preview, const Path& path, const BufferLayout& layout, const std::stop_token& stop);

    Path m_path;
    Preview m_preview;
    /// The user has not touched the layout since.
    bool m_isGuessed = false;
    Job* m_job;
    QComboBox* m_type;
    QLineEdit* m_shape;
    QComboBox* m_shapeOrder;
    LayoutEditor* m_editor;
    QLabel* m_origin;
    QLabel* m_status;
    QLabel* m_offersTitle;
    QListWidget* m_offers;
    InspectorPanel* m_panel;
};

} // namespace layerscope
