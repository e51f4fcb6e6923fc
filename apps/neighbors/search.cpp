#include "neighbors/search.hpp"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <map>
#include <set>

#include "common/command.hpp"
#include "common/vectors_file.hpp"
#include "weft/data/tokenizer.hpp"

namespace weft::app {
namespace {

using Values = std::vector<float>;

double dot(const Values& left, const Values& right) {
  double sum = 0;
  for (std::size_t at = 0; at < left.size(); ++at) {
    sum += static_cast<double>(left[at]) * static_cast<double>(right[at]);
  }
  return sum;
}

/// With each run of letters as the `words` tokenizer has it, and all other ASCII as it is.
std::string in_lower_case(std::string_view query) {
  const auto is_letter = [](unsigned char byte) { return byte >= 0x80 || std::isalpha(byte) != 0; };
  std::string lower;
  while (!query.empty()) {
    const auto letters =
        static_cast<std::size_t>(std::ranges::find_if_not(query, is_letter) - query.begin());
    const std::string_view run = query.substr(0, std::max<std::size_t>(letters, 1));
    const std::vector<std::string> words = tokenize(run, TokenizerKind::words);
    lower += words.size() == 1 ? words.front() : run;
    query.remove_prefix(run.size());
  }
  return lower;
}

/// Adds each known query to `result.found`, as the file spells it, and returns their vectors.
std::vector<Values> look_up(const std::filesystem::path& vectors,
                            const std::vector<std::string>& queries, SearchResult& result) {
  std::map<std::string, Values> wanted;
  std::set<std::string> repeated;
  for (const std::string& query : queries) wanted.insert({{query, {}}, {in_lower_case(query), {}}});
  for (VectorsReader reader(vectors); reader.next();) {
    const auto entry = wanted.find(reader.word());
    if (entry == wanted.end()) continue;
    if (entry->second.empty()) {
      entry->second = reader.values();
    } else {
      repeated.insert(reader.word());
    }
  }
  std::vector<Values> found;
  for (const std::string& query : queries) {
    const std::string word = wanted[query].empty() ? in_lower_case(query) : query;
    if (wanted[word].empty()) {
      result.unknown.push_back(query);
      continue;
    }
    if (upper_case(word) != upper_case(query))
      result.warnings.push_back(
          fmt::format("'{}' is not in the vocabulary; this is for '{}'", query, word));
    if (repeated.contains(word)) {
      result.warnings.push_back(
          fmt::format("'{}' has '{}' twice; this is for the first", vectors.string(), word));
    }
    result.found.push_back({word, {}});
    found.push_back(wanted[word]);
  }
  return found;
}

// Among equals, the more frequent word, which comes first in the file, stays ahead.
void keep_nearest(std::vector<Neighbor>& neighbors, std::size_t count) {
  std::ranges::stable_sort(neighbors, std::greater(), &Neighbor::similarity);
  neighbors.resize(std::min(neighbors.size(), count));
}

}  // namespace

SearchResult find_neighbors(const std::filesystem::path& vectors,
                            const std::vector<std::string>& queries, std::int64_t count) {
  const auto kept = static_cast<std::size_t>(count);
  SearchResult search;
  const std::vector<Values> targets = look_up(vectors, queries, search);
  std::vector<Neighborhood>& results = search.found;
  if (results.empty()) return search;
  std::vector<double> lengths;
  lengths.reserve(targets.size());
  for (const Values& values : targets) lengths.push_back(std::sqrt(dot(values, values)));
  for (VectorsReader reader(vectors); reader.next();) {
    const double length = std::sqrt(dot(reader.values(), reader.values()));
    for (std::size_t query = 0; query < targets.size(); ++query) {
      if (reader.word() == results[query].word) continue;
      const double cosine = dot(targets[query], reader.values()) / (lengths[query] * length);
      std::vector<Neighbor>& nearest = results[query].nearest;
      nearest.push_back({reader.word(), std::isfinite(cosine) ? cosine : 0});
      if (nearest.size() > 2 * kept) keep_nearest(nearest, kept);
    }
  }
  for (Neighborhood& result : results) keep_nearest(result.nearest, kept);
  return search;
}

}  // namespace weft::app
