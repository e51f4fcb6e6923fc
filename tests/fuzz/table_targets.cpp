#include <stdexcept>
#include <utility>

#include "fuzz/targets.hpp"
#include "support/ranks.hpp"
#include "weft/core/detail/encoding/manifest.hpp"
#include "weft/data/pack_records.hpp"
#include "weft/data/tokens.hpp"
#include "weft/data/walks.hpp"

namespace weft::test {
namespace {

/// Each bit of an input's first byte turns an option on.
struct Switches {
  explicit Switches(std::string_view& bytes) : bits(bytes.empty() ? 0 : bytes[0] - '@') {
    bytes.remove_prefix(bytes.empty() ? 0 : 1);
  }

  [[nodiscard]] bool has(int bit) const { return (bits >> bit & 1) != 0; }

  /// Of two bits, of which the first says whether it is given.
  [[nodiscard]] std::optional<bool> choice(int bit) const {
    return has(bit) ? std::optional(has(bit + 1)) : std::nullopt;
  }

  int bits;
};

void require_invariant(bool holds) {
  if (!holds) throw std::logic_error("what was read does not add up");
}

void read_all_columns(const Records& records) {
  for (const RecordColumn& column : records.columns()) {
    std::size_t values = 0;
    switch (column.type) {
      case ColumnType::i64:
        values = records.read<std::int64_t>(column.name).size();
        break;
      case ColumnType::f32:
        values = records.read<float>(column.name).size();
        break;
      case ColumnType::f64:
        values = records.read<double>(column.name).size();
        break;
      case ColumnType::key:
        values = records.read<std::uint64_t>(column.name).size();
        break;
    }
    require_invariant(std::cmp_equal(
        values, column.is_list ? records.read_offsets(column.name).back() : records.size()));
  }
}

void parse_table(std::string_view bytes) {
  const Switches switches(bytes);
  const TemporaryFolder folder;
  const RecordPackOptions options{
      .columns = parse_columns(switches.has(0) ? "a=@2:double,b=@1:int-list"
                                               : "user:key,count:int,rating:float,tags:key-list",
                               switches.has(1) ? "0" : ""),
      .skip_bad_lines = switches.has(2),
      .header = switches.choice(3),
      .skip_lines = switches.has(5) ? 1 : 0,
      .quotes = !switches.has(6)};
  const RecordPackReport report =
      pack_records(world(), {write_file(folder / "table", bytes)}, folder / "out", options);
  const Records records = open_records(world(), folder / "out");
  require_invariant(records.size() == report.records);
  read_all_columns(records);
}

void parse_edges(std::string_view bytes) {
  const Switches switches(bytes);
  const TemporaryFolder folder;
  WalkOptions options{.walks = 1,
                      .length = 4,
                      .q = 2,
                      .directed = switches.has(0),
                      .weighted = switches.has(1),
                      .header = switches.choice(2),
                      .comments = switches.choice(4)};
  if (switches.has(6)) options.columns = {"b", "1"};
  if (switches.has(6) && options.weighted) options.columns.emplace_back("3");
  const WalkReport report =
      pack_walks(world(), {write_file(folder / "edges", bytes)}, folder / "out", options);
  require_invariant(open_tokens(folder / "out").size() == report.tokens);
}

/// A chunk; or a manifest, with its checksum put right.
void parse_records(std::string_view bytes) {
  const TemporaryFolder folder;
  fs::copy(stored("data/data/records-v1"), folder.path());
  if (bytes.starts_with('{')) {
    detail::Json json = detail::parse_json(bytes, "manifest", {});
    json.erase("checksum");
    fs::remove(folder / "manifest.json");
    detail::write_manifest(folder.path(), {"weft-records", 1}, json);
  } else {
    write_file(folder / "chunk_0000000000.records", bytes);
  }
  read_all_columns(open_records(world(), folder.path()));
}

}  // namespace

std::vector<FuzzTarget> table_fuzz_targets() {
  return {
      {"tables",
       parse_table,
       {"@user,count,rating,tags\r\n\"a,\"\"b\",1,0.5,x|y\r\nc,-2,1e3,\r\n",
        "@\xef\xbb\xbfsep=;\nRatings\nUser;Count;Rating;Tags\n=\"007\";1;0,5;[1, 2]\nb;2;1,25;[]\n",
        "I1|2\t0.5\n3\t7\n", "B7::1::0.5::a\n8::::2::b\n",
        R"(@{"user": "a", "count": 1, "rating": 0.5, "tags": ["x", 2]})"}},
      {"edges",
       parse_edges,
       {"@# a graph\n1 2\n2 3\n3 1\n", "BSource,Target,Weight\n\"a b\",c,0.5\nc,d,2\n",
        "@,0,1\n0,a,b\n1,b,c\n", "@1 2 {'weight': 2}\n2 3 {'weight': 1}\n",
        "C%%MatrixMarket matrix coordinate real symmetric\n3 3 2\n2 1 0.5\n3 2 1\n"}},
      {"records",
       parse_records,
       {read_file(stored("data/data/records-v1/manifest.json")),
        read_file(stored("data/data/records-v1/chunk_0000000000.records"))}}};
}

}  // namespace weft::test
