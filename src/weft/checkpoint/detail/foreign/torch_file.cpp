// Lists the nested dicts and lists of a torch.save archive under the names that DCP gives them.
#include <algorithm>
#include <bit>

#include "weft/checkpoint/detail/foreign/listing.hpp"
#include "weft/core/detail/text/utf8.hpp"

namespace weft::detail {
namespace {

using Kind = PyValue::Kind;

class Walk {
 public:
  Walk(Listing& listing, const TorchArchive& archive, int file)
      : listing_(listing), archive_(archive), file_(file), budget_(archive.pickle()) {}

  /// Returns false if the value is not one to take apart.
  bool add_members(const std::string& prefix, const PyValue& value, int depth) {
    const PyValue* const inner = dict_inside(value);
    const PyValue& members = inner != nullptr ? *inner : value;
    if (value.has_pairs) note_attributes(prefix, value.state);
    if (members.has_pairs && !members.items.empty()) {
      for (std::size_t at = 0; at < members.items.size(); at += 2)
        add_entry(prefix, at / 2, *members.items[at], *members.items[at + 1], depth);
    } else if (value.is_made_by("collections\nOrderedDict") && !value.arguments->items.empty()) {
      std::size_t place = 0;
      for (const PyValue* pair : value.arguments->at(0).as_list())  // as Python 2 saved it
        add_entry(prefix, place++, pair->at(0), pair->at(1), depth);
    } else if (is_list_of_dicts(value, 8) ||
               ((value.kind == Kind::list || value.kind == Kind::tuple) && holds_storage(value))) {
      for (std::size_t at = 0; at < value.items.size(); ++at)
        add(prefix + std::to_string(at), *value.items[at], depth + 1);
    } else {
      return false;
    }
    return true;
  }

  void add(const std::string& key, const PyValue& value, int depth) {
    budget_.spend(depth, key.size() + value.text.size());
    if (!above_.insert(&value).second) return listing_.leave_out(key, "it holds itself");
    const bool has_members = add_members(key + '.', value, depth);
    above_.erase(&value);
    if (has_members || listing_.is_indexed_elsewhere(key, file_) || !listing_.admits_new(key))
      return;
    try {
      add_leaf(key, value);
    } catch (const Unsupported& reason) {
      listing_.leave_out(key, reason.what());
    }
  }

 private:
  /// Of a Namespace or a Counter; else null.
  static const PyValue* dict_inside(const PyValue& value) {
    if (value.is_made_by("argparse\nNamespace")) return value.state;
    const bool is_counter =
        value.is_made_by("collections\nCounter") && !value.arguments->items.empty();
    return is_counter ? &value.arguments->at(0) : nullptr;
  }

  /// Of a dict or a tensor.
  void note_attributes(const std::string& prefix, const PyValue* attributes) {
    if (attributes != nullptr && holds_storage(*attributes))
      listing_.leave_out(prefix + "(attributes)", "they are not items, though they hold tensors");
  }

  void add_entry(const std::string& prefix, std::size_t place, const PyValue& name,
                 const PyValue& value, int depth) {
    budget_.spend(depth, prefix.size());
    if (name.kind == Kind::text) return add(prefix + std::string(name.text), value, depth + 1);
    if (name.kind == Kind::integer)
      return add(prefix + std::to_string(name.integer), value, depth + 1);
    listing_.leave_out(fmt::format("{}(item {})", prefix, place),
                       "its name is a " + name.type_name());
  }

  void add_leaf(const std::string& key, const PyValue& value) {
    if (TorchArchive::is_tensor(value)) {
      const StoredView view = archive_.view_of(value);
      note_attributes(key + '.', value.arguments->items.back());
      listing_.has_checksums = listing_.has_checksums && view.storage.crc.has_value();
      listing_.add_piece(key, {view.type, false, view.shape}, whole_of(view.shape), file_,
                         {.view = view});
    } else if (const auto common = as_common(value)) {
      listing_.values.common[key] = *common;
    } else if (holds_storage(value)) {
      throw Unsupported(fmt::format("it is a {} with tensors inside", value.type_name()));
    } else {
      const bool is_plain = value.kind == Kind::bytes && !is_torch_archive(value.text);
      const std::string bytes = is_plain ? std::string(value.text) : archive_of(pickled(value));
      budget_.spend(0, bytes.size());
      listing_.add_piece(key, {.is_object = true}, {}, file_,
                         {.kind = Address::Kind::held, .held = bytes});
    }
  }

  std::string pickled(const PyValue& value) {
    try {
      return Pickler(archive_.pickle().protocol()).copy(value, budget_).finish();
    } catch (const Error& error) {
      throw Unsupported(error.what());
    }
  }

  bool is_list_of_dicts(const PyValue& value, int levels) {
    budget_.spend(0);
    return levels > 0 && value.kind == Kind::list &&
           std::ranges::any_of(value.items, [&](const PyValue* item) {
             return item->has_pairs || is_list_of_dicts(*item, levels - 1);
           });
  }

  bool holds_storage(const PyValue& start) {
    std::set<const PyValue*> seen;
    std::vector<const PyValue*> pending{&start};
    while (!pending.empty()) {
      const PyValue* const value = pending.back();
      pending.pop_back();
      if (value == nullptr || value->kind < Kind::tuple || !seen.insert(value).second) continue;
      if (value->kind == Kind::persistent) return true;
      budget_.spend(0, 8 * value->items.size());
      pending.insert(pending.end(), value->items.begin(), value->items.end());
      pending.insert(pending.end(), {value->callee, value->arguments, value->state});
    }
    return false;
  }

  Listing& listing_;
  const TorchArchive& archive_;
  int file_;
  Budget budget_;
  std::set<const PyValue*> above_;
};

}  // namespace

std::optional<CommonValue> as_common(const PyValue& value) {
  if (value.kind == Kind::boolean) return value.integer != 0;
  if (value.kind == Kind::integer) return value.integer;
  if (value.kind == Kind::real) return std::bit_cast<double>(value.integer);
  if (value.kind == Kind::text && is_utf8(value.text)) return std::string(value.text);
  return std::nullopt;
}

void list_values(Listing& listing, const TorchArchive& archive, const PyValue& root, int file) {
  Walk walk(listing, archive, file);
  if (TorchArchive::is_tensor(root)) return walk.add("tensor", root, 0);
  if (walk.add_members("", root, 0) || root.has_pairs) return;
  bad_input("'{}' holds a {}, and no state dict; in PyTorch, save the model's state_dict()",
            listing.path_of(file).string(), root.type_name());
}

void list_torch_file(Listing& listing, const std::string& name) {
  const int number = listing.number_of(name);
  const File file = open_part(listing.path_of(number));
  reading(file.path(), [&] {
    const TorchArchive archive{Window(file)};
    list_values(listing, archive, archive.root(), number);
  });
}

}  // namespace weft::detail
