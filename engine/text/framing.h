#pragma once

#include "engine/text/encoding.h"
#include "engine/text/tokenizer_part.h"

#include <optional>
#include <string>
#include <vector>

namespace layerscope {

/// What a tokenizer does once it has the ids: it cuts them, puts special tokens around them, and pads them.
class Framing {
public:
    /// `usualPadding` is the id to pad with if the file names none.
    Framing(const TokenizerPart& file, int usualPadding);

    /// Of one text or two. Only a `length` makes it pad.
    TokenEncoding framed(std::vector<std::vector<int>> texts, std::optional<std::size_t> length) const;

private:
    /// One of the texts, or else special tokens.
    struct Slot {
        std::optional<std::size_t> text;
        std::vector<int> ids;
        int type = 0;
    };

    static std::vector<Slot> slotsIn(const TokenizerPart& processor, const char* key);
    void readPostProcessor(const TokenizerPart& step);
    bool cut(std::vector<std::vector<int>>& texts, std::size_t room) const;

    std::vector<Slot> m_single{{.text = 0}};
    std::vector<Slot> m_pair{{.text = 0}, {.text = 1, .type = 1}};
    std::optional<std::size_t> m_longest;
    std::string m_strategy;
    bool m_cutsLeft = false;
    bool m_padsLeft = false;
    int m_paddingId = 0;
    int m_paddingType = 0;
};

} // namespace layerscope
