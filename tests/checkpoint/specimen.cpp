// A state with every type and every kind of part.
//
//   specimen save FOLDER    writes it
//   specimen check FOLDER   exits 0 if the checkpoint holds it
//
// Byte b of a tensor is 37 b + 11, modulo 251, or modulo 2 for BOOL.

#include <cmath>
#include <cstdio>
#include <list>

#include "weft/checkpoint/checkpoint.hpp"
#include "weft/checkpoint/detail/granularity.hpp"
#include "weft/comm/runtime.hpp"

namespace {

using namespace weft;

constexpr std::int64_t saving_ranks = 3;

class Specimen {
 public:
  Specimen(const Communicator& ranks, bool has_values) : has_values_(has_values) {
    const auto share = [&](std::int64_t count) {
      return FlatRange{count * ranks.rank() / ranks.size(),
                       count * (ranks.rank() + 1) / ranks.size()};
    };
    for (int code = 0; code <= static_cast<int>(ElementType::f8_e5m2_fnuz); ++code) {
      const auto type = static_cast<ElementType>(code);
      add("types." + std::string(name_of(type)), type, {4, 5}, share(20));
    }
    add("scalar", ElementType::f32, {}, share(1));
    add("empty", ElementType::i64, {0, 3}, share(0));
    add("cube \"\u00e9\"", ElementType::u8, {5, 7, 11}, share(385));
    for (std::int64_t cell = share(saving_ranks).begin; cell < share(saving_ranks).end; ++cell) {
      state.add("rng", ShardedObject::of(keep(std::string(static_cast<std::size_t>(cell), 'x')),
                                         {1, saving_ranks}, {0, cell}));
    }
    state.add("name", keep("specimen"));
    state.add("step", step_ = has_values ? 1234 : 0);
    state.add("best", best_ = has_values ? HUGE_VAL : 0);
    state.add("rate", rate_ = has_values ? 3e-5 : 0);
    state.require("dim", "4");
  }

  [[nodiscard]] bool has_its_values() const {
    return actual_ == expected_ && step_ == 1234 && best_ == HUGE_VAL && rate_ == 3e-5;
  }

  State state;

 private:
  std::string& keep(const std::string& bytes) {
    expected_.push_back(bytes);
    return actual_.emplace_back(has_values_ ? bytes : std::string(bytes.size(), '?'));
  }

  void add(const std::string& key, ElementType type, const Shape& shape, FlatRange range) {
    std::string bytes;
    for (std::int64_t byte = range.begin * size_of(type); byte < range.end * size_of(type);
         ++byte) {
      bytes += static_cast<char>((37 * byte + 11) % (type == ElementType::boolean ? 2 : 251));
    }
    state.add(key, ShardedTensor::from_rank_offsets_flat(
                       {type, {range.end - range.begin}, keep(bytes).data()}, shape, {}, range));
  }

  bool has_values_;
  std::list<std::string> expected_;
  std::list<std::string> actual_;
  std::int64_t step_ = 0;
  double best_ = 0;
  double rate_ = 0;
};

}  // namespace

int main(int argc, char** argv) {
  constexpr int skipped = 77;
  try {
    const Runtime runtime(argc, argv, {.comm = {.backend = Backend::mpi}});
    if (argc != 3) throw Error(Error::Kind::input, "usage: specimen save|check FOLDER");
    const bool saves = argv[1] == std::string("save");
    Specimen specimen(runtime.world(), saves);
    if (saves) {
      detail::granularity() = {.block_bytes = 64,
                               .ranks_per_planner = 2};  // several blocks and indexes
      save_checkpoint(runtime.world(), argv[2], specimen.state);
    } else {
      load_checkpoint(runtime.world(), argv[2], specimen.state,
                      {.not_requested = Strictness::error});
    }
    return specimen.has_its_values() ? 0 : 1;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return std::string_view(error.what()).find("needs a GPU") != std::string::npos ? skipped : 1;
  }
}
