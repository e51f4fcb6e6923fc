#include "weft/data/detail/packing/word_ids.hpp"

#include <array>
#include <tuple>

#include "weft/comm/detail/patterns/sparse_all_to_all.hpp"
#include "weft/core/detail/encoding/checksum.hpp"
#include "weft/core/detail/fail.hpp"
#include "weft/data/detail/formats/vocabulary_file.hpp"

namespace weft::detail {
namespace {

constexpr std::int32_t dropped = -1;

bool comes_first(const Word& first, const Word& second) {
  return std::tie(second.count, first.text) < std::tie(first.count, second.text);
}

std::vector<Word> decode_words(std::string_view bytes) {
  std::vector<Word> words;
  for (Decoder in(bytes); in.has_more();) words.push_back({std::string(in.text()), in.number()});
  return words;
}

/// Each word's counts go to one rank, chosen by its hash. Returns this rank's words that are
/// frequent enough, and its commonest in any case.
std::string add_up(const Communicator& ranks, const std::vector<std::string>& words,
                   const std::vector<std::int64_t>& counts, std::int64_t min_count) {
  PeerMessages messages;
  ranks.together([&] {
    for (std::size_t number = 0; number < words.size(); ++number) {
      if (counts[number] == 0) continue;
      const auto owner = hash_of(words[number]) % static_cast<std::uint64_t>(ranks.size());
      messages[static_cast<int>(owner)].text(words[number]).number(counts[number]);
    }
  });
  messages = sparse_all_to_all(ranks, messages);
  Encoder kept;
  ranks.together([&] {
    WordNumbers own;
    std::vector<std::int64_t> totals;
    for (const auto& message : messages) {
      for (Decoder in(message.second.bytes()); in.has_more();) {
        const auto number = static_cast<std::size_t>(own.number_of(in.text()));
        totals.resize(own.words().size());
        totals[number] += in.number();
      }
    }
    const auto commonest = std::ranges::max_element(totals) - totals.begin();
    for (std::size_t number = 0; number < totals.size(); ++number) {
      if (totals[number] < min_count && number != static_cast<std::size_t>(commonest)) continue;
      kept.text(own.words()[number]).number(totals[number]);
    }
  });
  return kept.bytes();
}

/// "tea, jam" has the item "tea,". Returns a warning, if over one item in a hundred is like that.
std::string check_for_commas(const Communicator& ranks, const std::vector<std::string>& words,
                             const std::vector<std::int64_t>& counts, const std::string& inputs) {
  std::array<std::int64_t, 2> sums{};
  for (std::size_t number = 0; number < words.size(); ++number) {
    sums[0] += counts[number];
    if (words[number].find_first_of(",;") != std::string::npos) sums[1] += counts[number];
  }
  ranks.all_reduce(std::span(sums), Reduction::sum);
  if (sums[1] <= sums[0] / 100) return {};
  return fmt::format(
      "{} of the {} items in {} have commas or semicolons in them, and only blanks separate items; "
      "if those are meant to, replace them with blanks",
      sums[1], sums[0], inputs);
}

void drop_rare(std::vector<Word>& words, const PackOptions& options, const std::string& inputs,
               const std::string& commas) {
  if (words.empty() && options.tokenizer == TokenizerKind::words) {
    bad_input(
        "there are no words in {}; give some text, or for numeric ids use the tokenizer "
        "'whitespace'",
        inputs);
  }
  if (words.empty()) bad_input("there are no tokens in {}; give some text", inputs);
  if (words[0].count < options.min_count) {
    bad_input(
        "no word in {} occurs {} times (the commonest, '{}', has {}); lower min-count, or give "
        "more text{}",
        inputs, options.min_count, words[0].text, words[0].count,
        commas.empty() ? "" : ". " + commas);
  }
  std::erase_if(words, [&](const Word& word) { return word.count < options.min_count; });
  if (std::ssize(words) > max_distinct_words) {
    bad_input("{} has over {} distinct words; raise min-count", inputs, max_distinct_words);
  }
}

struct Renumbering {
  const SpillFile* spill_file;
  std::vector<std::int32_t> id_of_number;
  std::int64_t separator;
  bool follows_word = true;  // whether the ranks before this one end in an open document

  void operator()(const TakeIds& take) const {
    bool is_open = follows_word;
    std::vector<std::int64_t> ids;
    spill_file->read([&](const std::vector<std::int32_t>& numbers) {
      ids.clear();
      for (const std::int32_t number : numbers) {
        const bool is_word = number != Encoding::spilt_separator;
        const std::int64_t id =
            is_word ? id_of_number[static_cast<std::size_t>(number)] : separator;
        if (is_word ? id == dropped : !is_open) continue;
        ids.push_back(id);
        is_open = is_word;
      }
      take(ids);
    });
  }
};

/// Counts this rank's ids. Whether a separator at their start stays depends on the ranks before.
Part count_ids(Heartbeat& heartbeat, Renumbering renumbering, PackManifest& manifest) {
  std::int64_t count = 0;
  std::int64_t documents = 0;
  std::int64_t first = dropped;
  std::int64_t last = dropped;
  heartbeat.run("number", 0, [&] {
    renumbering([&](std::span<const std::int64_t> ids) {
      heartbeat.advance(std::ssize(ids) * 4);
      if (ids.empty()) return;
      if (count == 0) first = ids.front();
      last = ids.back();
      count += std::ssize(ids);
      documents += std::ranges::count(ids, renumbering.separator);
    });
  });
  std::vector<std::int64_t> before = heartbeat.ranks().all_gather(last);
  before.resize(static_cast<std::size_t>(heartbeat.ranks().rank()));
  std::erase(before, dropped);
  renumbering.follows_word = !before.empty() && before.back() != renumbering.separator;
  const int vanishing = first == renumbering.separator && !renumbering.follows_word ? 1 : 0;
  manifest.documents = heartbeat.ranks().all_reduce(documents - vanishing, Reduction::sum);
  return {count - vanishing, std::move(renumbering)};
}

}  // namespace

Part number_words(Heartbeat& heartbeat, const SpillFile& spill_file, const WordNumbers& words,
                  const PackOptions& options, const std::string& inputs,
                  const std::filesystem::path& folder, PackManifest& manifest,
                  std::vector<std::string>& warnings) {
  const Communicator& ranks = heartbeat.ranks();
  std::vector<std::int64_t> counts;
  heartbeat.run("count", 0, [&] {
    counts.resize(words.words().size());
    spill_file.read([&](const std::vector<std::int32_t>& numbers) {
      for (const std::int32_t number : numbers) {
        if (number != Encoding::spilt_separator) ++counts.at(static_cast<std::size_t>(number));
      }
      heartbeat.advance(std::ssize(numbers) * 4);
    });
  });

  const std::string commas = check_for_commas(ranks, words.words(), counts, inputs);
  const std::vector<std::string> parts =
      ranks.gather(add_up(ranks, words.words(), counts, options.min_count));
  Encoder ordered;
  ranks.on_first_rank([&] {
    std::vector<Word> vocabulary;
    for (const std::string& part : parts) {
      std::ranges::move(decode_words(part), std::back_inserter(vocabulary));
    }
    std::ranges::sort(vocabulary, comes_first);
    drop_rare(vocabulary, options, inputs, commas);
    if (!commas.empty()) warnings.push_back(commas);
    manifest.vocabulary_checksum = write_vocabulary(folder, vocabulary);
    for (const Word& word : vocabulary) ordered.text(word.text);
  });

  const std::string vocabulary = ranks.broadcast(std::move(ordered.bytes()));
  Renumbering renumbering{&spill_file, std::vector(counts.size(), dropped), 0};
  for (Decoder in(vocabulary); in.has_more(); ++renumbering.separator) {
    const std::int32_t number = words.find(in.text());
    if (number < 0) continue;
    renumbering.id_of_number[static_cast<std::size_t>(number)] =
        static_cast<std::int32_t>(renumbering.separator);
  }
  manifest.separator = renumbering.separator;
  manifest.id_count = renumbering.separator + 1;
  return count_ids(heartbeat, std::move(renumbering), manifest);
}

}  // namespace weft::detail
