#include <fmt/format.h>

#include <charconv>
#include <limits>

#include "common/packing.hpp"
#include "data/records.hpp"
#include "weft/data/bpe.hpp"
#include "weft/data/litgpt.hpp"
#include "weft/data/samples.hpp"

namespace weft::app {
namespace {

constexpr std::int64_t no_limit = std::numeric_limits<std::int64_t>::max();

struct CatArguments {
  Arguments paths;
  TokensOptions tokens;
  std::vector<double> weights;
  bool is_litgpt = false;
  std::int64_t block_size = 0;
  std::int64_t overlap = 0;
  std::optional<std::uint64_t> seed;
  bool keeps_order = false;
  std::int64_t n_chunks = 1;
  bool wraps = false;
  std::int64_t shard = 0;
  std::int64_t shards = 1;
  std::int64_t skip = 0;
  std::int64_t take = no_limit;
  bool wants_text = false;
  std::string tokenizer;
};

template <class Number>
Number number_in(std::string_view text, const char* wanted) {
  Number number = 0;
  const char* const end = text.data() + text.size();
  const auto result = std::from_chars(&*text.begin(), end, number);
  if (result.ptr != end || result.ec != std::errc()) bad_input("'{}' is not {}", text, wanted);
  return number;
}

void parse_shard(const std::string& text, CatArguments& into) {
  const std::size_t slash = text.find('/');
  if (slash == std::string::npos) bad_input("'{}' is not I/N, such as 0/4", text);
  into.shard = number_in<std::int64_t>(text.substr(0, slash), "the number of a shard");
  into.shards = number_in<std::int32_t>(text.substr(slash + 1), "a number of shards");
  if (into.shard < 0 || into.shard >= into.shards) {
    bad_input("there is no shard {} of {}; they count from 0", into.shard, into.shards);
  }
}

void parse_weights(const std::string& text, CatArguments& into) {
  into.weights.clear();
  for (std::size_t start = 0, end = 0; start <= text.size(); start = end + 1) {
    end = std::min(text.find(',', start), text.size());
    into.weights.push_back(number_in<double>(text.substr(start, end - start), "a weight"));
  }
}

void declare_options(Options& options, CatArguments& into) {
  options.operands(into.paths);
  options.integer("block-size", into.block_size, 1, 1 << 28, "tokens in a block (required)");
  options.custom(
      "order", "NAME",
      [&](const std::string& given) {
        const std::string name = upper_case(given);
        if (name != "ELASTIC" && name != "LITGPT")
          bad_input("'{}' is neither elastic nor litgpt", given);
        into.is_litgpt = name == "LITGPT";
      },
      "elastic (default) or litgpt");
  options.custom(
      "seed", "S",
      [&](const std::string& text) {
        into.seed = number_in<std::uint64_t>(text, "from 0 to 2^64 - 1");
      },
      "decides the shuffle (default 0, or 12345 for litgpt)");
  options.flag("no-shuffle", into.keeps_order, "blocks as they are stored");
  options.integer("overlap", into.overlap, 0, no_limit,
                  "elastic: tokens that the next block repeats");
  options.integer("n-chunks", into.n_chunks, 1, no_limit,
                  "litgpt: files that are shuffled together");
  options.flag("wrap", into.wraps, "go on after the end of the epoch");
  options.custom(
      "shard", "I/N", [&](const std::string& text) { parse_shard(text, into); },
      "shard I of N: every Nth block (elastic) or file (litgpt), from the Ith");
  options.custom(
      "weights", "W,W,...", [&](const std::string& text) { parse_weights(text, into); },
      "mix the paths by these weights, in place of joining them");
  options.integer("skip", into.skip, 0, std::int64_t{1} << 31U, "leave out this many blocks first");
  options.custom(
      "take", "M",
      [&](const std::string& text) {
        into.take = number_in<std::int64_t>(text, "a number of blocks");
      },
      "stop after this many blocks");
  options.flag("text", into.wants_text, "decode each block, with a blank line after it");
  options.text("tokenizer", "PATH", into.tokenizer,
               "a tokenizer.json for --text, unless packed with one");
  add_token_file_options(options, into.tokens);
}

void check(const Options& options, const CatArguments& given) {
  if (given.paths.empty()) bad_input("name a packed folder or some token files");
  if (given.block_size == 0) bad_input("--block-size is missing; give the tokens in a block");
  if (given.take < 0) bad_input("--take is {}; use 0 or more", given.take);
  if (const char* other = given.is_litgpt ? "overlap" : "n-chunks"; options.was_given(other)) {
    bad_input("--{} belongs to the other order; leave it out, or change --order", other);
  }
  if (!given.weights.empty() && given.weights.size() != given.paths.size()) {
    bad_input("there are {} weights for {} paths; give one for each", given.weights.size(),
              given.paths.size());
  }
}

void cat_records(const Communicator& ranks, const Options& options, const CatArguments& given) {
  if (given.paths.size() > 1) bad_input("'{}' holds records; name it alone", given.paths[0]);
  if (given.take < 0) bad_input("--take is {}; use 0 or more", given.take);
  for (const char* name : {"block-size", "order", "seed", "overlap", "n-chunks", "wrap", "shard",
                           "weights", "text", "tokenizer", "type", "padding"}) {
    if (options.was_given(name))
      bad_input("--{} is about tokens, and '{}' holds records; leave it out", name, given.paths[0]);
  }
  const Records records = open_records(ranks, given.paths[0]);
  const std::int64_t first = std::min(given.skip, records.size());
  print_records(ranks, records.slice(first, std::min(given.take, records.size() - first)));
}

/// Fills a block and returns its source; nothing at the end.
using NextBlock = std::function<std::optional<std::size_t>(std::span<std::int64_t>)>;

NextBlock elastic_blocks(const Mix& mix, const CatArguments& given) {
  const auto samples = std::make_shared<Samples>(
      mix, SampleOptions{.block_size = given.block_size,
                         .overlap = given.overlap,
                         .seed = given.seed.value_or(SampleOptions().seed),
                         .shuffle = !given.keeps_order});
  return [samples, &given, next = given.skip](auto block) mutable -> std::optional<std::size_t> {
    const std::int64_t sample = next++ * given.shards + given.shard;
    if (!given.wraps && sample >= samples->epoch_size()) return std::nullopt;
    samples->read(sample, block);
    return samples->locate(sample).source;
  };
}

NextBlock litgpt_blocks(const Communicator& ranks, const Mix& mix, const CatArguments& given) {
  const auto dataset = std::make_shared<CombinedDataset>(
      mix, PackedDatasetOptions{given.n_chunks, given.block_size,
                                given.seed.value_or(PackedDatasetOptions().seed),
                                !given.keeps_order, given.wraps, given.shard, given.shards});
  if (const UnreadData unread = dataset->unread(); unread.tokens > 0) {
    print_warning(ranks, fmt::format("lit-gpt's order never reads {} tokens, which "
                                     "include {} whole files",
                                     unread.tokens, unread.files));
  }
  if (given.skip > 0) dataset->seek(std::min(given.skip, dataset->size().value_or(no_limit)));
  return [dataset](auto block) { return dataset->next(block); };
}

}  // namespace

ExitStatus data_cat_command(Runtime& runtime, const Arguments& arguments) {
  const Communicator& ranks = runtime.world();
  CatArguments given;
  Options options(
      "data cat", "PATH... --block-size N [options]",
      "Prints the blocks that a loader would serve: one on each line, with spaces "
      "between its ids.\nOf a folder of records, prints those as JSON Lines, as they are "
      "stored; it takes --skip and --take.");
  declare_options(options, given);
  if (!options.parse(ranks, arguments)) return exit_done;
  if (!given.paths.empty() && is_folder_of_records(ranks, given.paths[0])) {
    cat_records(ranks, options, given);
    return exit_done;
  }
  check(options, given);

  Mix mix;
  if (given.weights.empty()) {
    mix.push_back({open_tokens(ranks, {given.paths.begin(), given.paths.end()}, given.tokens)});
  }
  for (std::size_t index = 0; index < given.weights.size(); ++index) {
    mix.push_back({open_tokens(ranks, {given.paths[index]}, given.tokens), given.weights[index]});
  }
  NextBlock next;
  std::optional<BpeTokenizer> tokenizer;
  ranks.on_first_rank([&] {
    next = given.is_litgpt ? litgpt_blocks(ranks, mix, given) : elastic_blocks(mix, given);
    if (!given.tokenizer.empty()) tokenizer.emplace(given.tokenizer);
  });

  std::vector<std::int64_t> block(static_cast<std::size_t>(given.block_size));
  const auto next_line = [&]() -> std::string {
    const auto source = given.take-- > 0 ? next(block) : std::nullopt;
    if (!source) return {};
    if (tokenizer) return tokenizer->decode(block) + "\n\n";
    if (given.wants_text) return mix[*source].tokens.decode(block) + "\n\n";
    return fmt::format("{}\n", fmt::join(block, " "));
  };
  for (bool has_more = true; has_more; has_more = ranks.any(has_more && ranks.rank() == 0)) {
    std::string text;
    ranks.on_first_rank([&] {
      while (has_more && text.size() < 1 << 16) {
        const std::string line = next_line();
        has_more = !line.empty();
        text += line;
      }
    });
    print_data(ranks, text);
  }
  return exit_done;
}

}  // namespace weft::app
