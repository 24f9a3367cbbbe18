#include "engine/text/framing.h"

#include "model/base/error.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <limits>

namespace layerscope {

Framing::Framing(const TokenizerPart& file, int usualPadding) : m_paddingId(usualPadding)
{
    std::vector<const TokenizerPart*> steps = stepsOf(memberOf(file, "post_processor"), "processors");
    // That one only moves offsets.
    std::erase_if(steps, [](const TokenizerPart* step) { return textIn(*step, "type") == "ByteLevel"; });
    if (steps.size() > 1)
        refusePart("second post-processor", textIn(*steps[1], "type"));
    if (!steps.empty())
        readPostProcessor(*steps.front());
    if (const TokenizerPart& truncation = memberOf(file, "truncation"); !truncation.is_null()) {
        m_longest = truncation.at("max_length").get<std::size_t>();
        m_strategy = textIn(truncation, "strategy");
        m_cutsLeft = textIn(truncation, "direction") == "Left";
    }
    if (const TokenizerPart& padding = memberOf(file, "padding"); !padding.is_null()) {
        m_paddingId = padding.at("pad_id").get<int>();
        m_paddingType = padding.value("pad_type_id", 0);
        m_padsLeft = textIn(padding, "direction") == "Left";
    }
}

std::vector<Framing::Slot> Framing::slotsIn(const TokenizerPart& processor, const char* key)
{
    std::vector<Slot> slots;
    for (const TokenizerPart& entry : processor.at(key)) {
        const bool isText = entry.contains("Sequence");
        const TokenizerPart& piece = entry.at(isText ? "Sequence" : "SpecialToken");
        Slot& slot = slots.emplace_back(Slot{.type = piece.at("type_id").get<int>()});
        if (isText)
            slot.text = textIn(piece, "id") == "A" ? 0 : 1;
        else
            processor.at("special_tokens").at(textIn(piece, "id")).at("ids").get_to(slot.ids);
    }
    return slots;
}

void Framing::readPostProcessor(const TokenizerPart& step)
{
    const std::string type = textIn(step, "type");
    if (type == "TemplateProcessing") {
        m_single = slotsIn(step, "single");
        m_pair = slotsIn(step, "pair");
        return;
    }
    if (type != "BertProcessing" && type != "RobertaProcessing")
        refusePart("post-processor", type);
    const int separator = step.at("sep").at(1).get<int>();
    m_pair = m_single = {{.ids = {step.at("cls").at(1).get<int>()}}, {.text = 0}, {.ids = {separator}}};
    if (type == "BertProcessing")
        m_pair.insert(m_pair.end(), {{.text = 1, .type = 1}, {.ids = {separator}, .type = 1}});
    else
        m_pair.insert(m_pair.end(), {{.ids = {separator}}, {.text = 1}, {.ids = {separator}}});
}

bool Framing::cut(std::vector<std::vector<int>>& texts, std::size_t room) const
{
    std::size_t kept[] = {texts[0].size(), texts.size() > 1 ? texts[1].size() : 0};
    if (kept[0] + kept[1] <= room)
        return false;
    if (m_strategy == "OnlyFirst" || m_strategy == "OnlySecond") {
        const std::size_t which = m_strategy == "OnlyFirst" ? 0 : 1;
        require(kept[1 - which] < room, "the tokenizer's truncation \"{}\" cannot cut it to {} tokens", m_strategy,
                room);
        kept[which] = room - kept[1 - which];
    } else {
        const std::size_t shorter = kept[0] > kept[1] ? 1 : 0;
        kept[shorter] = std::min(kept[shorter], room / 2);
        kept[1 - shorter] = room - kept[shorter];
    }
    for (std::size_t index = 0; index < texts.size(); ++index) {
        std::vector<int>& ids = texts[index];
        if (m_cutsLeft)
            ids.erase(ids.begin(), ids.end() - static_cast<std::ptrdiff_t>(kept[index]));
        ids.resize(kept[index]);
    }
    return true;
}

TokenEncoding Framing::framed(std::vector<std::vector<int>> texts, std::optional<std::size_t> length) const
{
    constexpr std::size_t endless = std::numeric_limits<std::size_t>::max();
    const std::vector<Slot>& slots = texts.size() > 1 ? m_pair : m_single;
    std::size_t special = 0;
    for (const Slot& slot : slots)
        special += slot.ids.size();
    const std::size_t longest = std::min(length.value_or(endless), m_longest.value_or(endless));
    require(longest > special, "a length of {} leaves no room beside the {} special tokens", longest, special);

    TokenEncoding encoding{.wasCut = cut(texts, longest - special)};
    for (const Slot& slot : slots) {
        require(slot.text.value_or(0) < texts.size(), "the tokenizer's template for one text asks for two");
        const std::vector<int>& ids = slot.text ? texts[*slot.text] : slot.ids;
        encoding.ids.insert(encoding.ids.end(), ids.begin(), ids.end());
        encoding.types.resize(encoding.ids.size(), slot.type);
    }
    require(!encoding.ids.empty(), "the text has no tokens");
    encoding.mask.resize(encoding.ids.size(), 1);
    const auto pad = [&](std::vector<int>& values, int filler) {
        if (length && *length > values.size())
            values.insert(m_padsLeft ? values.begin() : values.end(), *length - values.size(), filler);
    };
    pad(encoding.ids, m_paddingId);
    pad(encoding.types, m_paddingType);
    pad(encoding.mask, 0);
    return encoding;
}

} // namespace layerscope
