#include "weft/dense/detail/tree_sum.hpp"

#include "weft/comm/detail/calls/exchange.hpp"
#include "weft/comm/detail/group.hpp"
#include "weft/core/detail/fail.hpp"
#include "weft/dense/detail/arguments.hpp"
#include "weft/numeric/detail/dense/kernels.hpp"
#include "weft/state/detail/strided.hpp"

namespace weft::detail {
namespace {

constexpr std::int64_t max_microbatches = std::int64_t{1} << (max_tree_depth - 1);
constexpr std::int64_t max_summed_elements = std::int64_t{1} << 48U;
constexpr std::int64_t float_bytes = sizeof(float);

// A host's buckets should stay in its cache, and a GPU's fill its links. With many ranks, a part
// must not get too small.
std::int64_t default_bucket_bytes(int ranks) {
  return std::max<std::int64_t>(space_is_host ? 1 << 20 : 32 << 20, std::int64_t{ranks} << 18U);
}

/// Checks what it is made from. Collective.
Buckets buckets_for(const Communicator& ranks, const std::vector<SummedTensor>& tensors,
                    const GradientSumOptions& options) {
  std::vector<std::string> texts;
  std::vector<std::int64_t> sizes;
  for (const auto& [name, size] : tensors) {
    texts.push_back(fmt::format("{} of {} elements", name, size));
    sizes.push_back(size);
  }
  require_same_list(ranks, "gradients", texts);
  ranks.require_same("gradient sum", fmt::format("bucket_bytes {}, send_early {}",
                                                 options.bucket_bytes, options.send_early));
  std::int64_t total = 0;
  for (const auto& [name, size] : tensors) {
    if (size < 0 || size > max_summed_elements - total)
      bad_input("gradient sum: {} has {} elements; use 0 or more, and up to 2^48 in all", name,
                size);
    total += size;
  }
  if (options.bucket_bytes < 0) {
    bad_input("gradient sum: bucket_bytes is {}; use more than 0, or 0 for the default",
              options.bucket_bytes);
  }
  const std::int64_t bytes =
      options.bucket_bytes > 0 ? options.bucket_bytes : default_bucket_bytes(ranks.size());
  return {sizes, ranks.size(), divide_up(bytes, float_bytes)};
}

Elementwise push_of(ElementType type, const void* values, const PushSum<float>& rest) {
  const auto with = [&]<class T>(const T* typed) -> Elementwise {
    return PushSum<T>{
        typed, rest.merges, {rest.under[0], rest.under[1], rest.under[2]}, rest.result};
  };
  if (values == nullptr) return with(static_cast<const NoGradient*>(values));
  if (type == ElementType::bf16) return with(static_cast<const BFloat16*>(values));
  if (type == ElementType::f16) return with(static_cast<const Float16*>(values));
  return with(static_cast<const float*>(values));
}

/// The parts that a rank receives lie in the order of `send_bucket`: by place, and then by rank.
std::vector<TreeInput> tree_inputs(const TreePlan& plan, int own_rank,
                                   std::span<const Vector<float>> stack) {
  std::vector<TreeInput> inputs(plan.merges.size());
  int received = 0;
  for (int place = 0; place < plan.most_subtrees; ++place) {
    for (int rank = 0; rank + 1 < std::ssize(plan.first_subtrees); ++rank) {
      if (place >= plan.subtrees_of(rank)) continue;
      const int subtree = plan.first_subtrees[static_cast<std::size_t>(rank)] + place;
      TreeInput& input = inputs[static_cast<std::size_t>(subtree)];
      input.merges = plan.merges[static_cast<std::size_t>(subtree)];
      if (rank == own_rank) {
        input.own = stack[static_cast<std::size_t>(place)].data();
      } else {
        input.received = received++;
      }
    }
  }
  return inputs;
}

}  // namespace

TreeSum::TreeSum(const Communicator& ranks, std::vector<SummedTensor> tensors,
                 const GradientSumOptions& options, const Space& space)
    : ranks_(ranks.duplicate(ranks.name())),
      tensors_(std::move(tensors)),
      space_(space),
      may_send_early_(options.send_early),
      buckets_(buckets_for(ranks_, tensors_, options)) {
  set_microbatches(options.microbatches);
}

std::int64_t TreeSum::memory_bytes() const {
  return (std::ssize(stack_) * buckets_.size() + std::ssize(received_)) * float_bytes;
}

std::int64_t TreeSum::sent_bytes() const {
  return buckets_.size() / ranks_.size() * (ranks_.size() - 1) * plan_.subtrees_of(ranks_.rank()) *
         float_bytes;
}

void TreeSum::set_microbatches(std::int64_t count) {
  ranks_.require_same("microbatches", std::to_string(count));
  ranks_.together([&] {
    if (count < 1 || count > max_microbatches)
      bad_input("gradient sum: microbatches is {}; use 1 to {}", count, max_microbatches);
    if (is_in_a_step_) bad_input("gradient sum: a step is under way; set microbatches after it");
  });
  if (count == plan_.microbatches) return;

  TreePlan plan(count, ranks_.size(), ranks_.rank());
  std::vector<Vector<float>> stack = stack_;  // the bottom one stays, since programs point into it
  stack.resize(static_cast<std::size_t>(plan.depth));
  Vector<float> received;
  Vector<TreeInput> inputs;
  ranks_.together([&] {
    const std::int64_t others = std::ssize(plan.merges) - plan.subtrees_of(ranks_.rank());
    received = allocate<float>("weft::dense::received", buckets_.size() / ranks_.size() * others);
    for (std::size_t place = stack_.size(); place < stack.size(); ++place) {
      stack[place] = allocate<float>("weft::dense::sums", buckets_.size());
      Kokkos::deep_copy(space_, stack[place], 0);  // nothing else writes the padding
    }
    const std::vector<TreeInput> table = tree_inputs(plan, ranks_.rank(), stack);
    inputs = allocate<TreeInput>("weft::dense::inputs", std::ssize(table));
    copy_from_host(space_, inputs.data(), table.data(), std::ssize(table));
    is_not_finite_ = allocate<int>("weft::dense::is_not_finite", 1);
  });
  plan_ = std::move(plan);
  stack_ = std::move(stack);
  received_ = received;
  inputs_ = inputs;
}

void TreeSum::start_step() {
  if (std::exchange(is_in_a_step_, true)) return;
  added_.assign(tensors_.size(), 0);
  awaited_.assign(static_cast<std::size_t>(buckets_.count()), 0);
  for (std::size_t tensor = 0; tensor < tensors_.size(); ++tensor) {
    const auto [first, count] = buckets_.buckets_of(tensor);
    for (std::int64_t bucket = first; bucket < first + count; ++bucket)
      ++awaited_[static_cast<std::size_t>(bucket)];
  }
  sent_buckets_ = 0;
  rooms_.clear();
  free_rooms_.clear();
  summed_buckets_ = 0;
  Kokkos::deep_copy(space_, is_not_finite_, 0);
}

void TreeSum::add(std::int64_t microbatch, std::size_t tensor, const TensorData* gradient) {
  start_step();
  if (!failure_) failure_ = failure_of([&] { check(microbatch, tensor, gradient); });
  if (!failure_) push(plan_.pushes[added_[tensor]], buckets_.place_of(tensor), gradient);

  // Even after a mistake, buckets leave when those of the other ranks do, as far as can be told.
  const std::vector<std::int64_t>& own = plan_.own;
  if (tensor >= added_.size() || added_[tensor] == own.size()) return;
  added_[tensor] = microbatch == own.back() ? own.size() : added_[tensor] + 1;
  if (added_[tensor] < own.size()) return;
  const auto [first, count] = buckets_.buckets_of(tensor);
  for (std::int64_t bucket = first; bucket < first + count; ++bucket)
    --awaited_[static_cast<std::size_t>(bucket)];
  if (overlaps()) send_ready_buckets();
}

// A rank without a microbatch could start its transfers only when the step ends, and so in another
// order among the program's collectives than its peers. So would one that forgot its last gradient,
// which the checking mode must be able to report.
bool TreeSum::overlaps() const {
  return may_send_early_ && plan_.microbatches >= ranks_.size() && !group_of(ranks_).job->checks;
}

void TreeSum::check(std::int64_t microbatch, std::size_t tensor, const TensorData* gradient) const {
  if (tensor >= tensors_.size()) {
    bad_input("gradient sum: there is no tensor {}; count the {} of them from 0", tensor,
              tensors_.size());
  }
  const auto& [name, size] = tensors_[tensor];
  const std::vector<std::int64_t>& own = plan_.own;
  if (own.empty() || microbatch < own.front() || microbatch > own.back()) {
    bad_input(
        "gradient sum: got microbatch {} of {} for {}, but this rank has {}; give those that "
        "microbatches() lists",
        microbatch, plan_.microbatches, name,
        own.empty() ? "none" : fmt::format("{} to {}", own.front(), own.back()));
  }
  const std::int64_t due = own.front() + static_cast<std::int64_t>(added_[tensor]);
  if (microbatch < due)
    bad_input("gradient sum: microbatch {} was given twice for {}; give each once", microbatch,
              name);
  if (microbatch > due) {
    bad_input("gradient sum: microbatch {} is missing for {}, before {}; give each once, in order",
              due, name, microbatch);
  }
  if (gradient == nullptr) return;
  if (const auto fault = fault_in_floats(*gradient))
    bad_input("gradient sum: the gradient of {} {}", name, *fault);
  if (volume(gradient->shape) != size) {
    bad_input("gradient sum: the gradient of {} has the shape {}; give it {} elements", name,
              to_string(gradient->shape), size);
  }
}

void TreeSum::check_complete() const {
  for (std::size_t tensor = 0; tensor < tensors_.size(); ++tensor) {
    if (added_[tensor] == plan_.own.size()) continue;
    bad_input("gradient sum: microbatch {} is missing for {}; give it to add, or to add_unused",
              plan_.own[added_[tensor]], tensors_[tensor].name);
  }
}

void TreeSum::push(TreePlan::Push how, Segment place, const TensorData* gradient) const {
  const auto sum_at = [&](int level) {
    return stack_[static_cast<std::size_t>(level)].data() + place.offset;
  };
  ElementType type = gradient != nullptr ? gradient->type : ElementType::f32;
  const void* values = gradient != nullptr ? gradient->pointer : nullptr;
  if (how.merges == 0 && values != nullptr) {
    return copy_floats(space_, type, values, ElementType::f32, sum_at(how.place), place.count,
                       buckets_.size() * float_bytes > beyond_caches);
  }
  int level = how.place + how.merges;
  do {
    PushSum<float> pass{.values = nullptr, .merges = 0, .under = {}, .result = nullptr};
    while (level > how.place && pass.merges < PushSum<float>::most_merges)
      pass.under[pass.merges++] = sum_at(--level);
    pass.result = sum_at(level);
    apply_each(space_, "weft::dense::push", push_of(type, values, pass), place.count);
    type = ElementType::f32;
    values = pass.result;
  } while (level > how.place);
}

// In order, as all ranks must.
void TreeSum::send_ready_buckets() {
  while (sent_buckets_ < buckets_.count() && awaited_[static_cast<std::size_t>(sent_buckets_)] == 0)
    send_bucket(sent_buckets_++);
  // MPI moves messages only while it is asked about them. What has just come is still in the cache.
  const auto is_done = [](Request& transfer) { return transfer.done(); };
  while (summed_buckets_ < sent_buckets_) {
    const std::span transfers = transfers_of(summed_buckets_);
    if (!std::all_of(transfers.begin(), transfers.end(), is_done)) break;
    sum_bucket(summed_buckets_++);
  }
}

std::span<Request> TreeSum::transfers_of(std::int64_t bucket) {
  const auto count = static_cast<std::size_t>(plan_.most_subtrees);
  return std::span(transfers_).subspan(static_cast<std::size_t>(bucket) * count, count);
}

void TreeSum::sum_bucket(std::int64_t bucket) {
  for (Request& transfer : transfers_of(bucket)) transfer.wait();
  const auto room = rooms_.begin() + bucket;
  const Segment part = buckets_.part(bucket, ranks_.rank());
  finish_tree(space_, {inputs_.data(), static_cast<int>(inputs_.size()), part.offset, part.count,
                       *room, stack_.front().data() + part.offset, is_not_finite_.data()});
  free_rooms_.push_back(*room);
}

/// Room that an earlier bucket has finished with is still in the cache.
float* TreeSum::room_to_receive(std::int64_t bucket) {
  if (!free_rooms_.empty()) {
    float* const room = free_rooms_.back();
    free_rooms_.pop_back();
    return room;
  }
  const std::int64_t others = std::ssize(plan_.merges) - plan_.subtrees_of(ranks_.rank());
  return received_.data() + buckets_.bucket(bucket).offset / ranks_.size() * others;
}

// An all-to-all for each place on the stacks, in which the ranks that have a subtree there send it.
void TreeSum::send_bucket(std::int64_t bucket) {
  const int own_rank = ranks_.rank();
  const Segment whole = buckets_.bucket(bucket);
  const std::int64_t part = whole.count / ranks_.size();
  float* received = rooms_.emplace_back(room_to_receive(bucket));
  for (int place = 0; place < plan_.most_subtrees; ++place) {
    Request& transfer = transfers_.emplace_back();
    if (ranks_.size() == 1) continue;
    const bool sends = place < plan_.subtrees_of(own_rank);
    sent_parts_.assign(static_cast<std::size_t>(ranks_.size()), {});
    received_parts_ = sent_parts_;
    std::int64_t arrivals = 0;
    for (int peer = 0; peer < ranks_.size(); ++peer) {
      const auto at = static_cast<std::size_t>(peer);
      if (peer != own_rank && sends) sent_parts_[at] = {peer * part, part};
      if (peer != own_rank && place < plan_.subtrees_of(peer))
        received_parts_[at] = {arrivals++ * part, part};
    }
    const Vector<float>& sum = stack_[static_cast<std::size_t>(sends ? place : 0)];
    transfer = start(
        space_, ranks_,
        exchange_call<float>(sum.data() + whole.offset, sent_parts_, received, received_parts_, 1),
        sum, received_);
    received += arrivals * part;
  }
}

std::exception_ptr TreeSum::finish(const std::function<void(std::int64_t)>& after) {
  start_step();
  if (!failure_) failure_ = failure_of([&] { check_complete(); });
  while (sent_buckets_ < buckets_.count()) send_bucket(sent_buckets_++);
  for (std::int64_t bucket = 0; bucket < buckets_.count(); ++bucket) {
    if (bucket >= summed_buckets_) sum_bucket(bucket);
    after(bucket);
  }
  transfers_.clear();
  is_in_a_step_ = false;
  return std::exchange(failure_, nullptr);
}

bool TreeSum::are_totals_finite() const {
  int is_not_finite = 0;
  copy_to_host(space_, &is_not_finite, is_not_finite_.data(), 1);
  return is_not_finite == 0;
}

}  // namespace weft::detail
