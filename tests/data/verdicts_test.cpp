// Inputs that are ambiguous, of another sort, or changed meanwhile.
#include "support/messages.hpp"
#include "support/ranks.hpp"
#include "support/tokens.hpp"
#include "weft/data/pack.hpp"

namespace weft::test {
namespace {

using namespace std::string_literals;

std::string repeated(const std::string& text, int times) {
  std::string all;
  for (; times > 0; --times) all += text;
  return all;
}

class Verdicts : public ::testing::Test {
 protected:
  /// Returns the warnings.
  std::string pack(const std::vector<fs::path>& inputs, PackOptions options = {}) {
    options.overwrite = true;
    tamper([&] { fs::remove_all(out); });
    std::string warnings;
    for (const std::string& warning : pack_dataset(world(), inputs, out, options).warnings)
      warnings += warning + '\n';
    return world().broadcast(warnings);
  }

  std::string pack_text(const std::string& text, const PackOptions& options = {}) {
    return pack({folder.with_file("in.txt", text)}, options);
  }

  /// Eleven chunks, whose names sort in another order, of two items of two ids each.
  fs::path litdata(const std::string& config) {
    tamper([&] { fs::create_directories(folder / "lit"); });
    std::string chunks;
    for (std::int64_t number = 0; number <= 10; ++number) {
      const std::string name = "chunk-0-" + std::to_string(number) + ".bin";
      (void)folder.with_file("lit/" + name, stored_as<std::uint32_t>({2, 16, 20, 24}) +
                                                stored_as<std::uint16_t>(counting(4, 4 * number)));
      chunks += R"(,{"chunk_size": 2, "dim": 4, "filename": ")" + name + "\"}";
    }
    (void)folder.with_file("lit/index.json", R"({"chunks": [)" + chunks.substr(1) +
                                                 R"(], "config": {)" + config + "}}");
    return folder / "lit";
  }

  const SharedFolder folder;
  const fs::path out = folder / "out";
};

TEST_F(Verdicts, LitDataIsReadInTheOrderOfItsIndex) {
  for (const std::string format : {"no_header_tensor:20", "no_header_numpy:5"}) {
    const fs::path lit =
        litdata(R"("item_loader": "TokensLoader", "data_format": [")" + format + "\"]");
    EXPECT_EQ(all_of(open_tokens(world(), {lit}, {.type = ElementType::i32})), counting(44));
    EXPECT_EQ(all_of(open_tokens(lit / "chunk-0-10.bin")), counting(4, 40));
    EXPECT_EQ(open_tokens(lit).files().at(0).documents, 2);
    EXPECT_EQ(pack({lit}), "");
    EXPECT_EQ(all_of(open_tokens(out)), counting(44));
  }
}

TEST_F(Verdicts, LitDataOfOtherKindsIsNamed) {
  const auto open = [&](const std::string& config) {
    return [lit = litdata(config)] { open_tokens(world(), {lit}, {.type = ElementType::u16}); };
  };
  const std::string sound = R"("data_format": ["no_header_numpy:5"])";
  EXPECT_TRUE(
      fails_with(Kind::input, {"litData", "zstd"}, open(sound + R"(, "compression": "zstd")")));
  EXPECT_TRUE(fails_with(Kind::input, {"PyTreeLoader"},
                         open(sound + R"(, "item_loader": "PyTreeLoader")")));
  EXPECT_TRUE(fails_with(Kind::input, {"no_header_tensor:0"},
                         open(R"("data_format": ["no_header_tensor:0"])")));
  const auto open_sound = open(sound);
  tamper([&] { fs::resize_file(folder / "lit/chunk-0-3.bin", 22); });
  EXPECT_TRUE(fails_with(Kind::damaged, {"chunk-0-3.bin"}, open_sound));
  tamper([&] { fs::remove(folder / "lit/index.json"); });
  EXPECT_TRUE(fails_with(Kind::input, {"litData", "index.json"}, open_sound));
}

TEST_F(Verdicts, AnotherToolsHeaderIsNotServedInSilence) {
  const MessageLog messages;
  open_tokens(folder.with_file("ids.bin", stored_as<std::int32_t>({20240522, 1, 5})),
              {.type = ElementType::u16});
  open_tokens(folder.with_file("zipped.bin", gzipped("ids")), {.type = ElementType::u8});
  EXPECT_TRUE(mentions(messages.text_of(Message::Kind::warning),
                       {"ids.bin' starts as a llm.c", "zipped.bin' starts as a gzip"}));
}

TEST_F(Verdicts, ATokenFileThatIsMostlyZerosIsWarnedOf) {
  const MessageLog messages;
  open_tokens(folder.with_file("ids.bin", std::string(8192, 'a') + std::string(24576, '\0')),
              {.type = ElementType::u16});
  EXPECT_TRUE(mentions(messages.text_of(Message::Kind::warning), {"about 75% of", "zeros"}));
}

TEST_F(Verdicts, NulsAreBlanksUnlessTheFileIsNoText) {
  const std::string text = topical_text(300);
  EXPECT_TRUE(mentions(pack_text("\n\0"s + text), {"NUL bytes (1 in all, the first on line 2)"}));
  const Ids with_nul = all_of(open_tokens(out));
  EXPECT_EQ(pack_text(text), "");
  EXPECT_EQ(all_of(open_tokens(out)), with_nul);
  for (const std::string& bytes :
       {text + std::string(text.size(), '\0'), repeated("a\0 \0"s, 99), gzipped(text).substr(2)})
    EXPECT_TRUE(fails_with(Kind::input, {"is not text", "NUL"}, [&] { pack_text(bytes); }));
}

TEST_F(Verdicts, AWordThatLooksLikeASignatureIsAWord) {
  for (const std::string word : {"BZh91AY&SY", "LITPKDS"}) {
    EXPECT_EQ(pack_text(repeated(word + ' ', 20) + repeated("b ", 9),
                        {.tokenizer = TokenizerKind::whitespace}),
              "");
    EXPECT_EQ(open_tokens(out).read_vocabulary().at(0).text, word);
  }
}

TEST_F(Verdicts, AmbiguitiesAreWarnedOf) {
  const PackOptions items{.tokenizer = TokenizerKind::whitespace};
  EXPECT_TRUE(mentions(pack_text(repeated("tea, jam, rye\n", 10), items),
                       {"20 of the 30 items", "commas"}));
  EXPECT_TRUE(
      fails_with(Kind::input, {"min-count", "commas"}, [&] { pack_text("1,2\n2,3\n", items); }));
  EXPECT_TRUE(mentions(pack_text("\n"
                                 R"({"text": "a", "text": "b"})",
                                 {.json_lines = true, .min_count = 1}),
                       {"field twice (1 in all, the first on line 2)"}));
  const fs::path text = folder.with_file("twice.txt", topical_text(100));
  EXPECT_TRUE(mentions(pack({text, folder / "." / "twice.txt"}), {"packed twice"}));

  const PackOptions bpe{
      .tokenizer = TokenizerKind::bpe,
      .tokenizer_file = folder.with_file("tokenizer.json", tokenizer_json({"a b"}))};
  (void)folder.with_file("config.json", R"({"eos_token_id": 256, "limit": Infinity})");
  EXPECT_TRUE(mentions(pack({text}, bpe), {"id 256", "ordinary token 'ab'"}));
  (void)folder.with_file("config.json", R"({"eos_token_id": 257})");
  EXPECT_EQ(pack({text}, bpe), "");
}

TEST_F(Verdicts, DataThatIsChangedWhileOpenIsNotCalledDamaged) {
  pack_text(topical_text(300), {.chunk_size = 1000});
  const Tokens packed = open_tokens(world(), {out});
  pack_dataset(world(), {out}, out, {.chunk_size = 700, .overwrite = true});
  EXPECT_TRUE(fails_with(Kind::io, {"packed again"}, [&] { packed.verify(world()); }));
  const Tokens loose =
      open_tokens(world(), {folder.with_file("ids.bin", "abcd")}, {.type = ElementType::u8});
  tamper([&] {
    fs::remove_all(out);
    fs::resize_file(folder / "ids.bin", 2);
  });
  EXPECT_TRUE(fails_with(Kind::io, {"removed"}, [&] { all_of(packed); }));
  EXPECT_TRUE(fails_with(Kind::io, {"from 4 to 2 bytes"}, [&] { all_of(loose); }));
}

}  // namespace
}  // namespace weft::test
