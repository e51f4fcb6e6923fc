#pragma once

#include <cstdint>
#include <deque>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// A pickle as inert data. A class or a function is only a name, and a call only a record of what
// would be called with what. Nothing is ever looked up or run.
namespace weft::detail {

inline constexpr std::int64_t max_pickle_bytes = std::int64_t{1} << 30U;
inline constexpr std::size_t max_pickle_values = std::size_t{1} << 26U;

/// Throws an `input` Error for a pickle with too many. It takes no memory.
void require_few_values(std::string_view pickle);

/// Values may be shared, and may hold themselves.
struct PyValue {
  enum class Kind : std::uint8_t {
    none,
    boolean,
    integer,
    big_integer,  ///< `text` has its bytes, in two's complement.
    real,
    text,
    bytes,
    byte_array,
    tuple,
    list,
    dict,
    set,
    frozen_set,
    global,         ///< `text` is the module, a line end, and the name.
    call,           ///< Of `callee`, with the tuple `arguments`.
    instance,       ///< Likewise of the class `callee`, without its `__init__`.
    with_keywords,  ///< Likewise, where `arguments` are a tuple and a dict.
    persistent      ///< What `arguments` stands for is stored outside the pickle.
  };

  Kind kind = Kind::none;
  bool has_pairs = false;    ///< Whether `items` are keys and values in turn.
  std::int64_t integer = 0;  ///< Or the bits of a `real`.
  std::string_view text = {};
  std::vector<const PyValue*> items = {};
  const PyValue* callee = nullptr;
  const PyValue* arguments = nullptr;
  const PyValue* state = nullptr;

  /// Whether it is a call or an instance of this module and name, with a line end between them.
  [[nodiscard]] bool is_made_by(std::string_view global) const {
    return callee != nullptr && callee->kind == Kind::global && callee->text == global;
  }

  /// Such as "list" or "argparse.Namespace".
  [[nodiscard]] std::string type_name() const;

  /// One of the first 64 entries of a dict, or attributes of an object; or null.
  [[nodiscard]] const PyValue* find(std::string_view name) const;

  // These throw a `damaged` Error if the value is of another kind.
  [[nodiscard]] const PyValue& at(std::string_view name) const;
  [[nodiscard]] const PyValue& at(std::size_t index) const;
  [[nodiscard]] std::int64_t as_count() const;  ///< An integer of at least 0.
  [[nodiscard]] std::string_view as_text() const;
  [[nodiscard]] std::span<const PyValue* const> as_list() const;  ///< Or a tuple, or a torch.Size.
  [[nodiscard]] std::span<const PyValue* const> as_pairs() const;
  [[nodiscard]] std::vector<std::int64_t> as_counts() const;
};

class Pickle {
 public:
  /// Parses the pickle, of protocol 2 to 5, that `bytes` start with. They must outlive this. Past a
  /// limit is an `input` Error, as is their end if `is_excerpt`. Any other is a `damaged` one.
  explicit Pickle(std::string_view bytes, bool is_excerpt = false);
  Pickle(const Pickle&) = delete;
  Pickle& operator=(const Pickle&) = delete;
  ~Pickle() = default;

  [[nodiscard]] const PyValue& root() const { return *root_; }
  [[nodiscard]] const std::deque<PyValue>& values() const { return values_; }
  [[nodiscard]] int protocol() const { return protocol_; }
  [[nodiscard]] std::int64_t bytes() const { return bytes_; }

 private:
  class Machine;

  std::deque<PyValue> values_;
  std::deque<std::string> texts_;  // that the input does not hold as they are
  const PyValue* root_ = nullptr;
  int protocol_ = 0;
  std::int64_t bytes_ = 0;
};

/// Bounds a walk through a pickle, where sharing can make a few bytes stand for a huge tree.
class Budget {
 public:
  explicit Budget(const Pickle& pickle);

  /// For a value at this depth, and the bytes that are made of it. Throws an `input` Error.
  void spend(int depth, std::size_t bytes = 0);

 private:
  std::int64_t left_;
};

}  // namespace weft::detail
