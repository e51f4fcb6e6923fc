#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

struct pcre2_real_code_8;

namespace weft::detail::tokenizers {

/// Some bytes of a text.
struct Range {
  std::size_t begin;
  std::size_t end;
};

/// An expression in Oniguruma's syntax, which `tokenizers` uses, run by PCRE2. Threads may share
/// it.
class Regex {
  struct Workspace;

 public:
  /// Throws `std::invalid_argument`.
  explicit Regex(std::string_view expression);

  /// The matches in one text of valid UTF-8, which must outlive it. For the thread that made it.
  class Search {
   public:
    Search(const Regex& regex, std::string_view text);

    /// The first that begins at `start` or later.
    [[nodiscard]] std::optional<Range> from(std::size_t start) const;

   private:
    const Regex& regex_;
    const Workspace* workspace_;
    std::string_view text_;
    std::string substituted_;  // the text, if PCRE2 needs other characters in it
  };

  void find_all(std::string_view text, std::vector<Range>& matches) const;

 private:
  std::shared_ptr<pcre2_real_code_8> code_;
  std::string expression_;
  bool is_machine_code_;
};

/// The same expression in PCRE2's syntax. Throws `std::invalid_argument`.
std::string in_pcre2_syntax(std::string_view expression);

}  // namespace weft::detail::tokenizers
