#include "views/tensor/layout_editor.h"

#include "views/common/qt_text.h"

#include <QCheckBox>
#include <QComboBox>
#include <QGridLayout>
#include <QLabel>
#include <QSpinBox>

namespace layerscope {
namespace {

constexpr int largestNumber = std::numeric_limits<int>::max();

int narrowed(std::int64_t number)
{
    return static_cast<int>(std::min<std::int64_t>(number, largestNumber));
}

} // namespace

LayoutEditor::LayoutEditor(QWidget* parent) : QWidget(parent), m_grid(new QGridLayout(this))
{
    m_grid->setContentsMargins({});
    m_grid->setVerticalSpacing(3);
    auto* order = new QComboBox;
    order->setAccessibleName("Buffer order");
    order->addItems({"Planar (NCHW)", "Interleaved (NHWC)"});
    connect(order, &QComboBox::currentIndexChanged, this, [this](int index) {
        change([&] {
            m_layout.order = static_cast<AxisOrder>(index);
            m_layout.linePitch = m_layout.channelPitch = m_layout.batchPitch = std::nullopt;
            m_layout.dimPitches.clear();
        });
    });
    auto* shared = new QCheckBox("Rows share a border");
    shared->setToolTip("As in TIDL: a row's right border is the next row's left one");
    connect(shared, &QCheckBox::toggled, this, [this](bool on) { change([&] { m_layout.border.shared = on; }); });
    m_fillers.emplace_back([=, this] {
        order->setCurrentIndex(static_cast<int>(m_layout.order));
        shared->setChecked(m_layout.border.shared);
    });
    m_grid->addWidget(order, 0, 0, 1, 2);
    m_grid->addWidget(shared, 0, 2, 1, 2);

    addNumber("Pad left", "The border before each row", 0, [](BufferLayout& l) -> auto& { return l.border.left; });
    addNumber("Pad right", "The border after each row", 0, [](BufferLayout& l) -> auto& { return l.border.right; });
    addNumber("Pad top", "Rows of border above", 0, [](BufferLayout& l) -> auto& { return l.border.top; });
    addNumber("Pad bottom", "Rows of border below", 0, [](BufferLayout& l) -> auto& { return l.border.bottom; });
    addPitch("Line pitch", "Elements from one row to the next", &BufferLayout::linePitch);
    addNumber("Align to bytes", "Rounds a tight line pitch up", 1,
              [](BufferLayout& l) -> auto& { return l.alignment; });
    addPitch("Channel pitch", "Elements from one channel's plane to the next", &BufferLayout::channelPitch);
    addNumber("Spare channels", "Unused channels after the last", 0,
              [](BufferLayout& l) -> auto& { return l.channelPadding; });
    addNumber("Stitch across", "Images side by side", 1, [](BufferLayout& l) -> auto& { return l.stitching.across; });
    addNumber("Stitch down", "Images one above another", 1, [](BufferLayout& l) -> auto& { return l.stitching.down; });
    addNumber("Gap across", "Between stitched images", 0,
              [](BufferLayout& l) -> auto& { return l.stitching.gapWidth; });
    addNumber("Gap down", "Between stitched images", 0, [](BufferLayout& l) -> auto& { return l.stitching.gapHeight; });
    addNumber("Channel block", "Channels that lie together in each pixel: 4 for NC4HW4", 1,
              [](BufferLayout& l) -> auto& { return l.channelBlock; });
    addPitch("Batch pitch", "Elements from one image to the next", &BufferLayout::batchPitch);
    m_grid->setColumnStretch(1, 1);
    m_grid->setColumnStretch(3, 1);
}

void LayoutEditor::setBufferLayout(const BufferLayout& layout)
{
    m_layout = layout;
    m_isFilling = true;
    for (const auto& fill : m_fillers)
        fill();
    m_isFilling = false;
}

void LayoutEditor::change(const std::function<void()>& edit)
{
    if (m_isFilling)
        return;
    edit();
    setBufferLayout(m_layout);
    emit edited();
}

QSpinBox* LayoutEditor::addSpin(const QString& name, const QString& help, int least)
{
    auto* spin = new QSpinBox;
    spin->setRange(least, largestNumber);
    spin->setAccessibleName(name);
    spin->setToolTip(help);
    spin->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Fixed);
    spin->setMinimumWidth(70);
    const int row = 1 + m_fields / 2;
    const int column = 2 * (m_fields++ % 2);
    m_grid->addWidget(plainLabel(name, "muted"), row, column);
    m_grid->addWidget(spin, row, column + 1);
    return spin;
}

void LayoutEditor::addNumber(const QString& name, const QString& help, int least, const Number& number)
{
    QSpinBox* spin = addSpin(name, help, least);
    connect(spin, &QSpinBox::valueChanged, this, [=, this](int value) { change([&] { number(m_layout) = value; }); });
    m_fillers.emplace_back([=, this] {
        if (spin->value() != number(m_layout))
            spin->setValue(narrowed(number(m_layout)));
    });
}

void LayoutEditor::addPitch(const QString& name, const QString& help, std::optional<std::int64_t> BufferLayout::* pitch)
{
    QSpinBox* spin = addSpin(name, help + "; 0 for the smallest that fits", 0);
    spin->setSpecialValueText("tight");
    connect(spin, &QSpinBox::valueChanged, this, [=, this](int value) {
        change([&] { m_layout.*pitch = value == 0 ? std::nullopt : std::optional<std::int64_t>(value); });
    });
    m_fillers.emplace_back([=, this] {
        if (spin->value() != (m_layout.*pitch).value_or(0))
            spin->setValue(narrowed((m_layout.*pitch).value_or(0)));
    });
}

} // namespace layerscope
