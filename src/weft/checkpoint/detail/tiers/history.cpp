#include "weft/checkpoint/detail/tiers/history.hpp"

#include <unistd.h>

#include <cerrno>

#include "weft/checkpoint/detail/series/steps.hpp"
#include "weft/core/detail/encoding/manifest.hpp"
#include "weft/core/detail/io/output/staging.hpp"
#include "weft/core/detail/log.hpp"
#include "weft/core/detail/text/spelling.hpp"

namespace weft::detail {
namespace {

namespace fs = std::filesystem;

constexpr Format history_format{"weft-local-history", 1};
constexpr std::string_view history_name = "local-history";

LocalHistory decode_history(const Json& json) {
  return {json.at("launch"), json.at("inherited"), json.at("flushed_step"),
          json.at("flushed_count")};
}

}  // namespace

std::optional<LocalName> LocalName::parse(const std::string& text) {
  const std::vector<std::string_view> fields = split_at(text, '.');
  if (fields.size() != 3) return std::nullopt;
  LocalName name{step_named(fields[0]).value_or(-1), -1, std::string(fields[2])};
  std::from_chars(fields[1].data(), fields[1].data() + fields[1].size(), name.count);
  return name.step >= 0 && name.text() == text ? std::optional(name) : std::nullopt;
}

std::string LocalName::text() const {
  return fmt::format("{}.{}.{}", step_name(step), count, launch);
}

std::optional<LocalHistory> LocalHistory::read(const Communicator& ranks, const fs::path& series) {
  std::string text;
  ranks.on_first_rank([&] {
    if (!exists(series)) return;
    try {
      const Json json = read_manifest(series, history_format, history_name);
      decode_manifest(
          series, [&] { return decode_history(json); }, history_name);
      text = json.dump();
    } catch (const Error& error) {
      if (error.kind() != Error::Kind::damaged) throw;
      log_message(
          Message::Kind::work_lost,
          fmt::format("{}. Without it, the local checkpoints cannot be used", error.what()));
    }
  });
  text = ranks.broadcast(text);
  return text.empty() ? std::nullopt : std::optional(decode_history(Json::parse(text)));
}

void LocalHistory::write(const fs::path& series) const {
  replace_manifest(series, history_format,
                   {{"launch", launch},
                    {"inherited", inherited},
                    {"flushed_step", flushed_step},
                    {"flushed_count", flushed_count}},
                   history_name);
}

bool LocalHistory::exists(const fs::path& series) {
  return path_exists(series / history_name);
}

void LocalHistory::remove(const fs::path& series) {
  remove_partial_output(series, history_name);
  if (!exists(series)) return;
  if (::unlink((series / history_name).c_str()) != 0)
    fail_io("remove", series / history_name, errno);
  sync_directory(series);
}

}  // namespace weft::detail
