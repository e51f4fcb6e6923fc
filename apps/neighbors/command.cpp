#include <fmt/ranges.h>
#include "common/json.hpp"
#include "common/options.hpp"
#include "common/vectors_file.hpp"
#include "neighbors/search.hpp"

namespace weft::app {
namespace {

namespace fs = std::filesystem;

fs::path vectors_at(const fs::path& path) {
  std::error_code ignored;
  if (!fs::is_directory(path, ignored)) return path;
  fs::path vectors = path / vectors_file_name;
  if (!fs::exists(vectors, ignored)) {
    bad_input("'{}' has no {} yet; run 'weft train' on it to the end, or see 'weft export --help'",
              path.string(), vectors_file_name);
  }
  return vectors;
}

std::string as_text(const std::vector<Neighborhood>& results) {
  std::string text;
  for (const Neighborhood& result : results) {
    text += printable(result.word) + '\n';
    for (const Neighbor& neighbor : result.nearest) {
      text += fmt::format("  {:6.3f}  {}\n", neighbor.similarity, printable(neighbor.word));
    }
  }
  return text;
}

std::string as_json(const std::vector<Neighborhood>& results) {
  Json all = Json::array();
  for (const Neighborhood& result : results) {
    Json nearest = Json::array();
    for (const Neighbor& neighbor : result.nearest) {
      nearest.push_back({{"word", neighbor.word}, {"similarity", neighbor.similarity}});
    }
    all.push_back({{"word", result.word}, {"neighbors", std::move(nearest)}});
  }
  return as_line(all);
}

}  // namespace

ExitStatus neighbors_command(Runtime& runtime, const Arguments& arguments) {
  Arguments operands;
  std::int64_t count = 10;
  bool wants_json = false;

  Options options("neighbors", "DIR WORD... [options]",
                  "Prints the words nearest to each WORD, with their cosine similarity. DIR is the "
                  "folder of a\nfinished run, or a word2vec file, binary or text.");
  options.operands(operands);
  options.integer("top", count, 1, 1'000'000, "how many to print");
  options.flag("json", wants_json, "report as JSON");
  if (!options.parse(runtime.world(), arguments)) return exit_done;
  if (operands.size() < 2) bad_input("give a folder and a word, as in 'weft neighbors run king'");

  const Communicator& ranks = runtime.world();
  fs::path vectors;
  SearchResult search;
  ranks.on_first_rank([&] {
    vectors = vectors_at(operands.front());
    search = find_neighbors(vectors, {operands.begin() + 1, operands.end()}, count);
  });
  for (const std::string& warning : search.warnings) print_warning(ranks, warning);
  print_result(ranks,
               wants_json && !search.found.empty() ? as_json(search.found) : as_text(search.found));
  ranks.on_first_rank([&] {
    if (search.unknown.empty()) return;
    bad_input(
        "'{}' {} not in the vocabulary of '{}'; check the spelling, or train with a lower "
        "--min-count",
        fmt::join(search.unknown, "', '"), search.unknown.size() == 1 ? "is" : "are",
        vectors.string());
  });
  return exit_done;
}

}  // namespace weft::app
