#pragma once

#include "engine/text/tokenizer_part.h"

#include <cstdint>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

namespace layerscope {

/// A tokenizer's "model", WordPiece or BPE, which turns one word into ids.
class Vocabulary {
public:
    explicit Vocabulary(const TokenizerPart& model);

    void appendIds(const std::string& word, std::vector<int>& ids) const;
    std::optional<int> find(const std::string& token) const;
    const std::unordered_map<std::string, int>& ids() const { return m_ids; }
    /// The token without the marks of its place in a word, and with the space that they stand for.
    std::string unmarked(const std::string& token) const;

private:
    struct Merge {
        std::size_t rank = 0;
        int id = 0;
    };

    void readMerges(const TokenizerPart& merges);
    int idOf(const std::string& token) const;
    std::vector<int> longestPieces(const std::string& word) const;
    std::vector<int> characterIds(const std::string& word) const;
    std::vector<int> merged(std::vector<int> symbols) const;

    std::unordered_map<std::string, int> m_ids;
    std::string m_unknown;
    /// Marks a piece that does not start a word, and one that ends it.
    std::string m_prefix;
    std::string m_suffix;
    bool m_isWordPiece = false;
    std::size_t m_longestWord = 0;
    /// By the two ids.
    std::unordered_map<std::int64_t, Merge> m_merges;
    bool m_fusesUnknown = false;
    bool m_prefersWholeWords = false;
};

} // namespace layerscope
