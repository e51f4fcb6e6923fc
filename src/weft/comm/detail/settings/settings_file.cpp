#include "weft/comm/detail/settings/settings_file.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <nlohmann/json.hpp>
#include <set>

#include "weft/comm/detail/settings/selection.hpp"
#include "weft/core/detail/arithmetic.hpp"
#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/text/join.hpp"
#include "weft/core/detail/text/spelling.hpp"

namespace weft::detail {
namespace {

using OrderedJson = nlohmann::ordered_json;

constexpr int max_settings_depth = 8;
constexpr std::size_t max_text_bytes = 255;
constexpr std::int64_t default_alignment = 1024;

/// Runs `work`, and puts `place` in front of its error.
template <class Work>
auto at_place(const std::string& place, Work work) {
  try {
    return work();
  } catch (const Error& error) {
    bad_input("{}: {}", place, error.what());
  }
}

std::string excerpt(const OrderedJson& value) {
  constexpr std::size_t longest = 60;
  const std::string text = value.dump(-1, ' ', true);
  return text.size() <= longest ? text : text.substr(0, longest) + "...";
}

// A JSON parser keeps only the last of two equal keys, which would drop the first in silence.
OrderedJson parse_settings(const std::string& text) {
  std::vector<std::set<std::string>> seen;
  const auto inspect = [&](int depth, OrderedJson::parse_event_t event, const OrderedJson& value) {
    if (depth > max_settings_depth)
      bad_input("it nests over {} deep; give groups, and keys in them", max_settings_depth);
    if (event == OrderedJson::parse_event_t::object_start) seen.emplace_back();
    if (event == OrderedJson::parse_event_t::object_end) seen.pop_back();
    if (event != OrderedJson::parse_event_t::key) return true;
    if (!seen.back().insert(value.get<std::string>()).second) {
      bad_input("{} is given twice in one object; keep one", excerpt(value));
    }
    if (seen.back().size() > SettingsFile::max_groups) {
      bad_input("an object has over {} members; use \"*\" for what groups share",
                SettingsFile::max_groups);
    }
    return true;
  };
  try {
    return OrderedJson::parse(text, inspect, true, true);
  } catch (const OrderedJson::exception& error) {
    const std::string_view what =
        error.what();  // "[json.exception...] parse error at line 1, column 2: ..."
    const std::size_t place = what.find("line ");
    bad_input("{:.300}; correct the JSON",
              what.substr(place != std::string_view::npos ? place : what.find("] ") + 2));
  }
}

/// So that Megatron's `max_ctas` is NCCL's `maxCTAs`.
std::string folded(std::string_view spelling) {
  std::string text = lower_case(without_blanks(spelling));
  std::erase_if(text, [](char byte) { return byte == '_' || byte == '-'; });
  return text;
}

const Key& key_spelt(std::string_view spelling) {
  std::vector<std::string> known;
  for (const Key& key : known_keys) {
    for (const std::string_view name : {key.name, key.field}) {
      if (name.empty() || (!known.empty() && known.back() == name)) continue;
      if (folded(name) == folded(spelling)) return key;
      known.emplace_back(name);
    }
  }
  bad_input("'{:.80}' is not a key; {}", spelling, suggestion(spelling, known));
}

std::int64_t number_in(const OrderedJson& value, const Key& key) {
  if (value.is_boolean() && key.max == 1) return value.get<bool>() ? 1 : 0;
  if (value.is_number()) {
    const auto number = value.get<double>();
    const bool is_in_range =
        number >= static_cast<double>(key.min) && number <= static_cast<double>(key.max);
    if (number == -1 || (is_in_range && number == std::floor(number)))
      return static_cast<std::int64_t>(number);
  }
  bad_input("{} is not valid; give a whole number from {} to {}{}, or -1 for the default",
            excerpt(value), key.min, key.max, value.is_string() ? " without quotes" : "");
}

std::string text_in(const OrderedJson& value, const Key& key) {
  const auto* const text = value.get_ptr<const std::string*>();
  if (text == nullptr || text->size() > max_text_bytes ||
      std::ranges::any_of(*text, [](unsigned char byte) { return byte < ' '; })) {
    bad_input("{} is not valid; give one line of text in quotes, of up to {} bytes", excerpt(value),
              max_text_bytes);
  }
  if (key.route != Route::selection) return *text;
  return Selection(key.name == "proto" ? Selection::Of::protocols : Selection::Of::algorithms,
                   *text)
      .text();
}

std::vector<Entry> entries_in(const OrderedJson& group) {
  if (!group.is_object()) {
    bad_input(R"({} is not an object; write one such as {{"proto": "simple"}})", excerpt(group));
  }
  std::vector<Entry> entries;
  for (auto member = group.begin(); member != group.end(); ++member) {
    Entry entry{.key = &key_spelt(member.key()), .spelling = member.key()};
    if (const auto twin = std::ranges::find(entries, entry.key, &Entry::key);
        twin != entries.end()) {
      bad_input("'{}' and '{}' are the same setting; keep one", twin->spelling, entry.spelling);
    }
    at_place(entry.spelling, [&] {
      if (member->is_null()) return;
      if (entry.key->is_text()) entry.text = text_in(*member, *entry.key);
      if (!entry.key->is_text()) entry.number = number_in(*member, *entry.key);
    });
    entries.push_back(std::move(entry));
  }
  return entries;
}

void settle_channels(GroupSettings& settings) {
  for (const std::string_view key : {"n_channels", "minCTAs"}) {
    if (settings.number(key) <= most_channels) continue;
    Entry& entry = settings.entries.at(key);
    entry.remark =
        fmt::format("lowered from {} to NCCL's limit", std::exchange(entry.number, most_channels));
  }
  const std::int64_t most = settings.number("n_channels");
  if (most > 0 && settings.number("minCTAs") > most) {
    bad_input("minCTAs is {}, above {} = {}; lower it", settings.number("minCTAs"),
              settings.entries.at("n_channels").spelling, most);
  }
}

// Paddle looks for each protocol's name in the text, and so shrinks all three buffers for "^ll128".
// Here a buffer shrinks only if its protocol is really off.
void settle_buffers(GroupSettings& settings, const Selection& protocols) {
  const std::int64_t alignment = settings.number("buffsize_align");
  for (std::size_t protocol = 0; protocol < buffer_keys.size(); ++protocol) {
    const std::string_view key = buffer_keys.at(protocol);
    const std::int64_t given = settings.number(key);
    const bool is_off = !protocols.allows_anywhere(protocol);
    if (given < 0 && !is_off) continue;
    Entry& entry =
        settings.entries.try_emplace(key, Entry{&key_spelt(key), std::string(key)}).first->second;
    const std::int64_t wanted = std::max(is_off ? 0 : given, smallest_buffers.at(protocol));
    entry.number = divide_up(wanted, alignment) * alignment;
    entry.is_implied = is_off;
    if (is_off) {
      entry.remark = given < 0
                         ? "the smallest, as proto turns this protocol off"
                         : fmt::format("in place of {}, as proto turns this protocol off", given);
    } else if (entry.number != given) {
      entry.remark = fmt::format("raised from {} to the smallest aligned size allowed", given);
    }
  }
}

void warn_of_ll128(GroupSettings& settings, const Selection& protocols) {
  if (protocols.forces_ll128()) {
    settings.warnings.push_back(fmt::format(
        "proto '{}' turns LL128 on without NCCL's check of the hardware, and LL128 corrupts data "
        "where it is not supported; leave proto out unless you know that it is",
        protocols.text()));
  }
  constexpr std::int64_t line = 120;  // the payload in 128 bytes
  const std::int64_t size = settings.number("ll128_buffsize");
  if (size < 0 || !protocols.allows_anywhere(Selection::ll128)) return;
  const auto lines = static_cast<std::uint64_t>(divide_up(size, line));
  constexpr std::int64_t nccl_default = 4915200;
  if (size == nccl_default || (size % line == 0 && std::has_single_bit(lines))) return;
  settings.warnings.push_back(fmt::format(
      "ll128_buffsize {} is not 120 times a power of two, and other sizes have caused hangs and "
      "wrong data; prefer {}",
      size,
      line *
          static_cast<std::int64_t>(std::bit_floor(lines) < 2048 ? 2048 : std::bit_floor(lines))));
}

}  // namespace

std::int64_t GroupSettings::number(std::string_view key) const {
  if (const auto entry = entries.find(key); entry != entries.end()) return entry->second.number;
  return key == "buffsize_align" ? default_alignment : -1;
}

std::string GroupSettings::text(std::string_view key) const {
  const auto entry = entries.find(key);
  return entry != entries.end() ? entry->second.text : "";
}

const std::vector<std::string>& paddle_groups() {
  static const std::vector<std::string> groups{"default",
                                               "tp",
                                               "pp",
                                               "pp_p2p",
                                               "pp_shared",
                                               "dp",
                                               "dp_check",
                                               "sharding",
                                               "sharding_check",
                                               "sep",
                                               "dp_sep",
                                               "pp_tp",
                                               "ep",
                                               "ep_grad",
                                               "moe_sharding",
                                               "moe_sharding_check"};
  return groups;
}

SettingsFile::SettingsFile(const std::string& text, std::string path) : path_(std::move(path)) {
  at_place(fmt::format("'{}'", path_), [&] {
    const OrderedJson root = parse_settings(text);
    if (!root.is_object()) {
      bad_input(R"({} is not an object of groups; write one such as {{"tp": {{"n_channels": 8}}}})",
                excerpt(root));
    }
    for (auto member = root.begin(); member != root.end(); ++member) {
      const std::string& group = order_.emplace_back(listing_of(member.key()));
      if (written_.contains(group)) bad_input("group '{:.80}' is given twice; keep one", group);
      written_[group] = at_place(fmt::format("group '{:.80}'", member.key()),
                                 [&] { return entries_in(*member); });
    }
    for (const std::string& group : order_) {
      at_place(fmt::format("group '{:.80}'", group), [&] { (void)of(group); });
    }
  });
}

std::string SettingsFile::listing_of(std::string_view group) {
  const std::string name = lower_case(without_blanks(group));
  return name == "world" || name == "mesh" ? "default" : name;
}

GroupSettings SettingsFile::of(std::string_view group) const {
  GroupSettings settings;
  for (const std::string& listing : {std::string("*"), listing_of(group)}) {
    const auto written = written_.find(listing);
    if (written == written_.end()) continue;
    for (const Entry& entry : written->second) {
      settings.entries.erase(entry.key->name);
      if (entry.number >= 0 || !entry.text.empty())
        settings.entries.emplace(entry.key->name, entry);
    }
  }
  const Selection protocols(Selection::Of::protocols, settings.text("proto"));
  const auto fragile =
      check_coverage(protocols, {Selection::Of::algorithms, settings.text("algo")});
  if (!fragile.empty()) {
    settings.warnings.push_back(
        fmt::format("algo '{}' leaves {} only algorithms that need special hardware or one GPU a "
                    "node, and NCCL "
                    "has no fallback; add ring",
                    settings.text("algo"), join_text(fragile, ", ")));
  }
  settle_channels(settings);
  settle_buffers(settings, protocols);
  warn_of_ll128(settings, protocols);
  return settings;
}

}  // namespace weft::detail
