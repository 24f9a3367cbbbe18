#pragma once

#include <QStringList>
#include <QWidget>

class QLabel;
class QLineEdit;
class QTreeWidget;

namespace layerscope {

/// Rows of plain text under a field that adds one; the Delete key or a button removes one.
class EditableList : public QWidget {
    Q_OBJECT

public:
    /// With a single column there is no header. `hint` shows while there are no rows.
    EditableList(const QStringList& columns, const QString& placeholder, const QString& hint,
                 QWidget* parent = nullptr);

    void setRows(const QList<QStringList>& rows);
    void setSuggestions(const QStringList& suggestions);
    void clearField();

signals:
    void added(const QString& text);
    void removed(int row);
    void picked(int row);

private:
    QLineEdit* m_field;
    QTreeWidget* m_rows;
    QLabel* m_hint;
};

} // namespace layerscope
