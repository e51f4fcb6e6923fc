#include "bench/data.hpp"

#include "bench/measuring.hpp"
#include "bench/plain_loops.hpp"
#include "weft/core/random.hpp"
#include "weft/data/litgpt.hpp"
#include "weft/data/loader.hpp"

namespace weft::app {

void write_random_chunks(const Communicator& ranks, const std::filesystem::path& folder,
                         const DataWorkload& workload) {
  const std::int64_t chunk_size = 1024 * workload.block_size;
  const std::int64_t files = std::max<std::int64_t>(workload.tokens / chunk_size, ranks.size());
  ranks.together([&] {
    PackedDatasetBuilder builder(folder, "rank" + std::to_string(ranks.rank()),
                                 {.chunk_size = chunk_size, .vocab_size = 50'000});
    const Random random(static_cast<std::uint64_t>(ranks.rank()));
    std::vector<std::int64_t> block(static_cast<std::size_t>(workload.block_size));
    std::uint64_t draws = 0;
    while (builder.size() < files / ranks.size() * chunk_size) {
      for (std::int64_t& id : block) id = static_cast<std::int64_t>(random.bits(draws++) % 50'000);
      builder.add(block);
    }
    builder.flush();
  });
}

std::map<std::string, std::vector<double>> time_loading(const Communicator& ranks,
                                                        const std::filesystem::path& folder,
                                                        const DataWorkload& workload) {
  const Tokens tokens = open_tokens(ranks, {folder}, {.padding = -1});
  const std::int64_t batch_tokens = workload.batch * workload.block_size;
  const std::int64_t steps = std::max<std::int64_t>(tokens.size() / ranks.size() / batch_tokens, 1);
  const std::vector<std::uint16_t> narrow(static_cast<std::size_t>(steps * batch_tokens), 1);
  std::vector<std::int64_t> wide(static_cast<std::size_t>(batch_tokens));

  std::map<std::string, std::vector<double>> rates;
  const auto measure = [&](const char* task, const std::function<void(std::int64_t)>& take_step) {
    const double seconds = seconds_for(ranks, [&] {
      for (std::int64_t step = 0; step < steps; ++step) take_step(step);
      Space().fence();
    });
    rates[task].push_back(static_cast<double>(steps * batch_tokens) / seconds);
  };
  for (std::int64_t round = 0; round < workload.rounds; ++round) {
    measure("copy",
            [&](std::int64_t step) { widen_plainly(narrow.data() + step * batch_tokens, wide); });
    const auto seed = static_cast<std::uint64_t>(round);
    Loader elastic(ranks, tokens,
                   {.block_size = workload.block_size,
                    .global_batch = workload.batch * ranks.size(),
                    .steps = 2 * steps,
                    .seed = seed});
    measure("first_epoch", [&](std::int64_t) { elastic.next().value(); });
    measure("later_epoch", [&](std::int64_t) { elastic.next().value(); });
    Loader litgpt = Loader::in_litgpt_order(ranks, {{tokens}},
                                            {.block_size = workload.block_size,
                                             .batch_size = workload.batch,
                                             .seed = seed,
                                             .wrap = true});
    measure("litgpt_order", [&](std::int64_t) { litgpt.next().value(); });
  }
  return rates;
}

}  // namespace weft::app
