#include "weft/data/loader.hpp"

#include <utility>
#include <vector>

#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/kernels/buffers.hpp"
#include "weft/core/detail/kernels/profile_region.hpp"
#include "weft/data/detail/order/schedule.hpp"
#include "weft/data/detail/reading/prefetcher.hpp"

namespace weft {

struct Loader::Impl {
  Impl(Communicator group, std::unique_ptr<detail::Schedule> order, int prefetch,
       const Space& copies_on)
      : ranks(std::move(group)), space(copies_on), schedule(std::move(order)) {
    ranks.together([&] {
      if (prefetch < 0 || prefetch > 1024) {
        detail::bad_input("loader: prefetch is {}; use 0 to 1024", prefetch);
      }
      const std::int64_t capacity = schedule->most_rows * schedule->block_size;
      std::vector<std::int64_t*> addresses;
      for (int slot = 0; slot <= prefetch; ++slot) {
        addresses.push_back(reinterpret_cast<std::int64_t*>(
            slots.emplace_back("weft::loader::slot").at_least(capacity * 8)));
      }
      if (!space_is_host) on_device = allocate<std::int64_t>("weft::loader::batch", capacity);
      prefetcher.emplace(*schedule, addresses, !space_is_host);
    });
  }

  Impl(const Impl&) = delete;
  Impl& operator=(const Impl&) = delete;
  ~Impl() { space.fence(); }

  Communicator ranks;
  Space space;
  std::unique_ptr<detail::Schedule> schedule;
  std::int64_t position = 0;
  std::vector<detail::PinnedBuffer> slots;
  Vector<std::int64_t> on_device;
  std::optional<detail::Prefetcher> prefetcher;
};

Loader::Loader(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}

Loader::Loader(const Communicator& ranks, const Tokens& tokens, const LoaderOptions& options,
               const Space& space)
    : Loader(ranks, Mix{{tokens}}, options, space) {}

Loader::Loader(const Communicator& ranks, const Mix& mix, const LoaderOptions& options,
               const Space& space)
    : Loader(std::make_unique<Impl>(ranks, detail::elastic_schedule(ranks, mix, options),
                                    options.prefetch, space)) {}

Loader Loader::in_litgpt_order(const Communicator& ranks, const Mix& mix,
                               const LitGptOptions& options, const Space& space) {
  return Loader(std::make_unique<Impl>(ranks, detail::litgpt_schedule(ranks, mix, options),
                                       options.prefetch, space));
}

Loader::Loader(Loader&&) noexcept = default;
Loader& Loader::operator=(Loader&&) noexcept = default;
Loader::~Loader() = default;

std::optional<Batch> Loader::next() {
  const detail::ProfileRegion region("weft::data::next_batch");
  Impl& self = *impl_;
  const detail::Schedule& schedule = *self.schedule;
  if (self.position >= schedule.end) return std::nullopt;
  self.space.fence();  // a kernel or a copy may still be reading the last slot
  detail::HostBatch rows;
  self.ranks.together([&] { rows = self.prefetcher->take(self.position); });
  self.position = schedule.after(self.position);

  const auto count = static_cast<std::size_t>(rows.count);
  const auto width = static_cast<std::size_t>(schedule.block_size);
  if (!space_is_host && count > 0) {
    Kokkos::deep_copy(self.space, Vector<std::int64_t>(self.on_device.data(), count * width),
                      detail::HostSpan<const std::int64_t>(rows.ids, count * width));
  }
  return Batch{
      Matrix<const std::int64_t>(space_is_host ? rows.ids : self.on_device.data(), count, width),
      rows.first_sample};
}

std::int64_t Loader::step() const {
  return detail::divide_up(impl_->position, impl_->schedule->stride);
}

std::int64_t Loader::total_steps() const {
  const std::int64_t left = std::max<std::int64_t>(impl_->schedule->end - impl_->position, 0);
  return step() + detail::divide_up(left, impl_->schedule->stride);
}

void Loader::seek(std::int64_t step) {
  const detail::Schedule& schedule = *impl_->schedule;
  impl_->ranks.require_same("loader: the step to seek", std::to_string(step));
  impl_->ranks.together([&] {
    const std::int64_t last = detail::divide_up(schedule.end, schedule.stride);
    if (step < 0 || step > last)
      detail::bad_input("loader: cannot seek step {}; use 0 to {}", step, last);
  });
  impl_->position = std::min(step * schedule.stride, schedule.end);
}

void Loader::describe(State& state, const std::string& name) {
  state.add(name + ".position", impl_->position);
  for (const auto& [key, value] : impl_->schedule->settings) {
    state.require(fmt::format("{}.{}", name, key), value);
  }
}

}  // namespace weft
