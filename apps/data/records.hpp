#pragma once

#include "common/json.hpp"
#include "common/options.hpp"
#include "weft/data/pack_records.hpp"

// What `weft data` does with records. All calls that take ranks are collective.
namespace weft::app {

/// --columns, and the flags that go with it.
class RecordFlags {
 public:
  void add_to(Options& options);

  /// After parsing: nothing without --columns. Refuses flags of the other kind of packing.
  [[nodiscard]] std::optional<RecordPackOptions> result(const Options& options) const;

 private:
  RecordPackOptions pack_;
  std::string columns_;
  std::string fills_;
  bool has_header_ = false;
  bool lacks_quotes_ = false;
};

/// Packs with progress, warnings and stop signals, and prints the result.
void pack_and_report(const Runtime& runtime, const Arguments& inputs, const std::string& folder,
                     RecordPackOptions options, bool wants_json);

/// `holds_records`, as rank 0 finds it.
bool is_folder_of_records(const Communicator& ranks, const std::string& path);

/// For `weft data info`.
Json facts_of_records(const std::string& path, const Records& records);

/// A line of JSON for each.
void print_records(const Communicator& ranks, const Records& records);

}  // namespace weft::app
