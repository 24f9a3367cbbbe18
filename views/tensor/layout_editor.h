#pragma once

#include "model/tensor/buffer_layout.h"

#include <QWidget>

#include <functional>
#include <vector>

class QGridLayout;
class QSpinBox;

namespace layerscope {

/// A form for everything in a layout but its type and shape. What it gives has not been checked.
class LayoutEditor : public QWidget {
    Q_OBJECT

public:
    explicit LayoutEditor(QWidget* parent = nullptr);

    /// Emits nothing.
    void setBufferLayout(const BufferLayout& layout);
    const BufferLayout& bufferLayout() const { return m_layout; }

signals:
    void edited();

private:
    using Number = std::function<std::int64_t&(BufferLayout&)>;

    QSpinBox* addSpin(const QString& name, const QString& help, int least);
    void addNumber(const QString& name, const QString& help, int least, const Number& number);
    void addPitch(const QString& name, const QString& help, std::optional<std::int64_t> BufferLayout::* pitch);
    void change(const std::function<void()>& edit);

    BufferLayout m_layout;
    QGridLayout* m_grid;
    int m_fields = 0;
    bool m_isFilling = false;
    /// Each shows one part of the layout in its widget.
    std::vector<std::function<void()>> m_fillers;
};

} // namespace layerscope
