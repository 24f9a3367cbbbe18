#pragma once

#include "views/tensor/heat_image.h"

#include <QAbstractTableModel>

#include <memory>

namespace layerscope {

/// One plane of a tensor as rows and columns. Only the cells on screen are ever formatted.
class ValueTable : public QAbstractTableModel {
public:
    struct Source {
        std::shared_ptr<const TensorSummary> summary;
        CellGrid grid;
        ValueSide side = ValueSide::Own;
        NumberView view = NumberView::Real;
        /// The grid is one axis, wrapped: a row is then headed by the index of its first cell.
        bool wraps = false;

        bool operator==(const Source&) const = default;
    };

    using QAbstractTableModel::QAbstractTableModel;

    void setSource(Source source);
    std::int64_t elementAt(const QModelIndex& index) const;
    QModelIndex indexOf(std::int64_t element) const;

    int rowCount(const QModelIndex& parent = {}) const override;
    int columnCount(const QModelIndex& parent = {}) const override;
    QVariant data(const QModelIndex& index, int role) const override;
    QVariant headerData(int section, Qt::Orientation orientation, int role) const override;

private:
    Source m_source;
};

} // namespace layerscope
