#include "engine/diagnose/make_plan.h"

#include "engine/answers/task_rules.h"
#include "engine/precision/float_shadow.h"
#include "engine/precision/what_if.h"
#include "model/base/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace layerscope {
namespace {

/// Layers are paired by their values, which a NaN would make all alike.
Sample withoutNans(Sample sample)
{
    for (Tensors* tensors : {&sample.tensors, &sample.real}) {
        for (Tensor& tensor : *tensors) {
            if (tensor.type() != ElementType::Float32)
                continue;
            tensor = tensor.clone();
            std::ranges::replace_if(tensor.writable<float>(), [](float value) { return std::isnan(value); }, 0.0F);
        }
    }
    return sample;
}

void setAgainstDevice(ComparisonPlan& plan, const ComparisonRequest& request)
{
    plan.subjectSource = subjectOnDevice;
    std::tie(plan.kind, plan.referenceSource) = request.referenceDevice
                                                    ? std::pair(ComparisonKind::TwoDumps, &referenceOnDevice)
                                                    : std::pair(ComparisonKind::Device, &referenceOnHost);
    plan.device = request.device;
    plan.referenceDevice = request.referenceDevice;
    plan.deviceRun = request.deviceRun;
    plan.hasCounterpart.assign(plan.hasCounterpart.size(), true);
    std::erase_if(plan.unknownInputs, [&](int input) { return static_cast<bool>(request.device->find(input)); });
}

/// A node's number stands for its first output.
int tensorOrOutput(const Graph& graph, std::string_view text)
{
    const Result<int> named = attempt([&] { return findTensor(graph, text); });
    const std::int64_t node = parseInteger(text).value_or(noIndex);
    if (!named && node >= 0 && node < std::ssize(graph.nodes) && graph.nodes[node].output() != noIndex)
        return graph.nodes[node].output();
    return named ? *named : throw Error(named.error());
}

GivenPairs givenPairs(const ComparisonPlan& plan, const std::vector<std::string>& texts)
{
    GivenPairs pairs;
    for (const std::string& text : texts) {
        naming("--pair " + text, [&] {
            const std::size_t equals = text.find('=');
            require(equals != std::string::npos,
                    "expected A=B: a layer of this model, and its partner in the reference");
            pairs[tensorOrOutput(plan.graph(), text.substr(0, equals))] =
                tensorOrOutput(plan.reference.graph(), text.substr(equals + 1));
        });
    }
    return pairs;
}

/// Returns the runners that paired the layers, which have all their weights packed.
std::unique_ptr<Runners> setAgainstTwin(ComparisonPlan& plan, const ComparisonRequest& request, const Sample& sample,
                                        const Progress& progress)
{
    progress.report("Pairing layers", 0);
    plan.kind = ComparisonKind::ReferenceModel;
    plan.referenceSource = referenceTwin;
    plan.reference = asShipped(*request.twin, request.execution);
    auto runners = std::make_unique<Runners>(plan, progress.stop);
    plan.pairing = naming(request.against, [&] {
        return pairLayers(runners->subject, plan.layers, runners->reference, withoutNans(sample),
                          givenPairs(plan, request.pairs));
    });
    for (int tensor = 0; tensor < std::ssize(plan.hasCounterpart); ++tensor)
        plan.hasCounterpart[tensor] = plan.pairing.partners.contains(tensor);
    return runners;
}

/// The float reference can leave out only a rounding whose scale the file states.
std::string roundingThatStays(const ComparisonPlan& plan)
{
    for (const int index : plan.graph().order) {
        const Node& node = plan.subject.shadow->main().nodes[index];
        if (node.facts.quantizes() && node.output() != noIndex && !plan.subject.isFixed[node.output()]) {
            return fmt::format("the scale of {} is computed while the model runs, so only a float twin (--reference) "
                               "can show what its rounding costs",
                               plan.labelOf(index));
        }
    }
    return {};
}

} // namespace

ComparisonPlan makePlan(const ComparisonRequest& request, const InputSet& inputs, const Sample& sample,
                        std::unique_ptr<Runners>& used, const Progress& progress)
{
    ComparisonPlan plan{.subjectSource = subjectOnEngine,
                        .referenceSource = referenceInFloat,
                        .subject = asShipped(*request.model, request.execution)};
    checkWhatIfs(plan.inlining(), request.whatIfs);
    plan.reference = inFloat(plan.subject);
    plan.layers = plan.inlining().layers;
    for (std::size_t layer = 0; layer < plan.layers.all.size(); ++layer) {
        for (const LayerOutput& output : plan.layers.all[layer].outputs)
            plan.rows.push_back({layer, output});
    }
    plan.attentionMask = attentionMaskOf(plan.graph());
    plan.hasCounterpart = plan.subject.isUnitless;
    plan.hasCounterpart.flip();
    for (const std::size_t position : inputs.noiseInputs)
        plan.unknownInputs.push_back(plan.graph().inputs[position]);

    if (request.device) {
        setAgainstDevice(plan, request);
    } else if (request.twin) {
        used = setAgainstTwin(plan, request, sample, progress);
    } else if (request.scheme) {
        plan.kind = ComparisonKind::Simulation;
        plan.subject = simulate(plan.subject, *request.scheme, request.calibrationInputs.value_or(inputs), progress);
        plan.referenceHasOriginalWeights = true;
    } else if (!request.originalWeights.empty()) {
        plan.reference.weights = request.originalWeights;
        plan.referenceHasOriginalWeights = true;
    } else if (plan.unmeasured = roundingThatStays(plan); !plan.unmeasured.empty()) {
        plan.hasFigures = hasReducedPrecision(*plan.subject.model);
        plan.notes = {fmt::format("Not all is measured: {}.", plan.unmeasured)};
    } else if (hasReducedPrecision(*plan.subject.model)) {
        plan.notes = {"The reference has this model's own weights, so it cannot show what quantizing them cost. A "
                      "float twin can."};
    } else {
        plan.notes = {"This model computes in float, so there is nothing to compare it with; it was only checked for "
                      "NaN and infinity. Give a reference model, a simulation or a device's trace."};
        plan.hasFigures = false;
        plan.referenceSource = noReference;
    }
    return plan;
}

} // namespace layerscope
