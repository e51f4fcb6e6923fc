#include "weft/dense/gradient_sum.hpp"

#include "weft/comm/collectives.hpp"
#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/kernels/profile_region.hpp"
#include "weft/dense/detail/tree_sum.hpp"

namespace weft {
namespace {

std::vector<detail::SummedTensor> numbered(const std::vector<std::int64_t>& sizes) {
  std::vector<detail::SummedTensor> tensors;
  tensors.reserve(sizes.size());
  for (const std::int64_t size : sizes)
    tensors.push_back({fmt::format("tensor {}", tensors.size()), size});
  return tensors;
}

}  // namespace

GradientSum::GradientSum(const Communicator& ranks, const std::vector<std::int64_t>& sizes,
                         const GradientSumOptions& options, const Space& space)
    : tree_(std::make_unique<detail::TreeSum>(ranks, numbered(sizes), options, space)) {
  const detail::Buckets& buckets = tree_->buckets();
  for (std::size_t tensor = 0; tensor < sizes.size(); ++tensor)
    totals_.emplace_back(tree_->totals(buckets.place_of(tensor)));
  for (std::int64_t bucket = 0; bucket < buckets.count(); ++bucket) {
    buckets.for_each_piece(buckets.part(bucket, ranks.rank()),
                           [&](const detail::BucketPiece& piece) {
                             pieces_.push_back({piece.tensor,
                                                {piece.first, piece.first + piece.place.count},
                                                tree_->totals(piece.place)});
                           });
  }
}

GradientSum::GradientSum(GradientSum&&) noexcept = default;
GradientSum& GradientSum::operator=(GradientSum&&) noexcept = default;
GradientSum::~GradientSum() = default;

std::span<const std::int64_t> GradientSum::microbatches() const {
  return tree_->own_microbatches();
}

void GradientSum::set_microbatches(std::int64_t count) {
  tree_->set_microbatches(count);
}

void GradientSum::add(std::int64_t microbatch, std::size_t tensor, const TensorData& gradient) {
  tree_->add(microbatch, tensor, &gradient);
}

void GradientSum::add_unused(std::int64_t microbatch, std::size_t tensor) {
  tree_->add(microbatch, tensor, nullptr);
}

std::span<const Vector<const float>> GradientSum::all_reduce() {
  const detail::ProfileRegion region("weft::dense::all_reduce");
  const Communicator& ranks = tree_->ranks();
  const detail::Buckets& buckets = tree_->buckets();
  std::vector<Request> gathers;
  const std::exception_ptr failure = tree_->finish([&](std::int64_t bucket) {
    if (ranks.size() == 1) return;
    gathers.push_back(start_all_gather(tree_->space(), ranks,
                                       tree_->totals(buckets.part(bucket, ranks.rank())),
                                       tree_->totals(buckets.bucket(bucket))));
  });
  for (Request& gather : gathers) gather.wait();
  ranks.throw_if_any_failed(failure);
  return totals_;
}

std::span<const GradientSum::Piece> GradientSum::reduce_scatter() {
  const detail::ProfileRegion region("weft::dense::reduce_scatter");
  tree_->ranks().throw_if_any_failed(tree_->finish([](std::int64_t) {}));
  return pieces_;
}

std::int64_t GradientSum::memory_bytes() const {
  return tree_->memory_bytes();
}

std::int64_t GradientSum::sent_bytes() const {
  return tree_->sent_bytes();
}

}  // namespace weft
