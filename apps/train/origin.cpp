#include "train/origin.hpp"

#include <algorithm>
#include <bit>
#include <charconv>
#include <limits>
#include <unordered_map>

#include "common/command.hpp"
#include "weft/core/random.hpp"
#include "weft/reshard/reshard.hpp"

namespace weft::app {
namespace {

using Settings = std::map<std::string, std::string>;

/// Of a model's words and values. It is stored, so it must not change.
class ModelFingerprint {
 public:
  explicit ModelFingerprint(const StoredModel& model) {
    for (const Word& word : model.words()) {
      add(word.text.size());
      for (const char byte : word.text) add(static_cast<unsigned char>(byte));
    }
  }

  void add(std::span<const float> values) {
    for (const float value : values) add(std::bit_cast<std::uint32_t>(value));
  }

  [[nodiscard]] std::string text() const { return fmt::format("{:016x}", sum_); }

 private:
  void add(std::uint64_t value) { sum_ += Random(0).bits(count_++ * 0xd1342543de82ef95 + value); }

  std::uint64_t sum_ = 0;
  std::uint64_t count_ = 0;
};

std::string fingerprint_of(const StoredModel& model) {
  ModelFingerprint fingerprint(model);
  for (const StoredModel::Tensor& tensor : model.tensors())
    model.read(tensor, [&](std::int64_t, std::span<const float> rows) { fingerprint.add(rows); });
  return fingerprint.text();
}

/// Links are not followed: one that is called "latest" may well move on. Collective.
std::string absolute_spelling(const Communicator& ranks, const std::string& path) {
  std::string spelling;
  ranks.on_first_rank(
      [&] { spelling = (std::filesystem::absolute(path) / "").lexically_normal().parent_path(); });
  return printable(ranks.broadcast(spelling));
}

Recipe with_settings(Recipe recipe, const Start& start, const Settings& settings) {
  const auto take = [&]<class Number>(const char* option, const char* key, Number& value,
                                      double min, double max) {
    const auto stored = settings.find(key);
    if (start.given.contains(option) || stored == settings.end()) return;
    const std::string& text = stored->second;
    const auto result = std::from_chars(text.data(), text.data() + text.size(), value);
    const auto number = static_cast<double>(value);
    if (result.ec == std::errc() && number >= min && number <= max) return;
    bad_input("the checkpoint's {} is '{}', which --{} cannot be; give one", key, text, option);
  };
  take("dim", "dim", recipe.dim, 1, max_dim);
  take("window", "window", recipe.window, 1, max_window);
  take("negatives", "negatives", recipe.negatives, 1, max_negatives);
  take("sample", "sample", recipe.sample, 0, 1);
  take("seed", "loader.seed", recipe.seed, 0, 0x1p63);
  return recipe;
}

}  // namespace

Origin::Origin(const Communicator& ranks, const Start& start, const StoredModel& model,
               std::span<const Word> vocabulary, const Recipe& given)
    : Origin(ranks, with_settings(given, start, model.settings())) {
  argument_ = printable(start.from);
  path_ = absolute_spelling(ranks, start.from);
  source_ = absolute_spelling(ranks, model.source());
  if (model.dim() > max_dim) {
    bad_input("'{}' has vectors of {} numbers, and the limit for training is {}; give shorter ones",
              model.source(), model.dim(), max_dim);
  }
  if (start.given.contains("dim") && given.dim != model.dim()) {
    bad_input("--dim is {}, and '{}' has vectors of {} numbers; leave out --dim, or else --from",
              given.dim, model.source(), model.dim());
  }
  recipe_.dim = model.dim();
  // Or more epochs on the same data would repeat the order and the negatives of the first.
  if (!start.given.contains("seed") && model.settings().contains("loader.seed"))
    recipe_.seed = recipe_.seed % std::numeric_limits<std::int64_t>::max() + 1;
  ranks.together([&] { place_words(model, vocabulary); });
}

void Origin::place_words(const StoredModel& model, std::span<const Word> vocabulary) {
  std::unordered_map<std::string_view, std::int64_t> row_of;
  row_of.reserve(vocabulary.size());
  for (const Word& word : vocabulary) row_of.emplace(word.text, rows_++);
  words_ = lines_of_words(vocabulary);
  for (const Word& word : model.words()) {
    const auto found = row_of.find(word.text);
    if (found == row_of.end()) words_.append(word.text).push_back('\n');
    row_of_word_.push_back(found == row_of.end() ? rows_++ : found->second);
  }
  const std::int64_t kept = rows_ - std::ssize(vocabulary);
  const std::int64_t known = std::ssize(model.words()) - kept;
  print_note(ranks_, fmt::format("starting from {}: {} words go on, {} are new, and {} that the "
                                 "data lacks are kept as they are",
                                 model.source(), known, std::ssize(vocabulary) - known, kept));
  if (known * 10 >= std::min(std::ssize(vocabulary), std::ssize(model.words()))) return;
  print_warning(ranks_, fmt::format("the model and the data share few words: they have '{:.60}' "
                                    "and '{:.60}' first. Check --from, --tokenizer and letter case",
                                    model.words()[0].text, vocabulary[0].text));
}

std::optional<Origin> Origin::of(const Runtime& runtime, const Start& start,
                                 const CheckpointInfo& checkpoint, const Recipe& given) {
  const auto setting = [&](const char* key) {
    const auto stored = checkpoint.settings.find(key);
    return stored == checkpoint.settings.end() ? "" : stored->second;
  };
  const TensorInfo* const vectors = tensor_in(checkpoint, vectors_key);
  const TensorInfo* const words = tensor_in(checkpoint, words_key);
  if (setting("from").empty() || words == nullptr || vectors == nullptr || vectors->shape.empty()) {
    if (start.from.empty()) return std::nullopt;
    bad_input(
        "cannot resume: the run in --out did not start from a model, and --from is now '{}'. Leave "
        "that out, or start from it in another --out",
        start.from);
  }
  Origin origin(runtime.world(), with_settings(given, start, checkpoint.settings));
  origin.argument_ = setting("from.recorded.argument");
  origin.path_ = setting("from.recorded.path");
  origin.source_ = setting("from.recorded.source");
  origin.fingerprint_ = setting("from");
  origin.rows_ = vectors->shape[0];
  origin.ranks_.together([&] { origin.words_.resize(static_cast<std::size_t>(words->bytes)); });

  const auto refuse = [&](const std::string& now) {
    bad_input(
        "cannot resume: the run in --out started from '{}', and --from is now {}. Give --from '{}' "
        "again, which need not exist any more, or use another --out",
        origin.source_, now, origin.path_);
  };
  if (start.from.empty()) refuse("left out");
  if (printable(start.from) == origin.argument_ ||
      absolute_spelling(origin.ranks_, start.from) == origin.path_) {
    return origin;
  }
  std::string fingerprint;
  try {
    with_model_at(runtime, start.from,
                  [&](const StoredModel& model) { fingerprint = fingerprint_of(model); });
  } catch (const Error& error) {
    if (error.kind() == Error::Kind::stopped) throw;
    refuse(fmt::format("'{}', which cannot be read ({})", start.from, error.what()));
  }
  if (fingerprint != origin.fingerprint_)
    refuse(fmt::format("'{}', which has other words or values", start.from));
  return origin;
}

// A table shows its optimizer's state only through a State. So each tensor in turn is moved into
// blocks of consecutive rows, changed there, and moved back.
void Origin::copy_rows(const StoredModel& model, const State& tables) {
  const std::int64_t most = (rows_ + ranks_.size() - 1) / ranks_.size();
  const std::int64_t first = std::min(most * ranks_.rank(), rows_);
  const std::int64_t count = std::min(most, rows_ - first);
  ModelFingerprint fingerprint(model);
  for (const StoredModel::Tensor& tensor : model.tensors()) {
    const std::int64_t width = tensor.width();
    std::vector<float> values;
    ranks_.together([&] { values.resize(static_cast<std::size_t>(count * width)); });
    State block;
    block.add(tensor.key, tensor.block({first, count}, rows_, values.data()));
    reshard(ranks_, tables, block);
    model.read(tensor, [&](std::int64_t word, std::span<const float> rows) {
      fingerprint.add(rows);
      for (auto row = rows.begin(); row != rows.end(); row += width) {
        const std::int64_t place = row_of_word_[static_cast<std::size_t>(word++)] - first;
        if (place >= 0 && place < count) std::copy_n(row, width, values.begin() + place * width);
      }
    });
    State target = tables;
    for (const char* key : trained_keys) {
      if (key != tensor.key) target.set_non_persistent(key);
    }
    reshard(ranks_, block, target);
  }
  fingerprint_ = fingerprint.text();
  row_of_word_ = {};
}

void Origin::describe(State& state, const std::string& name) {
  state.require(name, fingerprint_);
  state.record(name, "argument", argument_);
  state.record(name, "path", path_);
  state.record(name, "source", source_);
  add_words(state, words_, ranks_);
}

}  // namespace weft::app
