#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <string>

namespace weft::app {

using Json = nlohmann::ordered_json;

template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

/// One line of JSON. Paths and words need not be UTF-8; such bytes become U+FFFD.
inline std::string as_line(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace weft::app
