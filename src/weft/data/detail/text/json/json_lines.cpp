#include "weft/data/detail/text/json/json_lines.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <utility>

#include "weft/core/detail/text/utf8.hpp"
#include "weft/data/detail/text/json/json_strings.hpp"

namespace weft::detail {
namespace {

constexpr std::size_t max_shown_bytes = 200;

bool is_digit(char byte) {
  return byte >= '0' && byte <= '9';
}

/// A number, a literal, or what Python writes for a float that is not finite.
bool is_scalar(std::string_view text) {
  for (const std::string_view word : {"true", "false", "null", "NaN", "Infinity", "-Infinity"}) {
    if (text == word) return true;
  }
  const auto skip = [&](std::string_view any, std::size_t most = SIZE_MAX) {
    const std::size_t count = std::min({text.find_first_not_of(any), text.size(), most});
    text.remove_prefix(count);
    return count > 0;
  };
  constexpr std::string_view digits = "0123456789";
  skip("-", 1);
  if (!skip("0", 1) && !skip(digits)) return false;
  if (skip(".", 1) && !skip(digits)) return false;
  if (!skip("eE", 1)) return text.empty();
  skip("+-", 1);
  return skip(digits) && text.empty();
}

}  // namespace

void JsonLinesScanner::feed(std::string_view text) {
  while (!text.empty()) {
    std::size_t taken = 1;
    if (text[0] == '\n') {
      end_line();
    } else {
      taken = take(text);
      column_ += static_cast<std::int64_t>(taken);
    }
    text.remove_prefix(taken);
  }
  if (prompt_.name.empty()) pass_on_document();
}

void JsonLinesScanner::pass_on_document() {
  const std::span text = document_.decoded.all();
  if (!text.empty()) sink_.add({text.data(), text.size()}, line_);
  document_.decoded.clear();
}

/// Returns how many bytes it took, which may be none if the state changed.
std::size_t JsonLinesScanner::take(std::string_view text) {
  switch (state_) {
    case State::nothing:
      return std::min(text.find('\n'), text.size());
    case State::string:
      return take_string(text);
    case State::scalar:
      return take_scalar(text[0]) ? 1 : 0;
    case State::escape:
      take_escape(text[0]);
      return 1;
    case State::hex_digit:
      take_hex_digit(text[0]);
      return 1;
    default:
      if (state_ == State::line && text.starts_with("\ufeff")) return 3;
      if (text[0] != ' ' && text[0] != '\t') take_structure(text[0]);
      return 1;
  }
}

void JsonLinesScanner::take_structure(char byte) {
  const bool may_close =
      state_ == State::first_key || state_ == State::first_value || state_ == State::after_value;
  if (state_ == State::line && byte != '{') {
    reject_line("it is not a JSON object");
  } else if (may_close && closers_.ends_with(byte)) {
    closers_.pop_back();
    state_ = State::after_value;
  } else if (state_ == State::line || state_ == State::first_value || state_ == State::value) {
    start_value(byte);
  } else if ((state_ == State::first_key || state_ == State::key) && byte == '"') {
    role_ = closers_.size() == 1 ? StringRole::top_key : StringRole::inner_key;
    key_.clear();
    state_ = State::string;
  } else if (state_ == State::colon && byte == ':') {
    state_ = State::value;
  } else if (state_ == State::after_value && byte == ',' && !closers_.empty()) {
    state_ = closers_.back() == '}' ? State::key : State::value;
  } else {
    reject_byte(byte);
  }
}

void JsonLinesScanner::start_value(char byte) {
  const bool is_wanted = wanted_ != nullptr && closers_.size() == 1;
  if (is_wanted) {  // of two members with one name, the last counts
    wanted_->decoded.clear();
    sink_.drop_document();
    if (wanted_->is_present) repeated_fields_.note(line_);
    wanted_->is_present = true;
    wanted_->is_string = byte == '"';
    wanted_->is_list = byte == '[';
  }
  if (is_in_list() && (byte == '"' || byte == '{' || byte == '[')) {
    take_part_of_id(byte);
  } else if (byte == '"') {
    role_ = is_wanted ? StringRole::wanted : StringRole::other;
    state_ = State::string;
  } else if (byte == '{' || byte == '[') {
    closers_ += byte == '{' ? '}' : ']';
    state_ = byte == '{' ? State::first_key : State::first_value;
    if (closers_.size() > max_depth)
      reject_line(fmt::format("it nests over {} levels deep", max_depth));
  } else {
    scalar_.clear();
    state_ = State::scalar;
    take_scalar(byte);
  }
}

bool JsonLinesScanner::take_scalar(char byte) {
  constexpr std::size_t longest = 16;
  const bool is_part = std::isalnum(static_cast<unsigned char>(byte)) != 0 || byte == '-' ||
                       byte == '+' || byte == '.';
  if (is_part) {
    const std::size_t size = scalar_.size();
    const bool is_third_digit =
        size >= 2 && is_digit(byte) && is_digit(scalar_[size - 1]) && is_digit(scalar_[size - 2]);
    if (!is_third_digit && size < longest) scalar_ += byte;
    if (is_in_list()) take_part_of_id(byte);
  } else if (is_scalar(scalar_)) {
    state_ = State::after_value;
    if (is_in_list()) wanted_->decoded.add(' ');
  } else {
    reject_line(fmt::format("there is no JSON value before byte {}", column_));
  }
  return is_part;
}

bool JsonLinesScanner::is_in_list() const {
  return takes_lists_ && wanted_ != nullptr && wanted_->is_list && closers_.size() == 2;
}

void JsonLinesScanner::take_part_of_id(char byte) {
  if (is_digit(byte) || byte == '-') return wanted_->decoded.add(byte);
  reject_line(fmt::format("its field '{}' is a list, but not of whole numbers", wanted_->name));
}

std::size_t JsonLinesScanner::take_string(std::string_view text) {
  if (role_ == StringRole::wanted && wanted_->decoded.size() > max_pair_bytes &&
      !prompt_.name.empty()) {
    reject_line(fmt::format("its field '{}' has over 64 MiB", wanted_->name));
    return 0;
  }
  if (role_ == StringRole::wanted && high_surrogate_ == 0) {
    if (const std::size_t taken = decode_json_string(text, wanted_->decoded)) return taken;
  }
  const auto is_special = [](char byte) {
    return byte == '"' || byte == '\\' || static_cast<unsigned char>(byte) < ' ';
  };
  const auto plain =
      static_cast<std::size_t>(std::ranges::find_if(text, is_special) - text.begin());
  if (plain > 0) {
    flush_surrogate();
    emit(text.substr(0, plain));
    return plain;
  }
  if (text[0] == '\\') {
    state_ = State::escape;
  } else if (text[0] == '"') {
    end_string();
  } else {
    reject_byte(text[0]);
  }
  return 1;
}

void JsonLinesScanner::take_escape(char byte) {
  if (byte == 'u') {
    hex_digits_ = 0;
    code_ = 0;
    state_ = State::hex_digit;
  } else if (const char meaning = meaning_of_escape(byte); meaning != 0) {
    flush_surrogate();
    emit({&meaning, 1});
    state_ = State::string;
  } else {
    reject_byte(byte);
  }
}

void JsonLinesScanner::take_hex_digit(char byte) {
  if (std::isxdigit(static_cast<unsigned char>(byte)) == 0) return reject_byte(byte);
  code_ = code_ * 16 + (is_digit(byte) ? byte - '0' : std::tolower(byte) - 'a' + 10);
  if (++hex_digits_ < 4) return;
  state_ = State::string;
  const bool is_low = code_ >= 0xdc00 && code_ < 0xe000;
  if (is_low && high_surrogate_ != 0) {
    code_ = 0x10000 + (std::exchange(high_surrogate_, 0) - 0xd800) * 1024 + (code_ - 0xdc00);
  }
  flush_surrogate();
  if (code_ >= 0xd800 && code_ < 0xe000) {
    high_surrogate_ = code_;
    if (is_low) flush_surrogate();
    return;
  }
  std::string character;
  append_utf8(character, code_);
  emit(character);
}

void JsonLinesScanner::flush_surrogate() {
  if (std::exchange(high_surrogate_, 0) == 0) return;
  if (role_ == StringRole::wanted) lone_surrogates_.note(line_);
  emit("\ufffd");
}

void JsonLinesScanner::emit(std::string_view text) {
  if (role_ == StringRole::wanted) wanted_->decoded.append(text);
  if (role_ == StringRole::top_key &&
      key_.size() <= document_.name.size() + prompt_.name.size() + max_shown_bytes)
    key_ += text;
}

void JsonLinesScanner::end_string() {
  flush_surrogate();
  const bool is_key = role_ == StringRole::top_key || role_ == StringRole::inner_key;
  state_ = is_key ? State::colon : State::after_value;
  if (role_ != StringRole::top_key) return;
  wanted_ = key_ == document_.name ? &document_ : nullptr;
  if (!key_.empty() && key_ == prompt_.name) wanted_ = &prompt_;
  if (keys_seen_.size() + key_.size() > max_shown_bytes) return;
  keys_seen_.append(keys_seen_.empty() ? "'" : ", '").append(key_).append("'");
}

void JsonLinesScanner::reject_line(std::string reason) {
  fault_ = std::move(reason);
  state_ = State::nothing;
}

void JsonLinesScanner::reject_byte(char byte) {
  const bool is_visible = byte > ' ' && byte < '\x7f';
  reject_line(fmt::format("byte {}, {}, is not valid JSON there", column_,
                          is_visible ? fmt::format("'{}'", byte)
                                     : fmt::format("{:#04x}", static_cast<unsigned char>(byte))));
}

void JsonLinesScanner::check_field(const Field& field) {
  if (!field.is_present) {
    reject_line(fmt::format("it has no field '{}' (it has: {})", field.name, keys_seen_));
  } else if (field.is_list && !takes_lists_) {
    reject_line(
        fmt::format("its field '{}' is not a string (a list must be of whole numbers, with the "
                    "tokenizer whitespace and no skip-bad-lines)",
                    field.name));
  } else if (!field.is_string && !field.is_list) {
    reject_line(fmt::format("its field '{}' is not a string", field.name));
  }
}

void JsonLinesScanner::end_line() {
  if (state_ == State::after_value && closers_.empty()) {
    if (!prompt_.name.empty()) check_field(prompt_);
    check_field(document_);
  } else if (state_ != State::line && state_ != State::nothing) {
    reject_line("it ends in the middle of an object");
  }
  if (state_ == State::nothing) {
    sink_.drop_document();
    on_bad_line_(line_, fault_);
  } else {
    const std::span prompt = prompt_.decoded.all();
    if (!prompt.empty()) sink_.add_prompt({prompt.data(), prompt.size()}, line_);
    pass_on_document();
    sink_.end_document(line_);
  }
  state_ = State::line;
  closers_.clear();
  keys_seen_.clear();
  for (Field* field : {&document_, &prompt_}) {
    field->decoded.clear();
    field->is_present = false;
  }
  wanted_ = nullptr;
  high_surrogate_ = 0;
  column_ = 1;
  ++line_;
}

}  // namespace weft::detail
