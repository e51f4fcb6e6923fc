#include <algorithm>
#include <array>

#include "weft/core/detail/arithmetic.hpp"
#include "weft/core/detail/text/spelling.hpp"
#include "weft/data/detail/packing/draft/encoding.hpp"
#include "weft/data/detail/packing/id_sum.hpp"
#include "weft/data/detail/packing/source.hpp"
#include "weft/data/detail/reading/opening.hpp"
#include "weft/data/detail/reading/verification.hpp"

namespace weft::detail {
namespace {

/// One that is set and could have no effect on tokens, or null.
const char* text_option_in(const PackOptions& options) {
  const PackOptions usual;
  if (options.tokenizer != usual.tokenizer) return "tokenizer";
  if (options.documents != usual.documents) return "option documents";
  if (options.field != usual.field) return "option field";
  if (options.json_lines != usual.json_lines) return "option format";
  if (!options.prompt_field.empty()) return "option prompt-field";
  if (options.skip_bad_lines) return "option skip-bad-lines";
  if (options.min_count != usual.min_count) return "option min-count";
  return options.with_template ? nullptr : "option no-template";
}

class TokenSource final : public PackSource {
 public:
  TokenSource(Heartbeat& heartbeat, Tokens tokens, const PackOptions& options)
      : heartbeat_(heartbeat),
        tokens_(std::move(tokens)),
        first_(slice_start(tokens_.size(), heartbeat.ranks().rank(), heartbeat.ranks().size())),
        end_(slice_start(tokens_.size(), heartbeat.ranks().rank() + 1, heartbeat.ranks().size())) {
    heartbeat.ranks().together([&] {
      check(options);
      if (!catalogue().sole_pack.empty() && separator_ == tokens_.separator())
        origin_ = read_pack_manifest(catalogue().sole_pack);
    });
  }

  [[nodiscard]] PackSettings settings() const override {
    PackSettings settings{{"tokenizer", tokens_.tokenizer().value_or("none")},
                          {"separator", separator_ ? std::to_string(*separator_) : "none"}};
    if (origin_) settings = origin_->settings;
    if (row_length_ > 0) settings["row-length"] = std::to_string(row_length_);
    return settings;
  }

  [[nodiscard]] std::vector<std::filesystem::path> files() const override {
    std::vector<std::filesystem::path> paths;
    for (const TokenFile& file : tokens_.files()) paths.push_back(file.path);
    return paths;
  }

  std::vector<SourceRecord> checksum_inputs() override {
    if (origin_) return origin_->sources;
    std::uint64_t sum = 0;
    std::int64_t position = first_;
    std::int64_t largest = std::max(separator_.value_or(0), tokens_.id_count().value_or(1) - 1);
    std::int64_t documents = 0;
    heartbeat_.run("scan", tokens_.size() * 2, [&] {
      sequence().for_each_block(first_, end_, [&](std::span<const std::int64_t> ids) {
        sum += id_sum(position, ids);
        position += std::ssize(ids);
        if (!catalogue().loss_mask) largest = std::max(largest, std::ranges::max(ids));
        if (separator_) documents += std::ranges::count(ids, *separator_);
        heartbeat_.advance(std::ssize(ids) * 2);
      });
      if (largest == INT64_MAX) bad_input("{} has the id 2^63 - 1; check its type", name());
    });
    const Communicator& ranks = heartbeat_.ranks();
    id_count_ = ranks.all_reduce(largest, Reduction::max) + 1;
    documents_ = ranks.all_reduce(documents, Reduction::sum);
    return {{tokens_.files()[0].path.filename().string(),
             fmt::format("{:016x}", ranks.all_reduce(sum, Reduction::sum))}};
  }

  IdSequence prepare(const ResumableJob& job, PackManifest& manifest,
                     PackReport& /*report*/) override {
    // New checksums must not vouch for old damage.
    if (std::ranges::any_of(catalogue().files,
                            [](const auto& file) { return file.pack != nullptr; }))
      verify_catalogue(heartbeat_, catalogue());
    if (catalogue().lexicon) {
      heartbeat_.ranks().on_first_rank([&] { catalogue().lexicon->copy_to(job.output()); });
      manifest.vocabulary_checksum = catalogue().vocabulary_checksum;
    }
    manifest.sources = checksum_inputs();
    manifest.id_count = origin_ ? origin_->id_count : id_count_;
    manifest.separator = separator_;
    if (separator_) manifest.documents = documents_;
    manifest.row_length = catalogue().row_length;
    if (origin_ || manifest.row_length > 0) manifest.documents = tokens_.documents();
    return sequence();
  }

 private:
  [[nodiscard]] const Catalogue& catalogue() const { return *range_of(tokens_).catalogue; }
  [[nodiscard]] const std::string& name() const { return catalogue().name; }

  void check(const PackOptions& options) {
    if (tokens_.size() == 0) bad_input("there are no tokens in {}; give some", name());
    if (const char* const option = text_option_in(options))
      bad_input("{} already holds tokens; leave out the {}, or pack the text", name(), option);
    const std::string& given = options.separator;
    separator_ = given.empty() ? tokens_.separator() : id_spelt(given);
    if (!given.empty() && !separator_ && lower_case(given) != "none") {
      bad_input("the separator is '{}'; for token files, give an id or none", given);
    }
    row_length_ = std::max(catalogue().row_length, options.row_length);
    if (catalogue().row_length > 0 && options.row_length > 0 &&
        options.row_length != catalogue().row_length) {
      bad_input("{} already has rows of {} tokens; for another row-length, pack its text", name(),
                catalogue().row_length);
    }
    if ((catalogue().lexicon || catalogue().row_length > 0 || catalogue().loss_mask) &&
        separator_ != tokens_.separator()) {
      bad_input("the separator is '{}', but {} was packed with another; leave it out", given,
                name());
    }
  }

  [[nodiscard]] IdSequence sequence() const {
    const auto read = [this, mask = std::vector<std::int64_t>()](
                          std::int64_t first, std::span<std::int64_t> ids) mutable {
      tokens_.read(first, ids);
      if (!catalogue().loss_mask) return;
      mask.resize(ids.size());
      tokens_of({catalogue().loss_mask, 0, tokens_.size()}).read(first, mask);
      for (std::size_t at = 0; at < ids.size(); ++at) {
        if (mask[at] == Mark::masked) ids[at] = masked(ids[at]);
        if (mask[at] == Mark::inner_target) ids[at] = inner_separator;
      }
    };
    return {tokens_.size(), read, catalogue().loss_mask != nullptr};
  }

  Heartbeat& heartbeat_;
  Tokens tokens_;
  std::int64_t first_;
  std::int64_t end_;
  std::optional<std::int64_t> separator_;
  /// Of a packed folder that is only cut anew. The result is still the pack of the same text.
  std::optional<PackManifest> origin_;
  std::int64_t row_length_ = 0;
  std::int64_t id_count_ = 0;
  std::int64_t documents_ = 0;
};

}  // namespace

std::unique_ptr<PackSource> token_source(Heartbeat& heartbeat,
                                         const std::vector<std::filesystem::path>& paths,
                                         const std::filesystem::path& output,
                                         const PackOptions& options) {
  const auto catalogue = open_catalogue(heartbeat.ranks(), paths, options.token_files, output);
  return std::make_unique<TokenSource>(
      heartbeat, tokens_of({catalogue, 0, catalogue->starts.back()}), options);
}

}  // namespace weft::detail
