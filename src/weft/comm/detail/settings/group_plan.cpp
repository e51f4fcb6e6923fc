#include "weft/comm/detail/settings/group_plan.hpp"

#include <algorithm>
#include <cstdlib>
#include <optional>

#include "weft/comm/detail/settings/selection.hpp"
#include "weft/core/detail/fail.hpp"

namespace weft::detail {
namespace {

using Effect = CommSetting::Effect;

constexpr int first_with_collective_prefixes = 22403;
constexpr int first_with_no_cache = 22907;

std::string variable_value(const char* name) {
  const char* const value = name != nullptr ? std::getenv(name) : nullptr;
  return value != nullptr ? value : "";
}

bool has_buffers_per_group(const NcclFacts& nccl) {
  return nccl.version >= first_with_no_cache && !nccl.has_cached_buffers;
}

/// The largest size that any group asks for, since too small a buffer would slow that group.
struct SharedBuffer {
  Entry entry;
  std::string group;
};

std::optional<SharedBuffer> shared_buffer(const SettingsFile& file, std::string_view key) {
  std::optional<SharedBuffer> largest;
  for (const std::string& group : file.groups()) {
    const GroupSettings settings = file.of(group);
    const auto found = settings.entries.find(key);
    if (found == settings.entries.end() || found->second.is_implied) continue;
    if (!largest || found->second.number > largest->entry.number) largest = {found->second, group};
  }
  return largest;
}

class Planner {
 public:
  Planner(const SettingsFile& file, const std::string& group, const NcclFacts& nccl)
      : file_(file), group_(group), nccl_(nccl), settings_(file.of(group)) {}

  GroupPlan run() {
    plan_.variables = first_call_variables(file_, nccl_);
    plan_.warnings = settings_.warnings;
    for (const Key& key : known_keys) {
      const auto found = settings_.entries.find(key.name);
      const Entry* const entry = found != settings_.entries.end() ? &found->second : nullptr;
      if (nccl_.version == 0) {
        if (entry != nullptr) report(*entry, Effect::unsupported, "the back end is MPI");
      } else if (key.route == Route::buffer) {
        plan_buffer(key, entry);
      } else if (entry != nullptr) {
        plan_key(*entry);
      }
    }
    if (nccl_.version != 0) check_with_site_selection();
    return std::move(plan_);
  }

 private:
  void report(const Entry& entry, Effect effect, const std::string& reason) {
    plan_.report.push_back({group_, entry.spelling, entry.shown(), effect,
                            entry.remark.empty() ? reason : entry.remark + "; " + reason});
  }

  void set_variable(const Entry& entry) {
    plan_.variables.emplace_back(entry.key->variable, entry.shown());
    const std::string site = variable_value(entry.key->variable);
    report(entry, Effect::applied,
           fmt::format("as {} while the group is made{}", entry.key->variable,
                       site.empty() ? "" : ", in place of the environment's " + site));
  }

  void plan_key(const Entry& entry) {
    switch (entry.key->route) {
      case Route::field:
        return plan_field(entry);
      case Route::selection:
        if (nccl_.version >= first_with_collective_prefixes ||
            entry.text.find(':') == std::string::npos) {
          return set_variable(entry);
        }
        return report(entry, Effect::unsupported,
                      fmt::format("naming a collective needs NCCL 2.24, and this is {}",
                                  nccl_version_text(nccl_.version)));
      case Route::alignment:
        if (sets_a_buffer_)
          return report(entry, Effect::applied, "Weft rounds each buffer up to it");
        return report(
            entry, Effect::unsupported,
            "stock NCCL has no such setting, and there is no buffer size for Weft to round");
      default:
        return plan_unusable(entry);
    }
  }

  void plan_unusable(const Entry& entry) {
    if (entry.number == 0) return report(entry, Effect::applied, "it is always so");
    report(entry, Effect::unsupported,
           entry.key->name == "blocking"
               ? "only a non-blocking communicator can be aborted safely"
               : "Weft makes each communicator from an id of its own, never from a parent");
  }

  void plan_field(const Entry& entry) {
    const Key& key = *entry.key;
    if (const int have = std::min(nccl_.version, nccl_.header_version); have < key.since) {
      return report(
          entry, Effect::unsupported,
          fmt::format("{} needs NCCL {}, and Weft {} {}", key.field, nccl_version_text(key.since),
                      have == nccl_.version ? "runs on" : "was built with",
                      nccl_version_text(have)));
    }
    plan_.fields.push_back(entry);
    const char* rival = key.variable;
    if (variable_value(rival).empty() && key.name == "n_channels")
      rival = binding_limit("NCCL_MAX_NCHANNELS", entry, -1);
    if (variable_value(rival).empty() && key.name == "minCTAs")
      rival = binding_limit("NCCL_MIN_NCHANNELS", entry, 1);
    const std::string site = variable_value(rival);
    if (site.empty() || site == entry.shown())
      return report(entry, Effect::applied, fmt::format("as ncclConfig_t.{}", key.field));
    report(entry, Effect::process_wide,
           fmt::format("{}={} in the environment overrides it for all groups", rival, site));
  }

  /// `name`, if that variable lies beyond the entry in `direction`. NCCL takes the stricter.
  static const char* binding_limit(const char* name, const Entry& entry, int direction) {
    const std::int64_t limit = std::strtoll(variable_value(name).c_str(), nullptr, 0);
    return limit > 0 && (limit - entry.number) * direction > 0 ? name : nullptr;
  }

  void plan_buffer(const Key& key, const Entry* entry) {
    if (has_buffers_per_group(nccl_) || nccl_.has_cached_buffers) {
      if (entry == nullptr) return;
      if (nccl_.has_cached_buffers) {
        return report(*entry, Effect::unsupported,
                      "an earlier communicator of this process has fixed the size");
      }
      sets_a_buffer_ = true;
      return set_variable(*entry);
    }
    const std::string cause =
        fmt::format("NCCL {} has one size for the whole process (2.29.7 has one for each group)",
                    nccl_version_text(nccl_.version));
    const std::optional<SharedBuffer> shared = shared_buffer(file_, key.name);
    if (!shared) {
      if (entry != nullptr)
        report(*entry, Effect::unsupported, cause + ", and other groups may need this buffer");
      return;
    }
    sets_a_buffer_ = true;
    plan_.variables.emplace_back(key.variable, shared->entry.shown());
    report(entry != nullptr ? *entry : shared->entry, Effect::process_wide,
           fmt::format("{}: {}, from group '{}'", cause, shared->entry.number, shared->group));
  }

  // The file may give one of the two variables, and the site the other.
  void check_with_site_selection() const {
    if (settings_.text("proto").empty() == settings_.text("algo").empty()) return;
    const auto chosen = [&](std::string_view key, const char* variable) {
      return settings_.text(key).empty() ? variable_value(variable) : settings_.text(key);
    };
    try {
      check_coverage({Selection::Of::protocols, chosen("proto", "NCCL_PROTO")},
                     {Selection::Of::algorithms, chosen("algo", "NCCL_ALGO")});
    } catch (const Error& error) {
      bad_input("'{}': group '{}', with {} from the environment: {}", file_.path(), group_,
                settings_.text("proto").empty() ? "NCCL_PROTO" : "NCCL_ALGO", error.what());
    }
  }

  const SettingsFile& file_;
  const std::string& group_;
  NcclFacts nccl_;
  GroupSettings settings_;
  GroupPlan plan_;
  bool sets_a_buffer_ = false;
};

}  // namespace

std::string nccl_version_text(int code) {
  return fmt::format("{}.{}.{}", code / 10000, code / 100 % 100, code % 100);
}

Variables first_call_variables(const SettingsFile& file, const NcclFacts& nccl) {
  const auto sizes_a_buffer = [&](const std::string& group) {
    const GroupSettings settings = file.of(group);
    return std::ranges::any_of(buffer_keys,
                               [&](auto key) { return settings.entries.contains(key); });
  };
  if (!has_buffers_per_group(nccl) || std::ranges::none_of(file.groups(), sizes_a_buffer))
    return {};
  std::string names = variable_value("NCCL_NO_CACHE");
  for (const Key& key : known_keys) {
    if (key.route == Route::buffer)
      names += fmt::format("{}{}", names.empty() ? "" : ",", key.variable);
  }
  return {{"NCCL_NO_CACHE", names}};
}

GroupPlan plan_group(const SettingsFile& file, const std::string& group, const NcclFacts& nccl) {
  return Planner(file, group, nccl).run();
}

}  // namespace weft::detail
