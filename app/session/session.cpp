#include "app/session/session.h"

#include "app/session/comparison_settings.h"
#include "app/session/engine_settings.h"
#include "app/session/host.h"
#include "app/session/input_settings.h"
#include "app/session/named_files.h"
#include "app/session/open_model.h"
#include "engine/answers/task.h"
#include "engine/input/input_kind.h"
#include "engine/precision/change.h"
#include "engine/precision/simulation.h"
#include "engine/stepping/breakpoint.h"
#include "model/base/text.h"
#include "model/graph/node_numbers.h"
#include "model/tensor/tensor_memory.h"

#include <algorithm>
#include <cmath>
#include <ranges>

namespace layerscope {
namespace {

std::int64_t memoryBudget(const Settings& settings)
{
    return settings.byteSize(option::memoryBudget).value_or(host::physicalMemory() / 2);
}

} // namespace

void checkOptions(const Settings& settings)
{
    for (const Option& size : {option::memoryBudget, option::sram, option::flash})
        settings.byteSize(size);
    executionOptions(settings);
    imageChoices(settings);
    settings.integer(option::letterboxFill, 0, 255);
    for (const Option& count :
         {option::seed, option::pick, option::maxDelegatedPartitions, option::minNodesPerPartition})
        settings.integer(count, 0, std::numeric_limits<int>::max());
    std::ranges::for_each(settings.list(option::simulate), parseScheme);
    std::ranges::for_each(settings.list(option::calibration), calibrationNamed);
    std::ranges::for_each(settings.list(option::whatIf), parseWhatIf);
    std::ranges::for_each(settings.list(option::task), taskNamed);
    layerInputsOf(settings);
    checkDeviceOptions(settings);
    for (const std::string& text : settings.list(option::note))
        require(parseNodeNumber(text.substr(0, text.find('='))).has_value(), "--note is \"{}\", expected NODE=TEXT",
                text);
    for (const std::string& text : settings.list(option::breakAt))
        parseBreakpoint(text);
}

Session::Session(Settings settings, Progress progress, ModelPtr model, std::shared_ptr<const InputSet> inputs)
    : m_settings(std::move(settings)), m_progress(std::move(progress)), m_model(std::move(model)),
      m_inputs(std::move(inputs))
{
    setMemoryBudget({memoryBudget(m_settings), cacheFolder()});
    if (m_settings.has(option::memoryBudget))
        host::returnFreedMemory();
}

const ModelPtr& Session::model()
{
    if (!m_model)
        m_model = openModel(m_settings);
    return m_model;
}

const std::shared_ptr<const InputSet>& Session::inputs()
{
    if (m_inputs)
        return m_inputs;
    m_inputs = std::make_shared<const InputSet>(loadInputs(model(), m_settings, m_progress));
    if (m_inputs->noiseInputs.empty())
        m_settings.markUnread(option::seed);
    if (!hasOpenInput(m_model->graphs[entryGraph(*m_model, m_settings)]))
        m_settings.markUnread(option::imageSize);
    if (m_inputs->pictures.empty()) {
        for (const Option& each :
             {option::resize, option::resample, option::letterboxFill, option::imageSize, option::colours,
              option::imageLayout, option::normalize, option::mean, option::deviation, option::ignoreExif})
            m_settings.markUnread(each);
    }
    if (std::ranges::none_of(m_inputs->files | std::views::join, isAudio)) {
        for (const Option& each : {option::sampleRate, option::features, option::featureCount, option::frameLength,
                                   option::frameStep, option::melBands, option::melRange, option::logOffset,
                                   option::audioCut, option::audioStep, option::audioGain})
            m_settings.markUnread(each);
    }
    return m_inputs;
}

} // namespace layerscope
