#include "weft/data/detail/tokenizers/patterns/regex.hpp"

#include <pcre2.h>

#include <map>
#include <stdexcept>
#include <unordered_map>

#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/text/utf8.hpp"
#include "weft/data/detail/tokenizers/patterns/unicode.hpp"

namespace weft::detail::tokenizers {
namespace {

std::string message_of(int status) {
  std::array<PCRE2_UCHAR, 256> message{};
  pcre2_get_error_message(status, message.data(), message.size());
  return reinterpret_cast<const char*>(message.data());
}

PCRE2_SPTR bytes_in(std::string_view text) {
  return reinterpret_cast<PCRE2_SPTR>(text.data());
}

std::shared_ptr<pcre2_code> compile(const std::string& expression) {
  int status = 0;
  PCRE2_SIZE offset = 0;
  pcre2_code* const code = pcre2_compile(
      bytes_in(expression), expression.size(),
      PCRE2_UTF | PCRE2_UCP | PCRE2_MULTILINE | PCRE2_NEVER_BACKSLASH_C, &status, &offset, nullptr);
  if (code == nullptr) throw std::invalid_argument(message_of(status));
  return {code, pcre2_code_free};
}

}  // namespace

/// What one thread needs to match.
struct Regex::Workspace {
  Workspace() { pcre2_jit_stack_assign(context.get(), nullptr, stack.get()); }

  std::shared_ptr<pcre2_match_data> data{pcre2_match_data_create(1, nullptr),
                                         pcre2_match_data_free};
  std::shared_ptr<pcre2_match_context> context{pcre2_match_context_create(nullptr),
                                               pcre2_match_context_free};
  std::shared_ptr<pcre2_jit_stack> stack{pcre2_jit_stack_create(32 << 10, 64 << 20, nullptr),
                                         pcre2_jit_stack_free};
  const PCRE2_SIZE* ends = pcre2_get_ovector_pointer(data.get());
};

namespace {

/// For each character that PCRE2's Unicode lacks, or has otherwise: an older one of the same
/// category and length.
class Substitutes {
 public:
  Substitutes() {
    const auto unassigned = compile(R"(\p{Cn})");
    const std::shared_ptr<pcre2_match_data> data(pcre2_match_data_create(1, nullptr),
                                                 pcre2_match_data_free);
    // Han comes first, since the new letters of its planes are Han.
    std::map<std::pair<std::string_view, std::size_t>, std::string> older{
        {{"Lo", 0}, "\U00020000"}};
    std::vector<std::pair<std::int32_t, std::size_t>> newer{{0x180e, 3}};  // a space to PCRE2
    for (std::int32_t code = 0x80; code < 0x40000; ++code) {
      const std::string_view category = category_of(code);
      if (category == "Cn" || category == "Cs") continue;
      std::string text;
      append_utf8(text, code);
      if (pcre2_match(unassigned.get(), bytes_in(text), text.size(), 0, 0, data.get(), nullptr) <
          0) {
        older.try_emplace({category, text.size()}, text);
      } else {
        newer.emplace_back(code, code >= 0x20000 ? 0 : text.size());
      }
    }
    for (const auto& [code, length] : newer) {
      const auto found = older.find({category_of(code), length});
      if (found != older.end()) of_code_.emplace(code, found->second);
    }
  }

  /// Empty if nothing changes.
  [[nodiscard]] std::string applied_to(std::string_view text, std::size_t at) const {
    std::string changed;
    while ((at = end_of_ascii(text, at)) < text.size()) {
      const Character character = first_character(text.substr(at));
      if (const auto found = of_code_.find(character.code); found != of_code_.end()) {
        if (changed.empty()) changed = text;
        changed.replace(at, character.bytes, found->second);
      }
      at += character.bytes;
    }
    return changed;
  }

 private:
  std::unordered_map<std::int32_t, std::string> of_code_;
};

}  // namespace

Regex::Regex(std::string_view expression)
    : code_(compile(in_pcre2_syntax(expression))),
      expression_(expression),
      is_machine_code_(pcre2_jit_compile(code_.get(), PCRE2_JIT_COMPLETE) == 0) {}

Regex::Search::Search(const Regex& regex, std::string_view text) : regex_(regex), text_(text) {
  thread_local const Workspace workspace;
  workspace_ = &workspace;
  const std::size_t first_wide = end_of_ascii(text, 0);
  if (first_wide == text.size()) return;
  static const Substitutes substitutes;
  substituted_ = substitutes.applied_to(text, first_wide);
}

std::optional<Range> Regex::Search::from(std::size_t start) const {
  // The JIT's own entry leaves out checks that take as long as a short match.
  const int status = (regex_.is_machine_code_ ? pcre2_jit_match : pcre2_match)(
      regex_.code_.get(), bytes_in(substituted_.empty() ? text_ : substituted_), text_.size(),
      start, PCRE2_NO_UTF_CHECK, workspace_->data.get(), workspace_->context.get());
  if (status == PCRE2_ERROR_NOMATCH) return std::nullopt;
  if (status < 0) {
    bad_input(
        "the tokenizer's expression '{:.200}' fails on a text ({}); simplify it, or leave that "
        "text out",
        regex_.expression_, message_of(status));
  }
  return Range{workspace_->ends[0], workspace_->ends[1]};
}

// An empty match counts, unless it is where the last one ended.
void Regex::find_all(std::string_view text, std::vector<Range>& matches) const {
  const Search search(*this, text);
  std::size_t last_end = SIZE_MAX;
  for (std::size_t start = 0; const std::optional<Range> found = search.from(start);) {
    if (found->end > found->begin || found->end != last_end) matches.push_back(*found);
    start = last_end = found->end;
    if (found->end > found->begin) continue;
    if (start == text.size()) return;
    start += first_character(text.substr(start)).bytes;
  }
}

}  // namespace weft::detail::tokenizers
