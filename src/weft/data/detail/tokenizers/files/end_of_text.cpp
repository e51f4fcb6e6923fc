#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/io/file.hpp"
#include "weft/core/files.hpp"
#include "weft/data/detail/tokenizers/files/tokenizer_json.hpp"

namespace weft::detail::tokenizers {
namespace {

namespace fs = std::filesystem;

Json read_member(const fs::path& path, std::vector<std::string>* warnings, const char* key) {
  if (!path_exists(path)) return {};
  const Json all = parse_json(read_text(path, max_file_bytes), path,
                              {.max_depth = max_depth, .warnings = warnings});
  return Config(all, path)[key].json();
}

}  // namespace

std::optional<std::int32_t> read_eos(const Pipeline& pipeline, std::vector<std::string>* warnings) {
  if (pipeline.own_eos) return pipeline.own_eos;
  const auto refuse = [&](const fs::path& config, const Json& eos) {
    bad_input(
        "'{}' gives {:.300} as the end of a text, and '{}' has no such token; name a separator",
        config.string(), eos.dump(), pipeline.path.string());
  };
  const fs::path folder = pipeline.path.parent_path();
  fs::path config = folder / "tokenizer_config.json";
  const auto checked = [&](std::int32_t id) {
    const std::string& text = pipeline.token_of_id[static_cast<std::size_t>(id)];
    if (warnings != nullptr && std::ranges::count(pipeline.added.ids(), id) == 0) {
      warnings->push_back(
          fmt::format("'{}' gives the id {} as the end of a text, but in '{}' that is the ordinary "
                      "token '{:.100}', and no special one; unless documents are to end with it, "
                      "name a separator",
                      config.string(), id, pipeline.path.string(), text));
    }
    return id;
  };
  if (const Json eos = read_member(config, warnings, "eos_token"); !eos.is_null()) {
    const Json& token = eos.is_object() ? Config(eos, config)["content"].json() : eos;
    const auto id = token.is_string() ? pipeline.id_of(token.get<std::string>()) : std::nullopt;
    if (!id) refuse(config, token);
    return checked(id.value());
  }
  for (const char* name : {"generation_config.json", "config.json"}) {
    config = folder / name;
    const Json eos = read_member(config, warnings, "eos_token_id");
    if (eos.empty()) continue;
    const Json& id = eos.front();  // of a number, that is itself
    if (!id.is_number_unsigned() || id.get<std::uint64_t>() >= pipeline.token_of_id.size()) {
      refuse(config, id);
    }
    return checked(id.get<std::int32_t>());
  }
  return std::nullopt;
}

}  // namespace weft::detail::tokenizers
