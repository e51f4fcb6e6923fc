#include "weft/checkpoint/detail/python/pickler.hpp"

#include <bit>

#include "weft/core/detail/encoding/little_endian.hpp"
#include "weft/core/detail/fail.hpp"

namespace weft::detail {

Pickler::Pickler(int protocol) {
  put(Opcode::protocol).bytes_ += static_cast<char>(protocol);
}

Pickler& Pickler::put(Opcode code) {
  bytes_ += static_cast<char>(code);
  return *this;
}

Pickler& Pickler::integer(std::int64_t value) {
  if (value >= 0 && value <= UINT8_MAX) {
    append_number(put(Opcode::int1).bytes_, static_cast<std::uint8_t>(value));
  } else if (value >= INT32_MIN && value <= INT32_MAX) {
    append_number(put(Opcode::int4).bytes_, static_cast<std::int32_t>(value));
  } else {
    append_number(put(Opcode::long1).bytes_, std::uint8_t{sizeof value});
    append_number(bytes_, value);
  }
  return *this;
}

Pickler& Pickler::counted(Opcode code, std::string_view value) {
  if (std::ssize(value) >= max_pickle_bytes)
    bad_input("a value of {} bytes is over the limit of 1 GiB; leave it out", value.size());
  append_number(put(code).bytes_, static_cast<std::uint32_t>(value.size()));
  bytes_ += value;
  return *this;
}

Pickler& Pickler::text(std::string_view value) {
  return counted(Opcode::text4, value);
}

Pickler& Pickler::bytes(std::string_view value) {
  return counted(Opcode::bytes4, value);
}

Pickler& Pickler::common(const CommonValue& value) {
  if (const auto* const flag = std::get_if<bool>(&value))
    return put(*flag ? Opcode::yes : Opcode::no);
  if (const auto* const number = std::get_if<std::int64_t>(&value)) return integer(*number);
  if (const auto* const words = std::get_if<std::string>(&value)) return text(*words);
  const auto bits = std::bit_cast<std::uint64_t>(std::get<double>(value));
  append_number(put(Opcode::real).bytes_, __builtin_bswap64(bits));
  return *this;
}

Pickler& Pickler::tuple(std::span<const std::int64_t> numbers) {
  put(Opcode::mark);
  for (const std::int64_t number : numbers) integer(number);
  return put(Opcode::tuple);
}

Pickler& Pickler::recall(std::uint32_t index) {
  append_number(put(Opcode::get4).bytes_, index);
  return *this;
}

std::uint32_t Pickler::remember() {
  append_number(put(Opcode::put4).bytes_, remembered_);
  return remembered_++;
}

Pickler& Pickler::global(std::string_view name) {
  if (const auto known = globals_.find(name); known != globals_.end()) return recall(known->second);
  put(Opcode::global).bytes_.append(name) += '\n';
  globals_.emplace(name, remember());
  return *this;
}

Pickler& Pickler::begin_object(std::string_view class_name) {
  global(class_name).put(Opcode::empty_tuple).put(Opcode::new_object);
  return put(Opcode::empty_dict).put(Opcode::mark);
}

void Pickler::copy_scalar(const PyValue& value) {
  if (value.kind == PyValue::Kind::none) put(Opcode::none);
  if (value.kind == PyValue::Kind::boolean) common(value.integer != 0);
  if (value.kind == PyValue::Kind::integer) integer(value.integer);
  if (value.kind == PyValue::Kind::big_integer) counted(Opcode::long4, value.text);
  if (value.kind == PyValue::Kind::real) common(std::bit_cast<double>(value.integer));
  if (value.kind == PyValue::Kind::text) text(value.text);
  if (value.kind == PyValue::Kind::bytes) bytes(value.text);
  if (value.kind != PyValue::Kind::byte_array) return;
  append_number(put(Opcode::byte_array8).bytes_, std::uint64_t{value.text.size()});
  bytes_ += value.text;
}

Pickler& Pickler::copy(const PyValue& value, Budget& budget, int depth) {
  if (const auto known = copied_.find(&value); known != copied_.end()) return recall(known->second);
  budget.spend(depth, value.text.size());
  const auto copy_items = [&](Opcode end) {
    put(Opcode::mark);
    for (const PyValue* item : value.items) copy(*item, budget, depth + 1);
    put(end);
  };
  if (value.kind == PyValue::Kind::global) return global(value.text);
  if (value.kind == PyValue::Kind::persistent) damaged("it holds a storage");
  if (value.kind < PyValue::Kind::tuple) copy_scalar(value);
  if (value.kind < PyValue::Kind::text && value.text.empty()) return *this;
  if (value.kind == PyValue::Kind::tuple) copy_items(Opcode::tuple);
  if (value.kind == PyValue::Kind::frozen_set) copy_items(Opcode::frozen_set);
  if (value.kind == PyValue::Kind::list) put(Opcode::empty_list);
  if (value.kind == PyValue::Kind::dict) put(Opcode::empty_dict);
  if (value.kind == PyValue::Kind::set) put(Opcode::empty_set);
  if (value.kind == PyValue::Kind::with_keywords) {
    copy(*value.callee, budget, depth + 1).copy(value.arguments->at(0), budget, depth + 1);
    copy(value.arguments->at(1), budget, depth + 1).put(Opcode::new_object_with_keywords);
  } else if (value.callee != nullptr) {
    copy(*value.callee, budget, depth + 1).copy(*value.arguments, budget, depth + 1);
    put(value.kind == PyValue::Kind::call ? Opcode::reduce : Opcode::new_object);
  }
  copied_[&value] = remember();  // before its contents, which may refer to it
  if (value.kind != PyValue::Kind::tuple && value.kind != PyValue::Kind::frozen_set &&
      !value.items.empty()) {
    const Opcode for_others =
        value.kind == PyValue::Kind::set ? Opcode::add_items : Opcode::appends;
    copy_items(value.has_pairs ? Opcode::set_items : for_others);
  }
  if (value.state != nullptr) copy(*value.state, budget, depth + 1).put(Opcode::build);
  return *this;
}

std::string Pickler::finish() {
  return std::move(put(Opcode::stop).bytes_);
}

}  // namespace weft::detail
