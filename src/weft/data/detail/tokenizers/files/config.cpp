#include "weft/data/detail/tokenizers/files/config.hpp"

#include "weft/core/detail/fail.hpp"
#include "weft/data/detail/tokenizers/models/vocabulary.hpp"

namespace weft::detail::tokenizers {

Config Config::operator[](const char* key) const {
  static const Json null;
  const auto found = json_->find(key);
  return {found == json_->end() ? null : *found, *path_};
}

std::string Config::text(const char* key, const char* usual) const {
  const Json& value = (*this)[key].json();
  return value.is_null() ? usual : value.get<std::string>();
}

bool Config::flag(const char* key, bool usual) const {
  const Json& value = (*this)[key].json();
  return value.is_null() ? usual : value != false && value != 0 && value != Json("");
}

std::vector<Config> Config::steps(const char* list) const {
  constexpr std::size_t max_steps = 64;
  if (json_->is_null()) return {};
  if (type() != "Sequence") return {*this};
  std::vector<Config> all;
  for (const Json& part : json_->at(list)) {
    std::ranges::copy(Config(part, *path_).steps(list), std::back_inserter(all));
    if (all.size() > max_steps) refuse(fmt::format("over {} {}", max_steps, list));
  }
  return all;
}

std::int32_t Config::checked_id(const Json& id, std::size_t limit) const {
  if (!id.is_number_unsigned() || id.get<std::uint64_t>() >= std::min(limit, max_ids))
    reject(fmt::format("it has the id {}, which is out of range", id.dump()));
  return id.get<std::int32_t>();
}

void Config::refuse(const std::string& what) const {
  bad_input(
      "'{}' has {:.300}, which Weft does not support; tokenize elsewhere, and give it token files "
      "or Parquet with lists of ids",
      path_->string(), what);
}

void Config::refuse_type(const char* stage) const {
  refuse(type().empty() ? fmt::format("a {} without a type", stage)
                        : fmt::format("the {} '{}'", stage, type()));
}

void Config::reject(const std::string& reason) const {
  bad_input("'{}' is damaged: {:.300}; download it again", path_->string(), reason);
}

std::optional<std::string> from_base64(std::string_view text) {
  constexpr std::string_view digits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string bytes;
  std::size_t bits = 0;
  unsigned count = 0;
  for (const char digit : text.substr(0, text.find_last_not_of('=') + 1)) {
    const std::size_t value = digits.find(digit);
    if (value == std::string_view::npos) return std::nullopt;
    bits = bits << 6U | value;
    count += 6;
    if (count >= 8) bytes += static_cast<char>(bits >> (count -= 8));
  }
  return bytes;
}

}  // namespace weft::detail::tokenizers
