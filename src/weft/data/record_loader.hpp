#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "weft/core/views.hpp"
#include "weft/data/loader_options.hpp"
#include "weft/data/records.hpp"
#include "weft/state/state.hpp"

namespace weft {

namespace detail {
struct RecordBatchLayout;
}

/// This rank's share of one step: a View for each column. It and its Views are valid until the
/// loader's next batch. Its calls are local, and wait for nothing.
class RecordBatch {
 public:
  /// The number of records, which may be 0.
  [[nodiscard]] std::int64_t size() const { return count_; }

  /// The number of the first record's sample in the whole run; the others follow on. Key random
  /// numbers on it, and they will not depend on the number of ranks.
  [[nodiscard]] std::int64_t first_sample() const { return first_sample_; }

  /// A value for each record; or for a list, those of all records end to end. T must be the
  /// column's type. Integers and keys can be given to a table as its `Ids`.
  template <Element T>
  [[nodiscard]] Vector<const T> column(std::string_view name) const {
    const auto [values, count] = values_of(name, element_type_of<T>());
    return Vector<const T>(static_cast<const T*>(values), count);
  }

  /// Where each record's list starts among those values, and then their number, as `Bags` has it.
  [[nodiscard]] Vector<const std::int64_t> offsets(std::string_view name) const;

 private:
  friend class RecordLoader;
  RecordBatch() = default;

  [[nodiscard]] std::pair<const void*, std::size_t> values_of(std::string_view name,
                                                              ElementType type) const;

  const detail::RecordBatchLayout* layout_ = nullptr;
  const std::int64_t* on_host_ = nullptr;
  const std::int64_t* in_space_ = nullptr;
  std::int64_t first_row_ = 0;
  std::int64_t count_ = 0;
  std::int64_t first_sample_ = 0;
  std::int64_t microbatch_ = -1;  // among this rank's, if it is one
};

/// Serves records in the elastic order: sample k is a function of the seed and k alone, and each
/// epoch has every record once. A step takes the next `global_batch` samples, across the ends of
/// epochs, and each rank a consecutive slice of those. Only the last step can be short.
class RecordLoader {
 public:
  /// Collective over `ranks`, which all give the same records and options. Batches are copied on
  /// `space`, and are for kernels on it.
  RecordLoader(const Communicator& ranks, const Records& records,
               const RecordLoaderOptions& options = {}, const Space& space = {});
  RecordLoader(RecordLoader&& other) noexcept;
  RecordLoader& operator=(RecordLoader&& other) noexcept;
  ~RecordLoader();

  /// Nothing after the last step. Collective, so that a failed read is an Error on every rank; the
  /// step can then be tried again.
  std::optional<RecordBatch> next();

  /// The global numbers of this rank's microbatches; none unless the options ask for them. Local.
  [[nodiscard]] Segment microbatches() const;

  /// One of those, of the batch that `next` last gave. Its offsets start at 0 too. Local.
  [[nodiscard]] RecordBatch microbatch(std::int64_t number) const;

  /// Keeps the Views of that batch valid for as long as the result lives, with no copy. The result
  /// may outlive the loader, but not the Runtime. Local.
  [[nodiscard]] std::shared_ptr<const void> keep_batch() const;

  /// The number of steps taken so far, and in the whole run. Local.
  [[nodiscard]] std::int64_t step() const;
  [[nodiscard]] std::int64_t total_steps() const;

  /// Makes `step` the number of steps taken, as whole batches from the first sample. Collective.
  void seek(std::int64_t step);

  /// Adds the position, which is one counter, and requires the records and the order to be the
  /// same. Local.
  void describe(State& state, const std::string& name);

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace weft
