#include "weft/data/loader.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/kernels.hpp"
#include "weft/data/detail/permutation.hpp"

namespace weft {
namespace {

constexpr std::int64_t max_batch_tokens = (std::int64_t{1} << 31U) - 1;
constexpr std::int64_t max_samples = std::int64_t{1} << 62U;

std::int64_t count_blocks(const Tokens& tokens, const LoaderOptions& options) {
  if (options.block_size < 1 || options.global_batch < 1 ||
      options.global_batch > max_batch_tokens / options.block_size) {
    detail::bad_input(
        "loader: block_size is {} and global_batch is {}; make both 1 or more, and their product "
        "less than 2^31",
        options.block_size, options.global_batch);
  }
  const std::int64_t blocks = options.pad_last_block
                                  ? detail::divide_up(tokens.size(), options.block_size)
                                  : tokens.size() / options.block_size;
  if (blocks == 0) {
    detail::bad_input(
        "loader: the data has {} tokens, less than one block of {}; lower block_size, or set "
        "pad_last_block",
        tokens.size(), options.block_size);
  }
  if (options.epochs < 0 || options.epochs > max_samples / blocks) {
    detail::bad_input("loader: epochs is {}; use 0 to {}", options.epochs, max_samples / blocks);
  }
  return blocks;
}

}  // namespace

struct Loader::Impl {
  Communicator ranks;
  Tokens tokens;
  LoaderOptions options;
  std::int64_t blocks = 0;
  std::int64_t next_sample = 0;
  std::vector<std::int64_t> staged = {};  // used only when Space is a device
  Vector<std::int64_t> storage = {};

  [[nodiscard]] std::int64_t total_samples() const { return blocks * options.epochs; }

  /// All that the order depends on.
  [[nodiscard]] std::vector<std::pair<std::string, std::string>> settings() const {
    return {{"data", fmt::format("{} tokens ({})", tokens.size(), tokens.fingerprint())},
            {"block_size", std::to_string(options.block_size)},
            {"global_batch", std::to_string(options.global_batch)},
            {"seed", std::to_string(options.seed)},
            {"shuffle", options.shuffle ? "true" : "false"},
            {"pad_last_block", options.pad_last_block ? "true" : "false"}};
  }

  void check_ranks_agree() const {
    std::string mine = fmt::format("epochs {}", options.epochs);
    for (const auto& [key, value] : settings()) mine += fmt::format(", {} {}", key, value);
    ranks.require_same("loader", mine);
  }

  void read_sample(std::int64_t sample, std::span<std::int64_t> ids) {
    std::int64_t block = sample % blocks;
    if (options.shuffle) {
      const auto epoch = static_cast<std::uint64_t>(sample / blocks);
      block = detail::permute(Random(options.seed).stream(epoch), block, blocks);
    }
    const std::int64_t first = block * options.block_size;
    const auto length = std::min(ids.size(), static_cast<std::size_t>(tokens.size() - first));
    tokens.read(first, ids.first(length));
    std::fill_n(ids.data() + length, ids.size() - length, tokens.separator());
  }

  void read_samples(std::int64_t first, std::int64_t count) {
    const auto block_size = static_cast<std::size_t>(options.block_size);
    if (space_is_host) options.space.fence();  // kernels may still be reading the last batch
    std::int64_t* const host = space_is_host ? storage.data() : staged.data();
    for (std::int64_t row = 0; row < count; ++row) {
      read_sample(first + row, {host + row * options.block_size, block_size});
    }
    if (!space_is_host) {
      detail::copy_from_host(options.space, storage.data(), host, count * options.block_size);
    }
  }
};

Loader::Loader(const Communicator& ranks, Tokens tokens, const LoaderOptions& options)
    : impl_(std::make_unique<Impl>(Impl{ranks, std::move(tokens), options})) {
  impl_->check_ranks_agree();
  ranks.together([&] {
    impl_->blocks = count_blocks(impl_->tokens, options);
    const std::int64_t most_samples = std::min(options.global_batch, impl_->total_samples());
    const std::int64_t capacity =
        detail::divide_up(most_samples, ranks.size()) * options.block_size;
    impl_->storage = allocate<std::int64_t>("weft::loader::batch", capacity);
    if (!space_is_host) impl_->staged.resize(static_cast<std::size_t>(capacity));
  });
}

Loader::Loader(Loader&&) noexcept = default;
Loader& Loader::operator=(Loader&&) noexcept = default;
Loader::~Loader() = default;

std::optional<Batch> Loader::next() {
  Impl& self = *impl_;
  const std::int64_t samples =
      std::min(self.options.global_batch, self.total_samples() - self.next_sample);
  if (samples <= 0) return std::nullopt;
  const std::int64_t begin = detail::slice_start(samples, self.ranks.rank(), self.ranks.size());
  const std::int64_t end = detail::slice_start(samples, self.ranks.rank() + 1, self.ranks.size());
  const std::int64_t first = self.next_sample + begin;
  self.ranks.together([&] { self.read_samples(first, end - begin); });
  self.next_sample += samples;
  return Batch{
      Matrix<const std::int64_t>(self.storage.data(), static_cast<std::size_t>(end - begin),
                                 static_cast<std::size_t>(self.options.block_size)),
      first};
}

std::int64_t Loader::step() const {
  return detail::divide_up(impl_->next_sample, impl_->options.global_batch);
}

std::int64_t Loader::total_steps() const {
  const std::int64_t left = std::max<std::int64_t>(impl_->total_samples() - impl_->next_sample, 0);
  return step() + detail::divide_up(left, impl_->options.global_batch);
}

void Loader::describe(State& state, const std::string& name) {
  state.add(name + ".next_sample", impl_->next_sample);
  for (auto& [key, value] : impl_->settings()) {
    state.require(fmt::format("{}.{}", name, key), std::move(value));
  }
}

}  // namespace weft
