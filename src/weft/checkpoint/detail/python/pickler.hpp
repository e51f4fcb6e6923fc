#pragma once

#include <map>

#include "weft/checkpoint/detail/python/opcodes.hpp"
#include "weft/checkpoint/detail/python/pickle.hpp"
#include "weft/state/detail/contents.hpp"

namespace weft::detail {

/// Writes a pickle, an instruction at a time.
class Pickler {
 public:
  explicit Pickler(int protocol = 2);

  Pickler& put(Opcode code);
  Pickler& integer(std::int64_t value);
  Pickler& text(std::string_view value);
  Pickler& bytes(std::string_view value);
  Pickler& common(const CommonValue& value);
  Pickler& tuple(std::span<const std::int64_t> numbers);

  /// `name` is the module, a line end, and the name in it.
  Pickler& global(std::string_view name);

  /// An object, up to its fields. Those follow as names and values, and then `end_object`.
  Pickler& begin_object(std::string_view class_name);
  Pickler& end_object() { return put(Opcode::set_items).put(Opcode::build); }

  /// A value of another pickle, which holds no storage. What it shares stays shared.
  Pickler& copy(const PyValue& value, Budget& budget, int depth = 0);

  [[nodiscard]] std::string finish();

 private:
  Pickler& counted(Opcode code, std::string_view value);
  Pickler& recall(std::uint32_t index);
  std::uint32_t remember();
  void copy_scalar(const PyValue& value);

  std::string bytes_;
  std::uint32_t remembered_ = 0;
  std::map<std::string, std::uint32_t, std::less<>> globals_;
  std::map<const PyValue*, std::uint32_t> copied_;
};

}  // namespace weft::detail
