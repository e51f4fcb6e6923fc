#include <sys/resource.h>

#include <algorithm>
#include <fstream>

#include "support/ranks.hpp"
#include "support/tokens.hpp"
#include "weft/core/detail/encoding/checksum.hpp"
#include "weft/data/detail/formats/litpkds.hpp"
#include "weft/data/litgpt.hpp"
#include "weft/data/pack.hpp"
#include "weft/data/samples.hpp"

namespace weft::test {
namespace {

using namespace std::string_literals;

Ids thirty(bool is_wide) {
  Ids ids = counting(30);
  for (std::int64_t& id : ids)
    id = 1 + (is_wide ? (id * 104729 + 7) % 151609 : (id * 7919 + 13) % 65497);
  return ids;
}

std::string llmc(std::int64_t magic, std::int64_t version, const std::string& tokens) {
  std::string header = stored_as<std::int32_t>({magic, version, 30});
  header.resize(1024);
  return header + tokens;
}

std::string npy(const std::string& type, const std::string& shape, const std::string& tokens,
                const std::string& is_fortran = "False") {
  std::string header = "\x93NUMPY\1\0v\0{'descr': '"s + type + "', 'fortran_order': " + is_fortran +
                       ", 'shape': " + shape + ", }";
  header.resize(127, ' ');
  return header + '\n' + tokens;
}

std::string megatron_index(char code = 8, std::int64_t width = 2) {
  Ids offsets{0, 5, 8, 12, 13, 20, 22};
  for (std::int64_t& offset : offsets) offset *= width;
  return "MMIDIDX\0\0\1\0\0\0\0\0\0\0"s + code + stored_as<std::int64_t>({7, 5}) +
         stored_as<std::int32_t>({5, 3, 4, 1, 7, 2, 8}) + stored_as<std::int64_t>(offsets) +
         stored_as<std::int64_t>({0, 1, 3, 4, 7});
}

class Formats : public ::testing::Test {
 protected:
  Tokens open(const std::string& bytes, const TokensOptions& options = {}) {
    return open_tokens(write_file(folder / "tokens.bin", bytes), options);
  }

  ::testing::AssertionResult refuses(Kind kind, Phrases phrases, const std::string& bytes,
                                     const TokensOptions& options = {}) {
    return fails_with(kind, phrases, [&] { open(bytes, options).verify(world()); });
  }

  const TemporaryFolder folder;
  const std::string narrow = stored_as<std::uint16_t>(thirty(false));
  const std::string wide = stored_as<std::int32_t>(thirty(true));
};

TEST_F(Formats, RowsAndMegatronsSequencesEndDocumentsOfItems) {
  const auto items_in = [&](const std::string& bytes) {
    pack_dataset(world(), {write_file(folder / "tokens.bin", bytes)}, folder / "out",
                 {.min_count = 1, .overwrite = true, .detect_ids = true});
    const Tokens tokens = open_tokens(folder / "out");
    return tokens.decode(all_of(tokens));
  };
  const std::string six = stored_as<std::int64_t>({7, -1, INT64_MIN, 7, 0, INT64_MAX});
  EXPECT_EQ(items_in(npy("<i8", "(2, 3, 1)", six)),
            "7 -1 -9223372036854775808\n7 0 9223372036854775807\n");
  EXPECT_EQ(items_in(npy("<u8", "(6,)", six)),
            "7 18446744073709551615 9223372036854775808 7 0 9223372036854775807\n");
  EXPECT_TRUE(
      fails_with(Kind::input, {"not a whole number"}, [&] { items_in(npy("<f8", "(6,)", six)); }));
  write_file(folder / "tokens.idx", megatron_index());
  EXPECT_EQ(
      items_in(stored_as<std::uint16_t>(counting(30))),
      "0 1 2 3 4\n5 6 7\n8 9 10 11\n12\n13 14 15 16 17 18 19\n20 21\n22 23 24 25 26 27 28 29\n");
}

// Each checksum is of the file that the format's own writer made of these tokens.
TEST_F(Formats, TheOriginalWritersFilesAreRead) {
  const auto check = [&](const std::string& bytes, std::uint32_t crc, bool is_wide,
                         const char* format) {
    EXPECT_EQ(detail::crc_of(bytes), crc);
    const Tokens tokens = open(bytes);
    EXPECT_EQ(name_of(tokens.files()[0].format), format);
    EXPECT_EQ(all_of(tokens), thirty(is_wide));
    EXPECT_EQ(tokens.verify(world()), std::ranges::max(thirty(is_wide)));
  };
  check(llmc(20240520, 1, narrow), 0xdb30c169, false, "llm.c");
  check(llmc(20240801, 7, wide), 0x4f29089a, true, "llm.c");
  check(npy("<u2", "(30,)", narrow), 0xacb3ca89, false, "npy");
  check(npy("<i4", "(5, 6)", wide), 0x149d3a5e, true, "npy");
  EXPECT_EQ(detail::crc_of(megatron_index()), 0x25a30023);
  write_file(folder / "tokens.idx", megatron_index());
  check(narrow, 0x3d2944ca, false, "Megatron");
  for (const fs::path& path : {folder / "tokens", folder / "tokens.idx", folder.path()}) {
    EXPECT_EQ(open_tokens(path).files().at(0).documents, 4);
  }
}

TEST_F(Formats, EveryTypeAndByteOrderAtEverySimdWidth) {
  for_each_simd([&] {
    for (std::int64_t count = 0; count < 100; count += 7) {
      const Ids ids = counting(count);
      EXPECT_EQ(all_of(open(stored_as<std::uint8_t>(ids), {.type = ElementType::u8})), ids);
      EXPECT_EQ(all_of(open(stored_as<std::uint16_t>(ids), {.type = ElementType::u16})), ids);
      EXPECT_EQ(all_of(open(stored_as<std::int64_t>(ids), {.type = ElementType::i64})), ids);
      const Ids large = counting(count, 4'000'000'000);
      EXPECT_EQ(all_of(open(stored_as<std::uint32_t>(large), {.type = ElementType::u32})), large);
    }
  });
  EXPECT_EQ(all_of(open(npy(">u2", "(2,)", "\1\2\0\3"s))), (Ids{258, 3}));
  EXPECT_EQ(all_of(open(npy("|u1", "()", "\7"))), Ids{7});
  write_file(folder / "tokens.idx", megatron_index(6, 8) + "0000000");
  EXPECT_EQ(all_of(open(stored_as<double>(thirty(true)))), thirty(true)) << "multimodal, and f64";
}

TEST_F(Formats, EveryHeaderSizeAndIdIsChecked) {
  EXPECT_TRUE(refuses(Kind::input, {"tokens.bin", "name their type"}, narrow));
  EXPECT_TRUE(refuses(Kind::input, {"61 bytes", "U16"}, narrow + "x", {.type = ElementType::u16}));
  EXPECT_TRUE(refuses(Kind::input, {"version 2"}, llmc(20240520, 2, narrow)));
  EXPECT_TRUE(refuses(Kind::input, {"'<c8'"}, npy("<c8", "(1,)", "12345678")));
  EXPECT_TRUE(refuses(Kind::input, {"Fortran"}, npy("<i4", "(5, 6)", wide, "True")));
  EXPECT_TRUE(refuses(Kind::damaged, {"shape"}, npy("<i4", "(4294967296, 4294967296)", "")));
  Ids negative = counting(40);
  negative[33] = -1;
  EXPECT_TRUE(refuses(Kind::input, {"not hold token ids", "value 33 is negative"},
                      npy("<i4", "(40,)", stored_as<int>(negative))));
  EXPECT_TRUE(refuses(Kind::input, {"whole number"}, npy("<f4", "(1,)", "\0\0\0\x3f"s)));
  for (const std::string& whole : {llmc(20240520, 1, narrow), npy("<u2", "(30,)", narrow),
                                   detail::litpkds_header(ElementType::u16, 30) + narrow}) {
    EXPECT_TRUE(refuses(Kind::damaged, {"tokens.bin", "bytes, not"}, whole + "xx"));
    for (std::size_t size = 8; size < whole.size(); size += 5) {
      EXPECT_TRUE(refuses(Kind::damaged, {"tokens.bin"}, whole.substr(0, size))) << size;
    }
  }
  for (std::size_t byte = 0; byte < 118; ++byte) {  // up to the inner document boundaries
    flip_bit(write_file(folder / "tokens.idx", megatron_index()), byte);
    // Another magic, version or type may well be sound.
    EXPECT_TRUE(refuses(byte < 17 ? Kind::input : Kind::damaged, {"tokens."}, narrow)) << byte;
  }
  write_file(folder / "tokens.idx", megatron_index(11));
  EXPECT_TRUE(refuses(Kind::input, {"does not support", "type 11"}, narrow));
  write_file(folder / "tokens.idx", megatron_index(9, 4));
  EXPECT_EQ(all_of(open(stored_as<std::uint32_t>(counting(30, 1LL << 31U)))),
            counting(30, 1LL << 31U));
}

TEST_F(Formats, OnlyTheLastFileOfASeriesHasPadding) {
  const PackedDatasetBuilderOptions options{.chunk_size = 4, .sep_token = 7, .vocab_size = 10};
  PackedDatasetBuilder(folder.path(), "a", options).add(Ids{1, 2, 7, 7, 3});
  PackedDatasetBuilder(folder.path(), "b", options).add(Ids{4, 5, 6});
  EXPECT_EQ(all_of(open_tokens(folder.path())), (Ids{1, 2, 7, 7, 3, 4, 5, 6, 7}));
  EXPECT_EQ(all_of(open_tokens(folder.path(), {.padding = 7})), (Ids{1, 2, 7, 7, 3, 4, 5, 6}));
  EXPECT_EQ(open_tokens(folder.path(), {.padding = -1}).size(), 12);
  EXPECT_EQ(open_tokens(folder / "a_0000000000.bin").size(), 4);
}

TEST_F(Formats, TheFingerprintNoticesChangesButNotMoves) {
  const std::string before = tokens_in(folder / "a", counting(5000)).fingerprint();
  EXPECT_EQ(tokens_in(folder / "b", counting(5000)).fingerprint(), before);
  Ids changed = counting(5000);
  ++changed[2345];
  const Tokens other = tokens_in(folder / "a", changed);
  EXPECT_NE(other.fingerprint(), before);
  const auto [training, held_out] = other.split(0.1);
  EXPECT_EQ(training.size(), 4500);
  EXPECT_EQ(all_of(held_out), counting(500, 4500));
  EXPECT_NE(held_out.fingerprint(), other.slice(0, 500).fingerprint());
  EXPECT_TRUE(
      fails_with(Kind::input, {"position 499"}, [&] { (void)other.slice(0, 500).slice(499, 2); }));
}

TEST_F(Formats, AFileThatShrinksWhileMappedIsAnError) {
  Samples samples(tokens_in(folder / "a", counting(100'000)),
                  {.block_size = 100, .shuffle = false});
  Ids block(100);
  samples.read(0, block);
  fs::resize_file(folder / "a", 4096);
  for (int again = 0; again < 2; ++again) {
    EXPECT_TRUE(
        fails_with(Kind::io, {"from 400000 to 4096 bytes"}, [&] { samples.read(900, block); }));
  }
}

TEST_F(Formats, PositionsPastTwoToThe32) {
  constexpr std::int64_t far = (std::int64_t{5} << 30U) - 50;  // and across the end of a segment
  const fs::path sparse = write_file(folder / "a.bin", "");
  fs::resize_file(sparse, 2 * far);
  std::ofstream(sparse, std::ios::app) << stored_as<std::uint16_t>(counting(70));
  write_file(folder / "b.bin", stored_as<std::uint16_t>(counting(30, 70)));
  const Tokens tokens = open_tokens(folder.path(), {.type = ElementType::u16});
  ASSERT_EQ(tokens.size(), far + 100);
  EXPECT_EQ(all_of(tokens.slice(far, 100)), counting(100));
  Ids rows(100);
  Samples(tokens, {.block_size = 1, .shuffle = false}).read(far, rows);
  EXPECT_EQ(rows, counting(100));
  Samples(tokens.slice(far, 100), {.block_size = 100}).read(far, rows);
  EXPECT_EQ(rows, counting(100));
}

TEST_F(Formats, AHundredThousandFilesFitAThousandDescriptors) {
  constexpr std::int64_t count = 100'000;
  const std::string header = detail::litpkds_header(ElementType::i32, 1);
  for (std::int64_t file = 0; file < count; ++file) {
    const fs::path path = folder / detail::chunk_name("a", file);
    if (file < 1000) {
      write_file(path, header + stored_as<int>({file}));
    } else {
      fs::create_hard_link(folder / detail::chunk_name("a", file % 1000), path);
    }
  }
  rlimit before{};
  ::getrlimit(RLIMIT_NOFILE, &before);
  const rlimit low{1024, before.rlim_max};
  ASSERT_EQ(::setrlimit(RLIMIT_NOFILE, &low), 0);
  Samples samples(open_tokens(folder.path()), {.block_size = 1});
  Ids all(count);
  samples.read(0, all);
  ::setrlimit(RLIMIT_NOFILE, &before);
  for (std::int64_t sample = 0; sample < count; ++sample) {
    ASSERT_EQ(all[static_cast<std::size_t>(sample)], samples.locate(sample).position % 1000);
  }
}

TEST(StoredPack, VersionOneStillReads) {
  const Tokens tokens = open_tokens(stored("data/data/v1"));
  EXPECT_EQ(tokens.verify(world()), 4);
  EXPECT_EQ(tokens.decode(all_of(tokens)), "to be or not to be\nnot to\n");
}

}  // namespace
}  // namespace weft::test
