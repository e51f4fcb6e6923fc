#include "weft/data/detail/packing/draft/draft.hpp"

#include <map>
#include <set>

#include "weft/core/detail/arithmetic.hpp"
#include "weft/core/detail/io/output/journal.hpp"
#include "weft/core/detail/io/stamps.hpp"
#include "weft/core/detail/text/join.hpp"

namespace weft::detail {
namespace {

namespace fs = std::filesystem;

void add_spans(std::string_view bytes, std::vector<DraftSpan>& spans) {
  for (Decoder in(bytes); in.has_more();) {
    spans.push_back({{static_cast<std::size_t>(in.number()), in.number(), in.number()},
                     take_stats(in),
                     std::string(in.text()),
                     in.number(),
                     in.number(),
                     in.number(),
                     in.number()});
  }
}

void sort_spans(std::vector<DraftSpan>& spans) {
  std::ranges::sort(spans, {}, [](const DraftSpan& span) {
    return std::pair(span.share.input, span.share.begin);
  });
}

std::string list_finished(const fs::path& scratch, ElementType type) {
  std::vector<DraftSpan> spans;
  for (const std::string& record : Journal::read_all(scratch, "spans")) add_spans(record, spans);
  sort_spans(spans);
  std::map<std::string, std::int64_t> sizes;
  for (const std::string& name : names_in(scratch)) {
    if (name.starts_with("draft-")) sizes[name] = stamp_at(scratch / name).value_or(Stamp()).bytes;
  }
  std::string listed;
  std::set<fs::path> used;
  std::pair<std::size_t, std::int64_t> reached;
  for (const DraftSpan& span : spans) {
    const bool is_there =
        sizes.contains(span.file) && sizes[span.file] >= (span.first + span.count) * size_of(type);
    if (!is_there || std::pair(span.share.input, span.share.begin) < reached) continue;
    reached = {span.share.input, span.share.end};
    listed += encode_span(span);
    used.insert(span.file);
  }
  for (const auto& [name, bytes] : sizes) {
    std::error_code ignored;
    if (!used.contains(fs::path(name).stem())) fs::remove(scratch / name, ignored);
  }
  return listed;
}

class DraftReader {
 public:
  DraftReader(const std::vector<DraftSpan>& spans, fs::path scratch, ElementType type)
      : scratch_(std::move(scratch)), type_(type) {
    for (const DraftSpan& span : spans) {
      if (span.count == 0) continue;
      spans_.push_back({span.file, span.first});
      starts_.push_back(starts_.back() + span.count);
    }
  }

  [[nodiscard]] std::int64_t size() const { return starts_.back(); }

  void read(std::int64_t first, std::span<std::int64_t> ids) {
    while (!ids.empty()) {
      const auto at =
          static_cast<std::size_t>(std::ranges::upper_bound(starts_, first) - starts_.begin() - 1);
      const auto part =
          ids.first(std::min(ids.size(), static_cast<std::size_t>(starts_[at + 1] - first)));
      if (type_ == ElementType::u16) {
        read_from(spans_[at], first - starts_[at], narrow_, part);
      } else {
        read_from(spans_[at], first - starts_[at], wide_, part);
      }
      first += std::ssize(part);
      ids = ids.subspan(part.size());
    }
  }

 private:
  struct Part {
    std::string file;
    std::int64_t first;
  };

  template <class Stored>
  void read_from(const Part& span, std::int64_t first, std::vector<Stored>& stored,
                 std::span<std::int64_t> ids) {
    if (!file_ || open_name_ != span.file) {
      file_ = File::open(scratch_ / span.file, Error::Kind::io);
      open_name_ = span.file;
    }
    stored.resize(ids.size());
    file_->read_at((span.first + first) * size_of(type_),
                   std::as_writable_bytes(std::span(stored)));
    std::ranges::copy(stored, ids.begin());
  }

  fs::path scratch_;
  ElementType type_;
  std::vector<Part> spans_;
  std::vector<std::int64_t> starts_ = {0};
  std::optional<File> file_;
  std::string open_name_;
  std::vector<std::uint16_t> narrow_;
  std::vector<std::int32_t> wide_;
};

}  // namespace

std::string encode_span(const DraftSpan& span) {
  Encoder out;
  out.number(static_cast<std::int64_t>(span.share.input))
      .number(span.share.begin)
      .number(span.share.end);
  put_stats(out, span.stats);
  return out.text(span.file)
      .number(span.first)
      .number(span.count)
      .number(span.documents)
      .number(span.largest_id)
      .bytes();
}

std::vector<DraftSpan> finished_spans(const Communicator& ranks, const fs::path& scratch,
                                      ElementType type) {
  std::string listed;
  ranks.on_first_rank([&] { listed = list_finished(scratch, type); });
  std::vector<DraftSpan> spans;
  add_spans(ranks.broadcast(std::move(listed)), spans);
  return spans;
}

std::vector<DraftSpan> gather_spans(const Communicator& ranks, const std::vector<DraftSpan>& own,
                                    std::vector<DraftSpan> earlier) {
  std::string listed;
  for (const DraftSpan& span : own) listed += encode_span(span);
  add_spans(ranks.broadcast(join_text(ranks.gather(listed), "")), earlier);
  sort_spans(earlier);
  return earlier;
}

std::vector<InputShare> own_shares(const Communicator& ranks, const Inputs& inputs,
                                   const std::vector<DraftSpan>& finished) {
  std::vector<InputShare> missing;
  auto span = finished.begin();
  for (std::size_t input = 0; input < inputs.texts.size(); ++input) {
    missing.push_back({input, 0, std::max<std::int64_t>(inputs.texts[input].bytes, 1)});
    for (; span != finished.end() && span->share.input == input; ++span) {
      const std::int64_t end = std::exchange(missing.back().end, span->share.begin);
      missing.push_back({input, span->share.end, end});
    }
  }
  std::int64_t total = 0;
  for (const InputShare& share : missing) total += share.end - share.begin;

  const int readers = inputs.has_pipe ? 1 : ranks.size();
  std::int64_t skipped = slice_start(total, std::min(ranks.rank(), readers), readers);
  std::int64_t wanted = slice_start(total, std::min(ranks.rank() + 1, readers), readers) - skipped;
  std::vector<InputShare> own;
  for (const InputShare& share : missing) {
    const std::int64_t begin = std::min(share.begin + skipped, share.end);
    const std::int64_t count = std::min(wanted, share.end - begin);
    if (count > 0) own.push_back({share.input, begin, begin + count});
    skipped -= begin - share.begin;
    wanted -= count;
  }
  return own;
}

IdSequence sequence_of(const std::vector<DraftSpan>& spans, const fs::path& scratch,
                       ElementType type) {
  const auto reader = std::make_shared<DraftReader>(spans, scratch, type);
  return {reader->size(),
          [reader](std::int64_t first, std::span<std::int64_t> ids) { reader->read(first, ids); }};
}

}  // namespace weft::detail
