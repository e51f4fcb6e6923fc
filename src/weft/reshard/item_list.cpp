#include "weft/reshard/item_list.hpp"

#include <set>

#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/kernels/profile_region.hpp"
#include "weft/core/detail/text/join.hpp"
#include "weft/reshard/detail/flat_state.hpp"
#include "weft/reshard/detail/lists/key_order.hpp"
#include "weft/state/detail/device_memory.hpp"

namespace weft {
namespace detail {

struct ItemColumn {
  ItemListOptions::Column form;
  std::int64_t row_bytes;
  Vector<std::byte> values = {};  ///< With room to spare.

  [[nodiscard]] Vector<std::byte> rows(std::int64_t begin, std::int64_t end) const {
    return Kokkos::subview(values, std::pair(begin * row_bytes, end * row_bytes));
  }
};

}  // namespace detail

namespace {

using detail::ItemColumn;

constexpr std::int64_t max_item_values = std::int64_t{1} << 24U;
constexpr std::size_t max_item_axes = 7;

/// The keys, and then the user's.
std::vector<ItemColumn> columns_of(const ItemListOptions& options) {
  std::vector<ItemColumn> columns{{{"keys", ElementType::u64}, sizeof(std::uint64_t)}};
  std::set<std::string> names{"keys"};
  for (const ItemListOptions::Column& column : options.columns) {
    if (!detail::can_be_key(column.name) || !names.insert(column.name).second) {
      detail::bad_input(
          "items: a column is named '{:.200}'; give each its own name, and not 'keys'",
          column.name);
    }
    std::int64_t values = 1;
    for (const std::int64_t extent : column.shape) {
      if (extent < 1 || extent > max_item_values / values || column.shape.size() > max_item_axes) {
        detail::bad_input(
            "items: column '{}' has {} axes, one of {}; give it up to {} axes, and 1 to 2^24 "
            "values",
            column.name, column.shape.size(), extent, max_item_axes);
      }
      values *= extent;
    }
    columns.push_back({column, values * size_of(column.type)});
  }
  return columns;
}

std::string text_of_columns(const ItemListOptions& options) {
  std::string text = options.placement ? "a placement" : "no placement";
  for (const auto& [name, type, shape] : options.columns) {
    text += fmt::format(", {} of {}", name, name_of(type));
    for (const std::int64_t extent : shape) text += fmt::format(" x {}", extent);
  }
  return text;
}

}  // namespace

struct ItemList::Impl {
  Communicator ranks;
  Space space;
  decltype(ItemListOptions::placement) placement;
  std::vector<ItemColumn> columns = {};
  std::int64_t size = 0;
  detail::KeyOrder order{ranks, space};
  detail::Buffer<int> owners{"weft::items::owners"};
  detail::Buffer<std::byte> reordered{"weft::items::reordered"};

  [[nodiscard]] const std::uint64_t* keys() const {
    return reinterpret_cast<const std::uint64_t*>(columns.front().values.data());
  }

  [[nodiscard]] std::int64_t widest_row() const {
    return std::ranges::max_element(columns, {}, &ItemColumn::row_bytes)->row_bytes;
  }

  [[nodiscard]] const ItemColumn& named(std::string_view name) const {
    for (const ItemColumn& column : columns) {
      if (column.form.name == name) return column;
    }
    std::vector<std::string> names;
    names.reserve(columns.size());
    for (const ItemColumn& column : columns) names.push_back(column.form.name);
    detail::bad_input("items: there is no column '{:.200}'; use one of {}", name,
                      detail::join_text(names, ", "));
  }

  void reserve(std::int64_t count) {
    detail::check_item_count(count);
    for (ItemColumn& column : columns) {
      if (count * column.row_bytes <= std::ssize(column.values)) continue;
      ItemColumn grown = column;
      grown.values =
          allocate<std::byte>("weft::items::values", (count + count / 4) * column.row_bytes);
      Kokkos::deep_copy(space, grown.rows(0, size), column.rows(0, size));
      detail::wait_for_kernels(space);
      column = grown;
    }
  }

  void move_to(const int* new_owners) {
    order.plan(keys(), new_owners, size, widest_row());
    ranks.together([&] {
      reserve(order.size());
      reordered.resize(order.size() * widest_row());
    });
    size = order.size();
    for (const ItemColumn& column : columns) {
      copy_rows(space, order.move(column.values.data(), column.row_bytes), {0, size},
                reordered.resize(size * column.row_bytes));
      Kokkos::deep_copy(space, column.rows(0, size), reordered.view());
    }
  }

  /// Each column travels only when the save comes to it.
  std::vector<detail::Piece> pieces_to_save() {
    ranks.together([&] { owners.resize(size); });
    order.deal_evenly(keys(), size, owners.data());
    order.plan(keys(), owners.data(), size, widest_row());
    ranks.together([&] {
      if (const auto key = order.repeated_key())
        detail::bad_input("several items have the key {}; give each its own", *key);
    });
    const auto block = detail::ListBlock{0, order.size(), order.size()}.among(ranks);
    std::vector<detail::Piece> pieces;
    pieces.reserve(columns.size());
    for (const ItemColumn& column : columns) {
      const auto open = [this, column] {
        return order.move(column.values.data(), column.row_bytes);
      };
      pieces.push_back(
          {column.form.name, block.tensor(column.form.type, column.form.shape),
           std::make_shared<detail::OrderedRowStream>(space, block.count, column.row_bytes, open)});
    }
    return pieces;
  }

  static detail::ListLoad room_to_load(const std::shared_ptr<Impl>& self, std::int64_t total) {
    const auto block = detail::ListBlock::even(total, self->ranks.rank(), self->ranks.size());
    detail::check_item_count(block.count);
    detail::ListLoad load;
    auto loaded = std::make_shared<std::vector<ItemColumn>>(self->columns);
    for (ItemColumn& column : *loaded) {
      column.values = allocate<std::byte>("weft::items::values", block.count * column.row_bytes);
      load.pieces.push_back(
          {column.form.name,
           block.tensor(column.form.type, column.form.shape, column.values.data()), nullptr});
    }
    load.finish = [self, loaded, block](const detail::ListLoad::WasLoaded& was_loaded) {
      self->columns = std::move(*loaded);
      self->size = block.count;
      for (const ItemColumn& column : self->columns) {
        if (!was_loaded(column.form.name))
          Kokkos::deep_copy(self->space, column.values, std::byte{});
      }
      ItemList(self).migrate();
      detail::wait_for_kernels(self->space);
    };
    return load;
  }
};

ItemList::ItemList(const Communicator& ranks, const ItemListOptions& options, const Space& space)
    : impl_(new Impl{ranks, space, options.placement}) {
  ranks.require_same("items", text_of_columns(options));
  impl_->columns = columns_of(options);
}

std::int64_t ItemList::size() const {
  return impl_->size;
}

void ItemList::resize(std::int64_t count) {
  impl_->reserve(count);
  for (const ItemColumn& column : impl_->columns) {
    if (count > size()) Kokkos::deep_copy(impl_->space, column.rows(size(), count), std::byte{});
  }
  impl_->size = count;
}

ItemList::Values ItemList::values_of(std::string_view name, ElementType type,
                                     bool is_single) const {
  const ItemColumn& column = impl_->named(name);
  if (type != column.form.type) {
    detail::bad_input("items: column '{}' is of {}, and not {}; ask for that type", name,
                      name_of(column.form.type), name_of(type));
  }
  const std::int64_t width = column.row_bytes / size_of(type);
  if (is_single && width != 1)
    detail::bad_input("items: column '{}' has {} values for each item; use `matrix`", name, width);
  return {column.values.data(), static_cast<std::size_t>(width)};
}

TensorData ItemList::tensor_data(std::string_view name) const {
  const ItemColumn& column = impl_->named(name);
  TensorData data(column.form.type, column.form.shape, column.values.data());
  data.shape.insert(data.shape.begin(), size());
  data.is_on_device = !space_is_host;
  data.owner = std::make_shared<Vector<std::byte>>(column.values);
  return data;
}

void ItemList::migrate() {
  const detail::ProfileRegion region("weft::items::migrate");
  Impl& self = *impl_;
  self.ranks.together([&] {
    self.owners.resize(size());
    if (!self.placement) return;
    Kokkos::deep_copy(self.space, self.owners.view(), self.ranks.rank());
    detail::wait_for_kernels();  // its kernels may be on any execution space
    self.placement(*this, self.owners.view());
    detail::wait_for_kernels();
  });
  if (!self.placement) self.order.deal_evenly(self.keys(), size(), self.owners.data());
  self.move_to(self.owners.data());
}

void ItemList::migrate(const Vector<const int>& owners) {
  const detail::ProfileRegion region("weft::items::migrate");
  impl_->ranks.together([&] {
    if (std::ssize(owners) != size())
      detail::bad_input("items: got {} owners; give {}, one for each item", owners.size(), size());
  });
  impl_->move_to(owners.data());
}

void ItemList::describe(State& state, const std::string& name) {
  const std::shared_ptr<Impl>& self = impl_;
  detail::contents_of(state).lists.emplace_back(
      name, detail::ListPart{self->ranks.size(),
                             {"keys"},
                             [self] { return self->pieces_to_save(); },
                             [self](std::span<const std::int64_t> lengths) {
                               return Impl::room_to_load(self, lengths[0]);
                             }});
}

}  // namespace weft
