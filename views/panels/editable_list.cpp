#include "views/panels/editable_list.h"

#include "views/common/qt_text.h"

#include <QBoxLayout>
#include <QCompleter>
#include <QHeaderView>
#include <QLabel>
#include <QLineEdit>
#include <QShortcut>
#include <QToolButton>
#include <QTreeWidget>

namespace layerscope {

EditableList::EditableList(const QStringList& columns, const QString& placeholder, const QString& hint, QWidget* parent)
    : QWidget(parent), m_field(new QLineEdit), m_rows(new QTreeWidget), m_hint(emptyHint(hint))
{
    m_field->setPlaceholderText(placeholder);
    m_field->setAccessibleName(placeholder);
    setFocusProxy(m_field);
    m_rows->setHeaderLabels(columns);
    m_rows->setHeaderHidden(columns.size() == 1);
    m_rows->setRootIsDecorated(false);
    m_rows->setStyleSheet("QTreeView::item { padding: 4px 2px; }");
    m_rows->header()->setSectionResizeMode(QHeaderView::ResizeToContents);
    m_rows->header()->setSectionResizeMode(0, QHeaderView::Stretch);
    m_rows->header()->setStretchLastSection(false);
    m_rows->setAccessibleName(columns.front());
    m_rows->hide();
    auto* remove = new QToolButton;
    remove->setText("Remove");
    remove->setEnabled(false);

    auto* top = new QHBoxLayout;
    top->addWidget(m_field);
    top->addWidget(remove);
    auto* stack = new QVBoxLayout(this);
    stack->setContentsMargins(10, 8, 10, 4);
    stack->addLayout(top);
    stack->addWidget(m_rows, 1);
    stack->addWidget(m_hint, 1);

    connect(m_field, &QLineEdit::returnPressed, this, [this] {
        if (!m_field->text().trimmed().isEmpty())
            emit added(m_field->text().trimmed());
    });
    connect(remove, &QToolButton::clicked, this, [this] { emit removed(m_rows->currentIndex().row()); });
    new QShortcut(QKeySequence::Delete, m_rows, remove, &QToolButton::click, Qt::WidgetShortcut);
    connect(m_rows, &QTreeWidget::currentItemChanged, remove,
            [remove](const QTreeWidgetItem* item) { remove->setEnabled(item != nullptr); });
    for (const auto signal : {&QTreeWidget::clicked, &QTreeWidget::activated})
        connect(m_rows, signal, this, [this](const QModelIndex& index) { emit picked(index.row()); });
}

void EditableList::setRows(const QList<QStringList>& rows)
{
    const int current = m_rows->currentIndex().row();
    m_rows->setCurrentItem(nullptr);
    m_rows->clear();
    for (const QStringList& row : rows)
        (new QTreeWidgetItem(m_rows, row))->setToolTip(0, plainToolTip(row.front()));
    m_rows->setCurrentItem(m_rows->topLevelItem(current));
    m_rows->setVisible(!rows.isEmpty());
    m_hint->setVisible(rows.isEmpty());
}

void EditableList::setSuggestions(const QStringList& suggestions)
{
    auto* completer = new QCompleter(suggestions, m_field);
    completer->setCaseSensitivity(Qt::CaseInsensitive);
    completer->setFilterMode(Qt::MatchContains);
    m_field->setCompleter(completer);
}

void EditableList::clearField()
{
    m_field->clear();
}

} // namespace layerscope
