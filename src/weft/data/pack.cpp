#include "weft/data/pack.hpp"

#include <array>

#include "weft/core/detail/fail.hpp"
#include "weft/data/detail/packer.hpp"

namespace weft {

// Rank 0 calls the roll as it works, and the others answer. That keeps each of their waits short of
// the time limit, and lets a stop that is requested of any rank get through.
PackReport pack_text(const Communicator& ranks, const std::vector<std::filesystem::path>& inputs,
                     const std::filesystem::path& folder, const PackOptions& options) {
  const auto stop_is_wanted = [&] {
    return ranks.any(options.should_stop && options.should_stop());
  };
  const auto roll_call = [&] {
    static_cast<void>(ranks.any(true));
    if (stop_is_wanted()) {
      detail::fail(Error::Kind::stopped, "stopped while packing '{}'; run the same command again",
                   folder.string());
    }
  };

  PackReport report;
  while (ranks.rank() != 0 && ranks.any(false)) stop_is_wanted();
  ranks.on_first_rank([&] {
    const auto dismiss = [&] { static_cast<void>(ranks.any(false)); };
    try {
      report = detail::pack_locally(inputs, folder, options, roll_call);
    } catch (...) {
      dismiss();
      throw;
    }
    dismiss();
  });

  std::array<std::int64_t, 4> figures{report.reused ? 1 : 0, report.words, report.documents,
                                      report.vocabulary_size};
  ranks.all_reduce(std::span(figures), Reduction::max);
  return {figures[0] != 0, figures[1], figures[2], figures[3], std::move(report.warnings)};
}

}  // namespace weft
