#include "engine/text/vocabulary.h"

#include "engine/text/unicode.h"
#include "model/base/error.h"
#include "model/base/text.h"

#include <nlohmann/json.hpp>

#include <functional>
#include <numeric>
#include <queue>

namespace layerscope {
namespace {

std::int64_t pairKey(int left, int right)
{
    return (static_cast<std::int64_t>(left) << 32) | static_cast<std::uint32_t>(right);
}

/// Older files do not state it.
std::string typeOf(const TokenizerPart& model)
{
    if (model.contains("type"))
        return textIn(model, "type");
    if (model.contains("merges"))
        return "BPE";
    if (model.contains("max_input_chars_per_word"))
        return "WordPiece";
    return model.at("vocab").is_array() ? "Unigram" : "WordLevel";
}

} // namespace

Vocabulary::Vocabulary(const TokenizerPart& model)
    : m_unknown(textIn(model, "unk_token")), m_prefix(textIn(model, "continuing_subword_prefix")),
      m_suffix(textIn(model, "end_of_word_suffix")), m_isWordPiece(typeOf(model) == "WordPiece"),
      m_longestWord(model.value("max_input_chars_per_word", 0U)), m_fusesUnknown(flagIn(model, "fuse_unk")),
      m_prefersWholeWords(flagIn(model, "ignore_merges"))
{
    if (!m_isWordPiece && typeOf(model) != "BPE")
        refusePart("model", typeOf(model));
    if (flagIn(model, "byte_fallback"))
        refusePart("BPE option", "byte_fallback");
    if (const TokenizerPart& dropout = memberOf(model, "dropout"); !dropout.is_null() && dropout.get<double>() > 0)
        refusePart("BPE option", "dropout");
    for (const auto& [token, id] : model.at("vocab").get_ref<const TokenizerPart::object_t&>())
        m_ids.emplace(token, id.get<int>());
    if (!m_isWordPiece)
        readMerges(model.at("merges"));
}

void Vocabulary::readMerges(const TokenizerPart& merges)
{
    std::size_t rank = 0;
    for (const TokenizerPart& merge : merges) {
        std::vector<std::string> pair;
        if (merge.is_string()) {
            for (const std::string_view token : split(merge.get_ref<const std::string&>(), ' '))
                pair.emplace_back(token);
        } else {
            merge.get_to(pair);
        }
        require(pair.size() == 2 && pair[1].size() >= m_prefix.size(), "merge {} is not a pair of tokens", rank + 1);
        m_merges[pairKey(idOf(pair[0]), idOf(pair[1]))] = {rank++, idOf(pair[0] + pair[1].substr(m_prefix.size()))};
    }
}

std::optional<int> Vocabulary::find(const std::string& token) const
{
    const auto found = m_ids.find(token);
    return found == m_ids.end() ? std::nullopt : std::optional(found->second);
}

int Vocabulary::idOf(const std::string& token) const
{
    const auto found = m_ids.find(token);
    if (found == m_ids.end())
        fail("the vocabulary lacks the token \"{}\"", printable(token));
    return found->second;
}

std::string Vocabulary::unmarked(const std::string& token) const
{
    if (!m_prefix.empty())
        return token.starts_with(m_prefix) ? token.substr(m_prefix.size()) : std::string(" ").append(token);
    if (!m_suffix.empty() && token.ends_with(m_suffix))
        return token.substr(0, token.size() - m_suffix.size()).append(" ");
    return token;
}

void Vocabulary::appendIds(const std::string& word, std::vector<int>& ids) const
{
    if (const std::optional<int> whole = m_prefersWholeWords ? find(word) : std::nullopt) {
        ids.push_back(*whole);
        return;
    }
    const std::vector<int> pieces = m_isWordPiece ? longestPieces(word) : merged(characterIds(word));
    ids.insert(ids.end(), pieces.begin(), pieces.end());
}

std::vector<int> Vocabulary::longestPieces(const std::string& word) const
{
    const std::vector<std::string_view> characters = charactersOf(word);
    if (characters.size() > m_longestWord)
        return {idOf(m_unknown)};
    std::vector<int> pieces;
    for (std::size_t first = 0; first < characters.size();) {
        std::string piece = first == 0 ? word : m_prefix + word.substr(characters[first].data() - word.data());
        std::size_t end = characters.size();
        while (end > first && !m_ids.contains(piece))
            piece.resize(piece.size() - characters[--end].size());
        if (end == first)
            return {idOf(m_unknown)};
        pieces.push_back(idOf(piece));
        first = end;
    }
    return pieces;
}

/// Without a token for the unknown, such characters are dropped.
std::vector<int> Vocabulary::characterIds(const std::string& word) const
{
    const std::vector<std::string_view> characters = charactersOf(word);
    std::vector<int> ids;
    bool wasUnknown = false;
    for (std::size_t index = 0; index < characters.size(); ++index) {
        std::string token = index > 0 ? m_prefix : std::string();
        token.append(characters[index]).append(index + 1 == characters.size() ? m_suffix : std::string());
        const std::optional<int> id = find(token);
        if (id)
            ids.push_back(*id);
        else if (!m_unknown.empty() && !(wasUnknown && m_fusesUnknown))
            ids.push_back(idOf(m_unknown));
        wasUnknown = !id;
    }
    return ids;
}

/// Always the pair of the lowest rank, and of those the leftmost. A queue keeps a long word from taking square time.
std::vector<int> Vocabulary::merged(std::vector<int> symbols) const
{
    constexpr int gone = -1;
    const auto count = static_cast<int>(symbols.size());
    std::vector<int> previous(count);
    std::vector<int> next(count);
    std::iota(previous.begin(), previous.end(), -1);
    std::iota(next.begin(), next.end(), 1);
    const auto mergeAt = [&](int left) -> const Merge* {
        if (left < 0 || next[left] == count)
            return nullptr;
        const auto found = m_merges.find(pairKey(symbols[left], symbols[next[left]]));
        return found == m_merges.end() ? nullptr : &found->second;
    };
    using Offer = std::pair<std::size_t, int>;
    std::priority_queue<Offer, std::vector<Offer>, std::greater<>> offers;
    const auto offer = [&](int left) {
        if (const Merge* merge = mergeAt(left))
            offers.emplace(merge->rank, left);
    };
    for (int left = 0; left < count; ++left)
        offer(left);
    while (!offers.empty()) {
        const auto [rank, left] = offers.top();
        offers.pop();
        const Merge* merge = mergeAt(left);
        if (merge == nullptr || merge->rank != rank)
            continue;
        symbols[left] = merge->id;
        symbols[next[left]] = gone;
        next[left] = next[next[left]];
        if (next[left] < count)
            previous[next[left]] = left;
        offer(previous[left]);
        offer(left);
    }
    std::erase(symbols, gone);
    return symbols;
}

} // namespace layerscope
