// Megatron's own test values, and cases that its code was run on.

#include "weft/state/sharded_tensor.hpp"

#include <nlohmann/json.hpp>
#include <numeric>

#include "support/checks.hpp"
#include "support/files.hpp"
#include "weft/state/detail/strided.hpp"

namespace weft::test {
namespace {

using Json = nlohmann::json;
using Floats = std::vector<float>;

Floats counting(std::int64_t count, std::int64_t first = 0) {
  Floats values(static_cast<std::size_t>(count));
  std::iota(values.begin(), values.end(), static_cast<float>(first));
  return values;
}

Floats values_of(const TensorData& data) {
  Floats values(static_cast<std::size_t>(detail::volume(data.shape)));
  detail::StridedCopier().gather(detail::strided_of(data), {0, std::ssize(values)},
                                 reinterpret_cast<std::byte*>(values.data()));
  return values;
}

/// Local shape, global shape and offset.
std::vector<Shape> geometry_of(const ShardedTensor& tensor) {
  return {tensor.local_shape, tensor.global_shape, tensor.global_offset};
}

void expect_refusal(Phrases phrases, const std::function<void()>& work) {
  EXPECT_TRUE(fails_with(Kind::input, phrases, work));
}

class MegatronValues : public ::testing::Test {
 protected:
  Floats values = counting(std::int64_t{3} * 7 * 9);
  const std::vector<RankOffset> offsets{{0, 0, 10}, {2, 3, 6}};
  ShardedTensor a = ShardedTensor::from_rank_offsets({values.data(), {1, 3, 7, 9}}, offsets);
  const TensorData five{values.data() + 4, {5}};
};

TEST_F(MegatronValues, OfTheConstructors) {
  EXPECT_EQ(geometry_of(a), (std::vector<Shape>{{1, 3, 7, 9}, {10, 3, 42, 9}, {0, 0, 21, 0}}));
  EXPECT_EQ(a.axis_fragmentations, (Shape{10, 1, 6, 1}));
  EXPECT_EQ(a.data.type, ElementType::f32);

  const auto flat =
      ShardedTensor::from_rank_offsets_flat(five, {1, 4, 7}, {{1, 0, 2}, {2, 3, 5}}, {4, 9});
  EXPECT_EQ(geometry_of(flat), (std::vector<Shape>{{1, 4, 7}, {1, 8, 35}, {0, 0, 21}}));
  EXPECT_EQ(flat.axis_fragmentations, (Shape{1, 2, 5}));
  EXPECT_EQ(values_of(flat.data), counting(5, 4));
  EXPECT_EQ(flat.data.type, ElementType::f32);
}

TEST_F(MegatronValues, OfValidation) {
  EXPECT_NO_THROW(a.validate());
  ShardedTensor changed = a;
  changed.local_shape = {1, 2, 7, 9};
  expect_refusal({"[1, 3, 7, 9]", "[1, 2, 7, 9]"}, [&] { changed.validate(); });
  changed = a;
  changed.global_offset = {0, 1, 0};
  expect_refusal({"[0, 1, 0]", "number of axes"}, [&] { changed.validate(); });
  changed.global_offset = {0, 0, 20, 0};
  expect_refusal({"not a multiple", "at_offset"}, [&] { changed.validate(); });

  expect_refusal({"give it [5]"}, [&] {
    ShardedTensor::from_rank_offsets_flat(a.data, a.local_shape, offsets, {4, 9});
  });
  changed = ShardedTensor::from_rank_offsets_flat(five, a.local_shape, offsets, {4, 9});
  EXPECT_EQ(changed.local_shape, (Shape{1, 3, 7, 9}));
  changed.local_shape = {5};
  expect_refusal({"[5]"}, [&] { changed.validate(); });
}

TEST_F(MegatronValues, OfNarrow) {
  const auto only = [](const std::vector<ShardedTensor>& parts) {
    EXPECT_EQ(parts.size(), 1);
    return parts.at(0);
  };
  EXPECT_EQ(geometry_of(only(a.narrow(1, 1, 2))),
            (std::vector<Shape>{{1, 2, 7, 9}, {10, 2, 42, 9}, {0, 0, 21, 0}}));
  EXPECT_EQ(geometry_of(only(a.narrow(2, 3, 2))),
            (std::vector<Shape>{{1, 3, 2, 9}, {10, 3, 12, 9}, {0, 0, 6, 0}}));

  const auto b =
      ShardedTensor::from_rank_offsets_flat(five, {4, 7}, {{0, 1, 2}, {1, 3, 5}}, {4, 9});
  EXPECT_EQ(values_of(b.data), counting(5, 4));
  EXPECT_EQ(geometry_of(only(b.narrow(0, 0, 1))), (std::vector<Shape>{{1, 7}, {2, 35}, {1, 21}}));
  EXPECT_EQ(values_of(only(b.narrow(0, 0, 1)).data), (Floats{4, 5, 6}));
  EXPECT_EQ(geometry_of(only(b.narrow(0, 0, 3))), (std::vector<Shape>{{3, 7}, {6, 35}, {3, 21}}));
  EXPECT_EQ(values_of(only(b.narrow(0, 0, 3)).data), counting(5, 4));
  EXPECT_TRUE(b.narrow(0, 2, 1).empty());
}

TEST_F(MegatronValues, OfMainReplicas) {
  for (const ReplicaId& id : {ReplicaId(0), ReplicaId{0}, ReplicaId{0, 0}, ReplicaId()})
    EXPECT_TRUE(is_main_replica(id));
  for (const ReplicaId& id :
       {ReplicaId(1), ReplicaId(2), ReplicaId{1}, ReplicaId{1, 0}, ReplicaId{1, 1, 1}})
    EXPECT_FALSE(is_main_replica(id));
}

Json description_of(const ShardedTensor& tensor) {
  return {{"local_shape", tensor.local_shape},
          {"global_shape", tensor.global_shape},
          {"global_offset", tensor.global_offset},
          {"axis_fragmentations", tensor.axis_fragmentations},
          {"flattened_range",
           tensor.flat_range ? Json{tensor.flat_range->begin, tensor.flat_range->end} : Json()}};
}

Json outcome_of(const Json& given) {
  std::vector<RankOffset> offsets;
  for (const Json& triple : given["rank_offsets"])
    offsets.push_back({triple[0], triple[1], triple[2]});
  const Shape shape = given["shape"];
  const ShardOptions options{.prepended_axes = given["prepend_axis_num"]};
  const bool is_flat = given.contains("flattened_range");
  const FlatRange range =
      is_flat ? FlatRange{given["flattened_range"][0], given["flattened_range"][1]} : FlatRange();
  Floats values = counting(is_flat ? given["data_len"].get<std::int64_t>() : detail::volume(shape),
                           range.begin);
  const ShardedTensor tensor =
      is_flat ? ShardedTensor::from_rank_offsets_flat(values, shape, offsets, range, options)
              : ShardedTensor::from_rank_offsets({values.data(), shape}, offsets, options);
  if (!given.contains("narrow")) return description_of(tensor);
  Json parts = Json::array();
  for (const ShardedTensor& part :
       tensor.narrow(given["narrow"][0], given["narrow"][1], given["narrow"][2])) {
    parts.push_back(description_of(part));
    parts.back()["data"] = values_of(part.data);
  }
  return parts;
}

// Where Megatron's versions differ, a repeated axis is an error and zero extents are allowed. What
// it accepts only for lack of a check is an error.
TEST(ShardedTensor, AnswersAsMegatronDoes) {
  const Json cases = Json::parse(read_file(stored("state/data/shard_cases.json")))["cases"];
  EXPECT_EQ(cases.size(), 150);
  for (const Json& given : cases) {
    Json expected = given["kind"] == "duplicate_axis"
                        ? given["expect"]
                        : given.value("expect_v0_15", given["expect"]);
    if (given.contains("quirk")) expected = "error";
    Json outcome = "error";
    try {
      outcome = outcome_of(given);
    } catch (const Error& error) {
      EXPECT_EQ(error.kind(), Kind::input);
    }
    EXPECT_EQ(outcome, expected) << "case " << given["id"];
  }
}

TEST(ShardedTensor, RefusesWhatIsPastItsLimits) {
  const TensorData one(ElementType::u8, {1});
  expect_refusal({"9 axes"},
                 [&] { ShardedTensor::from_rank_offsets(one, {}, {.prepended_axes = 8}); });
  expect_refusal({"2^56"}, [&] {
    ShardedTensor::from_rank_offsets({ElementType::u8, {1 << 30}}, {{0, 0, INT64_MAX}});
  });
  expect_refusal({"does not lie within [4]"}, [&] { ShardedTensor::at_offset(one, {4}, {4}); });
  expect_refusal({"U8 cannot be taken as F32"}, [&] { (void)one.as(ElementType::f32); });
}

}  // namespace
}  // namespace weft::test
