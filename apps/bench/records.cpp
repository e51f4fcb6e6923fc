#include "bench/records.hpp"

#include <fmt/core.h>

#include <cstring>

#include "bench/measuring.hpp"
#include "weft/core/files.hpp"
#include "weft/core/random.hpp"
#include "weft/data/pack_records.hpp"
#include "weft/data/record_loader.hpp"

namespace weft::app {
namespace {

void write_ratings(const std::filesystem::path& path, const RecordWorkload& workload) {
  AtomicFile file(path);
  std::string text = workload.has_lists ? "user,item,rating,tags\n" : "user,item,rating\n";
  for (std::int64_t record = 0; record < workload.records; ++record) {
    const Random random(static_cast<std::uint64_t>(record));
    text += fmt::format("{},{},{}.5", random.bits(0) % 1'000'000, random.bits(1) % 100'000,
                        random.bits(2) % 5);
    if (workload.has_lists) text += ',';
    for (std::uint64_t tag = workload.has_lists ? random.bits(3) % 9 : 0; tag > 0; --tag)
      text += fmt::format("t{}{}", random.bits(3 + tag) % 100, tag > 1 ? "|" : "");
    text += '\n';
    if (text.size() > 1 << 20) file.append(std::exchange(text, {}));
  }
  file.append(text);
  file.commit();
}

}  // namespace

std::map<std::string, std::vector<double>> time_records(const Communicator& ranks,
                                                        const std::filesystem::path& folder,
                                                        const RecordWorkload& workload) {
  std::map<std::string, std::vector<double>> rates;
  ranks.on_first_rank([&] { write_ratings(folder / "ratings.csv", workload); });
  const RecordPackOptions packing{
      .columns = parse_columns(std::string("user:key,item:key,rating:float") +
                               (workload.has_lists ? ",tags:key-list" : "")),
      .overwrite = true};
  const double packing_seconds = seconds_for(
      ranks, [&] { pack_records(ranks, {folder / "ratings.csv"}, folder / "records", packing); });
  rates["pack"] = {static_cast<double>(workload.records) / packing_seconds};

  const Records records = open_records(ranks, folder / "records");
  const std::int64_t steps =
      std::max<std::int64_t>(records.size() / ranks.size() / workload.batch, 1);
  const auto bytes = static_cast<std::size_t>(workload.batch) * (workload.has_lists ? 60 : 20);
  const std::vector<char> source(static_cast<std::size_t>(steps) * bytes, 1);
  std::vector<char> target(bytes);
  const auto measure = [&](const char* task, const std::function<void(std::size_t)>& take_step) {
    const double seconds = seconds_for(ranks, [&] {
      for (std::size_t step = 0; step < static_cast<std::size_t>(steps); ++step) take_step(step);
      Space().fence();
    });
    rates[task].push_back(static_cast<double>(steps * workload.batch) / seconds);
  };
  for (std::int64_t round = 0; round < workload.rounds; ++round) {
    measure("copy", [&](std::size_t step) {
      std::memcpy(target.data(), source.data() + step * bytes, bytes);
    });
    RecordLoaderOptions options{.global_batch = workload.batch * ranks.size(),
                                .steps = 2 * steps,
                                .seed = static_cast<std::uint64_t>(round)};
    RecordLoader loader(ranks, records, options);
    measure("first_epoch", [&](std::size_t) { loader.next().value(); });
    measure("later_epoch", [&](std::size_t) { loader.next().value(); });
    if (round > 0) continue;
    options.shuffle_block = 1;
    RecordLoader singly(ranks, records, options);
    measure("one_by_one", [&](std::size_t) { singly.next().value(); });
  }
  return rates;
}

}  // namespace weft::app
