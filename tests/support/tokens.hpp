#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "support/files.hpp"
#include "weft/data/tokens.hpp"

namespace weft::test {

using Ids = std::vector<std::int64_t>;

/// `count` ids from `first` upwards.
Ids counting(std::int64_t count, std::int64_t first = 0);

Ids all_of(const Tokens& tokens);

/// As a file holds them.
template <class Stored>
std::string stored_as(const Ids& ids) {
  std::string bytes;
  for (const std::int64_t id : ids) {
    const auto value = static_cast<Stored>(id);
    bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
  }
  return bytes;
}

/// Writes a bare file, and opens it.
Tokens tokens_in(const fs::path& path, const Ids& ids);

/// The name and the contents of each file, in order.
std::string contents_of(const fs::path& folder);

/// A tokenizer.json in which byte b has the id b, and these merges follow from 256 on. It has the
/// added token "<|end|>" after them. `changes` is a JSON merge patch.
std::string tokenizer_json(const std::vector<std::string>& merges,
                           const std::string& changes = "{}");

/// A patch that gives it Llama-3's way of splitting.
std::string llama3_splitting();

}  // namespace weft::test
