#include "data/litgpt_sets.hpp"

#include <gtest/gtest.h>

#include "weft/data/litgpt.hpp"

namespace weft::test {
namespace {

const Json& set_named(const std::string& name) {
  static const Json sets = recorded("sets")["sets"];
  return *std::ranges::find_if(sets, [&](const Json& set) { return set["name"] == name; });
}

Ids tokens_of_set(const Json& set, std::int64_t first, std::int64_t count) {
  const auto number = [&](const char* key) { return set[key].get<std::int64_t>(); };
  Ids ids = counting(count, first);
  for (std::int64_t& id : ids) {
    id = id < number("n_tokens") ? 1 + (id * number("mul") + number("add")) % number("mod")
                                 : number("sep_token");
  }
  return ids;
}

}  // namespace

Json recorded(const std::string& name) {
  return Json::parse(read_file(stored("data/data/" + name + ".json")));
}

std::vector<fs::path> build_set(const std::string& name, const fs::path& folder) {
  const Json& set = set_named(name);
  PackedDatasetBuilder builder(folder, name,
                               {.chunk_size = set["chunk_size"],
                                .sep_token = set["sep_token"],
                                .vocab_size = set["vocab_size"].get<std::int64_t>(),
                                .pad_empty_flush = true});
  for (std::size_t array = 0; array < set["doc_lengths"].size(); ++array) {
    builder.add(tokens_of_set(set, builder.size(), set["doc_lengths"][array]));
    EXPECT_EQ(builder.files().size(), set["files_after_each_doc"][array]);
  }
  builder.flush();
  EXPECT_EQ(builder.size(), set["n_tokens"]);
  EXPECT_EQ(builder.files().size(), set["n_files"]);
  return builder.files();
}

Ids block_of_set(const std::string& name, std::int64_t block_size, std::int64_t block) {
  const Json& set = set_named(name);
  const std::int64_t chunk_size = set["chunk_size"];
  const std::int64_t in_file = chunk_size / block_size;
  return tokens_of_set(set, block / in_file * chunk_size + block % in_file * block_size,
                       block_size);
}

}  // namespace weft::test
