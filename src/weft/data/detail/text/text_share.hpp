#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string_view>

#include "weft/core/detail/io/input/text_reader.hpp"

namespace weft::detail {

/// The places where one rank may leave off and another begin.
struct Cuts {
  std::string_view after = {};  ///< What ends a document for certain, if anything does.
  bool between_words = false;   ///< Inside a document: before a space between ASCII letters.
};

/// One rank's share of a text file. The ranks split its stored bytes evenly, and each boundary then
/// moves on to the first cut in any piece that ends after it. Neighbours find that same cut without
/// talking. A compressed file is expanded from its start, but the text before the share is ignored.
class TextShare {
 public:
  static constexpr std::int64_t to_the_end = INT64_MAX;

  /// Finds the start. `advance` is called for each piece, with the stored bytes of the share in it.
  TextShare(const std::filesystem::path& path, std::int64_t begin, std::int64_t end, Cuts cuts,
            std::function<void(std::int64_t)> advance);

  /// Passes the text to `take`, in parts that may end anywhere. Once `wants_end` says so, it acts
  /// as if the share ended at the bytes read so far, and returns their number. Another call then
  /// gives the share that begins there. It returns the true end when no text is left.
  std::int64_t read(const std::function<void(std::string_view)>& take,
                    const std::function<bool()>& wants_end = nullptr);

  /// Whether it starts, or after `read` whether it ends, inside a document.
  [[nodiscard]] bool is_inside() const { return is_inside_; }

 private:
  std::optional<std::size_t> find_cut(std::string_view piece);
  std::string_view next_piece();

  TextReader reader_;
  std::int64_t counted_;
  std::int64_t end_;
  Cuts cuts_;
  std::function<void(std::int64_t)> advance_;
  std::optional<std::string_view> first_part_;  // nothing if the share is empty
  bool is_inside_ = false;
};

}  // namespace weft::detail
