#include "weft/data/litgpt.hpp"

#include <cmath>
#include <numeric>

#include "weft/data/detail/order/mixer.hpp"
#include "weft/data/detail/order/python_random.hpp"
#include "weft/data/detail/reading/mapped_tokens.hpp"

namespace weft {
namespace {

/// Returns the chunk size.
std::int64_t check_files(const detail::TokenRange& range) {
  const detail::Catalogue& catalogue = *range.catalogue;
  if (range.count != catalogue.starts.back()) {
    detail::bad_input("lit-gpt's order takes whole files, not a slice of {}; open fewer files",
                      catalogue.name);
  }
  const detail::StoredFile& first = catalogue.files.front();
  for (const detail::StoredFile& file : catalogue.files) {
    if (file.facts.format != TokenFile::Format::litpkds) {
      detail::bad_input("lit-gpt's order needs LITPKDS files, and '{}' is {}; pack it first",
                        file.facts.path.string(), name_of(file.facts.format));
    }
    if (file.stored() != first.stored() || file.facts.type != first.facts.type) {
      detail::bad_input(
          "lit-gpt's order needs equal files, but '{}' has {} tokens of type {} and '{}' has {} of "
          "type {}; pack them together, or use the elastic order",
          first.facts.path.string(), first.stored(), name_of(first.facts.type),
          file.facts.path.string(), file.stored(), name_of(file.facts.type));
    }
  }
  return first.stored();
}

void check_options(const detail::Catalogue& catalogue, std::int64_t chunk_size,
                   const PackedDatasetOptions& options) {
  if (options.shard < 0 || options.shard >= options.shards) {
    detail::bad_input("there is no shard {} of {}; they count from 0", options.shard,
                      options.shards);
  }
  if (options.block_size < 1 || options.block_size > chunk_size) {
    detail::bad_input("block_size is {}, and the files of {} have {} tokens each; use 1 to that",
                      options.block_size, catalogue.name, chunk_size);
  }
  const std::int64_t own_files = std::ssize(catalogue.files) / options.shards;
  if (own_files == 0) {
    detail::bad_input(
        "{} has {} files, which are too few for {} shards; use at most {} (ranks times "
        "workers), or smaller files",
        catalogue.name, catalogue.files.size(), options.shards, catalogue.files.size());
  }
  if (options.n_chunks < 1 || options.n_chunks > own_files) {
    detail::bad_input(
        "n_chunks is {}, and the {} files of {} give each of {} shards {}; use 1 to that, with "
        "fewer ranks and workers or smaller files if need be",
        options.n_chunks, catalogue.files.size(), catalogue.name, options.shards, own_files);
  }
  if (options.n_chunks * (chunk_size / options.block_size) > INT32_MAX) {
    detail::bad_input(
        "{} files have 2^31 blocks or more, which is too many to shuffle; lower n_chunks",
        options.n_chunks);
  }
}

[[noreturn]] void refuse_position(std::int64_t position) {
  detail::bad_input("cannot seek to block {}, which is outside the dataset; check its options",
                    position);
}

/// Running sums of the weights over their total, which Python 3.12 adds up with compensation.
std::vector<double> normalised_sums(std::vector<double> weights) {
  double total = 0;
  double lost = 0;
  for (const double weight : weights) {
    const double sum = total + weight;
    lost += (std::max(total, weight) - sum) + std::min(total, weight);
    total = sum;
  }
  for (double& weight : weights) weight /= total + lost;
  std::partial_sum(weights.begin(), weights.end(), weights.begin());
  return weights;
}

}  // namespace

struct PackedDataset::Impl {
  std::shared_ptr<const detail::Catalogue> catalogue;
  PackedDatasetOptions options;
  std::int64_t blocks_in_file;
  std::int64_t windows;  // of `n_chunks` files, in one pass over the shard
  detail::MappedTokens mapped{catalogue};
  detail::NumpyRandom random{options.seed};
  std::vector<std::uint32_t> order = {};
  std::int64_t shuffles = 0;  // made so far; `order` is the last
  std::int64_t position = 0;

  [[nodiscard]] std::int64_t window_size() const { return options.n_chunks * blocks_in_file; }

  std::int64_t shuffled(std::int64_t window, std::int64_t index) {
    if (window + 1 < shuffles) {
      random = detail::NumpyRandom(options.seed);
      shuffles = 0;
    }
    order.resize(static_cast<std::size_t>(window_size()));
    for (; shuffles <= window; ++shuffles) random.permutation(order);
    return order[static_cast<std::size_t>(index)];
  }
};

PackedDataset::PackedDataset(const Tokens& tokens, const PackedDatasetOptions& options) {
  const detail::TokenRange& range = detail::range_of(tokens);
  const std::int64_t chunk_size = check_files(range);
  check_options(*range.catalogue, chunk_size, options);
  const std::int64_t windows =
      std::ssize(range.catalogue->files) / options.shards / options.n_chunks;
  impl_ = std::make_unique<Impl>(
      Impl{range.catalogue, options, chunk_size / options.block_size, windows});
}

PackedDataset::PackedDataset(PackedDataset&&) noexcept = default;
PackedDataset& PackedDataset::operator=(PackedDataset&&) noexcept = default;
PackedDataset::~PackedDataset() = default;

bool PackedDataset::next(std::span<std::int64_t> block) {
  Impl& self = *impl_;
  const PackedDatasetOptions& options = self.options;
  if (std::ssize(block) != options.block_size) {
    detail::bad_input("there is room for {} ids, and a block has {}", block.size(),
                      options.block_size);
  }
  if (self.position == size()) return false;
  const std::int64_t window = self.position / self.window_size();
  std::int64_t index = self.position % self.window_size();
  if (options.shuffle) index = self.shuffled(window, index);
  const std::int64_t own_file =
      window % self.windows * options.n_chunks + index / self.blocks_in_file;
  self.mapped.read_stored(static_cast<std::size_t>(own_file * options.shards + options.shard),
                          index % self.blocks_in_file * options.block_size, block);
  ++self.position;
  return true;
}

std::optional<std::int64_t> PackedDataset::size() const {
  if (impl_->options.wrap) return std::nullopt;
  return impl_->windows * impl_->window_size();
}

std::int64_t PackedDataset::position() const {
  return impl_->position;
}

void PackedDataset::seek(std::int64_t position) {
  if (position < 0 || position > size().value_or(INT64_MAX)) refuse_position(position);
  impl_->position = position;
}

UnreadData PackedDataset::unread() const {
  const Impl& self = *impl_;
  const auto& files = self.catalogue->files;
  const std::int64_t read_files = self.windows * self.options.n_chunks * self.options.shards;
  const std::int64_t read_in_file = self.blocks_in_file * self.options.block_size;
  UnreadData unread{std::ssize(files) - read_files, self.catalogue->starts.back()};
  for (const detail::StoredFile& file :
       std::span(files).first(static_cast<std::size_t>(read_files))) {
    unread.tokens -= std::min(file.facts.tokens, read_in_file);
  }
  return unread;
}

struct CombinedDataset::Impl {
  std::vector<double> sums;
  PackedDatasetOptions options;
  detail::PythonRandom random{options.seed};
  std::vector<PackedDataset> sources = {};
  std::optional<std::size_t> drawn = std::nullopt;  // but not yet served
  std::int64_t position = 0;

  /// How many blocks each source gives to the first `count`, or to all if the mix ends sooner.
  [[nodiscard]] std::vector<std::int64_t> replay(detail::PythonRandom& fresh,
                                                 std::int64_t count) const {
    if (sources.size() == 1) return {std::min(count, sources[0].size().value_or(count))};
    std::vector<std::int64_t> given(sources.size());
    for (; count > 0; --count) {
      const std::size_t source = fresh.choose(sums);
      if (given[source] == sources[source].size()) break;
      ++given[source];
    }
    return given;
  }
};

CombinedDataset::CombinedDataset(const Mix& mix, const PackedDatasetOptions& options)
    : impl_(std::make_unique<Impl>(Impl{normalised_sums(detail::checked_weights(mix)), options})) {
  for (const WeightedTokens& source : mix) impl_->sources.emplace_back(source.tokens, options);
}

CombinedDataset::CombinedDataset(CombinedDataset&&) noexcept = default;
CombinedDataset& CombinedDataset::operator=(CombinedDataset&&) noexcept = default;
CombinedDataset::~CombinedDataset() = default;

std::optional<std::size_t> CombinedDataset::next(std::span<std::int64_t> block) {
  Impl& self = *impl_;
  if (!self.drawn) self.drawn = self.random.choose(self.sums);
  if (!self.sources[*self.drawn].next(block)) return std::nullopt;
  ++self.position;
  return std::exchange(self.drawn, std::nullopt);
}

std::optional<std::int64_t> CombinedDataset::size() const {
  if (impl_->options.wrap) return std::nullopt;
  detail::PythonRandom fresh(impl_->options.seed);
  const std::vector<std::int64_t> given = impl_->replay(fresh, INT64_MAX);
  return std::reduce(given.begin(), given.end());
}

std::int64_t CombinedDataset::position() const {
  return impl_->position;
}

void CombinedDataset::seek(std::int64_t position) {
  Impl& self = *impl_;
  if (position == self.position) return;
  detail::PythonRandom fresh(self.options.seed);
  const std::vector<std::int64_t> given = self.replay(fresh, position);
  if (position < 0 || std::reduce(given.begin(), given.end()) != position)
    refuse_position(position);
  for (std::size_t source = 0; source < given.size(); ++source) {
    self.sources[source].seek(given[source]);
  }
  self.random = fresh;
  self.drawn.reset();
  self.position = position;
}

UnreadData CombinedDataset::unread() const {
  UnreadData all;
  for (const PackedDataset& source : impl_->sources) {
    const UnreadData unread = source.unread();
    all = {all.files + unread.files, all.tokens + unread.tokens};
  }
  return all;
}

}  // namespace weft
