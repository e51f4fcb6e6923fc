#include "weft/data/detail/packing/best_fit.hpp"

#include <set>

#include "weft/core/detail/arithmetic.hpp"
#include "weft/core/detail/log.hpp"

namespace weft::detail {
namespace {

/// A document, or a part of one, and where it goes among a window's rows.
struct Placement {
  std::int64_t source;
  std::int64_t length;
  std::int64_t target = 0;
};

struct WindowLayout {
  std::vector<Placement> placements;  // by their targets
  std::int64_t rows = 0;
  std::int64_t long_documents = 0;
};

class RowPacker {
 public:
  RowPacker(Heartbeat& heartbeat, IdSequence documents, std::int64_t separator,
            std::int64_t row_length)
      : heartbeat_(heartbeat),
        documents_(std::move(documents)),
        separator_(separator),
        row_length_(row_length),
        window_ids_(rows_in_window() * row_length) {}

  [[nodiscard]] std::int64_t windows() const { return divide_up(documents_.count, window_ids_); }

  [[nodiscard]] WindowLayout lay_out(std::int64_t window) const {
    WindowLayout layout = parts_in(window);
    std::ranges::stable_sort(layout.placements, std::greater(), &Placement::length);
    std::set<std::pair<std::int64_t, std::int64_t>> open_rows;  // the room, and the row
    for (Placement& part : layout.placements) {
      const auto fullest = open_rows.lower_bound({part.length, 0});
      const auto [room, row] = fullest == open_rows.end() ? std::pair(row_length_, layout.rows++)
                                                          : open_rows.extract(fullest).value();
      part.target = (row + 1) * row_length_ - room;
      if (room > part.length) open_rows.emplace(room - part.length, row);
    }
    std::ranges::sort(layout.placements, {}, &Placement::target);
    return layout;
  }

  /// Takes the number of rows of each window, and returns the number of ids.
  std::int64_t set_rows(std::span<const std::int64_t> rows) {
    for (const std::int64_t count : rows) starts_.push_back(starts_.back() + count * row_length_);
    return starts_.back();
  }

  void read(std::int64_t first, std::span<std::int64_t> ids) {
    std::ranges::fill(ids, documents_.has_masks ? masked(separator_) : separator_);
    while (!ids.empty()) {
      const auto start = std::ranges::upper_bound(starts_, first) - 1;
      if (const std::int64_t window = start - starts_.begin(); window != current_window_) {
        current_ = lay_out(window);
        current_window_ = window;
      }
      const auto count = static_cast<std::size_t>(std::min(std::ssize(ids), start[1] - first));
      read_in_window(first - *start, ids.first(count));
      first += static_cast<std::int64_t>(count);
      ids = ids.subspan(count);
    }
  }

 private:
  /// The ends of documents within some ids. A separator right after another begins a document, as
  /// it does where one token both begins and ends a text.
  [[nodiscard]] std::vector<std::int64_t> ends_in(std::int64_t first, std::int64_t end) const {
    std::vector<std::int64_t> ends;
    bool follows_separator = true;
    std::int64_t at = std::max<std::int64_t>(first - 1, 0);
    documents_.for_each_block(at, end, [&](std::span<const std::int64_t> ids) {
      for (const std::int64_t id : ids) {
        ++at;
        if (id == separator_ && !follows_separator) ends.push_back(at);
        follows_separator = id == separator_;
      }
      heartbeat_.advance();
    });
    return ends;
  }

  [[nodiscard]] std::int64_t last_end_up_to(std::int64_t place) const {
    constexpr std::int64_t step = 1 << 14;
    for (; place > 0; place -= step) {
      const std::vector<std::int64_t> ends =
          ends_in(std::max<std::int64_t>(place - step, 0), place);
      if (!ends.empty()) return ends.back();
    }
    return 0;
  }

  [[nodiscard]] WindowLayout parts_in(std::int64_t window) const {
    const std::int64_t first = window * window_ids_;
    std::vector<std::int64_t> ends =
        ends_in(first, std::min(first + window_ids_, documents_.count));
    // Ids after the last separator get one, from the padding.
    if (window + 1 == windows() && (ends.empty() || ends.back() < documents_.count))
      ends.push_back(documents_.count + 1);
    WindowLayout layout;
    for (std::int64_t start = ends.empty() ? 0 : last_end_up_to(first);
         const std::int64_t end : ends) {
      if (end - start > row_length_) ++layout.long_documents;
      for (; start < end; start += layout.placements.back().length)
        layout.placements.push_back({start, std::min(end - start, row_length_)});
    }
    return layout;
  }

  void read_in_window(std::int64_t first, std::span<std::int64_t> ids) const {
    const std::int64_t end = first + std::ssize(ids);
    auto part = std::ranges::upper_bound(current_.placements, first, {}, &Placement::target) - 1;
    for (; part != current_.placements.end() && part->target < end; ++part) {
      const std::int64_t from = std::max(part->target, first);
      const std::int64_t to =
          std::min(part->target + std::min(part->length, documents_.count - part->source), end);
      if (from < to)
        documents_.read(part->source + from - part->target,
                        ids.subspan(static_cast<std::size_t>(from - first),
                                    static_cast<std::size_t>(to - from)));
    }
  }

  Heartbeat& heartbeat_;
  IdSequence documents_;
  std::int64_t separator_;
  std::int64_t row_length_;
  std::int64_t window_ids_;
  std::vector<std::int64_t> starts_ = {0};  // of each window's rows
  WindowLayout current_;
  std::int64_t current_window_ = -1;
};

}  // namespace

IdSequence in_rows(Heartbeat& heartbeat, IdSequence documents, std::int64_t separator,
                   std::int64_t row_length, std::vector<std::string>& warnings) {
  const Communicator& ranks = heartbeat.ranks();
  const std::int64_t count = documents.count;
  const bool has_masks = documents.has_masks;
  const auto packer =
      std::make_shared<RowPacker>(heartbeat, std::move(documents), separator, row_length);
  std::vector<std::int64_t> rows(static_cast<std::size_t>(packer->windows()));
  std::int64_t long_documents = 0;
  heartbeat.run("fit", 2 * count, [&] {
    const std::int64_t end = slice_start(packer->windows(), ranks.rank() + 1, ranks.size());
    for (std::int64_t window = slice_start(packer->windows(), ranks.rank(), ranks.size());
         window < end; ++window) {
      const WindowLayout layout = packer->lay_out(window);
      rows[static_cast<std::size_t>(window)] = layout.rows;
      long_documents += layout.long_documents;
      heartbeat.advance(2 * count / packer->windows());
    }
  });
  ranks.all_reduce(std::span(rows), Reduction::sum);
  long_documents = ranks.all_reduce(long_documents, Reduction::sum);
  const std::int64_t total = packer->set_rows(rows);
  if (ranks.rank() == 0) {
    note(
        "rows of {} tokens: {} of them, with {:.2f}% padding; documents that are longer, and so "
        "cut: {}",
        row_length, total / row_length,
        100 * static_cast<double>(total - count) / static_cast<double>(total), long_documents);
    if (has_masks && long_documents > 0)
      warnings.push_back(
          fmt::format("{} documents are longer than a row of {} tokens, so some of their responses "
                      "are in rows without their prompts; raise row-length to keep them whole",
                      long_documents, row_length));
  }
  return {total,
          [packer](std::int64_t first, std::span<std::int64_t> ids) { packer->read(first, ids); },
          has_masks};
}

}  // namespace weft::detail
