#include "common/stored_model.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <unordered_set>

#include "ckpt/paths.hpp"
#include "common/command.hpp"
#include "common/local_tier.hpp"
#include "common/vectors_file.hpp"
#include "train/report/history.hpp"

namespace weft::app {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t floats_in_a_piece = 1 << 20;

// Much is loaded at once, so that a run which is still going has little time to remove it.
constexpr std::int64_t floats_in_a_load = 1 << 26;

bool is_present(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

std::vector<float> floats_in(std::string_view bytes) {
  std::vector<float> values(bytes.size() / sizeof(float));
  if (!values.empty()) std::memcpy(values.data(), bytes.data(), bytes.size());
  return values;
}

std::string_view bytes_of(std::span<const float> values) {
  return {reinterpret_cast<const char*>(values.data()), values.size_bytes()};
}

/// Nothing unless `folder` holds the data that the checkpoint names.
std::optional<std::string> words_of_pack(const fs::path& folder, const std::string& data) {
  std::optional<Tokens> tokens;
  try {
    tokens = open_tokens(folder);
  } catch (const Error&) {
    return std::nullopt;
  }
  if (data.find('(' + tokens->fingerprint()) == std::string::npos) return std::nullopt;
  return lines_of_words(tokens->read_vocabulary());
}

/// For a checkpoint without words of its own: those of its data, or of its run's result. Local.
std::string words_beside(const fs::path& checkpoint, const std::string& data) {
  const fs::path run = fs::canonical(checkpoint).parent_path().parent_path();
  if (auto words = words_of_pack(run / "data", data)) return std::move(*words);
  const std::vector<LaunchRecord> launches = history_of_run(run).launches;
  const LaunchRecord last = launches.empty() ? LaunchRecord() : launches.back();
  if (auto words = words_of_pack(last.data, data)) return std::move(*words);
  if (last.ending != "finished" || !is_present(run / vectors_file_name)) {
    bad_input(
        "the words of '{}' are in the packed data that it was trained on, which is not in '{}'{}; "
        "put that folder there, or a link to it",
        checkpoint.string(), (run / "data").string(),
        last.data.empty() ? "" : fmt::format(" or '{}'", last.data));
  }
  std::string lines;
  for (VectorsReader reader(run / vectors_file_name); reader.next();) lines += reader.word() + '\n';
  return lines;
}

/// Gives the words of a file the spelling that Weft can write, and leaves out those that repeat.
class FileWords {
 public:
  explicit FileWords(const std::string& path) : path_(path), reader_(path) {}

  [[nodiscard]] std::int64_t dim() const { return std::ssize(reader_.values()); }

  /// The next few, each on a line; none at the end.
  std::string next_lines(std::vector<bool>& is_left_out) {
    std::string lines;
    for (std::int64_t floats = 0; floats < floats_in_a_piece && reader_.next();) {
      if (!std::ranges::all_of(reader_.values(), [](float one) { return std::isfinite(one); })) {
        bad_input(
            "in '{}', the vector of '{:.60}' has a value that is not finite; remove that word",
            path_, reader_.word());
      }
      const std::string word = without_blanks(reader_.word());
      if (word != reader_.word()) respelt_.add(reader_.word());
      is_left_out.push_back(word.empty() || !seen_.insert(word).second);
      if (is_left_out.back()) {
        repeated_.add(word);
        continue;
      }
      lines.append(word).push_back('\n');
      floats += dim();
    }
    return lines;
  }

  void warn(const Communicator& ranks) const {
    const auto tell = [&](const Examples& words, const char* what) {
      if (words.count == 0) return;
      print_warning(ranks, fmt::format("'{}' has words {} ({} in all, such as '{:.60}')", path_,
                                       what, words.count, words.first));
    };
    tell(respelt_, "with blanks in them, which become '_'");
    tell(repeated_, "that are empty or come again, which are left out");
  }

 private:
  struct Examples {
    std::int64_t count = 0;
    std::string first;

    void add(const std::string& word) {
      if (count++ == 0) first = word;
    }
  };

  std::string path_;
  VectorsReader reader_;
  std::unordered_set<std::string> seen_;
  Examples respelt_;
  Examples repeated_;
};

/// Local.
fs::path resolved_model(const fs::path& path) {
  if (!is_present(path)) bad_input("'{}' does not exist; check the path", path.string());
  if (!fs::is_directory(path)) {
    const VectorsReader reads_the_header(path);
    return path;
  }
  for (const fs::path& series : {path / "checkpoints", path}) {
    if (const auto saved = checkpoints_in(series); !saved.empty()) return saved.back();
    if (!may_have_local_checkpoints(series)) continue;
    bad_input("'{}' holds no checkpoint yet, but its job's nodes may; see 'weft ckpt flush --help'",
              path.string());
  }
  if (is_present(path / vectors_file_name)) return path / vectors_file_name;
  if (is_present(path / "manifest.json")) return path;
  bad_input(
      "'{}' has no checkpoint and no {}; give a run that has saved, one of its checkpoints, or a "
      "word2vec file",
      path.string(), vectors_file_name);
}

}  // namespace

void add_words(State& state, std::string& lines, const Communicator& ranks) {
  const Shape shape{std::ssize(lines)};
  state.add(words_key, ShardedTensor::at_offset({ElementType::u8, shape, lines.data()}, shape, {0},
                                                {.replica_id = ranks.rank()}));
}

std::string lines_of_words(std::span<const Word> words) {
  std::string lines;
  for (const Word& word : words) lines.append(word.text).push_back('\n');
  return lines;
}

std::vector<Word> words_on_lines(std::string_view lines) {
  std::vector<Word> words;
  while (!lines.empty()) {
    words.push_back({std::string(lines.substr(0, lines.find('\n')))});
    lines.remove_prefix(std::min(words.back().text.size() + 1, lines.size()));
  }
  return words;
}

const TensorInfo* tensor_in(const CheckpointInfo& checkpoint, std::string_view key) {
  const auto found = std::ranges::find(checkpoint.tensors, key, &TensorInfo::key);
  return found == checkpoint.tensors.end() ? nullptr : &*found;
}

StoredModel::StoredModel(const Runtime& runtime, std::string source)
    : runtime_(runtime), ranks_(runtime.world()), source_(std::move(source)) {
  std::error_code ignored;
  if (ranks_.any(ranks_.rank() == 0 && fs::is_directory(source_, ignored))) {
    open_checkpoint();
  } else {
    open_file();
  }
}

void StoredModel::open_checkpoint() {
  const CheckpointInfo info = checkpoint_.emplace(ranks_, source_).info();
  settings_ = info.settings;
  const TensorInfo* const vectors = tensor_in(info, vectors_key);
  if (vectors == nullptr || vectors->shape.size() != 2 || vectors->shape[1] < 1 ||
      !settings_.contains("loader.data") || !settings_.contains("method")) {
    bad_input("'{}' is not a checkpoint of 'weft train'; give one, its run, or a word2vec file",
              source_);
  }
  if (const std::string& method = settings_.at("method");
      method != "skip-gram 1" && method != "skip-gram 2") {
    bad_input("'{}' has the method '{}', which is not known here; use a newer Weft", source_,
              method);
  }
  const Shape row{vectors->shape[1]};
  tensors_ = {
      {trained_keys[0], row}, {trained_keys[1], row}, {trained_keys[2], {}}, {trained_keys[3], {}}};

  std::string lines;
  if (const TensorInfo* const stored = tensor_in(info, words_key)) {
    lines.resize(static_cast<std::size_t>(stored->bytes));
    State state;
    add_words(state, lines, ranks_);
    checkpoint_->load(state);
  } else {
    ranks_.on_first_rank([&] { lines = words_beside(source_, settings_.at("loader.data")); });
    lines = share(std::move(lines));
  }
  words_ = words_on_lines(lines);
  if (std::ssize(words_) != vectors->shape[0]) {
    bad_input("'{}' has {} vectors, and its run has {} words; put back the run's own files",
              source_, vectors->shape[0], words_.size());
  }
}

void StoredModel::open_file() {
  std::optional<FileWords> file;
  ranks_.on_first_rank([&] { file.emplace(source_); });
  tensors_ = {{vectors_key, {ranks_.all_reduce(file ? file->dim() : 0, Reduction::max)}}};
  for (std::string lines = "\n"; !lines.empty();) {
    ranks_.on_first_rank([&] { lines = file->next_lines(is_left_out_); });
    lines = share(std::move(lines));
    std::ranges::move(words_on_lines(lines), std::back_inserter(words_));
  }
  if (file) file->warn(ranks_);
  if (words_.empty()) bad_input("'{}' has no vectors in it; give a file that has", source_);
}

void StoredModel::read(const Tensor& tensor, const TakeRows& take) const {
  return checkpoint_ ? read_checkpoint(tensor, take) : read_file(take);
}

void StoredModel::read_checkpoint(const Tensor& tensor, const TakeRows& take) const {
  const std::int64_t rows = std::ssize(words_);
  const std::int64_t width = tensor.width();
  const std::int64_t piece_rows = std::max<std::int64_t>(floats_in_a_piece / width, 1);
  const std::int64_t block_rows = std::min(std::max<std::int64_t>(floats_in_a_load / width, 1),
                                           (rows + ranks_.size() - 1) / ranks_.size());
  std::vector<float> block;
  ranks_.together([&] { block.resize(static_cast<std::size_t>(block_rows * width)); });
  for (std::int64_t first = 0; first < rows; first += block_rows * ranks_.size()) {
    const auto start_of = [&](int rank) { return std::min(first + rank * block_rows, rows); };
    const int me = ranks_.rank();
    State state;
    state.add(tensor.key,
              tensor.block({start_of(me), start_of(me + 1) - start_of(me)}, rows, block.data()));
    checkpoint_->load(state);
    for (int rank = 0; rank < ranks_.size(); ++rank) {
      for (std::int64_t row = start_of(rank); row < start_of(rank + 1); row += piece_rows) {
        const std::int64_t count = std::min(piece_rows, start_of(rank + 1) - row);
        const std::span piece(block.data() + (row - start_of(rank)) * width,
                              static_cast<std::size_t>(rank == me ? count * width : 0));
        take(row, floats_in(share(std::string(bytes_of(piece)), rank)));
      }
    }
  }
}

void StoredModel::read_file(const TakeRows& take) const {
  const std::int64_t piece_rows = std::max<std::int64_t>(floats_in_a_piece / dim(), 1);
  std::optional<VectorsReader> reader;
  auto is_left_out = is_left_out_.begin();
  const auto values_of = [&](const Word& word) {
    if (!reader) reader.emplace(source_);
    bool has_more = reader->next();
    while (has_more && *is_left_out++) has_more = reader->next();
    if (has_more && without_blanks(reader->word()) == word.text &&
        std::ssize(reader->values()) == dim()) {
      return bytes_of(reader->values());
    }
    throw Error(Error::Kind::io,
                fmt::format("'{}' changed while it was read; run the same command again", source_));
  };
  for (std::int64_t row = 0; row < std::ssize(words_); row += piece_rows) {
    std::string bytes;
    ranks_.on_first_rank([&] {
      for (std::int64_t at = row; at < std::min(row + piece_rows, std::ssize(words_)); ++at)
        bytes += values_of(words_[static_cast<std::size_t>(at)]);
    });
    take(row, floats_in(share(std::move(bytes))));
  }
}

std::string StoredModel::share(std::string bytes, int root) const {
  if (runtime_.stop_requested()) {
    throw Error(Error::Kind::stopped,
                fmt::format("stopped while reading '{}'; run the same command again", source_));
  }
  return ranks_.broadcast(std::move(bytes), root);
}

ShardedTensor StoredModel::Tensor::block(Segment rows, std::int64_t all_rows, float* values) const {
  const auto shape = [&](std::int64_t first_axis, std::int64_t second_axis) {
    return row_shape.empty() ? Shape{first_axis} : Shape{first_axis, second_axis};
  };
  return ShardedTensor::at_offset({values, shape(rows.count, width())}, shape(all_rows, width()),
                                  shape(rows.offset, 0));
}

std::string model_at(const Communicator& ranks, const std::string& path) {
  std::string found;
  ranks.on_first_rank([&] { found = resolved_model(path); });
  return ranks.broadcast(found);
}

void with_model_at(const Runtime& runtime, const std::string& path,
                   const std::function<void(const StoredModel&)>& work) {
  constexpr int max_attempts = 5;
  const Communicator& ranks = runtime.world();
  for (int attempt = 1;; ++attempt) {
    const std::string source = model_at(ranks, path);
    if (source != path && may_have_local_checkpoints(fs::path(source).parent_path()))
      print_note(ranks,
                 "the run's nodes may hold a newer checkpoint; see 'weft ckpt flush --help'");
    try {
      return work(StoredModel(runtime, source));
    } catch (const Error& error) {
      if (error.kind() == Error::Kind::stopped || source == path ||
          !ranks.any(ranks.rank() == 0 && !is_present(source))) {
        throw;
      }
    }
    if (attempt == max_attempts) {
      throw Error(Error::Kind::io,
                  fmt::format("the run in '{}' removes its checkpoints faster than they are read; "
                              "use more ranks, or name one that its --keep-every keeps",
                              path));
    }
    print_note(ranks, fmt::format("'{}' was removed meanwhile; reading a newer one", source));
  }
}

}  // namespace weft::app
