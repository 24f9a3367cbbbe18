#pragma once

#include "engine/explain/explanation.h"

#include <QWidget>

class QLabel;
class QLineEdit;
class QScrollArea;

namespace layerscope {

class ProductTable;

/// The arithmetic behind one element: each step from the sum to the stored value, and below them the sum's products.
class ExplainPanel : public QWidget {
    Q_OBJECT

public:
    explicit ExplainPanel(QWidget* parent = nullptr);

    void showExplanation(const Graph& graph, Explanation explanation);
    /// Why there is nothing to explain, or what to do next.
    void showHint(const QString& text);
    /// Under the position field, which keeps what was typed.
    void showPositionError(const QString& text);

    const std::optional<Explanation>& explanation() const { return m_explanation; }

signals:
    void positionEntered(const QString& text);
    /// The user wants to follow a product back to its input.
    void inputPicked(layerscope::TensorId tensor, std::int64_t element);
    void shown();

protected:
    void showEvent(QShowEvent* event) override;

private:
    QWidget* buildHeading();
    QWidget* buildProducts();
    void setVerdict(const QString& text, bool isProblem);
    void followInput(const QModelIndex& index);

    std::optional<Explanation> m_explanation;
    QLabel* m_hint;
    QWidget* m_content;
    QLabel* m_title;
    QLabel* m_origin;
    QLineEdit* m_position;
    QLabel* m_stored;
    QLabel* m_verdict;
    QLabel* m_problem;
    QScrollArea* m_steps;
    ProductTable* m_table;
    QWidget* m_products;
};

} // namespace layerscope
