#include <complex>
#include <weft/core/element_type.hpp>
#include <weft/core/files.hpp>
#include <weft/core/lanes.hpp>
#include <weft/core/messages.hpp>
#include <weft/core/progress.hpp>
#include <weft/core/random.hpp>
#include <weft/core/version.hpp>
#include <weft/core/views.hpp>

#include "support/ranks.hpp"

namespace weft::test {
namespace {

WEFT_HOST_DEVICE float square_of(const float* row, int dim) {
  float lanes[lane_count];
  for (int lane = 0; lane < lane_count; ++lane) lanes[lane] = lane_product(row, row, dim, lane);
  return sum_lanes(lanes);
}

TEST(ReleasedCore, Types) {
  using enum ElementType;
  std::int64_t bytes = 0;
  for (const ElementType type : {u8, i8, u16, i16, u32, i32, u64, i64, f32, f64, f16, bf16, boolean,
                                 c64, c128, f8_e4m3, f8_e5m2, f8_e4m3_fnuz, f8_e5m2_fnuz}) {
    EXPECT_EQ(element_type_named(name_of(type)), type);
    bytes += size_of(type);
  }
  EXPECT_EQ(bytes, 75);
  static_assert(Element<Float16> && Storable<bool> &&
                element_type_of<std::complex<float>>() == c64);
  EXPECT_EQ(Float16(1.5F).bits, 0x3E00);
  EXPECT_EQ(static_cast<float>(BFloat16(1.5F)), 1.5F);
}

TEST(ReleasedCore, ErrorsFilesAndProgress) {
  using enum Error::Kind;
  for (const Error::Kind kind : {input, io, damaged, numeric, stopped, internal})
    EXPECT_EQ(Error(kind, "why").kind(), kind);
  const TemporaryFolder folder;
  AtomicFile file(folder / "note");
  file.append("a\r\n");
  file.commit();
  EXPECT_EQ(read_text(folder / "note", 100), "a\n");
  EXPECT_EQ(FileReader(folder / "note", FileReader::Mode::bytes).next().size(), 3);
  EXPECT_EQ(FileReader(folder / "note", FileReader::Mode::text).next().size(), 2);
  Progress progress("task", 10, 5);
  if (progress.due()) progress.show(6, "details");
  progress.clear();
  EXPECT_FALSE(version().empty());
  send_message({Message::Kind::progress, "a program's own"});
  EXPECT_EQ(printable("\u00e9\n\xff"), "\u00e9\\u000a\\xff");
}

TEST(ReleasedCore, Messages) {
  using enum Message::Kind;
  std::vector<std::pair<Message::Kind, std::string>> seen;
  const MessageSink sink = [&](const Message& message) {
    seen.emplace_back(message.kind, message.text);
  };
  const MessageSink before = set_message_sink(sink);
  Progress("task", 0).show(0, "details");
  set_message_sink(before);
  EXPECT_EQ(seen, (decltype(seen){{progress, "task  details"}}));
  for (const Message::Kind kind : {warning, work_lost, error}) EXPECT_NE(kind, progress);
}

TEST(ReleasedCore, NumbersAndViews) {
  const Random random(0);
  EXPECT_EQ(random.bits(0), 0xa706dd2f4d197e6f);
  EXPECT_EQ(random.stream(0).bits(1), Random(0xa706dd2f4d197e6f).bits(1));
  EXPECT_EQ(random.uniform(0), 0xa706dd * 0x1p-24F);
  const std::array row{3.0F, 4.0F};
  EXPECT_EQ(square_of(row.data(), 2), 25);

  const Vector<float> vector = allocate<float>("vector", 6);
  EXPECT_EQ(Matrix<float>(vector.data(), 2, 3).stride(0), 3);
  EXPECT_EQ(Range(Space(), 0, 6).end(), 6);
  Kokkos::TeamPolicy<Space> teams(1, team_size_for(Space()));
  reserve_scratch<float>(teams, 8);
  EXPECT_GE(teams.scratch_size(0), TeamScratch<float>::shmem_size(8));
  EXPECT_EQ(use_host_simd(),
            space_is_host && (host_simd() == Simd::avx2 || host_simd() == Simd::avx512));
  EXPECT_TRUE(host_simd() != Simd::off || !use_host_simd());
  EXPECT_TRUE(use_host_loops() || !use_host_simd());
  EXPECT_EQ(multiply_add(2, 3, 4) + multiply_add<false>(2, 3, 4), 20);
}

}  // namespace
}  // namespace weft::test
