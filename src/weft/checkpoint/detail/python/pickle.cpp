#include "weft/checkpoint/detail/python/pickle.hpp"

#include <algorithm>
#include <cstring>
#include <map>
#include <set>

#include "weft/checkpoint/detail/python/opcodes.hpp"
#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/text/utf8.hpp"

namespace weft::detail {

using Kind = PyValue::Kind;

/// Python's stack machine.
class Pickle::Machine {
 public:
  Machine(Pickle& pickle, std::string_view bytes, bool is_excerpt)
      : pickle_(pickle), all_(bytes), rest_(bytes), is_excerpt_(is_excerpt) {}

  void run() {
    // Protocols 0 and 1 start with a dict, a list, a tuple, a class or a text.
    if (rest_.find_first_of("(}]cVX") == 0)
      bad_input("it is not a pickle of protocol 2 to 5; save it with one");
    if (!rest_.starts_with('\x80')) damaged("it is not a pickle");
    for (Opcode code; (code = static_cast<Opcode>(number(1))) != Opcode::stop;) {
      if (!push_plain(code) && !fill(code) && !construct(code) && !rearrange(code))
        refuse(fmt::format("the unknown instruction {:#04x}", static_cast<int>(code)));
    }
    pickle_.root_ = pop();
    pickle_.bytes_ = std::ssize(all_) - std::ssize(rest_);
  }

 private:
  [[noreturn]] static void refuse_past(std::string_view limit) {
    bad_input("its pickle is over the limit of {}", limit);
  }

  [[noreturn]] void refuse(std::string_view fault) const {
    damaged("its pickle has {} before byte {}", fault, all_.size() - rest_.size());
  }

  std::string_view take(std::uint64_t count) {
    if (count > rest_.size() && is_excerpt_) refuse_past("32 MiB, in the old format");
    if (count > rest_.size()) damaged("its pickle ends too soon");
    const std::string_view bytes = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return bytes;
  }

  std::uint64_t number(std::size_t width) {
    std::uint64_t value = 0;
    std::memcpy(&value, take(width).data(), width);
    return value;
  }

  std::string_view counted(std::size_t width) { return take(number(width)); }

  void push(PyValue* value) { stack_.push_back(value); }

  bool push(PyValue value) {
    push(&pickle_.values_.emplace_back(std::move(value)));
    return true;
  }

  [[nodiscard]] PyValue* top() const {
    if (stack_.size() <= (marks_.empty() ? 0 : marks_.back())) refuse("too few values");
    return stack_.back();
  }

  PyValue* pop() {
    PyValue* const value = top();
    stack_.pop_back();
    return value;
  }

  std::vector<const PyValue*> pop(std::size_t count) {
    std::vector<const PyValue*> values(count);
    while (count > 0) values[--count] = pop();
    return values;
  }

  std::vector<const PyValue*> pop_marked() {
    if (marks_.empty()) refuse("a missing mark");
    std::vector<const PyValue*> values = pop(stack_.size() - marks_.back());
    marks_.pop_back();
    return values;
  }

  bool push_integer(std::string_view bytes) {
    if (bytes.size() > 8) return push({.kind = Kind::big_integer, .text = bytes});
    std::int64_t value =
        !bytes.empty() && static_cast<unsigned char>(bytes.back()) >= 0x80 ? -1 : 0;
    std::ranges::copy(bytes, reinterpret_cast<char*>(&value));
    return push({.kind = Kind::integer, .integer = value});
  }

  bool push_plain(Opcode code) {
    const auto push_text = [&](Kind kind, std::size_t width) {
      return push({.kind = kind, .text = counted(width)});
    };
    const auto push_number = [&](Kind kind, std::uint64_t bits) {
      return push({.kind = kind, .integer = static_cast<std::int64_t>(bits)});
    };
    // clang-format off
    switch (code) {
      case Opcode::none: return push(PyValue());
      case Opcode::yes: return push_number(Kind::boolean, 1);
      case Opcode::no: return push_number(Kind::boolean, 0);
      case Opcode::int1: return push_number(Kind::integer, number(1));
      case Opcode::int2: return push_number(Kind::integer, number(2));
      case Opcode::int4: return push_integer(take(4));
      case Opcode::long1: return push_integer(counted(1));
      case Opcode::long4: return push_integer(counted(4));
      case Opcode::real: return push_number(Kind::real, __builtin_bswap64(number(8)));
      case Opcode::text1: case Opcode::old_text1: return push_text(Kind::text, 1);
      case Opcode::text4: case Opcode::old_text4: return push_text(Kind::text, 4);
      case Opcode::text8: return push_text(Kind::text, 8);
      case Opcode::bytes1: return push_text(Kind::bytes, 1);
      case Opcode::bytes4: return push_text(Kind::bytes, 4);
      case Opcode::bytes8: return push_text(Kind::bytes, 8);
      case Opcode::byte_array8: return push_text(Kind::byte_array, 8);
      case Opcode::empty_tuple: return push({.kind = Kind::tuple});
      case Opcode::empty_list: return push({.kind = Kind::list});
      case Opcode::empty_set: return push({.kind = Kind::set});
      case Opcode::empty_dict: return push({.kind = Kind::dict, .has_pairs = true});
      default: return false;
    }
    // clang-format on
  }

  /// To the value below them, which may also be an object that acts as a `container`.
  bool add(Kind container, const std::vector<const PyValue*>& values) {
    PyValue& target = *top();
    const bool are_pairs = container == Kind::dict;
    if (target.callee != nullptr && target.items.empty()) target.has_pairs |= are_pairs;
    if ((target.kind != container && target.callee == nullptr) || target.has_pairs != are_pairs ||
        (are_pairs && values.size() % 2 != 0)) {
      refuse("items that do not suit their container");
    }

    target.items.insert(target.items.end(), values.begin(), values.end());
    return true;
  }

  bool fill(Opcode code) {
    // clang-format off
    switch (code) {
      case Opcode::append: return add(Kind::list, pop(1));
      case Opcode::appends: return add(Kind::list, pop_marked());
      case Opcode::set_item: return add(Kind::dict, pop(2));
      case Opcode::set_items: return add(Kind::dict, pop_marked());
      case Opcode::add_items: return add(Kind::set, pop_marked());
      case Opcode::tuple1: return push({.kind = Kind::tuple, .items = pop(1)});
      case Opcode::tuple2: return push({.kind = Kind::tuple, .items = pop(2)});
      case Opcode::tuple3: return push({.kind = Kind::tuple, .items = pop(3)});
      case Opcode::tuple: return push({.kind = Kind::tuple, .items = pop_marked()});
      case Opcode::frozen_set: return push({.kind = Kind::frozen_set, .items = pop_marked()});
      default: return false;
    }
    // clang-format on
  }

  /// Protocol 2 has no bytes, and gives them as a text of their Latin-1 characters.
  bool push_latin1(const PyValue& characters) {
    PyValue*& known = decoded_[&characters];
    if (known != nullptr) {
      push(known);
      return true;
    }
    std::string& bytes = pickle_.texts_.emplace_back();
    for (std::string_view text = characters.as_text(); !text.empty();) {
      const Character character = first_character(text);
      if (character.code < 0 || character.code > 0xff) refuse("bytes that are not Latin-1");
      bytes += static_cast<char>(character.code);
      text.remove_prefix(character.bytes);
    }
    push({.kind = Kind::bytes, .text = bytes});
    known = top();
    return true;
  }

  bool push_call(Kind kind) {
    const PyValue* const arguments = pop();
    PyValue call{.kind = kind, .callee = pop(), .arguments = arguments};
    if (arguments->kind != Kind::tuple) refuse("a call without arguments");
    const std::size_t count = arguments->items.size();
    if (call.is_made_by("_codecs\nencode") && count == 2 && arguments->at(1).text == "latin1")
      return push_latin1(arguments->at(0));
    if (call.is_made_by("__builtin__\nbytes") && count == 0) return push({.kind = Kind::bytes});
    if (call.is_made_by("torch\nSize") && (count != 1 || arguments->at(0).callee != nullptr))
      refuse("a torch.Size that is not of numbers");
    call.has_pairs = call.is_made_by("collections\nOrderedDict") && count == 0;
    return push(std::move(call));
  }

  bool push_global(std::string_view module, std::string_view name) {
    std::string text = fmt::format("{:.1000}\n{:.1000}", module, name);
    if (text.size() != module.size() + 1 + name.size() || std::ranges::count(text, '\n') != 1)
      refuse("a name that no class has");
    auto known = globals_.find(text);
    if (known == globals_.end()) {
      name_bytes_ += text.size();
      if (name_bytes_ > 1 << 24) refuse_past("16 MiB of the names of classes");
      const std::string_view kept = pickle_.texts_.emplace_back(std::move(text));
      known = globals_.insert(kept).first;
    }
    return push({.kind = Kind::global, .text = *known});
  }

  std::string_view line() {
    const std::string_view text = take(rest_.find('\n'));
    take(1);
    return text;
  }

  bool construct(Opcode code) {
    if (code == Opcode::reduce) return push_call(Kind::call);
    if (code == Opcode::new_object) return push_call(Kind::instance);
    if (code == Opcode::new_object_with_keywords)
      return fill(Opcode::tuple2) && push_call(Kind::with_keywords);
    if (code == Opcode::persistent_id) return push({.kind = Kind::persistent, .arguments = pop()});
    if (code == Opcode::global) {
      const std::string_view module = line();
      return push_global(module, line());
    }
    if (code == Opcode::stack_global) {
      const auto names = pop(2);
      return push_global(names[0]->as_text(), names[1]->as_text());
    }
    if (code != Opcode::build) return false;
    const PyValue* const state = pop();
    if (top()->callee == nullptr) refuse("a state for what is no object");
    top()->state = state;
    return true;
  }

  bool remember(std::uint64_t index) {
    // Python numbers them in order, though old versions start from 1.
    if (index > memo_.size() + 1 || index > max_pickle_values) refuse("a reference out of order");
    if (index >= memo_.size()) memo_.resize(index + 1);
    memo_[index] = top();
    return true;
  }

  bool recall(std::uint64_t index) {
    if (index >= memo_.size() || memo_[index] == nullptr) refuse("a reference to nothing");
    push(memo_[index]);
    return true;
  }

  bool rearrange(Opcode code) {
    // clang-format off
    switch (code) {
      case Opcode::put1: return remember(number(1));
      case Opcode::put4: return remember(number(4));
      case Opcode::memoize: return remember(memo_.size());
      case Opcode::get1: return recall(number(1));
      case Opcode::get4: return recall(number(4));
      case Opcode::mark: marks_.push_back(stack_.size()); break;
      case Opcode::pop: pop(); break;
      case Opcode::pop_mark: pop_marked(); break;
      case Opcode::dup: push(top()); break;
      case Opcode::frame: take(8); break;
      case Opcode::protocol: pickle_.protocol_ = static_cast<int>(number(1)); break;
      default: return false;
    }
    // clang-format on
    if (pickle_.protocol_ < 2 || pickle_.protocol_ > 5)
      bad_input("it is not a pickle of protocol 2 to 5; save it with one");
    if (marks_.size() > 10'000) refuse_past("10,000 levels");
    return true;
  }

  Pickle& pickle_;
  std::string_view all_;
  std::string_view rest_;
  bool is_excerpt_;
  std::vector<PyValue*> stack_;
  std::vector<std::size_t> marks_;
  std::vector<PyValue*> memo_;
  std::map<const PyValue*, PyValue*> decoded_;
  std::set<std::string_view> globals_;
  std::size_t name_bytes_ = 0;
};

Pickle::Pickle(std::string_view bytes, bool is_excerpt) {
  require_few_values(bytes);
  Machine(*this, bytes, is_excerpt).run();
}

}  // namespace weft::detail
