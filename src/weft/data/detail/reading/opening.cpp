#include "weft/data/detail/reading/opening.hpp"

#include <algorithm>
#include <array>
#include <map>

#include "weft/comm/detail/patterns/heartbeat.hpp"
#include "weft/core/detail/arithmetic.hpp"
#include "weft/core/detail/encoding/checksum.hpp"
#include "weft/core/detail/encoding/codec.hpp"
#include "weft/core/detail/log.hpp"
#include "weft/data/detail/formats/litpkds.hpp"
#include "weft/data/detail/reading/pack_watch.hpp"
#include "weft/data/detail/reading/parts.hpp"

// Opening has three steps, with bytes between them so that ranks can share the middle one: list the
// *parts* (packed folders and loose files), examine each file, and put the findings together.
namespace weft::detail {
namespace {

namespace fs = std::filesystem;

std::int64_t count_padding(const StoredFile& stored, const File& file,
                           std::optional<std::int64_t> given) {
  std::int64_t padding = given.value_or(0);
  if (stored.stored() == 0 || padding < 0) return 0;
  const std::string successor = successor_of(file.path().filename().string());
  if (!successor.empty() && path_exists(file.path().parent_path() / successor)) return 0;

  if (!given) read_ids(stored, file, stored.stored() - 1, {&padding, 1});
  std::int64_t end = stored.stored();
  for (std::vector<std::int64_t> ids; end > 0 && ids.empty();) {
    ids.resize(static_cast<std::size_t>(std::min<std::int64_t>(end, 4096)));
    read_ids(stored, file, end - std::ssize(ids), ids);
    for (; !ids.empty() && ids.back() == padding; --end) ids.pop_back();
  }
  const std::int64_t run = stored.stored() - end;
  return given || run > 1 ? run : 0;
}

/// The checksum of evenly spread pages, about `budget` bytes of them, with the first and the last.
/// `zero_share` gets the share of them that is all zeros.
std::string sample_of(const StoredFile& stored, const File& file, std::int64_t budget,
                      double& zero_share) {
  const std::int64_t bytes = stored.bytes() - stored.header_bytes;
  const std::int64_t spots = bytes <= budget ? 1 : std::clamp<std::int64_t>(budget / 4096, 2, 64);
  std::vector<std::byte> spot(static_cast<std::size_t>(std::min(bytes, budget) / spots));
  RunningChecksum sum;
  for (std::int64_t number = 0; number < spots; ++number) {
    const std::int64_t gaps = std::max<std::int64_t>(spots - 1, 1);
    file.read_at(stored.header_bytes + slice_start(bytes - std::ssize(spot), number, gaps), spot);
    sum.add(spot);
    for (std::span rest(spot); rest.size() >= 4096; rest = rest.subspan(4096)) {
      if (std::ranges::all_of(rest.first(4096), [](std::byte byte) { return byte == std::byte(); }))
        zero_share += 4096 / static_cast<double>(spots * std::ssize(spot));
    }
  }
  return sum.finish();
}

class Opening {
 public:
  Opening(const std::string& parts, const TokensOptions& options) : options_(options) {
    for (const DatasetPart& part : decode_parts(parts)) {
      if (part.is_pack) {
        add_pack(part.path);
      } else {
        if (part.listed) indexed_[file_count()] = *part.listed;
        catalogue_->files.emplace_back().facts.path = part.path;
        ++loose_files_;
      }
    }
  }

  [[nodiscard]] std::int64_t file_count() const { return std::ssize(catalogue_->files); }

  /// Encodes what there is to learn of a loose file. A packed one is only checked.
  void examine(std::int64_t number, Encoder& findings) const {
    const StoredFile& listed = catalogue_->files[static_cast<std::size_t>(number)];
    if (number < std::ssize(masks_)) check_chunk(masks_[static_cast<std::size_t>(number)]);
    if (!listed.checksum.empty()) return check_chunk(listed);
    const auto chunk = indexed_.find(number);
    const bool is_indexed = chunk != indexed_.end();
    const File file =
        File::open(listed.facts.path, is_indexed ? Error::Kind::damaged : Error::Kind::input);
    const StoredFile stored =
        examine_token_file(file, options_.type, is_indexed ? &chunk->second : nullptr);
    const TokenFile& facts = stored.facts;
    const bool may_be_padded = facts.format == TokenFile::Format::litpkds;
    const std::int64_t padding = may_be_padded ? count_padding(stored, file, options_.padding) : 0;
    const std::int64_t budget = std::max<std::int64_t>((16 << 20) / loose_files_, 8192);
    findings.number(static_cast<int>(facts.format)).number(static_cast<int>(facts.type));
    findings.number(facts.tokens - padding)
        .number(padding)
        .number(facts.documents.value_or(-1) + 1);
    findings.number(stored.header_bytes).flag(stored.is_big_endian);
    double zero_share = 0;
    findings.text(sample_of(stored, file, budget, zero_share));
    if (zero_share > 0.25 && padding == 0) {
      warn_once(
          "about {:.0f}% of '{}' is long runs of zeros, which are read as ids; check that its "
          "writing or download finished",
          100 * zero_share, file.path().string());
    }
  }

  std::shared_ptr<const Catalogue> finish(const std::string& findings, std::string name) {
    Catalogue& catalogue = *catalogue_;
    catalogue.name = std::move(name);
    catalogue.starts = {0};
    Decoder in(findings);
    Encoder identity;
    for (StoredFile& file : catalogue.files) {
      if (file.checksum.empty()) take_findings(in, file, identity);
      if (file.facts.tokens > max_file_tokens - catalogue.starts.back()) {
        bad_input("{} has over 2^56 tokens, which is the limit", catalogue.name);
      }
      catalogue.starts.push_back(catalogue.starts.back() + file.facts.tokens);
    }
    for (const Pack& pack : packs_) {
      identity.number(pack.first_file).text(pack.manifest.fingerprint);
    }
    const bool is_one_pack = packs_.size() == 1 && loose_files_ == 0;
    catalogue.fingerprint =
        is_one_pack ? packs_[0].manifest.fingerprint : checksum(identity.bytes());
    if (is_one_pack) catalogue.sole_pack = packs_[0].folder;
    if (loose_files_ == 0) describe_packs();
    take_rows_and_masks();
    return catalogue_;
  }

 private:
  struct Pack {
    fs::path folder;
    PackManifest manifest;
    std::int64_t first_file;  // among the loose ones, so that the chunk size does not matter
  };

  void add_pack(const fs::path& folder) {
    PackManifest manifest;
    const auto watch = std::make_shared<const PackWatch>(folder, manifest);
    const std::string& vocabulary = manifest.vocabulary_checksum;
    for (const Pack& earlier : packs_) {
      const std::string& other = earlier.manifest.vocabulary_checksum;
      if (vocabulary == other || vocabulary.empty() || other.empty()) continue;
      bad_input("'{}' and '{}' have different vocabularies; pack their text together",
                earlier.folder.string(), folder.string());
    }
    if (!vocabulary.empty()) catalogue_->vocabulary_checksum = vocabulary;
    list_chunks(folder, manifest, manifest.chunks, chunk_type_for(manifest.id_count),
                manifest.id_count, watch, catalogue_->files);
    list_chunks(folder, manifest, manifest.masks, ElementType::u8, Mark::inner_target + 1, watch,
                masks_);
    packs_.push_back({folder, std::move(manifest), loose_files_});
  }

  static void list_chunks(const fs::path& folder, const PackManifest& manifest,
                          const std::vector<ChunkRecord>& chunks, ElementType type,
                          std::int64_t id_count, const std::shared_ptr<const PackWatch>& watch,
                          std::vector<StoredFile>& files) {
    std::int64_t left = manifest.tokens;
    for (const ChunkRecord& chunk : chunks) {
      const std::int64_t tokens = std::min(left, manifest.chunk_size);
      left -= tokens;
      files.push_back({.facts = {folder / chunk.file,
                                 TokenFile::Format::litpkds,
                                 type,
                                 tokens,
                                 manifest.chunk_size - tokens,
                                 {}},
                       .header_bytes = litpkds_header_bytes,
                       .largest_id = static_cast<std::uint64_t>(id_count - 1),
                       .checksum = chunk.checksum,
                       .pack = watch});
    }
  }

  /// Rows and masks hold for all of a dataset, or for none of it.
  void take_rows_and_masks() {
    Catalogue& catalogue = *catalogue_;
    for (const Pack& pack : packs_) {
      const PackManifest& first = packs_[0].manifest;
      const PackManifest& manifest = pack.manifest;
      const bool is_plain = manifest.row_length == 0 && manifest.masks.empty();
      const bool is_alike =
          manifest.row_length == first.row_length && manifest.masks.empty() == first.masks.empty();
      if (!is_alike || (!is_plain && (loose_files_ > 0 || manifest.separator != first.separator))) {
        bad_input(
            "{} cannot be joined, since they differ in the length of their rows, in having "
            "prompts, or in their separator; mix them instead, or pack them alike",
            catalogue.name);
      }
      catalogue.row_length = manifest.row_length;
    }
    if (masks_.empty()) return;
    auto mask = std::make_shared<Catalogue>();
    mask->name = "the loss mask of " + catalogue.name;
    mask->files = std::move(masks_);
    mask->starts = catalogue.starts;
    catalogue.loss_mask = std::move(mask);
  }

  static void check_chunk(const StoredFile& chunk) {
    std::string header(litpkds_header_bytes, '\0');
    reopen(chunk).read_at(0, std::as_writable_bytes(std::span(header)));
    if (header != litpkds_header(chunk.facts.type, chunk.stored())) {
      file_is_damaged(chunk.facts.path, "its header does not match the manifest");
    }
  }

  static void take_findings(Decoder& in, StoredFile& file, Encoder& identity) {
    TokenFile& facts = file.facts;
    facts.format = static_cast<TokenFile::Format>(in.number());
    facts.type = static_cast<ElementType>(in.number());
    facts.tokens = in.number();
    facts.padding = in.number();
    if (const std::int64_t documents = in.number(); documents > 0) facts.documents = documents - 1;
    file.header_bytes = in.number();
    file.is_big_endian = in.flag();
    identity.text(name_of(facts.type)).number(facts.tokens).text(in.text());
  }

  // Only what all the folders agree on.
  void describe_packs() {
    Catalogue& catalogue = *catalogue_;
    const PackManifest& first = packs_[0].manifest;
    catalogue.separator = first.separator;
    catalogue.documents = 0;
    bool share_lexicon = !first.vocabulary_checksum.empty();
    for (const Pack& pack : packs_) {
      const PackManifest& manifest = pack.manifest;
      catalogue.id_count = std::max(catalogue.id_count.value_or(0), manifest.id_count);
      if (manifest.separator != first.separator) catalogue.separator.reset();
      if (!manifest.documents) catalogue.documents.reset();
      if (catalogue.documents) *catalogue.documents += *manifest.documents;
      share_lexicon = share_lexicon && !manifest.vocabulary_checksum.empty();
    }
    if (share_lexicon) catalogue.lexicon = std::make_unique<Lexicon>(packs_[0].folder, first);
  }

  TokensOptions options_;
  std::shared_ptr<Catalogue> catalogue_ = std::make_shared<Catalogue>();
  std::vector<Pack> packs_;
  std::vector<StoredFile> masks_;
  std::map<std::int64_t, LitdataChunk> indexed_;  // by the number of the file
  std::int64_t loose_files_ = 0;
};

}  // namespace

void check_folder_depth(const fs::path& folder, int depth) {
  constexpr int max_depth = 32;
  if (depth < max_depth) return;
  bad_input("'{}' is over {} folders deep; look for a link that leads in a circle", folder.string(),
            max_depth);
}

bool is_same_place(const fs::path& first, const fs::path& second) {
  std::error_code ignored;
  return fs::equivalent(first, second, ignored);
}

fs::path named_token_file(const fs::path& path) {
  if (path.extension() == ".idx") return fs::path(path).replace_extension(".bin");
  const bool is_prefix = !path_exists(path) && path_exists(fs::path(path) += ".idx");
  return is_prefix ? fs::path(path) += ".bin" : path;
}

std::string name_for(const std::vector<fs::path>& paths) {
  if (paths.empty()) return "nothing";
  const std::string first = fmt::format("'{}'", paths.front().string());
  return paths.size() == 1 ? first : fmt::format("{} and {} more", first, paths.size() - 1);
}

std::shared_ptr<const Catalogue> open_catalogue(const fs::path& path,
                                                const TokensOptions& options) {
  Opening opening(list_parts({path}, {}), options);
  Encoder findings;
  for (std::int64_t file = 0; file < opening.file_count(); ++file) opening.examine(file, findings);
  return opening.finish(findings.bytes(), name_for({path}));
}

std::shared_ptr<const Catalogue> open_catalogue(const Communicator& ranks,
                                                const std::vector<fs::path>& paths,
                                                const TokensOptions& options,
                                                const fs::path& left_out) {
  Encoder request;
  for (const fs::path& path : paths) request.text(path.string());
  ranks.require_same("the paths to open", checksum(request.bytes()));
  std::string parts;
  ranks.on_first_rank([&] { parts = list_parts(paths, left_out); });
  parts = ranks.broadcast(std::move(parts));

  std::optional<Opening> opening;
  Encoder own;
  Heartbeat heartbeat(ranks);
  heartbeat.run("open", 0, [&] {
    const std::int64_t count = opening.emplace(parts, options).file_count();
    const std::int64_t end = slice_start(count, ranks.rank() + 1, ranks.size());
    for (std::int64_t file = slice_start(count, ranks.rank(), ranks.size()); file < end; ++file) {
      opening->examine(file, own);
      heartbeat.advance();
    }
  });
  std::string findings;
  for (const std::string& some : ranks.gather(own.bytes())) findings += some;
  findings = ranks.broadcast(std::move(findings));
  std::shared_ptr<const Catalogue> catalogue;
  ranks.together([&] { catalogue = opening->finish(findings, name_for(paths)); });
  return catalogue;
}

}  // namespace weft::detail
