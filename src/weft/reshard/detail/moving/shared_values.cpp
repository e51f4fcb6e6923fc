#include "weft/reshard/detail/moving/shared_values.hpp"

#include <set>

#include "weft/comm/detail/patterns/set_union.hpp"
#include "weft/core/detail/fail.hpp"
#include "weft/reshard/detail/recorded_settings.hpp"

namespace weft::detail {
namespace {

/// A setting has this in place of the index of a CommonValue's type.
constexpr std::int64_t setting_kind = std::variant_size_v<CommonValue>;

std::string bytes_of_value(const CommonValue& value) {
  return std::visit(
      []<class T>(const T& held) {
        if constexpr (std::is_same_v<T, std::string>) {
          return held;
        } else {
          return std::string(reinterpret_cast<const char*>(&held), sizeof held);
        }
      },
      value);
}

CommonValue value_of_bytes(std::int64_t kind, std::string_view bytes) {
  CommonValue value =
      std::array<CommonValue, setting_kind>{false, std::int64_t{0}, 0.0, std::string()}.at(
          static_cast<std::size_t>(kind));
  std::visit(
      [&]<class T>(T& held) {
        if constexpr (std::is_same_v<T, std::string>) {
          held = bytes;
        } else {
          bytes.copy(reinterpret_cast<char*>(&held), sizeof held);
        }
      },
      value);
  return value;
}

void require_fit(const SharedValues& values, const FlatState& to) {
  for (const auto& [key, value] : to.settings) {
    const std::optional<std::string> misfit = to.misfit_of(key, values);
    if (!misfit) continue;
    const auto source = values.settings.find(key);
    bad_input(
        "reshard: the setting '{}' is {} in the source, but {} in the target{}; make them the same",
        key, source == values.settings.end() ? "not set" : source->second, value, *misfit);
  }
  for (const auto& [key, variable] : to.variables) {
    const auto source = values.common.find(std::string(key));
    if (source != values.common.end() && variable->can_hold(source->second)) continue;
    bad_input(
        "reshard: the source has no value of '{}' that the target's variable can hold; add one of "
        "the same type, or leave it out of the target",
        key);
  }
}

}  // namespace

SharedValues shared_values_to_move(const Communicator& ranks, const FlatState& from,
                                   const FlatState& to) {
  std::set<std::string> own;
  ranks.together([&] {
    const SharedValues held = from.shared_values();
    for (const auto& [key, value] : held.common) {
      own.insert(Encoder()
                     .number(static_cast<int>(value.index()))
                     .text(key)
                     .text(bytes_of_value(value))
                     .bytes());
    }
    for (const auto& [key, value] : held.settings)
      own.insert(Encoder().number(setting_kind).text(key).text(value).bytes());
  });
  SharedValues values;
  const std::vector<std::string> entries = union_of(ranks, own);
  ranks.together([&] {
    for (const std::string& entry : entries) {
      Decoder in(entry);
      const std::int64_t kind = in.number();
      const std::string key(in.text());
      const bool is_new = kind == setting_kind
                              ? values.settings.emplace(key, in.text()).second
                              : values.common.emplace(key, value_of_bytes(kind, in.text())).second;
      if (!is_new) bad_input("reshard: '{}' differs between ranks; give it one value", key);
    }
    require_fit(values, to);
  });
  add_recorded_settings(ranks, from, values.settings);
  return values;
}

}  // namespace weft::detail
