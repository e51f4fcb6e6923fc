// Counts a pickle's values without making them, since each takes about 100 bytes.
#include <algorithm>
#include <cstring>

#include "weft/checkpoint/detail/python/opcodes.hpp"
#include "weft/checkpoint/detail/python/pickle.hpp"
#include "weft/core/detail/fail.hpp"

namespace weft::detail {
namespace {

struct Instruction {
  bool makes_value = true;
  std::size_t operand_bytes = 0;
  bool is_counted = false;  // whether the operand gives the number of bytes that follow it
};

Instruction instruction_for(Opcode code) {
  using enum Opcode;
  // clang-format off
  switch (code) {
    case int1: return {true, 1};
    case int2: return {true, 2};
    case int4: return {true, 4};
    case real: return {true, 8};
    case long1: case text1: case old_text1: case bytes1: return {true, 1, true};
    case long4: case text4: case old_text4: case bytes4: return {true, 4, true};
    case text8: case bytes8: case byte_array8: return {true, 8, true};
    case put1: case get1: case protocol: return {false, 1};
    case put4: case get4: return {false, 4};
    case frame: return {false, 8};
    case mark: case pop: case pop_mark: case dup: case memoize: case build: case append:
    case appends: case set_item: case set_items: case add_items: return {false};
    default: return {};
  }
  // clang-format on
}

}  // namespace

void require_few_values(std::string_view pickle) {
  if (pickle.size() <= max_pickle_values) return;
  const auto skip = [&](std::size_t bytes) {
    pickle.remove_prefix(std::min(bytes, pickle.size()));
  };
  std::size_t values = 0;
  std::size_t references = 0;
  while (!pickle.empty() && static_cast<Opcode>(pickle.front()) != Opcode::stop) {
    const auto code = static_cast<Opcode>(pickle.front());
    const Instruction instruction = instruction_for(code);
    skip(1);
    std::uint64_t operand = 0;
    std::memcpy(&operand, pickle.data(), std::min(instruction.operand_bytes, pickle.size()));
    skip(instruction.operand_bytes);
    if (instruction.is_counted) skip(operand);
    for (int line = 0; code == Opcode::global && line < 2; ++line) {
      skip(pickle.find('\n'));
      skip(1);
    }
    if (instruction.makes_value) values += code == Opcode::new_object_with_keywords ? 2 : 1;
    if (code == Opcode::get1 || code == Opcode::get4 || code == Opcode::dup) ++references;
    if (values > max_pickle_values || references > max_pickle_values)
      bad_input("its pickle is over the limit of 2^26 values, or of as many references");
  }
}

}  // namespace weft::detail
