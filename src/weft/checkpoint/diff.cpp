#include "weft/checkpoint/diff.hpp"

#include <array>
#include <cmath>
#include <cstring>
#include <set>

#include "weft/checkpoint/detail/formats/index.hpp"
#include "weft/checkpoint/detail/formats/manifest.hpp"
#include "weft/checkpoint/detail/granularity.hpp"
#include "weft/core/detail/arithmetic.hpp"
#include "weft/core/detail/fail.hpp"
#include "weft/core/detail/memory/convert.hpp"
#include "weft/core/progress.hpp"

namespace weft {
namespace {

using detail::volume;
using Differences = std::vector<Difference>;
using Descriptions = std::map<std::string, std::string>;

/// Adds the keys that only one side has, or that the sides describe differently.
void compare(const Descriptions& first, const Descriptions& second, Differences& into) {
  for (const auto& [key, text] : first) {
    const auto other = second.find(key);
    if (other == second.end()) {
      into.push_back({key, "only in the first"});
    } else if (other->second != text) {
      into.push_back({key, fmt::format("{:.200} against {:.200}", text, other->second)});
    }
  }
  for (const auto& [key, text] : second) {
    if (!first.contains(key)) into.push_back({key, "only in the second"});
  }
}

Descriptions tensors_of(const CheckpointInfo& info) {
  Descriptions texts;
  for (const TensorInfo& tensor : info.tensors) {
    texts[tensor.key] =
        detail::TensorFacts{tensor.type, tensor.is_object, detail::Extents(tensor.shape)}.text();
  }
  return texts;
}

Descriptions common_of(const CheckpointInfo& info) {
  Descriptions texts;
  for (const auto& [key, value] : info.common) texts[key] = detail::text_of(value);
  return texts;
}

/// Consecutive elements of a tensor, or one object.
struct Stretch {
  std::size_t tensor;
  FlatRange range;
};

/// Cuts all tensors, end to end, into portions of about `bytes`, and deals those round the ranks.
std::vector<std::vector<Stretch>> own_portions(const Communicator& ranks,
                                               const std::vector<TensorInfo>& tensors,
                                               std::int64_t bytes) {
  std::vector<std::vector<Stretch>> portions(1);
  std::int64_t portion = 0;
  std::int64_t room = bytes;
  for (std::size_t index = 0; index < tensors.size(); ++index) {
    const TensorInfo& tensor = tensors[index];
    const std::int64_t elements = volume(tensor.shape);
    for (std::int64_t begin = 0, count = 0; begin < elements; begin += count) {
      if (room <= 0) {
        room = bytes;
        if (++portion % ranks.size() == 0) portions.emplace_back();
      }
      const std::int64_t width = tensor.is_object ? tensor.bytes / elements : size_of(tensor.type);
      count = tensor.is_object ? 1 : std::min(detail::divide_up(room, width), elements - begin);
      room -= count * width;
      if (portion % ranks.size() == ranks.rank())
        portions.back().push_back({index, {begin, begin + count}});
    }
  }
  return portions;
}

void add_stretch(State& state, const TensorInfo& tensor, FlatRange range, std::string& bytes) {
  if (tensor.is_object) {
    const detail::Extents cell =
        detail::element_at(detail::whole_of(detail::Extents(tensor.shape)), range.begin);
    return state.add(tensor.key,
                     ShardedObject::of(bytes, tensor.shape, Shape(cell.begin(), cell.end())));
  }
  const std::int64_t count = range.end - range.begin;
  bytes.resize(static_cast<std::size_t>(count * size_of(tensor.type)));
  state.add(tensor.key, ShardedTensor::from_rank_offsets_flat({tensor.type, {count}, bytes.data()},
                                                              tensor.shape, {}, range));
}

/// For each tensor.
struct Mismatches {
  explicit Mismatches(std::size_t tensors)
      : counts(tensors), firsts(tensors, INT64_MAX), largest(tensors) {}

  void add(const TensorInfo& tensor, const Stretch& stretch, const std::string& one,
           const std::string& other) {
    if (one == other) return;
    if (tensor.is_object) return note(stretch.tensor, stretch.range.begin);
    const auto width = static_cast<std::size_t>(size_of(tensor.type));
    for (std::size_t at = 0; at < one.size(); at += width) {
      if (std::memcmp(&one[at], &other[at], width) == 0) continue;
      note(stretch.tensor, stretch.range.begin + static_cast<std::int64_t>(at / width));
      if (!detail::can_convert(tensor.type, ElementType::f64)) continue;
      const double gap =
          std::abs(as_double(tensor.type, &one[at]) - as_double(tensor.type, &other[at]));
      largest[stretch.tensor] = std::max(largest[stretch.tensor], std::isnan(gap) ? HUGE_VAL : gap);
    }
  }

  void note(std::size_t tensor, std::int64_t position) {
    ++counts[tensor];
    firsts[tensor] = std::min(firsts[tensor], position);
  }

  static double as_double(ElementType type, const char* bytes) {
    double value = 0;
    detail::convert(type, reinterpret_cast<const std::byte*>(bytes), ElementType::f64,
                    reinterpret_cast<std::byte*>(&value), 1);
    return value;
  }

  std::vector<std::int64_t> counts;
  std::vector<std::int64_t> firsts;
  std::vector<double> largest;
};

Mismatches compare_values(const Communicator& ranks, const std::array<CheckpointReader, 2>& readers,
                          const std::vector<TensorInfo>& tensors, const DiffOptions& options) {
  const std::int64_t portion_bytes = 8 * detail::granularity().share_bytes;
  const auto portions = own_portions(ranks, tensors, portion_bytes);
  Mismatches mismatches(tensors.size());
  std::int64_t done = 0;
  Progress progress("diff", std::ssize(portions));
  for (const std::vector<Stretch>& portion : portions) {
    std::array<std::vector<std::string>, 2> values;
    for (std::size_t side = 0; side < 2; ++side) {
      State state;
      values.at(side).reserve(portion.size());
      for (const Stretch& stretch : portion)
        add_stretch(state, tensors[stretch.tensor], stretch.range, values.at(side).emplace_back());
      readers.at(side).load(state);
    }
    for (std::size_t index = 0; index < portion.size(); ++index) {
      mismatches.add(tensors[portion[index].tensor], portion[index], values[0][index],
                     values[1][index]);
    }
    ++done;
    if (options.show_progress && ranks.rank() == 0 && progress.due())
      progress.show(done, fmt::format("part {} of {}", done, portions.size()));
  }
  ranks.all_reduce(std::span(mismatches.counts), Reduction::sum);
  ranks.all_reduce(std::span(mismatches.firsts), Reduction::min);
  ranks.all_reduce(std::span(mismatches.largest), Reduction::max);
  return mismatches;
}

}  // namespace

Differences diff_checkpoints(const Communicator& ranks, const std::filesystem::path& first,
                             const std::filesystem::path& second, const DiffOptions& options) {
  const std::array readers{CheckpointReader(ranks, first), CheckpointReader(ranks, second)};
  const CheckpointInfo one = readers[0].info();
  const CheckpointInfo other = readers[1].info();
  Differences differences;
  compare(tensors_of(one), tensors_of(other), differences);
  std::set<std::string> unlike;
  for (const Difference& difference : differences) unlike.insert(difference.key);
  compare(common_of(one), common_of(other), differences);
  // No stored value depends on these, and an older Weft did not write them.
  const auto required = [](auto settings) {
    std::erase_if(settings,
                  [](const auto& entry) { return detail::RecordedSetting::is_key(entry.first); });
    return settings;
  };
  compare(required(one.settings), required(other.settings), differences);
  Descriptions unread = one.left_out;
  unread.insert(other.left_out.begin(), other.left_out.end());
  for (const auto& [key, reason] : unread)
    differences.push_back({key, "not compared: " + reason, false});

  std::vector<TensorInfo> tensors = one.tensors;
  std::erase_if(tensors, [&](const TensorInfo& tensor) { return unlike.contains(tensor.key); });
  const Mismatches mismatches = compare_values(ranks, readers, tensors, options);
  for (std::size_t index = 0; index < tensors.size(); ++index) {
    if (mismatches.counts[index] == 0) continue;
    const TensorInfo& tensor = tensors[index];
    const detail::Extents place = detail::element_at(
        detail::whole_of(detail::Extents(tensor.shape)), mismatches.firsts[index]);
    std::string how = fmt::format("{} of {} {} differ, first at {}", mismatches.counts[index],
                                  volume(tensor.shape), tensor.is_object ? "objects" : "elements",
                                  detail::to_string(place));
    if (detail::can_convert(tensor.type, ElementType::f64))
      how += fmt::format(", by up to {:.3g}", mismatches.largest[index]);
    differences.push_back({tensor.key, std::move(how)});
  }
  std::ranges::stable_sort(differences, {}, &Difference::key);
  return differences;
}

}  // namespace weft
