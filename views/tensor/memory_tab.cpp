#include "model/base/text.h"
#include "model/tensor/packed.h"
#include "views/common/qt_text.h"
#include "views/tensor/heat_image.h"
#include "views/tensor/inspector_tab.h"
#include "views/tensor/layout_editor.h"
#include "views/tensor/memory_view.h"

#include <QBoxLayout>
#include <QComboBox>
#include <QLabel>
#include <QSpinBox>

#include <algorithm>

namespace layerscope {
namespace {

class MemoryTab : public InspectorTab {
public:
    explicit MemoryTab(QWidget* importButton)
    {
        auto* choices = new QHBoxLayout;
        choices->addWidget(m_kind, 1);
        choices->addWidget(importButton);
        m_kind->setAccessibleName("Layout");
        auto* plane = new QHBoxLayout;
        for (const auto& [spin, name] : {std::pair(m_image, "Image"), std::pair(m_channel, "Channel")}) {
            spin->setAccessibleName(name);
            spin->setPrefix(QString(name) + " ");
            plane->addWidget(spin, 1);
            connect(spin, &QSpinBox::valueChanged, this, &MemoryTab::pickPlane);
        }
        m_view->setMinimumHeight(220);
        m_view->setMaximumHeight(380);
        m_bytes->setObjectName("Buffer size");
        m_bytes->setToolTip(
            "A pitch is the distance between two lines or channels, in elements. Overhead is the padding and slack.");

        QBoxLayout* column = scrollingColumn(*this);
        column->addLayout(choices);
        column->addWidget(m_summary);
        column->addWidget(m_bytes);
        column->addLayout(plane);
        column->addWidget(m_view, 1);
        column->addWidget(m_editor);
        column->addStretch();

        connect(m_view, &MemoryView::picked, this, &InspectorTab::elementPicked);
        connect(m_editor, &LayoutEditor::edited, this, [this] { chooseCustom(m_editor->bufferLayout()); });
        connect(m_kind, &QComboBox::activated, this, [this](int index) {
            if (index < std::ssize(m_state.subject->buffers))
                emit bufferChosen(m_state.subject->buffers[index]);
            else
                chooseCustom(m_state.buffer->layout);
        });
    }

    bool canShow(const TensorSubject& subject) const override { return !subject.buffers.empty(); }

    void present(const InspectorState& state) override
    {
        m_state = state;
        if (state.element == noIndex && state.channel)
            m_state.element = firstElementOfChannel(*state.subject->summary, state.channel);
        const DeviceBuffer& buffer = *state.buffer;
        m_kind->clear();
        for (const DeviceBuffer& offered : state.subject->buffers)
            m_kind->addItem(qs(fmt::format("Layout: {}", titleOf(offered.kind))), static_cast<int>(offered.kind));
        if (m_kind->findData(static_cast<int>(LayoutKind::Custom)) < 0)
            m_kind->addItem("Layout: your own…", static_cast<int>(LayoutKind::Custom));
        m_kind->setCurrentIndex(m_kind->findData(static_cast<int>(buffer.kind)));
        m_editor->setVisible(buffer.kind == LayoutKind::Custom &&
                             state.subject->buffers.front().kind != LayoutKind::Custom);
        m_editor->setBufferLayout(buffer.layout);

        const Result<BufferMap> map = attempt([&] { return BufferMap(buffer.layout); });
        m_map = map ? std::optional(*map) : std::nullopt;
        m_view->setBuffer(m_map, m_state.element);
        const bool sharesBorder =
            map && map->linePitch() < (buffer.layout.border.left + map->stitchedWidth() + buffer.layout.border.right) *
                                          map->pixelPitch();
        m_summary->setText(qs(fmt::format("This layout is {}.{}", provenanceOf(buffer.kind),
                                          sharesBorder ? " A row's right border is the next row's left one." : "")));
        m_bytes->setText(qs(map ? sizeText(*map) : map.error().message()));
        setRole(*m_bytes, map ? "" : "error");
        showPlane();
    }

private:
    static std::string sizeText(const BufferMap& map)
    {
        const BufferLayout& layout = map.layout();
        const std::int64_t data = packedSizeOf({layout.type, layout.shape});
        return fmt::format("{} · {}\n{} bytes: {} of data, {} of overhead ({})", nameOf(layout.type), map.summary(),
                           map.byteSize(), bytesText(data), bytesText(map.byteSize() - data),
                           percentText(map.overhead()));
    }

    void chooseCustom(const BufferLayout& layout)
    {
        emit bufferChosen({LayoutKind::Custom, layout, m_state.buffer->quantization});
    }

    ImagePosition position() const
    {
        return m_state.element == noIndex ? ImagePosition() : m_map->positionOf(m_state.element);
    }

    void showPlane()
    {
        const ImageSize size = m_map && m_map->bytesNeeded() > 0 ? m_map->size() : ImageSize();
        const ImagePosition shown = size == ImageSize() ? ImagePosition() : position();
        for (const auto& [spin, count, index] :
             {std::tuple(m_image, size.batch, shown.image), std::tuple(m_channel, size.channels, shown.channel)}) {
            const QSignalBlocker quiet(spin);
            spin->setMaximum(static_cast<int>(std::min<std::int64_t>(count - 1, std::numeric_limits<int>::max())));
            spin->setSuffix(QString(" of %1").arg(count));
            spin->setValue(static_cast<int>(index));
            spin->setVisible(count > 1);
        }
    }

    void pickPlane()
    {
        emit elementPicked(m_map->elementOf({m_image->value(), m_channel->value(), position().y, position().x}));
    }

    InspectorState m_state;
    std::optional<BufferMap> m_map;
    QComboBox* m_kind = new QComboBox;
    QLabel* m_summary = captionLabel();
    QLabel* m_bytes = captionLabel("");
    QSpinBox* m_image = new QSpinBox;
    QSpinBox* m_channel = new QSpinBox;
    MemoryView* m_view = new MemoryView;
    LayoutEditor* m_editor = new LayoutEditor;
};

} // namespace

InspectorTab* makeMemoryTab(QWidget* importButton)
{
    return new MemoryTab(importButton);
}

} // namespace layerscope
