#include "train/edge_list_warning.hpp"

#include <algorithm>
#include <fstream>
#include <sstream>

#include "common/command.hpp"
#include "common/json.hpp"
#include "weft/core/files.hpp"

namespace weft::app {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t sample_size = 1 << 16;  // bytes, or tokens

/// Whether nearly all of some lines or documents are edges. The others allow for a header.
bool are_mostly_edges(std::int64_t edges, std::int64_t all) {
  return edges >= 2 && all - edges <= 1 + edges / 20;
}

std::string first_text_of(const fs::path& file) {
  try {
    return read_text(file, 64 * sample_size).substr(0, sample_size);
  } catch (const Error&) {  // it is larger; packing reports anything else
    std::string bytes(sample_size, '\0');
    std::ifstream in(file, std::ios::binary);
    bytes.resize(static_cast<std::size_t>(in.read(bytes.data(), sample_size).gcount()));
    return bytes;
  }
}

/// Two short names, and then at most two numbers, or NetworkX's attributes.
bool is_edge_line(const std::string& line, char delimiter) {
  std::istringstream in(line.substr(0, line.find(" {")));
  int count = 0;
  for (std::string field; std::getline(in, field, delimiter);) {
    if (field.empty()) continue;
    const bool fits = ++count <= 2
                          ? std::ranges::count(field, ' ') <= 3
                          : field.find_first_not_of("0123456789.eE+- ") == std::string::npos;
    if (!fits) return false;
  }
  return count >= 2 && count <= (delimiter == ' ' ? 3 : 4);
}

bool starts_with_edges(const fs::path& file) {
  std::vector<std::string> lines;
  std::istringstream in(first_text_of(file));
  for (std::string line; std::getline(in, line);) {
    std::erase(line, '\r');
    if (line.starts_with('{')) return false;
    if (!line.empty() && line[0] != '#' && line[0] != '%') lines.push_back(line);
  }
  return std::ranges::any_of(std::string_view("\t,; "), [&](char delimiter) {
    const auto is_edge = [&](const std::string& line) { return is_edge_line(line, delimiter); };
    return are_mostly_edges(std::ranges::count_if(lines, is_edge), std::ssize(lines));
  });
}

/// Documents of two words, or of one where the other was too rare; or all of three.
bool starts_with_edges(const Tokens& tokens) {
  std::vector<std::int64_t> ids(static_cast<std::size_t>(std::min(tokens.size(), sample_size)));
  tokens.read(0, ids);
  std::int64_t documents = 0;
  std::int64_t pairs = 0;
  std::int64_t triples = 0;
  std::int64_t words = 0;
  for (const std::int64_t id : ids) {
    if (id != tokens.separator()) {
      ++words;
      continue;
    }
    ++documents;
    pairs += words <= 2 ? 1 : 0;
    triples += words == 3 ? 1 : 0;
    words = 0;
  }
  return are_mostly_edges(std::max(pairs, triples), documents);
}

/// Those can be as short, where there are many dead ends.
bool holds_walks(const fs::path& folder) {
  std::ifstream manifest(folder / "manifest.json");
  return Json::parse(manifest, nullptr, false).contains(Json::json_pointer("/settings/walks"));
}

}  // namespace

EdgeListWarning::EdgeListWarning(Communicator ranks, fs::path data)
    : ranks_(std::move(ranks)), data_(std::move(data)) {
  std::error_code ignored;
  if (ranks_.rank() == 0 && fs::is_regular_file(data_, ignored) && starts_with_edges(data_)) warn();
}

EdgeListWarning::~EdgeListWarning() {
  if (is_training_ && !text_.empty()) print_warning(ranks_, text_);
}

void EdgeListWarning::check(const Tokens& tokens) {
  is_training_ = true;
  if (ranks_.rank() != 0 || !text_.empty()) return;
  try {
    if (starts_with_edges(tokens) && !holds_walks(data_)) warn();
  } catch (const Error&) {
    return;  // training verifies the data, and fails on all ranks
  }
}

void EdgeListWarning::warn() {
  text_ = fmt::format(
      "'{}' looks like an edge list, and single edges give poor vectors of nodes. Make walks "
      "first: "
      "'weft data walks EDGES --out WALKS', then 'weft train --data WALKS' with a new --out. If "
      "its lines are whole sequences, ignore this",
      data_.string());
  print_warning(ranks_, text_);
}

}  // namespace weft::app
