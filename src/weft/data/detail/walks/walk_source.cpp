#include "weft/data/detail/walks/walk_source.hpp"

#include <numeric>

#include "weft/core/detail/arithmetic.hpp"
#include "weft/core/detail/io/output/journal.hpp"
#include "weft/core/detail/log.hpp"
#include "weft/data/detail/formats/litpkds.hpp"
#include "weft/data/detail/formats/vocabulary_file.hpp"
#include "weft/data/detail/packing/draft/draft.hpp"
#include "weft/data/detail/walks/walker.hpp"

// A node's id depends on how often all the walks visit it. So they are first written to drafts, by
// the nodes' numbers in the graph.
namespace weft::detail {
namespace {

class WalkSource final : public PackSource {
 public:
  WalkSource(Heartbeat& heartbeat, NamedGraph graph, std::string name, const WalkOptions& options)
      : heartbeat_(heartbeat),
        options_(options),
        graph_(ranks(), std::move(graph.rows)),
        names_(std::move(graph.names)),
        record_{std::move(name), graph.checksum + " graph"},
        nodes_(static_cast<std::int64_t>(graph_.view().nodes())),
        type_(chunk_type_for(nodes_ + 1)) {}

  [[nodiscard]] PackSettings settings() const override {
    return {{"tokenizer", "whitespace"},
            {"walks", std::to_string(options_.walks)},
            {"length", std::to_string(options_.length)},
            {"p", fmt::format("{}", options_.p)},
            {"q", fmt::format("{}", options_.q)},
            {"seed", std::to_string(options_.seed)},
            {"directed", options_.directed ? "true" : "false"},
            {"weighted", options_.weighted ? "true" : "false"}};
  }

  [[nodiscard]] std::vector<std::filesystem::path> files() const override { return {}; }
  [[nodiscard]] std::string held_input() const override { return record_.checksum; }
  std::vector<SourceRecord> checksum_inputs() override { return {record_}; }

  IdSequence prepare(const ResumableJob& job, PackManifest& manifest,
                     PackReport& /*report*/) override {
    const IdSequence numbers = sequence_of(draft_walks(job.scratch()), job.scratch(), type_);
    const std::vector<std::int64_t> visits = count_visits(numbers);
    ids_.resize(visits.size());
    ranks().on_first_rank(
        [&] { manifest.vocabulary_checksum = write_vocabulary(job.output(), assign_ids(visits)); });
    ranks().all_reduce(std::span(ids_), Reduction::max);
    manifest.sources = {record_};
    manifest.separator = nodes_;
    manifest.id_count = nodes_ + 1;
    manifest.documents = visits.back();
    return {numbers.count, [this, numbers](std::int64_t first, std::span<std::int64_t> ids) {
              numbers.read(first, ids);
              for (std::int64_t& id : ids) id = ids_.at(static_cast<std::size_t>(id));
            }};
  }

 private:
  [[nodiscard]] const Communicator& ranks() const { return heartbeat_.ranks(); }

  /// Returns the spans of all ranks and launches. Collective.
  std::vector<DraftSpan> draft_walks(const std::filesystem::path& scratch) {
    std::vector<DraftSpan> finished = finished_spans(ranks(), scratch, type_);
    // They are shared out as one input that has a byte for each walk.
    std::int64_t left = nodes_ * options_.walks;
    const std::vector<InputShare> shares = own_shares(ranks(), {.texts = {{{}, left}}}, finished);
    for (const DraftSpan& span : finished) left -= span.share.end - span.share.begin;
    if (!finished.empty() && ranks().rank() == 0)
      note("going on with an earlier launch's work; {} walks are left to make", left);

    const std::int64_t walk_bytes = (options_.length + 1) * size_of(type_);
    std::vector<DraftSpan> own;
    heartbeat_.run("walk", left * walk_bytes, [&] {
      Walker walker(graph_.view(), options_);
      Journal journal(scratch, "spans");
      DraftWriter draft;
      draft.open(scratch, type_);
      for (const InputShare& share : shares) {
        DraftSpan span = DraftSpan();
        span.share = {0, share.begin, share.begin};
        span.file = draft.name();
        span.first = draft.size();
        while (span.share.end < share.end) {
          const std::int64_t count = std::min(walker.batch(), share.end - span.share.end);
          walker.append(static_cast<std::size_t>(span.share.end), static_cast<std::size_t>(count),
                        draft.tail());
          draft.spill();
          span.share.end += count;
          if (journal.is_due() || span.share.end == share.end) {
            span.count = draft.size() - span.first;
            own.push_back(span);
            draft.sync();
            journal.add(encode_span(span));
            journal.flush();
            span.share.begin = span.share.end;
            span.first = draft.size();
          }
          heartbeat_.advance(count * walk_bytes);
        }
      }
    });
    return gather_spans(ranks(), own, std::move(finished));
  }

  /// Of each node, and then of the walks' ends. Collective.
  std::vector<std::int64_t> count_visits(const IdSequence& numbers) {
    std::vector<std::int64_t> visits;
    heartbeat_.run("count", numbers.count * size_of(type_), [&] {
      visits.resize(graph_.view().nodes() + 1);
      numbers.for_each_block(slice_start(numbers.count, ranks().rank(), ranks().size()),
                             slice_start(numbers.count, ranks().rank() + 1, ranks().size()),
                             [&](std::span<const std::int64_t> block) {
                               for (const std::int64_t number : block)
                                 ++visits.at(static_cast<std::size_t>(number));
                               heartbeat_.advance(std::ssize(block) * size_of(type_));
                             });
    });
    ranks().all_reduce(std::span(visits), Reduction::sum);
    return visits;
  }

  /// By falling count and then by name, as for words. Returns the vocabulary. On rank 0.
  std::vector<Word> assign_ids(const std::vector<std::int64_t>& visits) {
    std::vector<std::uint32_t> order(names_.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {},
                      [&](std::uint32_t node) { return std::pair(-visits[node], node); });
    std::vector<Word> vocabulary;
    vocabulary.reserve(order.size());
    for (const std::uint32_t node : order) {
      ids_[node] = static_cast<std::int32_t>(vocabulary.size());
      vocabulary.push_back({std::move(names_[node]), visits[node]});
    }
    ids_.back() = static_cast<std::int32_t>(nodes_);
    names_ = std::vector<std::string>();
    return vocabulary;
  }

  Heartbeat& heartbeat_;
  const WalkOptions& options_;
  SharedGraph graph_;
  std::vector<std::string> names_;  // on rank 0, as is the record
  SourceRecord record_;
  std::int64_t nodes_;
  ElementType type_;
  std::vector<std::int32_t> ids_;  // by the nodes' numbers
};

}  // namespace

std::unique_ptr<PackSource> walk_source(Heartbeat& heartbeat, NamedGraph graph, std::string name,
                                        const WalkOptions& options) {
  return std::make_unique<WalkSource>(heartbeat, std::move(graph), std::move(name), options);
}

}  // namespace weft::detail
