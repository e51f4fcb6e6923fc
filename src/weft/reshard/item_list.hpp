#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "weft/comm/communicator.hpp"
#include "weft/core/views.hpp"
#include "weft/state/state.hpp"

namespace weft {

class ItemList;

/// All ranks give the same.
struct ItemListOptions {
  struct Column {
    std::string name;
    ElementType type = ElementType::f32;
    Shape shape = {};  ///< Of one item's values. By default it has a single one.
  };

  std::vector<Column> columns = {};

  /// Writes, for each item that this rank holds, the rank that it belongs to, or -1 to drop it.
  /// The owners start as this rank. It must not communicate. By default each rank gets an even
  /// share, in the order of the keys.
  std::function<void(const ItemList& items, const Vector<int>& owners)> placement = {};
};

/// Items with a 64-bit key and named columns, such as particles, of which each rank holds any
/// number below 2^31 - 1. No two have the same key. Calls are local unless they say otherwise.
///
/// Its Views are valid until the next `resize`, `migrate` or load.
class ItemList {
 public:
  /// It starts empty. Its kernels and transfers are ordered on `space`. Collective.
  ItemList(const Communicator& ranks, const ItemListOptions& options, const Space& space = {});

  /// The number of items on this rank.
  [[nodiscard]] std::int64_t size() const;

  /// Keeps the first items of this rank. New ones are zero, and need their keys.
  void resize(std::int64_t count);

  [[nodiscard]] Vector<std::uint64_t> keys() const { return column<std::uint64_t>("keys"); }

  /// A column with one value for each item. T must be its type.
  template <Storable T>
  [[nodiscard]] Vector<T> column(std::string_view name) const {
    return Vector<T>(static_cast<T*>(values_of(name, element_type_of<T>(), true).pointer),
                     static_cast<std::size_t>(size()));
  }

  /// A column with a row for each item, whatever its shape.
  template <Storable T>
  [[nodiscard]] Matrix<T> matrix(std::string_view name) const {
    const Values values = values_of(name, element_type_of<T>(), false);
    return Matrix<T>(static_cast<T*>(values.pointer), static_cast<std::size_t>(size()),
                     values.width);
  }

  /// A column of any type, or "keys". It keeps its memory alive.
  [[nodiscard]] TensorData tensor_data(std::string_view name) const;

  /// Moves every item to the rank that `placement` names. Then each rank's items ascend by key.
  /// After an Error they are as they were. Collective.
  void migrate();

  /// The same with these owners, one for each item. Collective.
  void migrate(const Vector<const int>& owners);

  /// Adds the global tensors `name.keys` and `name.COLUMN`, in the order of the keys. A save leaves
  /// the items where they are, and refuses a key that is there twice. A load replaces them with the
  /// stored ones, and then calls `migrate`. The State stays valid as the list changes.
  void describe(State& state, const std::string& name);

  ItemList(const ItemList&) = delete;
  ItemList& operator=(const ItemList&) = delete;
  ItemList(ItemList&&) noexcept = default;
  ItemList& operator=(ItemList&&) noexcept = default;
  ~ItemList() = default;

 private:
  struct Impl;
  struct Values {
    void* pointer;
    std::size_t width;
  };

  explicit ItemList(std::shared_ptr<Impl> impl) : impl_(std::move(impl)) {}
  [[nodiscard]] Values values_of(std::string_view name, ElementType type, bool is_single) const;

  std::shared_ptr<Impl> impl_;
};

}  // namespace weft
