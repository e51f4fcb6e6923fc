#include "neighbors/search.hpp"

#include <algorithm>
#include <cmath>
#include <map>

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

std::vector<std::string> spellings_of(const std::string& query) {
  std::vector<std::string> spellings = tokenize(query, TokenizerKind::words);
  if (spellings.size() != 1) spellings.clear();
  spellings.insert(spellings.begin(), query);
  return spellings;
}

/// Each query's spelling in the file, and its vector.
std::vector<std::pair<std::string, Values>> look_up(const std::filesystem::path& vectors,
                                                    const std::vector<std::string>& queries) {
  std::map<std::string, Values> wanted;
  for (const std::string& query : queries) {
    for (const std::string& spelling : spellings_of(query)) wanted[spelling];
  }
  for (VectorsReader reader(vectors); reader.next();) {
    if (const auto entry = wanted.find(reader.word()); entry != wanted.end()) {
      entry->second = reader.values();
    }
  }

  std::vector<std::pair<std::string, Values>> found;
  for (const std::string& query : queries) {
    const auto spellings = spellings_of(query);
    const auto known = std::ranges::find_if(
        spellings, [&](const std::string& spelling) { return !wanted[spelling].empty(); });
    if (known == spellings.end()) {
      bad_input(
          "'{}' is not in the vocabulary of '{}'; check its spelling, or train with a lower "
          "--min-count",
          query, vectors.string());
    }
    found.emplace_back(*known, wanted[*known]);
  }
  return found;
}

// Among equals, the more frequent word, which comes first in the file, stays ahead.
void keep_nearest(std::vector<Neighbor>& neighbors, std::size_t count) {
  std::ranges::stable_sort(neighbors, std::greater(), &Neighbor::similarity);
  neighbors.resize(std::min(neighbors.size(), count));
}

}  // namespace

std::vector<Neighborhood> find_neighbors(const std::filesystem::path& vectors,
                                         const std::vector<std::string>& queries,
                                         std::int64_t count) {
  const auto kept = static_cast<std::size_t>(count);
  const auto targets = look_up(vectors, queries);
  std::vector<Neighborhood> results;
  std::vector<double> lengths;
  for (const auto& [word, values] : targets) {
    results.push_back({word, {}});
    lengths.push_back(std::sqrt(dot(values, values)));
  }

  for (VectorsReader reader(vectors); reader.next();) {
    const double length = std::sqrt(dot(reader.values(), reader.values()));
    for (std::size_t query = 0; query < targets.size(); ++query) {
      if (reader.word() == results[query].word) continue;
      const double cosine = dot(targets[query].second, reader.values()) / (lengths[query] * length);
      std::vector<Neighbor>& nearest = results[query].nearest;
      nearest.push_back({reader.word(), std::isfinite(cosine) ? cosine : 0});
      if (nearest.size() > 2 * kept) keep_nearest(nearest, kept);
    }
  }
  for (Neighborhood& result : results) keep_nearest(result.nearest, kept);
  return results;
}

}  // namespace weft::app
