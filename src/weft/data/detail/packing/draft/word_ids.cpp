#include "weft/data/detail/packing/draft/word_ids.hpp"

#include <array>
#include <map>
#include <numeric>
#include <tuple>

#include "weft/comm/detail/patterns/sparse_all_to_all.hpp"
#include "weft/core/detail/encoding/checksum.hpp"
#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/text/join.hpp"
#include "weft/core/detail/text/spelling.hpp"
#include "weft/data/detail/formats/litpkds.hpp"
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
        "'whitespace', with blanks and no commas between them",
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

/// The spans that a rank counts and renumbers: those of its own draft, and of some earlier ones.
class OwnSpans {
 public:
  OwnSpans(const Communicator& ranks, const WordDrafts& drafts,
           const std::vector<std::string>& current, std::filesystem::path scratch)
      : scratch_(std::move(scratch)) {
    std::map<std::string, int> owners;
    for (const DraftSpan& span : drafts.spans) {
      const bool is_earlier = !std::ranges::binary_search(current, span.file);
      if (is_earlier) owners.try_emplace(span.file, static_cast<int>(owners.size()) % ranks.size());
      if (is_earlier ? owners[span.file] != ranks.rank() : span.file != drafts.own_file) continue;
      spans.push_back(span);
      if (!is_earlier || own_numbers_.contains(span.file)) continue;
      const std::string words = read_bytes(WordFile::path_for(scratch_ / span.file));
      std::vector<std::int32_t>& numbers = own_numbers_[span.file];
      for (const std::string_view word : split_at(words, '\n')) {
        if (!word.empty()) numbers.push_back(drafts.own_words.number_of(word));
      }
    }
  }

  /// Passes on blocks of this rank's own numbers.
  template <class Take>
  void read(const DraftSpan& span, Take take) const {
    const auto numbers = own_numbers_.find(span.file);
    sequence_of({span}, scratch_, ElementType::i32)
        .for_each_block(0, span.count, [&](std::span<std::int64_t> block) {
          for (std::int64_t& number : numbers == own_numbers_.end() ? block.first(0) : block) {
            if (number != Encoding::spilt_separator)
              number = numbers->second.at(static_cast<std::size_t>(number));
          }
          take(block);
        });
  }

  std::vector<DraftSpan> spans;

 private:
  std::filesystem::path scratch_;
  std::map<std::string, std::vector<std::int32_t>> own_numbers_;  // by those of an earlier draft
};

/// Writes the spans anew, as ids. Each keeps a separator at its start, where it cannot tell.
std::vector<DraftSpan> renumber(Heartbeat& heartbeat, const OwnSpans& own,
                                const std::vector<std::int32_t>& id_of_number,
                                std::int32_t separator, DraftWriter& draft) {
  std::vector<DraftSpan> spans;
  for (const DraftSpan& span : own.spans) {
    DraftSpan& result = spans.emplace_back(span);
    result.file = draft.name();
    result.first = draft.size();
    result.documents = 0;
    bool is_open = true;
    own.read(span, [&](std::span<const std::int64_t> numbers) {
      for (const std::int64_t number : numbers) {
        const bool is_word = number != Encoding::spilt_separator;
        const std::int32_t id =
            is_word ? id_of_number[static_cast<std::size_t>(number)] : separator;
        if (is_word ? id == dropped : !is_open) continue;
        draft.tail().add(id);
        is_open = is_word;
        result.documents += is_word ? 0 : 1;
      }
      draft.spill();
      heartbeat.advance(std::ssize(numbers) * 4);
    });
    result.count = draft.size() - result.first;
  }
  draft.sync();
  return spans;
}

/// Drops each span's first separator if no word comes before it. Collective.
void drop_empty_documents(const Communicator& ranks, const IdSequence& ids, std::int32_t separator,
                          std::vector<DraftSpan>& spans) {
  std::vector<std::int32_t> drops(spans.size());
  ranks.together([&] {
    std::int64_t start = 0;
    for (std::size_t at = 0; at < spans.size(); start += spans[at++].count) {
      if (spans[at].count == 0 || static_cast<int>(at) % ranks.size() != ranks.rank()) continue;
      std::array<std::int64_t, 2> around{separator, separator};
      ids.read(std::max<std::int64_t>(start - 1, 0), std::span(around).subspan(start == 0 ? 1 : 0));
      drops[at] = around[0] == separator && around[1] == separator ? 1 : 0;
    }
  });
  ranks.all_reduce(std::span(drops), Reduction::max);
  for (std::size_t at = 0; at < spans.size(); ++at) {
    spans[at].first += drops[at];
    spans[at].count -= drops[at];
    spans[at].documents -= drops[at];
  }
}

/// The names of this launch's drafts, sorted. Collective.
std::vector<std::string> current_drafts(const Communicator& ranks, const std::string& own) {
  const std::string joined = ranks.broadcast(join_text(ranks.gather(own), "/"));
  const std::vector<std::string_view> parts = split_at(joined, '/');
  std::vector<std::string> names(parts.begin(), parts.end());
  std::ranges::sort(names);
  return names;
}

}  // namespace

void WordFile::update(const WordNumbers& words) {
  std::string lines;
  for (; count_ < words.words().size(); ++count_) lines.append(words.words()[count_]).append("\n");
  file_.append(lines);
  file_.sync();
}

IdSequence number_words(Heartbeat& heartbeat, const ResumableJob& job, const WordDrafts& drafts,
                        const PackOptions& options, PackManifest& manifest,
                        std::vector<std::string>& warnings) {
  const Communicator& ranks = heartbeat.ranks();
  const WordNumbers& words = drafts.own_words;
  const std::string& inputs = drafts.inputs;
  const std::vector<std::string> current = current_drafts(ranks, drafts.own_file);
  std::unique_ptr<OwnSpans> own;
  std::vector<std::int64_t> counts;
  heartbeat.run("count", 0, [&] {
    own = std::make_unique<OwnSpans>(ranks, drafts, current, job.scratch());
    counts.resize(words.words().size());
    for (const DraftSpan& span : own->spans) {
      own->read(span, [&](std::span<const std::int64_t> numbers) {
        for (const std::int64_t number : numbers) {
          if (number != Encoding::spilt_separator) ++counts.at(static_cast<std::size_t>(number));
        }
        heartbeat.advance(std::ssize(numbers) * 4);
      });
    }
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
    manifest.vocabulary_checksum = write_vocabulary(job.output(), vocabulary);
    for (const Word& word : vocabulary) ordered.text(word.text);
  });

  const std::string vocabulary = ranks.broadcast(std::move(ordered.bytes()));
  std::vector id_of_number(counts.size(), dropped);
  std::int32_t separator = 0;
  for (Decoder in(vocabulary); in.has_more(); ++separator) {
    if (const std::int32_t number = words.find(in.text()); number >= 0)
      id_of_number[static_cast<std::size_t>(number)] = separator;
  }
  manifest.separator = separator;
  manifest.id_count = separator + 1;

  const ElementType type = chunk_type_for(manifest.id_count);
  std::vector<DraftSpan> spans;
  heartbeat.run("number", 0, [&] {
    DraftWriter draft;
    draft.open(job.scratch(), type);
    spans = renumber(heartbeat, *own, id_of_number, separator, draft);
  });
  spans = gather_spans(ranks, spans);
  drop_empty_documents(ranks, sequence_of(spans, job.scratch(), type), separator, spans);
  manifest.documents = std::transform_reduce(spans.begin(), spans.end(), std::int64_t{0},
                                             std::plus(), std::mem_fn(&DraftSpan::documents));
  return sequence_of(spans, job.scratch(), type);
}

}  // namespace weft::detail
