// What can be asked of a parsed pickle.
#include <algorithm>
#include <array>

#include "weft/checkpoint/detail/python/pickle.hpp"
#include "weft/core/detail/fail.hpp"

namespace weft::detail {
namespace {

[[noreturn]] void refuse(const PyValue& value, const char* wanted) {
  damaged("it has a value of the type {} where {} belongs", value.type_name(), wanted);
}

}  // namespace

std::string PyValue::type_name() const {
  constexpr std::array names{"None",      "bool",  "int",  "int",  "float", "str",      "bytes",
                             "bytearray", "tuple", "list", "dict", "set",   "frozenset"};
  if (kind < Kind::global) return names.at(static_cast<std::size_t>(kind));
  if (kind == Kind::persistent) return "storage";
  const PyValue& named = callee != nullptr ? *callee : *this;
  if (named.kind != Kind::global) return "object";
  std::string name(named.text.substr(0, 200));
  std::ranges::replace(name, '\n', '.');
  return name;
}

const PyValue* PyValue::find(std::string_view name) const {
  const PyValue* const fields = has_pairs ? this : state;
  if (fields == nullptr || !fields->has_pairs) return nullptr;
  for (std::size_t at = 0; at < std::min<std::size_t>(fields->items.size(), 128); at += 2) {
    const PyValue& key = *fields->items[at];
    if (key.kind == Kind::text && key.text == name) return fields->items[at + 1];
  }
  return nullptr;
}

const PyValue& PyValue::at(std::string_view name) const {
  const PyValue* const found = find(name);
  if (found == nullptr) damaged("a value of the type {} in it lacks '{}'", type_name(), name);
  return *found;
}

const PyValue& PyValue::at(std::size_t index) const {
  const auto list = as_list();
  if (index >= list.size()) damaged("a {} in it lacks its item {}", type_name(), index);
  return *list[index];
}

std::int64_t PyValue::as_count() const {
  if (kind != Kind::integer || integer < 0) refuse(*this, "a number from 0 to 2^63");
  return integer;
}

std::string_view PyValue::as_text() const {
  if (kind != Kind::text) refuse(*this, "a text");
  return text;
}

std::span<const PyValue* const> PyValue::as_list() const {
  const PyValue& list = is_made_by("torch\nSize") ? arguments->at(0) : *this;
  if (list.kind != Kind::list && list.kind != Kind::tuple) refuse(*this, "a list");
  return list.items;
}

std::span<const PyValue* const> PyValue::as_pairs() const {
  if (!has_pairs) refuse(*this, "a dict");
  return items;
}

std::vector<std::int64_t> PyValue::as_counts() const {
  constexpr std::size_t most = 64;  // which is PyTorch's limit on axes
  if (as_list().size() > most) refuse(*this, "a shape");
  std::vector<std::int64_t> counts;
  for (const PyValue* item : as_list()) counts.push_back(item->as_count());
  return counts;
}

Budget::Budget(const Pickle& pickle)
    : left_(std::min(256 * pickle.bytes() + (1 << 20), 2 * max_pickle_bytes)) {}

void Budget::spend(int depth, std::size_t bytes) {
  constexpr int max_depth = 100;
  if (depth > max_depth)
    bad_input("its values nest more than {} deep, or hold themselves", max_depth);
  left_ -= 16 + static_cast<std::int64_t>(bytes);
  if (left_ < 0) bad_input("its values repeat one another to over 256 times its size, or 2 GiB");
}

}  // namespace weft::detail
