#pragma once

#include <deque>
#include <map>
#include <string>
#include <vector>

#include "weft/reshard/detail/items.hpp"

namespace weft::detail {

inline constexpr std::size_t max_key_bytes = 4096;

bool can_be_key(std::string_view key);

/// A State, ready for one save, load or move: checked, with its factories built, its flat ranges
/// cut into boxes, and nothing that is non-persistent. Local. Its lists have no items until
/// lists/list_pieces.hpp gives them theirs.
class FlatState {
 public:
  enum class Use { save, load };

  FlatState(const Contents& contents, Use use);
  FlatState(const FlatState&) = delete;
  FlatState& operator=(const FlatState&) = delete;
  ~FlatState() = default;

  [[nodiscard]] bool is_persistent(std::string_view key) const;
  [[nodiscard]] SharedValues shared_values() const;

  /// Nothing if the setting `key` fits what was saved. Else what to say after the two values: a
  /// reason in brackets, or no text.
  [[nodiscard]] std::optional<std::string> misfit_of(const std::string& key,
                                                     const SharedValues& saved) const;

  /// The streamed items by key, which is the order that all ranks take their rounds in.
  [[nodiscard]] std::vector<std::size_t> streams() const;

  void add_list_pieces(const std::string& name, std::vector<Piece> pieces);

  /// Gives an object's item room for this many bytes.
  void make_room(Item& object, std::int64_t bytes);

  /// Hands objects the bytes that were loaded, and lets factories merge their parts unless
  /// all of those were absent. The keys are sorted.
  void finish_load(const std::vector<std::string>& absent_keys) const;

  std::vector<Item> items;
  std::map<std::string_view, const Variable*> variables;
  std::map<std::string, std::string> settings;
  Keyed<RecordedSetting*> recorded;
  std::map<std::string, const ListPart*> lists;

 private:
  void add_tensor(const std::string& key, const ShardedTensor& tensor, SlabStream* stream);
  void add_object(const std::string& key, const ShardedObject& object);
  void add_values();
  void check_unique_keys() const;

  const Contents& contents_;
  Use use_;
  std::deque<std::pair<const Factory*, std::vector<Factory::Part>>> built_;
  std::deque<std::string> object_bytes_;
  std::deque<Piece> list_pieces_;
};

}  // namespace weft::detail
