#include <algorithm>
#include <charconv>
#include <cmath>

#include "weft/core/detail/text/utf8.hpp"
#include "weft/data/detail/tokenizers/models/model.hpp"
#include "weft/data/detail/tokenizers/models/trie.hpp"

namespace weft::detail::tokenizers {
namespace {

/// `tokenizers` reads a number as its digits over a power of ten, which can be off in the last bit.
/// That bit decides between paths that have the same tokens in another order.
double as_tokenizers_reads(double score) {
  std::array<char, 400> text{};
  std::to_chars(text.data(), text.data() + text.size() - 1, std::abs(score),
                std::chars_format::fixed);
  std::string digits = text.data();
  const std::size_t point = digits.find('.');
  if (point == std::string::npos || digits.size() > 23) return score;
  digits.erase(point, 1);
  std::uint64_t whole = 0;
  std::from_chars(digits.data(), digits.data() + digits.size(), whole);
  double power = 1;
  for (std::size_t at = point; at < digits.size(); ++at) power *= 10;
  return std::copysign(static_cast<double>(whole) / power, score);
}

/// Of all ways to spell a piece, it takes the one whose scores have the largest sum.
class Unigram final : public Model {
 public:
  explicit Unigram(const Config& config) : falls_back_(config.flag("byte_fallback")) {
    const Json& entries = config.json().at("vocab");
    size = entries.size();
    if (size > max_ids) config.refuse("over 2^24 tokens");
    if (config["unk_id"].json().is_null()) config.refuse("a Unigram without unk_id");
    unknown_ = config.checked_id(config["unk_id"].json(), size);
    for (const Json& entry : entries) {
      const auto& token = entry.at(0).get_ref<const std::string&>();
      vocabulary.add(token, static_cast<std::int32_t>(scores_.size()));
      trie_.add(token, static_cast<std::int32_t>(scores_.size()));
      scores_.push_back(as_tokenizers_reads(entry.at(1).get<double>()));
    }
    unknown_score_ = std::ranges::min(scores_) - 10;
  }

  void encode(std::string_view piece, std::vector<std::int32_t>& ids) const override {
    const std::vector<Path> best = best_paths(piece);
    std::vector<std::int32_t> bytes;
    for (std::size_t end = piece.size(), start = 0; end > 0; end = start) {
      start = best[end].last_start;
      if (best[end].last_id != unknown_) {
        ids.push_back(best[end].last_id);
        continue;
      }
      // Unknown neighbours count as one.
      while (start > 0 && best[start].last_id == unknown_) start = best[start].last_start;
      const std::string_view run = piece.substr(start, end - start);
      const std::int32_t id = vocabulary.find(run);
      bytes.clear();
      if (id >= 0 || !falls_back_ || !vocabulary.add_ids_of_bytes(run, bytes))
        bytes = {id < 0 ? unknown_ : id};
      ids.insert(ids.end(), bytes.rbegin(), bytes.rend());
    }
    std::ranges::reverse(ids);
  }

 private:
  struct Path {
    double score = 0;
    std::size_t last_start = 0;
    std::int32_t last_id = -1;
  };

  /// To each place in the piece. Of equal ones, that with the longer last token.
  [[nodiscard]] std::vector<Path> best_paths(std::string_view piece) const {
    std::vector<Path> best(piece.size() + 1);
    for (std::size_t start = 0, bytes = 0; start < piece.size(); start += bytes) {
      const auto offer = [&](std::size_t length, std::int32_t id, double score) {
        Path& path = best[start + length];
        score += best[start].score;
        if (path.last_id < 0 || score > path.score) path = {score, start, id};
      };
      bytes = first_character(piece.substr(start)).bytes;
      bool is_known = false;
      trie_.for_each_prefix(piece.substr(start), [&](std::size_t length, std::int32_t id) {
        offer(length, id, scores_[static_cast<std::size_t>(id)]);
        is_known = is_known || length == bytes;
      });
      if (!is_known) offer(bytes, unknown_, unknown_score_);
    }
    return best;
  }

  bool falls_back_;
  std::int32_t unknown_ = -1;
  double unknown_score_ = 0;
  std::vector<double> scores_;
  Trie trie_;
};

}  // namespace

std::unique_ptr<Model> read_unigram(const Config& config) {
  return std::make_unique<Unigram>(config);
}

}  // namespace weft::detail::tokenizers
