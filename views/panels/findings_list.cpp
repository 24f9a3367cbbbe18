#include "views/panels/findings_list.h"

#include "views/common/qt_text.h"
#include "views/common/theme.h"

#include <QBoxLayout>
#include <QKeyEvent>
#include <QLabel>
#include <QPainter>
#include <QPainterPath>
#include <QPushButton>

#include <span>

namespace layerscope {
namespace {

constexpr std::size_t mostCards = 60;

/// A rounded card with a coloured edge.
class FindingCard : public QWidget {
public:
    FindingCard(QColor Theme::* edge, std::function<void()> pick) : m_edge(edge), m_pick(std::move(pick))
    {
        if (!m_pick)
            return;
        setFocusPolicy(Qt::StrongFocus);
        setCursor(Qt::PointingHandCursor);
        setAttribute(Qt::WA_Hover);
    }

protected:
    void paintEvent(QPaintEvent* /*event*/) override
    {
        QPainter painter(this);
        painter.setRenderHint(QPainter::Antialiasing);
        QPainterPath outline;
        outline.addRoundedRect(QRectF(rect()).adjusted(0.5, 0.5, -0.5, -0.5), 6, 6);
        painter.fillPath(outline, m_pick && underMouse() ? blend(theme().card, theme().text, 0.05) : theme().card);
        painter.strokePath(outline, QPen(hasFocus() ? theme().accent : blend(theme().card, theme().border, 0.6)));
        painter.setClipRect(0, 0, 4, height());
        painter.fillPath(outline, theme().*m_edge);
    }

    void mousePressEvent(QMouseEvent* event) override
    {
        if (m_pick && event->button() == Qt::LeftButton)
            m_pick();
    }

    void keyPressEvent(QKeyEvent* event) override
    {
        if (m_pick &&
            (event->key() == Qt::Key_Return || event->key() == Qt::Key_Enter || event->key() == Qt::Key_Space))
            m_pick();
        else
            QWidget::keyPressEvent(event);
    }

private:
    QColor Theme::* m_edge;
    std::function<void()> m_pick;
};

QLabel* paragraph(const QString& text, const char* role)
{
    QLabel* label = plainLabel(text, role);
    label->setWordWrap(true);
    // A long name without spaces must not widen the panel.
    label->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Preferred);
    QSizePolicy policy = label->sizePolicy();
    policy.setHeightForWidth(true);
    label->setSizePolicy(policy);
    return label;
}

QPushButton* smallButton(const QString& text, const QString& toolTip)
{
    auto* button = new QPushButton(text);
    button->setStyleSheet("QPushButton { padding: 2px 10px; }");
    button->setToolTip(plainToolTip(toolTip));
    return button;
}

QColor Theme::* edgeFor(Severity severity)
{
    if (severity == Severity::Error)
        return &Theme::error;
    return severity == Severity::Warning ? &Theme::warning : &Theme::neutral;
}

} // namespace

FindingsList::FindingsList(QWidget* parent) : QScrollArea(parent)
{
    setAccessibleName("Findings");
    setWidgetResizable(true);
    setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
}

QWidget* FindingsList::trialCard(const QString& text) const
{
    auto* card = new FindingCard(&Theme::accent, {});
    card->setAccessibleName(text);
    QPushButton* undo = smallButton("Undo", "Take back the last change");
    connect(undo, &QPushButton::clicked, this, &FindingsList::undoRequested);
    auto* layout = new QHBoxLayout(card);
    layout->setContentsMargins(14, 7, 8, 7);
    layout->addWidget(paragraph(text, ""), 1);
    layout->addWidget(undo, 0, Qt::AlignTop);
    return card;
}

QWidget* FindingsList::findingCard(const Finding& finding)
{
    auto* card = new FindingCard(edgeFor(finding.severity), [this, finding] { emit findingPicked(finding); });
    card->setContextMenuPolicy(Qt::CustomContextMenu);
    connect(card, &QWidget::customContextMenuRequested, this, [this, card, finding](const QPoint& position) {
        emit menuRequested(finding, card->mapToGlobal(position));
    });
    const std::string severity(nameOf(finding.severity));
    card->setAccessibleName(qs(severity + ": " + finding.title));
    card->setAccessibleDescription(qs(finding.message + ' ' + finding.remedy));
    QLabel* title = paragraph(qs(finding.title), "");
    title->setFont(interfaceFont(13, QFont::DemiBold));
    QLabel* tag = plainLabel(qs(severity), finding.severity == Severity::Note ? "muted" : severity.c_str());
    tag->setFont(interfaceFont(11));

    auto* heading = new QHBoxLayout;
    heading->setSpacing(8);
    heading->addWidget(title, 1);
    heading->addWidget(tag);
    if (!finding.whatIf.empty()) {
        QPushButton* tryIt =
            smallButton("Try it", qs("Run the model with " + finding.whatIf + ". The file is not changed."));
        tryIt->setDefault(finding.severity == Severity::Error);
        connect(tryIt, &QPushButton::clicked, this, [this, whatIf = finding.whatIf] { emit tryRequested(whatIf); });
        heading->addWidget(tryIt);
    }
    auto* layout = new QVBoxLayout(card);
    layout->setContentsMargins(14, 7, 8, 8);
    layout->setSpacing(2);
    layout->addLayout(heading);
    layout->addWidget(paragraph(qs(finding.message), "muted"));
    if (!finding.remedy.empty())
        layout->addWidget(paragraph(qs(finding.remedy), ""));
    return card;
}

void FindingsList::setPage(const FindingsPage& page)
{
    auto* content = new QWidget;
    auto* layout = new QVBoxLayout(content);
    layout->setContentsMargins(10, 8, 8, 8);
    layout->setSpacing(7);
    if (!page.trial.isEmpty())
        layout->addWidget(trialCard(page.trial));
    for (const Finding& finding : std::span(page.findings).first(std::min(page.findings.size(), mostCards)))
        layout->addWidget(findingCard(finding));
    if (page.findings.size() > mostCards)
        layout->addWidget(
            paragraph(QString("A report lists the other %1.").arg(page.findings.size() - mostCards), "muted"));
    if (page.findings.empty())
        layout->addWidget(emptyHint(page.hint), 1);
    for (const std::string& note : page.notes) {
        QLabel* label = paragraph(qs(note), "muted");
        label->setFont(interfaceFont(12));
        layout->addWidget(label);
    }
    layout->addStretch();
    // The old page may be the one whose button asked for this.
    if (QWidget* old = takeWidget())
        old->deleteLater();
    setWidget(content);
}

} // namespace layerscope
