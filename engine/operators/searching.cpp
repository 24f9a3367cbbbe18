#include "engine/operators/families.h"
#include "engine/operators/moving.h"
#include "model/tensor/convert.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>

namespace layerscope {
namespace {

/// Integers in the order of the elements, so that one sort serves every type. NaN is the largest, and −0 equals 0.
Shape orderKeys(const Tensor& tensor)
{
    constexpr std::int64_t highest = std::numeric_limits<std::int64_t>::max();
    if (!isFloat(tensor.type())) {
        Shape keys = toIntegers(tensor);
        for (std::int64_t& key : keys)
            key ^= tensor.type() == ElementType::UInt64 ? ~highest : 0;
        return keys;
    }
    Shape keys;
    for (const double value : toDoubles(tensor)) {
        const auto magnitude = std::bit_cast<std::int64_t>(std::abs(value));
        keys.push_back(std::isnan(value) ? highest : value < 0 ? -magnitude : magnitude);
    }
    return keys;
}

/// Of equal elements, the earlier comes first.
Kernel prepareTopK(const NodeView& node)
{
    const TensorSpec& input = node.input(0);
    const std::size_t axis = unsignedAxis(input.rank(), node.attributes().integer("axis", -1));
    const std::int64_t size = input.shape[axis];
    const std::int64_t k = node.hasInput(1) ? node.integer(1) : node.attributes().integer("k");
    require(k >= 0 && k <= size, "k is {}, expected 0 to {}", k, size);
    Shape shape = input.shape;
    shape[axis] = k;
    const ElementType indexType = node.isTfLite() ? node.declaredOutput(1).type : ElementType::Int64;
    auto run = [=, largest = node.attributes().flag("largest", true)](Frame& frame) {
        const Shape keys = orderKeys(frame.input(0));
        const std::int64_t inner = elementsAfter(shape, axis);
        Shape indices(elementCount(shape));
        Shape elements(indices.size());
        for (std::int64_t line = 0; line * k < std::ssize(indices); ++line) {
            const std::int64_t start = line / inner * size * inner + line % inner;
            Shape order = countingUpTo(size);
            std::ranges::partial_sort(order, order.begin() + k, {}, [&](std::int64_t index) {
                return std::pair(largest ? ~keys[start + index * inner] : keys[start + index * inner], index);
            });
            for (std::int64_t place = 0; place < k; ++place) {
                const std::int64_t at = (line / inner * k + place) * inner + line % inner;
                indices[at] = order[place];
                elements[at] = start + order[place] * inner;
            }
        }
        frame.setOutput(0, takeAlong(frame.input(0).reshaped({std::ssize(keys)}), 0, elements));
        frame.setOutput(1, convert(Tensor::of(shape, indices), indexType));
    };
    return {{{input.type, shape}, {indexType, shape}}, run};
}

Tensor listOf(const Shape& numbers)
{
    return Tensor::of({std::ssize(numbers)}, numbers);
}

/// With an axis, whole slices are compared.
Kernel prepareUnique(const NodeView& node)
{
    Tensor input = node.value(0);
    if (!node.attributes().has("axis"))
        input = input.reshaped({input.count()});
    const std::size_t axis = unsignedAxis(input.rank(), node.attributes().integer("axis"));
    const std::int64_t size = input.shape()[axis];
    requireSomethingToRead(input.shape(), {size});
    const Shape keys = orderKeys(
        transposed(input.reshaped({elementsBetween(input.shape(), 0, axis), size, elementsAfter(input.shape(), axis)}),
                   {1, 0, 2}));
    std::map<Shape, Shape> placesOfSlice;
    for (std::int64_t place = 0; place < size; ++place) {
        const std::size_t width = keys.size() / size;
        placesOfSlice[axesBetween(keys, place * width, (place + 1) * width)].push_back(place);
    }
    std::vector<Shape> groups;
    for (auto& [slice, places] : placesOfSlice)
        groups.push_back(std::move(places));
    if (node.isTfLite() || !node.attributes().flag("sorted", true))
        std::ranges::sort(groups);

    Shape firsts;
    Shape counts;
    Shape groupOfPlace(size);
    for (const Shape& places : groups) {
        for (const std::int64_t place : places)
            groupOfPlace[place] = std::ssize(firsts);
        firsts.push_back(places.front());
        counts.push_back(std::ssize(places));
    }
    const Tensor values = takeAlong(input, axis, firsts);
    if (node.isTfLite())
        return giving({values, convert(listOf(groupOfPlace), node.declaredOutput(1).type)});
    return giving({values, listOf(firsts), listOf(groupOfPlace), listOf(counts)});
}

Shape nonZeroElements(const Tensor& tensor)
{
    const Tensor flags = convert(tensor, ElementType::Bool);
    Shape elements;
    std::int64_t element = 0;
    for (const std::uint8_t flag : flags.values<std::uint8_t>()) {
        if (flag != 0)
            elements.push_back(element);
        ++element;
    }
    return elements;
}

/// TFLite gives a row of coordinates for each element, and ONNX a column.
Kernel prepareNonZero(const NodeView& node)
{
    const Shape& shape = node.input(0).shape;
    const Shape strides = denseStrides(shape);
    const Shape elements = nonZeroElements(node.value(0));
    Shape coordinates;
    for (const std::int64_t element : elements) {
        for (std::size_t axis = 0; axis < shape.size(); ++axis)
            coordinates.push_back(element / strides[axis] % shape[axis]);
    }
    const Tensor rows = Tensor::of({std::ssize(elements), std::ssize(shape)}, coordinates);
    return giving({node.isTfLite() ? rows : transposed(rows, {1, 0})});
}

Kernel prepareCompress(const NodeView& node)
{
    const Shape input = node.attributes().has("axis") ? node.input(0).shape : Shape{elementCount(node.input(0).shape)};
    const std::size_t axis = unsignedAxis(input.size(), node.attributes().integer("axis"));
    requireRank(node.input(1), 1, "the condition");
    Shape kept = nonZeroElements(node.value(1));
    std::erase_if(kept, [&](std::int64_t index) { return index >= input[axis]; });
    Shape shape = input;
    shape[axis] = std::ssize(kept);
    return producing({node.input(0).type, shape},
                     [=](Frame& frame) { frame.setOutput(0, takeAlong(frame.input(0).reshaped(input), axis, kept)); });
}

/// Counts the n-grams of integer sequences.
class NgramCounter {
public:
    explicit NgramCounter(const Attributes& options)
        : m_shortest(options.integer("min_gram_length")), m_skips(options.integer("max_skip_count"))
    {
        const Shape pool = options.integers("pool_int64s");
        const Shape starts = joinedShapes(options.integers("ngram_counts"), {std::ssize(pool)});
        const Shape columns = options.integers("ngram_indexes");
        require(m_shortest > 0 && m_skips >= 0,
                "min_gram_length is {} and max_skip_count {}, expected at least 1 and 0", m_shortest, m_skips);
        require(std::ranges::is_sorted(starts) && starts.front() >= 0, "ngram_counts does not rise within the pool");
        m_longest = std::min(options.integer("max_gram_length"), std::ssize(starts) - 1);
        auto column = columns.begin();
        for (std::int64_t length = 1; length < std::ssize(starts); ++length) {
            for (std::int64_t at = starts[length - 1]; at + length <= starts[length]; at += length) {
                require(column != columns.end() && *column >= 0, "ngram_indexes lacks a place for an n-gram");
                m_width = std::max(m_width, checkedSum(*column, 1));
                m_columns[axesBetween(pool, at, at + length)] = *column++;
            }
        }
    }

    std::int64_t width() const { return m_width; }

    void count(std::span<const std::int64_t> sequence, std::span<float> counts) const
    {
        for (std::int64_t skip = 0; skip <= std::min(m_skips, std::ssize(sequence)); ++skip) {
            for (std::size_t start = 0; start < sequence.size(); ++start) {
                Shape gram;
                for (std::size_t at = start; at < sequence.size() && std::ssize(gram) < m_longest; at += skip + 1) {
                    gram.push_back(sequence[at]);
                    const auto found = m_columns.find(gram);
                    if (found != m_columns.end() && std::ssize(gram) >= m_shortest && (gram.size() > 1 || skip == 0))
                        ++counts[found->second];
                }
            }
        }
    }

private:
    std::int64_t m_shortest;
    std::int64_t m_skips;
    std::int64_t m_longest = 0;
    std::int64_t m_width = 0;
    std::map<Shape, std::int64_t> m_columns;
};

Kernel prepareTfIdf(const NodeView& node)
{
    requireIndexType(node.input(0), "the input");
    requireLeastRank(node.input(0), 1, "the input");
    const NgramCounter counter(node.attributes());
    Shape shape = node.input(0).shape;
    const std::int64_t length = std::exchange(shape.back(), counter.width());
    const std::size_t mode = choiceOf(node, "mode", {"TF", "IDF", "TFIDF"});
    const std::vector<double> weights = mode == 0 ? std::vector<double>() : node.attributes().numbers("weights");
    if (!weights.empty())
        requireLength(weights.size(), counter.width(), "the weights");
    return producing({ElementType::Float32, shape}, [=](Frame& frame) {
        const Shape sequences = toIntegers(frame.input(0));
        const std::span<float> counts = frame.out<float>();
        const std::int64_t width = counter.width();
        std::ranges::fill(counts, 0);
        for (std::int64_t row = 0; row * width < std::ssize(counts); ++row)
            counter.count(std::span(sequences).subspan(row * length, length), counts.subspan(row * width, width));
        for (std::size_t i = 0; i < counts.size(); ++i) {
            const auto weight = static_cast<float>(weights.empty() ? 1 : weights[i % width]);
            counts[i] = (mode == 1 ? std::min(counts[i], 1.0F) : counts[i]) * weight;
        }
    });
}

constexpr OpDefinition definitions[] = {
    {Format::TfLite, "TOPK_V2", {2}, prepareTopK, Halves::Native},
    {Format::TfLite, "UNIQUE", {1}, prepareUnique, Halves::Native},
    {Format::TfLite, "WHERE", {1}, prepareNonZero, Halves::Native},
    {Format::Onnx, "Compress", {2}, prepareCompress, Halves::Native},
    {Format::Onnx, "NonZero", {1}, prepareNonZero, Halves::Native},
    {Format::Onnx, "TfIdfVectorizer", {1}, prepareTfIdf},
    {Format::Onnx, "TopK", {1, 2}, prepareTopK, Halves::Native},
    {Format::Onnx, "Unique", {1}, prepareUnique, Halves::Native},
};

} // namespace

OpTable searchingOperators()
{
    return definitions;
}

} // namespace layerscope
