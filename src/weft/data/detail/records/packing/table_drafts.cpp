#include "weft/data/detail/records/packing/table_drafts.hpp"

#include <map>
#include <numeric>

#include "weft/core/detail/arithmetic.hpp"
#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/io/output/journal.hpp"
#include "weft/core/detail/io/stamps.hpp"
#include "weft/core/detail/log.hpp"
#include "weft/core/detail/text/join.hpp"
#include "weft/data/detail/reading/opening.hpp"
#include "weft/data/detail/text/text_share.hpp"

namespace weft::detail {
namespace {

namespace fs = std::filesystem;

class TableDrafting {
 public:
  TableDrafting(Heartbeat& heartbeat, const std::vector<fs::path>& tables,
                const RecordPackOptions& options, const fs::path& scratch, RecordPackReport& report)
      : heartbeat_(heartbeat),
        ranks_(heartbeat.ranks()),
        tables_(tables),
        options_(options),
        scratch_(scratch),
        report_(report) {}

  std::vector<TableDraft> run() {
    find_shares();
    take_earlier_drafts();
    read_shares();
    if (join_miscut_shares()) read_shares();
    std::vector<TableDraft> drafts;
    drafts.reserve(shares_.size());
    for (const TableShare& share : shares_) drafts.push_back(drafts_.at(share.draft_name()));
    report_on(drafts);
    return drafts;
  }

 private:
  void find_shares() {
    Encoder shares;
    TableSurvey survey;
    heartbeat_.run("open", 0, [&] {
      const std::int64_t end = slice_start(std::ssize(tables_), ranks_.rank() + 1, ranks_.size());
      for (auto input = static_cast<std::size_t>(
               slice_start(std::ssize(tables_), ranks_.rank(), ranks_.size()));
           input < static_cast<std::size_t>(end); ++input) {
        for (const TableShare& share : shares_of_table(input, tables_[input], options_, survey))
          share.encode(shares);
        heartbeat_.advance();
      }
    });
    const bool has_other_order = ranks_.any(survey.has_other_order);
    ranks_.together([&] {
      if (!has_other_order || survey.without_names.empty()) return;
      bad_input(
          "'{}' has no header, and another input has the columns in another order than they "
          "are listed in; give their positions, as in {}=@1:{}",
          survey.without_names, options_.columns[0].name, options_.columns[0].type_name());
    });
    const std::string all = joined_over_ranks(ranks_, shares.bytes());
    for (Decoder in(all); in.has_more();) shares_.push_back(TableShare::decode(in));
    Encoder own;
    for (const std::string& warning : survey.warnings) own.text(warning);
    const std::string gathered = join_text(ranks_.gather(own.bytes()), "");
    for (Decoder in(gathered); in.has_more();) report_.warnings.emplace_back(in.text());
  }

  void add_drafts(const std::string& encoded) {
    for (Decoder in(encoded); in.has_more();) {
      const TableDraft draft = TableDraft::decode(in);
      drafts_.insert_or_assign(draft.share.draft_name(), draft);
    }
  }

  void take_earlier_drafts() {
    std::string whole;
    ranks_.on_first_rank([&] {
      for (const std::string& record : Journal::read_all(scratch_, "drafts")) {
        Decoder in(record);
        const TableDraft draft = TableDraft::decode(in);
        const std::optional<Stamp> stamp = stamp_at(scratch_ / draft.share.draft_name());
        if (stamp && stamp->bytes == draft.bytes) whole += record;
      }
      if (!whole.empty()) note("going on with an earlier launch's work");
    });
    add_drafts(ranks_.broadcast(std::move(whole)));
  }

  void read_shares() {
    std::vector<TableShare> unread;
    std::vector<std::int64_t> bytes;
    for (const TableShare& share : shares_) {
      if (drafts_.contains(share.draft_name())) continue;
      unread.push_back(share);
      bytes.push_back(share.stored_bytes);
    }
    const Segment own = own_items(ranks_, bytes);
    std::string finished;
    heartbeat_.run("read", std::reduce(bytes.begin(), bytes.end()), [&] {
      Journal journal(scratch_, "drafts");
      for (std::int64_t at = own.offset; at < own.offset + own.count; ++at) {
        const TableShare& share = unread[static_cast<std::size_t>(at)];
        Encoder out;
        read_table_share(share, tables_[share.input], options_, scratch_, heartbeat_).encode(out);
        finished += out.bytes();
        journal.add(out.bytes());
        if (journal.is_due()) journal.flush();
      }
      journal.flush();
    });
    add_drafts(joined_over_ranks(ranks_, finished));
  }

  /// Makes one share of the rest of each file, from the first that ends early. False if none does.
  bool join_miscut_shares() {
    std::vector<TableShare> joined;
    bool has_joined = false;
    bool has_fault = false;
    for (const TableShare& share : shares_) {
      if (!joined.empty() && joined.back().input == share.input &&
          joined.back().end == TextShare::to_the_end) {
        joined.back().stored_bytes += share.stored_bytes;
        continue;
      }
      joined.push_back(share);
      const TableDraft& draft = drafts_.at(share.draft_name());
      has_fault = has_fault || draft.fault.count > 0;
      if (has_fault || !draft.ends_early) continue;
      joined.back().end = TextShare::to_the_end;
      has_joined = true;
    }
    shares_ = std::move(joined);
    return has_joined;
  }

  /// The place and the text of the first such note; empty if there is none.
  [[nodiscard]] std::string first_of(const std::vector<TableDraft>& drafts,
                                     TableDraft::Note TableDraft::*kind) const {
    std::int64_t lines = 0;
    for (const TableDraft& draft : drafts) {
      if (draft.share.begin == 0) lines = 0;
      if (const TableDraft::Note& note = draft.*kind; note.count > 0) {
        return fmt::format("'{}' {} {}: {}", tables_[draft.share.input].string(),
                           draft.share.format == InputFormat::parquet ? "row" : "line",
                           lines + note.first_line, note.first_text);
      }
      lines += draft.lines;
    }
    return {};
  }

  void report_on(const std::vector<TableDraft>& drafts) {
    if (const std::string fault = first_of(drafts, &TableDraft::fault); !fault.empty())
      bad_input("{}", fault);
    for (const TableDraft& draft : drafts) {
      report_.records += draft.records;
      report_.skipped_lines += draft.skipped.count;
    }
    const std::string skipped = first_of(drafts, &TableDraft::skipped);
    if (report_.records == 0) {
      bad_input("there are no records in {}; {}", name_for(tables_),
                skipped.empty() ? "give some" : "all were left out, as " + skipped);
    }
    if (ranks_.rank() != 0) return;
    std::vector<std::string>& warnings = report_.warnings;
    if (!skipped.empty()) {
      warnings.push_back(fmt::format("rows that were left out: {}. The first is {}",
                                     report_.skipped_lines, skipped));
    }
    if (const std::string key = first_of(drafts, &TableDraft::odd_keys); !key.empty())
      warnings.push_back(key + ". It is hashed as it stands, and so gets another key");
    if (const std::string total = first_of(drafts, &TableDraft::totals); !total.empty())
      warnings.push_back(total + " is packed as a record; if that is a row of totals, remove it");
    for (std::size_t at = 0; at < options_.columns.size(); ++at) {
      std::int64_t missing = 0;
      for (const TableDraft& draft : drafts) missing += draft.missing[at];
      const RecordColumn& column = options_.columns[at];
      if (missing == 0 || (column.is_list && missing < report_.records)) continue;
      warnings.push_back(fmt::format("'{}' is {} in {} of {} records", column.name,
                                     column.is_list ? "empty or missing" : "filled in", missing,
                                     report_.records));
    }
  }

  Heartbeat& heartbeat_;
  const Communicator& ranks_;
  const std::vector<fs::path>& tables_;
  const RecordPackOptions& options_;
  const fs::path& scratch_;
  RecordPackReport& report_;
  std::vector<TableShare> shares_;
  std::map<std::string, TableDraft> drafts_;  // by the name of the file
};

}  // namespace

std::string joined_over_ranks(const Communicator& ranks, std::string_view own) {
  return ranks.broadcast(join_text(ranks.gather(own), ""));
}

Segment own_items(const Communicator& ranks, std::span<const std::int64_t> bytes) {
  const std::int64_t total = std::reduce(bytes.begin(), bytes.end()) + std::ssize(bytes);
  Segment own;
  std::int64_t before = 0;
  for (const std::int64_t size : bytes) {
    const std::int64_t middle = before + size / 2;
    own.offset += middle < slice_start(total, ranks.rank(), ranks.size()) ? 1 : 0;
    own.count += middle < slice_start(total, ranks.rank() + 1, ranks.size()) ? 1 : 0;
    before += size + 1;
  }
  return {own.offset, own.count - own.offset};
}

std::vector<TableDraft> draft_tables(Heartbeat& heartbeat, const std::vector<fs::path>& tables,
                                     const RecordPackOptions& options, const fs::path& scratch,
                                     RecordPackReport& report) {
  return TableDrafting(heartbeat, tables, options, scratch, report).run();
}

}  // namespace weft::detail
