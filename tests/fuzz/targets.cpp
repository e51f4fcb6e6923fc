#include "fuzz/targets.hpp"

#include <algorithm>

#include "data/small_tokenizers.hpp"
#include "support/files.hpp"
#include "support/tokens.hpp"
#include "weft/checkpoint/detail/foreign/detection.hpp"
#include "weft/checkpoint/detail/foreign/foreign_reader.hpp"
#include "weft/checkpoint/python_value.hpp"
#include "weft/core/detail/encoding/manifest.hpp"
#include "weft/data/bpe.hpp"
#include "weft/data/detail/formats/megatron.hpp"
#include "weft/data/detail/formats/pack_manifest.hpp"
#include "weft/data/detail/text/json/json_lines.hpp"

namespace weft::test {
namespace {

using Texts = std::vector<std::string>;

fs::path sample(const char* name) {
  return stored("checkpoint/data/foreign") / name;
}

const TemporaryFolder& scratch() {
  static const TemporaryFolder folder;
  return folder;
}

/// Lists a checkpoint, and reads the first and the last block of its first pieces.
void read_foreign(const fs::path& path) {
  const detail::Listing listing = detail::list_foreign(path);
  std::set<detail::CrcAudit::Id> sound;
  std::array<std::byte, 64> block{};
  detail::ForeignReader reader(listing, sound, block.size(), 2);
  int pieces = 0;
  for (const auto& [key, tensor] : listing.index) {
    for (std::size_t piece = 0; piece < tensor.boxes.size() && ++pieces < 30; ++piece) {
      const detail::ReadTask task = task_for(key, tensor, piece);
      if (task.location.bytes == 0) continue;
      reader.read(task, 0, block.data());
      reader.read(task, (task.location.bytes - 1) / std::ssize(block), block.data());
    }
  }
}

void parse_file(std::string_view bytes) {
  read_foreign(write_file(scratch() / "file", bytes));
}

/// Inside an archive with the right CRCs, and with storages for its tensors.
void parse_pickle(std::string_view bytes) {
  std::string archive;
  detail::ZipWriter zip([&](std::string_view more) { archive += more; });
  zip.begin("data.pkl");
  zip.append(bytes);
  for (int key = 0; key < 10; ++key) {
    zip.begin("data/" + std::to_string(key));
    zip.append(std::string(192, '\1'));
  }
  zip.finish();
  try {
    python_value_as_json(archive);
  } catch (const Error&) {
    parse_file(archive);
    throw;
  }
  parse_file(archive);
}

std::string pickle_in(const fs::path& path) {
  return detail::ZipReader(detail::Window(read_file(path))).read("data.pkl", 1 << 20);
}

/// PyTorch's way to turn them off, which lets changes inside the entries through.
std::string without_crcs(std::string archive) {
  for (std::size_t at = 0; (at = archive.find("PK\1\2", at)) != std::string::npos; at += 20)
    archive.replace(at + 16, 4, 4, '\0');
  return archive;
}

constexpr std::array dcp_samples{"dcp", "dcp_zstd", "megatron_old", "megatron_new"};

/// The first byte chooses the data files.
void parse_metadata(std::string_view bytes) {
  if (bytes.empty()) return;
  const char* const name =
      dcp_samples.at(static_cast<unsigned char>(bytes[0]) % dcp_samples.size());
  if (!fs::exists(scratch() / name)) fs::copy(sample(name), scratch() / name);
  read_foreign(write_file(scratch() / name / ".metadata", bytes.substr(1)).parent_path());
}

Texts metadata_seeds() {
  Texts seeds;
  for (const char* name : dcp_samples)
    seeds.push_back(static_cast<char>(seeds.size()) + read_file(sample(name) / ".metadata"));
  return seeds;
}

/// An index; or a file, which gets a right length for its header if it starts with that.
void parse_safetensors(std::string_view bytes) {
  const fs::path folder = scratch() / "hf";
  if (!fs::exists(folder)) fs::copy(sample("hf"), folder);
  if (bytes.starts_with("{\"weight_map"))
    return read_foreign(write_file(folder / "model.safetensors.index.json", bytes));
  if (!bytes.starts_with('{')) return parse_file(bytes);
  const std::size_t end =
      std::min(bytes.find_first_not_of(' ', bytes.rfind('}') + 1), bytes.size());
  parse_file(stored_as<std::int64_t>({static_cast<std::int64_t>(end)}) + std::string(bytes));
}

/// An index file; or a manifest of either kind, with its checksum put right.
void parse_manifest(std::string_view bytes) {
  if (!bytes.starts_with('{')) return static_cast<void>(detail::decode_index(bytes));
  const fs::path folder = scratch() / "pack";
  if (!fs::exists(folder)) fs::copy(stored("data/data/v1"), folder);
  detail::Json json = detail::parse_json(bytes, "manifest", {});
  json.erase("checksum");
  const bool is_checkpoint = json.contains("index_files");
  fs::remove(folder / "manifest.json");
  detail::write_manifest(folder, {is_checkpoint ? "weft-checkpoint" : "weft-tokens", 1}, json);
  if (is_checkpoint) {
    detail::parse_checkpoint_manifest(folder, detail::read_checkpoint_manifest(folder));
    return;
  }
  const Tokens tokens = open_tokens(folder);
  static_cast<void>(tokens.decode(all_of(tokens)));
}

void parse_tokens(std::string_view bytes) {
  const bool is_index = bytes.starts_with("MMIDIDX");
  if (is_index) write_file(scratch() / "pair.bin", stored_as<std::uint16_t>(counting(6)));
  const Tokens tokens =
      open_tokens(write_file(scratch() / (is_index ? "pair.idx" : "one.bin"), bytes));
  all_of(tokens);
  if (is_index)
    detail::verify_megatron_index(
        detail::examine_token_file(detail::File::open(scratch() / "pair.bin", Error::Kind::input),
                                   {}),
        [] {});
}

Texts token_seeds() {
  using namespace std::string_literals;
  const std::string six = stored_as<std::uint16_t>(counting(6));
  std::string llmc = stored_as<std::int32_t>({20240520, 1, 6});
  llmc.resize(1024);
  std::string npy = "\x93NUMPY\1\0v\0{'descr': '<u2', 'fortran_order': False, 'shape': (2, 3), }"s;
  npy.resize(127, ' ');
  return {read_file(stored("data/data/v1/chunk_0000000000.bin")), llmc + six, npy + '\n' + six,
          "MMIDIDX\0\0\1\0\0\0\0\0\0\0\x08"s + stored_as<std::int64_t>({2, 2}) +
              stored_as<std::int32_t>({4, 2}) + stored_as<std::int64_t>({0, 8, 0, 2})};
}

void parse_tokenizer(std::string_view bytes) {
  const BpeTokenizer tokenizer(write_file(scratch() / "tokenizer.json", bytes));
  static_cast<void>(tokenizer.decode(tokenizer.encode("abab it's 1234 e\u0301<|end|>\n\n \xff")));
}

void parse_json_lines(std::string_view bytes) {
  struct Nowhere : detail::DocumentSink {
    void add(std::string_view /*text*/, std::int64_t /*line*/) override {}
    void end_document(std::int64_t /*line*/) override {}
    void drop_document() override {}
  } sink;
  detail::JsonLinesScanner scanner("text", sink, [](std::int64_t, const std::string&) {});
  const std::size_t cut = std::min(bytes.find('!'), bytes.size());
  scanner.feed(bytes.substr(0, cut));
  scanner.feed(bytes.substr(std::min(cut + 1, bytes.size())));
  scanner.finish();
}

}  // namespace

std::vector<FuzzTarget> fuzz_targets() {
  const std::string state = read_file(sample("state.pt"));
  const std::string whole = read_file(sample("hf/model-00001-of-00002.safetensors"));
  const std::string shard =
      read_file(sample("hf_ranks/shard-00001-model-00001-of-00001.safetensors"));
  std::vector<FuzzTarget> targets{
      {"pickle",
       parse_pickle,
       {pickle_in(sample("state.pt")), pickle_in(sample("megatron_old/common.pt"))}},
      {"zip",
       parse_file,
       {state, without_crcs(state), read_file(sample("state_old.pt")),
        read_file(sample("unreadable.pt"))}},
      {"dcp", parse_metadata, metadata_seeds()},
      {"safetensors",
       parse_safetensors,
       {whole, whole.substr(8), shard, read_file(sample("hf/model.safetensors.index.json")),
        R"({"__metadata__": {"weft_common": "{\"a\": 1, \"b\": {\"float\": \"nan\"}}"}})"}},
      {"manifests",
       parse_manifest,
       {read_file(stored("checkpoint/data/v1/manifest.json")),
        read_file(stored("checkpoint/data/v1/index-0.bin")),
        read_file(stored("data/data/v1/manifest.json"))}},
      {"tokens", parse_tokens, token_seeds()},
      {"tokenizer",
       parse_tokenizer,
       {tokenizer_json({"a b", "ab ab"}), tokenizer_json({"a b"}, llama3_splitting()),
        tokenizer_json({}, R"({"normalizer": {"type": "NFC"}})"), like_llama2, like_t5, like_bert}},
      {"json_lines",
       parse_json_lines,
       {R"({"n": [-0.5e+1, true, {}], "t\u0065xt": "a\"\n\ud83d!\ude00"})"
        "\n{}\n"}}};
  std::ranges::move(table_fuzz_targets(), std::back_inserter(targets));
  return targets;
}

}  // namespace weft::test
