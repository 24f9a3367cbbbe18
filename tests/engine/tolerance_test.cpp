#include "engine/input/open_inputs.h"
#include "engine/reproducer/tolerance.h"
#include "model/formats/read_model.h"
#include "model/tensor/convert.h"
#include "tests/support/paths.h"

#include <gmock/gmock.h>

#include <cmath>

namespace layerscope::test {
namespace {

TEST(Tolerance, CoversARuntimeThatRoundsOnceInSomeLayersAndTwiceInOthers)
{
    const auto model = std::make_shared<const Model>(readModel(samplePath("shapes_int8.tflite")));
    const Tensors values = runModel(model, openInputs(model, {}).load(0).tensors);
    const auto extract = [&](const std::string& nodes, const Tensors& from, Rounding rounding) {
        return makeReproducer(model, {.nodes = parseNodeList(nodes, model->main().nodes.size()),
                                      .valueOf = [&](int tensor) { return from[tensor]; },
                                      .execution = {.arithmetic = {.rounding = rounding}}});
    };
    EXPECT_THAT(roundingTolerances(extract("1", values, Rounding::Double)), testing::ElementsAre(2));

    const Reproducer first = extract("0-1", values, Rounding::Single);
    Tensors mixed = values;
    for (std::size_t position = 0; position < first.expected.size(); ++position)
        mixed[first.cut.outputs[position]] = first.expected[position];
    const std::vector<double> found = toDoubles(extract("2-6", mixed, Rounding::Double).expected.back());

    const Reproducer whole = extract("0-6", values, Rounding::Double);
    const std::vector<double> expected = toDoubles(whole.expected.back());
    double gap = 0;
    for (std::size_t element = 0; element < expected.size(); ++element)
        gap = std::max(gap, std::abs(found.at(element) - expected[element]));
    EXPECT_GT(gap, 0);
    EXPECT_LE(gap, roundingTolerances(whole).back());
    EXPECT_LT(roundingTolerances(whole).back(), 64);
}

} // namespace
} // namespace layerscope::test
