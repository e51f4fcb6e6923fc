#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "weft/data/detail/text/documents.hpp"
#include "weft/data/detail/text/growing_list.hpp"

namespace weft::detail {

/// Finds the documents in JSON Lines: on each line, the string in one member of an object. It
/// checks the whole syntax, and unlike a JSON library it never holds a whole line or string,
/// except for a prompt and its response, which may come in either order.
class JsonLinesScanner {
 public:
  static constexpr std::size_t max_depth = 512;
  static constexpr std::size_t max_pair_bytes = 64 << 20;

  /// Called with the number of a line that gives no document, and the reason. It may throw.
  using OnBadLine = std::function<void(std::int64_t, const std::string&)>;

  JsonLinesScanner(std::string field, DocumentSink& sink, OnBadLine on_bad_line,
                   std::string prompt_field = {})
      : document_{std::move(field)},
        prompt_{std::move(prompt_field)},
        sink_(sink),
        on_bad_line_(std::move(on_bad_line)) {}

  /// Lets the member be a list of whole numbers too, which is passed on with blanks between them.
  void take_lists_of_ids() { takes_lists_ = true; }

  /// Whole characters, with "\n" line ends.
  void feed(std::string_view text);
  void finish() { end_line(); }

  /// Escapes for half a character, which are read as U+FFFD.
  [[nodiscard]] const FaultCount& lone_surrogates() const { return lone_surrogates_; }
  [[nodiscard]] const FaultCount& repeated_fields() const { return repeated_fields_; }

 private:
  /// What comes next.
  enum class State {
    line,
    first_key,
    key,
    colon,
    first_value,
    value,
    after_value,
    string,
    escape,
    hex_digit,
    scalar,
    nothing
  };
  enum class StringRole { other, top_key, inner_key, wanted };

  struct Field {
    std::string name;
    GrowingList<char> decoded = {};
    bool is_present = false;
    bool is_string = false;
    bool is_list = false;
  };

  std::size_t take(std::string_view text);
  std::size_t take_string(std::string_view text);
  void take_structure(char byte);
  void start_value(char byte);
  void take_escape(char byte);
  void take_hex_digit(char byte);
  bool take_scalar(char byte);
  [[nodiscard]] bool is_in_list() const;
  void take_part_of_id(char byte);
  void end_string();
  void emit(std::string_view text);
  void flush_surrogate();
  void end_line();
  void check_field(const Field& field);
  void pass_on_document();
  void reject_line(std::string reason);
  void reject_byte(char byte);

  Field document_;
  Field prompt_;  // with no name if there is none
  DocumentSink& sink_;
  OnBadLine on_bad_line_;
  bool takes_lists_ = false;

  State state_ = State::line;
  std::string closers_;  // of the arrays and objects that are open
  StringRole role_ = StringRole::other;
  std::string key_;
  std::string keys_seen_;
  std::string scalar_;       // with each run of digits shortened
  Field* wanted_ = nullptr;  // that of the last key
  int hex_digits_ = 0;
  std::int32_t code_ = 0;
  std::int32_t high_surrogate_ = 0;
  std::string fault_;
  std::int64_t line_ = 1;
  std::int64_t column_ = 1;
  FaultCount lone_surrogates_;
  FaultCount repeated_fields_;
};

}  // namespace weft::detail
