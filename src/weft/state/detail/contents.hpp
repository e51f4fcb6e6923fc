#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "weft/state/common_value.hpp"
#include "weft/state/detail/recorded_setting.hpp"
#include "weft/state/factory.hpp"
#include "weft/state/sharded_object.hpp"

namespace weft {

class State;

}  // namespace weft

namespace weft::detail {

/// About how large a slab is. Tests lower it, alike on all ranks.
inline std::int64_t& slab_bytes() {
  static std::int64_t bytes = 4 << 20;
  return bytes;
}

class SlabStream;

/// Some rows of a stream's box.
struct RowNumbers {
  std::span<const std::int64_t> rows = {};  ///< Of the global tensor, ascending.
  std::int64_t before = 0;                  ///< How many the boxes before this one have.
  std::int64_t total = 0;
};

/// How a stream's box has changed.
struct ChangedRows {
  RowNumbers changed;
  std::shared_ptr<SlabStream> values =
      nullptr;               ///< Of those rows, for one save. It owns the lists.
  RowNumbers removed = {};   ///< As they were numbered before.
  RowNumbers inserted = {};  ///< They are among the changed ones too.
};

/// The values of a box that no rank holds as a box, such as the rows of a table that is dealt out
/// by remainder. They pass through host memory in *rounds*, one *slab* of `slab_rows()` rows of
/// the first axis each. Rounds are collective over the stream's ranks, so every one of them takes
/// all `rounds()` in order, with an empty slab once its own box has ended.
///
/// For a stream, `allow_shape_mismatch` allows only more rows, and those keep their values.
class SlabStream {
 public:
  SlabStream() = default;
  SlabStream(const SlabStream&) = delete;
  SlabStream& operator=(const SlabStream&) = delete;
  virtual ~SlabStream() = default;

  [[nodiscard]] virtual std::int64_t slab_rows() const = 0;
  [[nodiscard]] virtual std::int64_t rounds() const = 0;
  virtual void save(std::int64_t round, std::span<std::byte> slab) = 0;
  virtual void load(std::int64_t round, std::span<const std::byte> slab) = 0;

  /// After the last round of a load. Collective too.
  virtual void finish_load() = 0;

  /// What has changed since the call whose `now` was `earlier`; nothing if it cannot tell, as when
  /// that is 0. Collective too, and all its ranks tell or none.
  virtual std::optional<ChangedRows> changes(std::uint64_t /*earlier*/, std::uint64_t /*now*/) {
    return std::nullopt;
  }

  /// Differs between streams of different values, so that a save notices when two swap keys. Local.
  [[nodiscard]] virtual const void* origin() const { return this; }
};

struct Piece {
  std::string key;
  ShardedTensor tensor;
  std::shared_ptr<SlabStream> stream;  ///< When set, it stands in for the tensor's memory.
};

/// Room for a list's stored items, which it takes in place of its own only once they are loaded.
struct ListLoad {
  using WasLoaded = std::function<bool(const std::string& key)>;

  std::vector<Piece> pieces;
  std::function<void(const WasLoaded&)> finish;  ///< Collective over the list's ranks.
};

/// Tensors with a row for each item, whose number is known only at a save or a load. Their keys
/// follow the list's name and a dot.
struct ListPart {
  int ranks = 0;  ///< That hold it.

  /// The tensors whose lengths a load must know. Without the first, the list is not loaded.
  std::vector<std::string> key_tensors;

  std::function<std::vector<Piece>()> save;  ///< Collective over the list's ranks.
  std::function<ListLoad(std::span<const std::int64_t> lengths)> load;  ///< Local.
};

template <class T>
concept Common =
    !std::is_const_v<T> && (std::is_integral_v<T> || is_one_of<T, float, double, std::string>);

/// A variable of common state.
struct Variable {
  std::function<CommonValue()> get;
  std::function<bool(const CommonValue&)> can_hold;
  std::function<void(const CommonValue&)> set;
};

/// Integers of 64 bits keep their bits, whatever their sign.
template <Common T>
Variable variable_for(T& value) {
  constexpr bool is_integer = std::is_integral_v<T> && !std::is_same_v<T, bool>;
  using Stored = std::conditional_t<is_integer, std::int64_t,
                                    std::conditional_t<std::is_floating_point_v<T>, double, T>>;
  Variable variable;
  variable.get = [&value] { return CommonValue(static_cast<Stored>(value)); };
  variable.can_hold = [](const CommonValue& stored) {
    const Stored* const held = std::get_if<Stored>(&stored);
    if constexpr (std::is_same_v<T, float>) {
      if (held != nullptr && std::isfinite(*held) &&
          std::abs(*held) > std::numeric_limits<T>::max())
        return false;
    }
    return held != nullptr && (!is_integer || static_cast<Stored>(static_cast<T>(*held)) == *held);
  };
  variable.set = [&value](const CommonValue& stored) {
    value = static_cast<T>(std::get<Stored>(stored));
  };
  return variable;
}

/// What all ranks have the same of.
struct SharedValues {
  std::map<std::string, CommonValue> common;
  std::map<std::string, std::string> settings;
};

/// For a setting that may change in some ways, and is called only if it has. Returns nothing if
/// what was `saved` can be loaded all the same; else why not, which may be empty. Local.
using SettingJudge =
    std::function<std::optional<std::string>(const std::string& key, const SharedValues& saved)>;

template <class T>
using Keyed = std::vector<std::pair<std::string, T>>;

/// What a State describes.
struct Contents {
  std::vector<Piece> tensors;
  Keyed<ShardedObject> objects;
  Keyed<Factory> factories;
  Keyed<ListPart> lists;
  Keyed<Variable> common;
  Keyed<std::string> settings;
  Keyed<SettingJudge> judges;  ///< By the keys of their settings.
  Keyed<std::shared_ptr<RecordedSetting>> recorded;
  /// Each throws if what is under its key can be neither saved nor loaded just now.
  Keyed<std::function<void()>> preconditions;
  std::vector<std::string> non_persistent;
};

Contents& contents_of(State& state);
const Contents& contents_of(const State& state);

inline void record(State& state, const std::string& owner,
                   const std::shared_ptr<RecordedSetting>& setting) {
  contents_of(state).recorded.emplace_back(setting->key_under(owner), setting);
}

}  // namespace weft::detail
