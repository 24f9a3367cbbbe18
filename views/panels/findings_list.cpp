#include "views/panels/findings_list.h"

#include "engine/precision/what_if.h"
#include "model/graph/layer_names.h"
#include "model/graph/node_numbers.h"
#include "views/common/edged_card.h"
#include "views/common/error_look.h"
#include "views/common/keyboard.h"
#include "views/common/qt_text.h"
#include "views/common/theme.h"

#include <QApplication>
#include <QBoxLayout>
#include <QKeyEvent>
#include <QLabel>
#include <QPushButton>
#include <QTimer>

#include <algorithm>
#include <span>

namespace layerscope {
namespace {

constexpr std::size_t mostCards = 60;
/// A longer list of layers has only their numbers.
constexpr std::size_t mostNamedLayers = 6;
constexpr int cardGap = 6;
/// Of the labels that only the open card shows.
constexpr const char* detailName = "detail";

QPushButton* smallButton(const QString& text, const QString& toolTip)
{
    auto* button = new QPushButton(text);
    button->setStyleSheet("QPushButton { padding: 2px 10px; }");
    button->setToolTip(plainToolTip(toolTip));
    return button;
}

} // namespace

FindingsList::FindingsList(QWidget* parent) : QScrollArea(parent)
{
    setAccessibleName("Findings");
    setWidgetResizable(true);
    setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
    new FocusRing(this);
    connect(qApp, &QApplication::focusChanged, this, [this](const QWidget* before, const QWidget* now) {
        // A button must not move away under the mouse.
        if (before != nullptr && now != nullptr && widget() != nullptr && widget()->isAncestorOf(now) &&
            QApplication::mouseButtons() == Qt::NoButton)
            reveal(*now);
    });
}

/// Scrolls as little as it can. Of a part that is too tall, it shows the top.
void FindingsList::reveal(const QWidget& part)
{
    const int top = part.mapTo(widget(), QPoint()).y();
    ensureVisible(0, top + part.height(), 0, cardGap);
    ensureVisible(0, top, 0, cardGap);
}

void FindingsList::focusInEvent(QFocusEvent* event)
{
    QScrollArea::focusInEvent(event);
    if (event->reason() == Qt::ShortcutFocusReason && m_firstFinding != nullptr) {
        m_firstFinding->setFocus(Qt::ShortcutFocusReason);
        reveal(*m_firstFinding);
    }
}

bool FindingsList::focusNextPrevChild(bool forward)
{
    // A scroll area would centre a tall card, with its title out of sight.
    return QWidget::focusNextPrevChild(forward); // NOLINT(bugprone-parent-virtual-call)
}

/// The finding above or below the one with the focus. Null for other keys, and at either end.
QWidget* FindingsList::cardAfterKey(int key) const
{
    if (m_firstFinding == nullptr || (key != Qt::Key_Up && key != Qt::Key_Down))
        return nullptr;
    QList<QWidget*> cards = widget()->findChildren<QWidget*>(Qt::FindDirectChildrenOnly);
    cards.removeIf([](const QWidget* card) { return card->focusPolicy() == Qt::NoFocus; });
    const auto current = std::ranges::find_if(
        cards, [&](const QWidget* card) { return card->isAncestorOf(QApplication::focusWidget()); });
    return current == cards.end() ? nullptr : cards.value(current - cards.begin() + (key == Qt::Key_Up ? -1 : 1));
}

void FindingsList::keyPressEvent(QKeyEvent* event)
{
    if (hasFocus() && m_firstFinding != nullptr && (event->key() == Qt::Key_Return || event->key() == Qt::Key_Enter)) {
        m_firstFinding->setFocus(Qt::ShortcutFocusReason);
        QApplication::sendEvent(m_firstFinding, event);
    } else if (QWidget* card = cardAfterKey(event->key())) {
        card->setFocus(Qt::TabFocusReason);
        openCard(card);
    } else {
        QScrollArea::keyPressEvent(event);
    }
}

QWidget* FindingsList::trialCard(const QString& text) const
{
    auto* card = new EdgedCard(&Theme::accent);
    card->setAccessibleName(text);
    QPushButton* undo = smallButton("Undo", "Take back the last change");
    connect(undo, &QPushButton::clicked, this, &FindingsList::undoRequested);
    QPushButton* save = smallButton("Save…", "Write the model with these changes to a new file");
    connect(save, &QPushButton::clicked, this, &FindingsList::saveRequested);
    auto* layout = new QHBoxLayout(card);
    layout->setContentsMargins(14, 7, 8, 7);
    layout->addWidget(paragraphLabel(text, ""), 1);
    auto* buttons = new QVBoxLayout;
    buttons->addWidget(undo);
    buttons->addWidget(save);
    buttons->addStretch();
    layout->addLayout(buttons);
    return card;
}

void FindingsList::openCard(QWidget* card)
{
    for (QWidget* detail : card->parentWidget()->findChildren<QWidget*>(detailName))
        detail->setVisible(detail->parentWidget() == card);
    // Once the cards have their new heights.
    QTimer::singleShot(0, card, [this, card] {
        if (isAncestorOf(card))
            reveal(*card);
    });
}

QWidget* FindingsList::otherLayers(const Finding& finding, const ModelPtr& model)
{
    const bool hasNames = model && finding.others.size() <= mostNamedLayers;
    QStringList links;
    // A longer list would push the next finding out of sight. The chart marks them all.
    constexpr std::size_t mostLinks = 16;
    const std::size_t linked = std::min(finding.others.size(), mostLinks);
    for (const NodeId other : std::span(finding.others).first(linked)) {
        const QString text = qs("#" + nodeNumber(other) + (hasNames ? nameSuffix(*model, other) : ""));
        links << "<a href=\"" + QString::number(links.size()) + "\">" + text.toHtmlEscaped() + "</a>";
    }
    QLabel* label = paragraphLabel({}, "muted");
    label->setTextFormat(Qt::RichText);
    label->setText("The same cause in " + links.join(", ") +
                   (linked < finding.others.size() ? QString(" and %1 more").arg(finding.others.size() - linked) : ""));
    label->setTextInteractionFlags(Qt::LinksAccessibleByMouse | Qt::LinksAccessibleByKeyboard);
    label->setAccessibleName("Other layers with this cause");
    label->setObjectName(detailName);
    label->setFont(interfaceFont(12));
    connect(label, &QLabel::linkActivated, this, [this, finding](const QString& link) {
        const NodeId other = finding.others.at(link.toInt());
        emit findingPicked({.graph = other.graph, .node = other.node, .view = finding.view});
    });
    return label;
}

QWidget* FindingsList::findingCard(const Finding& finding, const FindingsPage& page)
{
    auto* card = new EdgedCard(blameColour(finding.severity), [this, finding](QWidget* picked) {
        openCard(picked);
        emit findingPicked(finding);
    });
    card->setToolTip(plainToolTip(qs(finding.message)));
    card->setContextMenuPolicy(Qt::CustomContextMenu);
    connect(card, &QWidget::customContextMenuRequested, this, [this, card, finding](const QPoint& position) {
        emit menuRequested(finding, card->mapToGlobal(position));
    });
    const std::string severity(nameOf(finding.severity));
    card->setAccessibleName(qs(severity + ": " + finding.title));
    card->setAccessibleDescription(qs(finding.message + ' ' + finding.remedy));
    QLabel* title = paragraphLabel(qs(finding.title), "");
    title->setFont(interfaceFont(13, QFont::DemiBold));
    QLabel* tag = plainLabel(qs(severity), finding.severity == Severity::Note ? "muted" : severity.c_str());
    tag->setFont(interfaceFont(11));

    auto* heading = new QHBoxLayout;
    heading->setSpacing(8);
    heading->addWidget(title, 1);
    heading->addWidget(tag);
    if (finding.whatIf) {
        QPushButton* tryIt =
            smallButton("Try it", qs("Try " + wordsFor({finding.whatIf->text()}) + ". The file is not changed."));
        tryIt->setDefault(finding.severity == Severity::Error);
        connect(tryIt, &QPushButton::clicked, this,
                [this, whatIf = finding.whatIf->text()] { emit tryRequested(whatIf); });
        heading->addWidget(tryIt);
    }
    const bool isOfDevice = std::ranges::count(page.reproducible, finding.kind, &Finding::kind) > 0;
    if (isOfDevice && finding.severity == Severity::Error && finding.node >= 0) {
        QPushButton* extract =
            smallButton("Reproducer…", "Cut this layer out as a model of its own, with the device's values");
        extract->setDefault(true);
        connect(extract, &QPushButton::clicked, this, [this, finding] { emit reproducerRequested(finding); });
        heading->addWidget(extract);
    }
    auto* layout = new QVBoxLayout(card);
    layout->setContentsMargins(14, 5, 8, 6);
    layout->setSpacing(2);
    layout->addLayout(heading);
    for (const auto& [text, role] : {std::pair(&finding.message, "muted"), {&finding.remedy, ""}}) {
        if (text->empty())
            continue;
        QLabel* detail = paragraphLabel(qs(*text), role);
        detail->setObjectName(detailName);
        detail->setFont(interfaceFont(12));
        layout->addWidget(detail);
    }
    if (!finding.others.empty())
        layout->addWidget(otherLayers(finding, page.model));
    return card;
}

void FindingsList::setPage(const FindingsPage& page)
{
    m_firstFinding = nullptr;
    auto* content = new QWidget;
    auto* layout = new QVBoxLayout(content);
    layout->setContentsMargins(10, 8, 8, 8);
    layout->setSpacing(cardGap);
    if (!page.trial.isEmpty())
        layout->addWidget(trialCard(page.trial));
    for (const Finding& finding : std::span(page.findings).first(std::min(page.findings.size(), mostCards))) {
        QWidget* card = findingCard(finding, page);
        layout->addWidget(card);
        if (m_firstFinding == nullptr)
            m_firstFinding = card;
        for (QWidget* detail : card->findChildren<QWidget*>(detailName))
            detail->setHidden(&finding != &page.findings.front());
    }
    if (page.findings.size() > mostCards)
        layout->addWidget(
            paragraphLabel(QString("A report lists the other %1.").arg(page.findings.size() - mostCards), "muted"));
    if (page.findings.empty())
        layout->addWidget(emptyHint(page.hint), 1);
    layout->addStretch();
    // The old page may be the one whose button asked for this.
    if (QWidget* old = takeWidget())
        old->deleteLater();
    setWidget(content);
}

} // namespace layerscope
