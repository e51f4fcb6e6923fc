#include "weft/reshard/item_list.hpp"

#include <set>

#include "support/allocations.hpp"
#include "support/views.hpp"
#include "support/ways.hpp"
#include "weft/checkpoint/checkpoint.hpp"
#include "weft/checkpoint/diff.hpp"
#include "weft/checkpoint/series.hpp"
#include "weft/reshard/reshard.hpp"

namespace weft::test {
namespace {

using ItemKeys = std::vector<std::uint64_t>;

ItemListOptions two_columns() {
  return {.columns = {{"place", ElementType::f64, {1, 2}}, {"tag", ElementType::u8}}};
}

std::vector<double> places_of(const ItemKeys& keys) {
  std::vector<double> places;
  for (const std::uint64_t key : keys)
    places.insert(places.end(), {0.5, static_cast<double>(key % 1000)});
  return places;
}

void append_items(ItemList& items, const ItemKeys& keys) {
  const std::int64_t first = items.size();
  const std::int64_t count = std::ssize(keys);
  items.resize(first + count);
  const std::vector<std::uint8_t> tags(keys.begin(), keys.end());
  detail::copy_from_host(Space(), items.keys().data() + first, keys.data(), count);
  detail::copy_from_host(Space(), items.matrix<double>("place").data() + 2 * first,
                         places_of(keys).data(), 2 * count);
  detail::copy_from_host(Space(), items.column<std::uint8_t>("tag").data() + first, tags.data(),
                         count);
}

void expect_items(const ItemList& items, const ItemKeys& keys) {
  EXPECT_EQ(to_host(items.keys()), keys);
  EXPECT_EQ(to_host(items.matrix<double>("place")), places_of(keys));
  EXPECT_EQ(to_host(items.column<std::uint8_t>("tag")),
            std::vector<std::uint8_t>(keys.begin(), keys.end()));
}

/// Ascending: small numbers, multiples of 2^32, or any bits with both ends of the range.
ItemKeys random_item_keys(Dice& dice, std::size_t count) {
  const int kind = dice.below(3);
  std::set<std::uint64_t> keys;
  if (kind == 2 && count > 1) keys = {0, UINT64_MAX};
  while (keys.size() < count)
    keys.insert(kind == 2 ? dice.below(UINT64_MAX) : dice.below(std::uint64_t{900}) << (32 * kind));
  return {keys.begin(), keys.end()};
}

/// In no order, and with some ranks left without any.
ItemKeys random_share(Dice& dice, const ItemKeys& keys, const Communicator& ranks) {
  const int holders = 1 + dice.below(ranks.size());
  ItemKeys own;
  for (const std::uint64_t key : keys) {
    const std::uint64_t place = dice.below(UINT64_MAX);
    if (dice.below(holders) == ranks.size() - 1 - ranks.rank())
      own.insert(own.begin() + static_cast<std::ptrdiff_t>(place % (own.size() + 1)), key);
  }
  return own;
}

ItemKeys even_share(const ItemKeys& keys, const Communicator& ranks) {
  const auto start = [&](int rank) {
    return keys.begin() + std::ssize(keys) * rank / ranks.size();
  };
  return {start(ranks.rank()), start(ranks.rank() + 1)};
}

/// It drops a key in seven.
int owner_by_key(std::uint64_t key, int ranks) {
  return key % 7 == 3 ? -1 : static_cast<int>(key % 1000 % static_cast<std::uint64_t>(ranks));
}

ItemListOptions by_key_over(int ranks) {
  ItemListOptions options = two_columns();
  options.placement = [ranks](const ItemList& items, const Vector<int>& owners) {
    std::vector<int> found;
    for (const std::uint64_t key : to_host(items.keys())) found.push_back(owner_by_key(key, ranks));
    Kokkos::deep_copy(owners, to_space(found));
  };
  return options;
}

ItemKeys share_by_key(ItemKeys keys, const Communicator& ranks) {
  std::erase_if(keys,
                [&](std::uint64_t key) { return owner_by_key(key, ranks.size()) != ranks.rank(); });
  return keys;
}

class ItemLists : public ::testing::Test {
 protected:
  const SharedFolder folder;
  const bool is_last = world().rank() == last_rank();
};

TEST_F(ItemLists, MigrateEvenlyOrByARuleAndThenAscend) {
  for_each_simd([&] {
    for (std::uint64_t seed = 0; seed < 6; ++seed) {
      SCOPED_TRACE(seed);
      Dice dice(seed);
      const ItemKeys keys = random_item_keys(dice, seed < 3 ? seed : dice.below(std::size_t{400}));
      ItemList even(world(), two_columns());
      ItemList placed(world(), by_key_over(world().size()));
      for (ItemList* const items : {&even, &placed}) {
        append_items(*items, random_share(dice, keys, world()));
        items->migrate();
      }
      expect_items(even, even_share(keys, world()));
      expect_items(placed, share_by_key(keys, world()));
      even.migrate(to_space(std::vector(static_cast<std::size_t>(even.size()), last_rank())));
      expect_items(even, is_last ? keys : ItemKeys());
    }
  });
}

TEST_F(ItemLists, AreSavedAlikeByAnyRanksAndSizedByALoadOnAny) {
  const std::int64_t usual_slab = std::exchange(detail::slab_bytes(), 500);
  for (std::uint64_t seed = 0; seed < 6; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed + 10);
    const ItemKeys keys = random_item_keys(dice, seed < 2 ? seed : dice.below(std::size_t{300}));
    on_first_ranks(1, [&](const Communicator& one) {
      ItemKeys stored = keys;
      std::vector<double> places = places_of(keys);
      std::vector<std::uint8_t> tags(keys.begin(), keys.end());
      const std::int64_t count = std::ssize(keys);
      const auto whole = [](const TensorData& data) {
        return ShardedTensor::at_offset(data, data.shape, Shape(data.shape.size()));
      };
      save_checkpoint(one, folder / "plain",
                      {{"p.keys", whole(stored)},
                       {"p.tag", whole(tags)},
                       {"p.place", whole({places.data(), {count, 1, 2}})}});
    });
    ItemList items(world(), two_columns());
    const State state{{"p", items}};
    const ItemKeys own = random_share(dice, keys, world());
    append_items(items, own);
    save_checkpoint(world(), folder / "list", state);
    expect_items(items, own);
    EXPECT_TRUE(diff_checkpoints(world(), folder / "plain", folder / "list").empty());

    on_first_ranks(1 + dice.below(world().size()), [&](const Communicator& ranks) {
      ItemList even(ranks, two_columns());
      ItemList placed(ranks, by_key_over(ranks.size()));
      append_items(even, {5, 6});
      for (ItemList* const loaded : {&even, &placed}) {
        State wanted{{"p", *loaded}};
        load_checkpoint(ranks, folder / "list", wanted);
      }
      expect_items(even, even_share(keys, ranks));
      expect_items(placed, share_by_key(keys, ranks));
    });
    ItemList copy(world(), by_key_over(world().size()));
    State target{{"p", copy}};
    reshard(world(), state, target);
    expect_items(copy, share_by_key(keys, world()));
  }
  detail::slab_bytes() = usual_slab;
}

TEST_F(ItemLists, ChangeTheirLengthWithinAChainOfIncrements) {
  ItemList items(world(), two_columns());
  std::vector<float> grid(20'000, 1);
  State state{
      {"p", items},
      {"grid", ShardedTensor::from_rank_offsets(grid, {{0, world().rank(), world().size()}})}};
  Checkpoints series(world(), folder / "run", {.incremental = true});
  ItemKeys keys;
  for (std::uint64_t step = 0; step < 3; ++step) {
    series.start_save(static_cast<std::int64_t>(step), state);
    if (is_last) append_items(items, {2 * step, 2 * step + 1});
    if (step < 2) keys.insert(keys.end(), {2 * step, 2 * step + 1});
  }
  EXPECT_EQ(series.restore_latest(state), 2);
  expect_items(items, even_share(keys, world()));
  EXPECT_EQ(CheckpointReader(world(), series.path_of(2)).earlier_links().size(), 2);
}

TEST_F(ItemLists, GiveZerosForAColumnThatWasNotSaved) {
  ItemList items(world(), two_columns());
  append_items(items, {static_cast<std::uint64_t>(world().rank())});
  save_checkpoint(world(), folder / "list", {{"p", items}});
  ItemList wider(world(), {.columns = {{"charge", ElementType::i16}}});
  State state{{"p", wider}};
  EXPECT_TRUE(fails_with(Kind::input, {"'p.charge' is not in the checkpoint"},
                         [&] { load_checkpoint(world(), folder / "list", state); }));
  EXPECT_EQ(wider.size(), 0);
  load_checkpoint(world(), folder / "list", state, {.not_in_checkpoint = Strictness::ignore});
  EXPECT_EQ(to_host(wider.column<std::int16_t>("charge")), std::vector<std::int16_t>{0});
  State absent{{"q", items}};
  load_checkpoint(world(), folder / "list", absent, {.not_in_checkpoint = Strictness::ignore});
  EXPECT_EQ(items.size(), 1);
}

TEST_F(ItemLists, RefuseMistakesOnAllRanksAndStayAsTheyWere) {
  ItemList items(world(), two_columns());
  const ItemKeys own = is_last ? ItemKeys{UINT64_MAX, 4} : ItemKeys();
  append_items(items, own);
  const auto refuses = [&](Phrases phrases, const std::function<void()>& work) {
    EXPECT_TRUE(fails_with(Kind::input, phrases, work));
    expect_items(items, own);
  };
  for (const int bad : {-2, world().size()}) {
    refuses({"the owner of item 1 is " + std::to_string(bad), "-1 to drop it"}, [&] {
      items.migrate(to_space(is_last ? std::vector{0, bad} : std::vector<int>()));
    });
  }
  refuses({"got 0 owners; give 2"}, [&] { items.migrate(Vector<int>()); });
  refuses({"no column 'mass'", "keys, place, tag"}, [&] { (void)items.tensor_data("mass"); });
  refuses({"is of F64, and not F32"}, [&] { (void)items.matrix<float>("place"); });
  refuses({"2 values", "matrix"}, [&] { (void)items.column<double>("place"); });
  refuses({"-1 items"}, [&] { items.resize(-1); });
  refuses({"named 'keys'"}, [&] { ItemList(world(), {.columns = {{"keys"}}}); });
  refuses({"column 'x'", "one of 0"}, [&] {
    ItemList(world(), {.columns = {{"x", ElementType::f32, {0}}}});
  });

  ItemList other(world(), {.columns = {{"place", ElementType::f64, {2, 2}}}});
  save_checkpoint(world(), folder / "list", {{"p", other}});
  State state{{"p", items}};
  refuses({"'p.place' is", "make them the same"},
          [&] { load_checkpoint(world(), folder / "list", state); });
  if (world().size() > 1) {
    refuses({"1 ranks have 'p'"},
            [&] { save_checkpoint(world(), folder / "bad", is_last ? state : State()); });
  }
  if (world().rank() == 0) append_items(items, {UINT64_MAX});
  EXPECT_TRUE(fails_with(Kind::input, {"'p'", "several items have the key 18446744073709551615"},
                         [&] { save_checkpoint(world(), folder / "bad", state); }));
}

TEST_F(ItemLists, MigrateWithoutAllocatingOnceWarm) {
  if (!can_count_allocations()) GTEST_SKIP() << "the hook for allocations is taken";
  Dice dice(3);
  ItemList items(world(), two_columns());
  append_items(items, even_share(random_item_keys(dice, 240), world()));
  const auto to_next = to_space(
      std::vector(static_cast<std::size_t>(items.size()), (world().rank() + 1) % world().size()));
  for (int round = 0; round < world().size(); ++round) items.migrate(to_next);
  EXPECT_EQ(views_allocated_by([&] { items.migrate(to_next); }), 0);
}

}  // namespace
}  // namespace weft::test
