#include "weft/data/samples.hpp"

#include "weft/data/detail/order/sample_reader.hpp"

namespace weft {

struct Samples::Impl : detail::SampleReader {
  using SampleReader::SampleReader;
};

Samples::Samples(const Tokens& tokens, const SampleOptions& options)
    : Samples(Mix{{tokens}}, options) {}

Samples::Samples(const Mix& mix, const SampleOptions& options)
    : impl_(std::make_unique<Impl>(detail::StagedMixer(mix, {}, 1), options)) {}

Samples::Samples(Samples&&) noexcept = default;
Samples& Samples::operator=(Samples&&) noexcept = default;
Samples::~Samples() = default;

std::int64_t Samples::epoch_size() const {
  return impl_->epoch_size();
}

Samples::Place Samples::locate(std::int64_t sample) const {
  Place place;
  impl_->locate(sample, {&place, 1});
  return place;
}

void Samples::read(std::int64_t first, std::span<std::int64_t> rows) {
  impl_->read(first, rows);
}

}  // namespace weft
