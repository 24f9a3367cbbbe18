#pragma once

#include <QFrame>

#include <functional>

class QLabel;
class QPushButton;

namespace layerscope {

/// A message above the canvas that does not interrupt. A new one replaces the last.
class Banner : public QFrame {
    Q_OBJECT

public:
    explicit Banner(QWidget* parent = nullptr);

    void showError(const QString& text);
    void showNotice(const QString& text, const QString& button = {}, std::function<void()> act = {});
    /// For when the user has moved on from what went wrong. A notice stays.
    void hideError();
    QString text() const;

protected:
    void paintEvent(QPaintEvent* event) override;

private:
    QLabel* m_text;
    QPushButton* m_button;
    std::function<void()> m_act;
    bool m_isError = false;
};

} // namespace layerscope
