#include "train/export.hpp"

#include "common/vectors_file.hpp"
#include "support/ranks.hpp"

namespace weft::test {
namespace {

TEST(Export, WritesEveryRowInOrderWhateverTheBatch) {
  const SharedFolder folder;
  std::vector<Word> vocabulary(23);
  for (std::size_t id = 0; id < 23; ++id) vocabulary[id].text = "w\u00f6rd" + std::to_string(id);
  Table table(world(), {.rows = 23, .dim = 3, .initial_range = 0.5F}, Sgd());
  std::optional<Plan> plan;
  const auto rows = [&](const Ids& words) { return table.lookup(plan.emplace(table.plan(words))); };
  app::export_vectors(
      world(), 3, rows, vocabulary, folder / "small", [] {}, 50);
  app::export_vectors(world(), 3, rows, vocabulary, folder / "large", [] {});
  EXPECT_EQ(read_file(folder / "small"), read_file(folder / "large"));
  EXPECT_TRUE(read_file(folder / "small").starts_with("23 3\nw\u00f6rd0 "));

  std::uint64_t position = 0;
  for (app::VectorsReader reader(folder / "small"); reader.next();) {
    EXPECT_EQ(reader.word(), vocabulary.at(position / 3).text);
    for (const float value : reader.values())
      EXPECT_EQ(value, Random(0).uniform(position++) - 0.5F);
  }
  EXPECT_EQ(position, 23 * 3);
}

}  // namespace
}  // namespace weft::test
