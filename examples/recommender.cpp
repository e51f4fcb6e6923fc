// Matrix factorisation, from a file of ratings to their error on a held-out tenth.
//
//   mpirun -n 4 recommender ml-100k/u.data FOLDER EPOCHS
//
// Each row starts with a user, an item and a rating, as in every release of MovieLens. Run it again
// with more epochs and on any number of ranks, and it gives what one unbroken run would have.

#include <cmath>
#include <cstdio>
#include <string>
#include <weft/checkpoint/series.hpp>
#include <weft/data/pack_records.hpp>
#include <weft/data/record_loader.hpp>
#include <weft/dense/exact_sums.hpp>
#include <weft/embedding/keyed_table.hpp>

namespace {

constexpr int dim = 32;  // a bias, and then the factors
constexpr std::int64_t batch_size = 1024;
constexpr float usual_rating = 3.5F;
constexpr float penalty = 0.1F;

weft::KeyedTable make_table(const weft::Communicator& world, std::uint64_t seed) {
  return {world,
          {.dim = dim, .initial_range = 0.1F, .seed = seed},
          weft::Adagrad{.rate = 0.1F, .initial_sum = 0.1F}};
}

struct Model {
  weft::KeyedTable users;
  weft::KeyedTable items;
  weft::Matrix<float> gradients{"gradients", 2 * batch_size, dim};
};

/// Returns the sum of this rank's squared errors, and takes a step if it `learns`.
weft::ExactSum predict(Model& model, const weft::RecordBatch& batch, bool learns) {
  const weft::Plan user_plan = model.users.plan(batch.column<std::uint64_t>("user"));
  const weft::Plan item_plan = model.items.plan(batch.column<std::uint64_t>("item"));
  const weft::Matrix<const float> users = model.users.lookup(user_plan);
  const weft::Matrix<const float> items = model.items.lookup(item_plan);
  const weft::Vector<const float> ratings = batch.column<float>("rating");
  const weft::Matrix<float> of_users(model.gradients.data(), ratings.size(), dim);
  const weft::Matrix<float> of_items(of_users.data() + of_users.size(), ratings.size(), dim);
  weft::ExactSum squares;
  Kokkos::parallel_reduce(
      "predict", weft::Range(0, batch.size()),
      KOKKOS_LAMBDA(std::int64_t row, weft::ExactSum & sum) {
        float error = usual_rating + users(row, 0) + items(row, 0) - ratings(row);
        for (int at = 1; at < dim; ++at) error = fmaf(users(row, at), items(row, at), error);
        for (int at = 0; at < dim; ++at) {
          of_users(row, at) = fmaf(error, at == 0 ? 1 : items(row, at), penalty * users(row, at));
          of_items(row, at) = fmaf(error, at == 0 ? 1 : users(row, at), penalty * items(row, at));
        }
        sum.add_product(error, error);
      },
      squares);
  if (learns) {
    model.users.update(user_plan, of_users);
    model.items.update(item_plan, of_items);
  }
  return squares;
}

void run(const weft::Communicator& world, const char* ratings, const std::filesystem::path& folder,
         std::int64_t epochs) {
  const auto columns = weft::parse_columns("user=@1:key,item=@2:key,rating=@3:float");
  const auto report =
      weft::pack_records(world, {ratings}, folder / "records", {.columns = columns});
  for (const std::string& warning : report.warnings) std::fprintf(stderr, "%s\n", warning.c_str());
  const auto [training, held_out] = weft::open_records(world, folder / "records").split(0.1);

  Model model{make_table(world, 1), make_table(world, 2)};
  weft::RecordLoader loader(world, training,
                            {.global_batch = batch_size, .epochs = epochs, .whole_steps = true});
  weft::State state{{"users", model.users}, {"items", model.items}, {"loader", loader}};
  weft::Checkpoints checkpoints(world, folder / "checkpoints");
  checkpoints.restore_latest(state);
  while (const auto batch = loader.next()) predict(model, *batch, true);
  checkpoints.save(loader.step(), state);

  weft::ExactSum squares;
  weft::RecordLoader tests(world, held_out, {.global_batch = batch_size, .shuffle = false});
  while (const auto batch = tests.next()) squares += predict(model, *batch, false);
  weft::all_reduce(world, squares);
  const double error = std::sqrt(squares.value() / static_cast<double>(held_out.size()));
  if (world.rank() == 0) std::printf("held-out RMSE %.17g\n", error);
}

}  // namespace

int main(int argc, char** argv) {
  weft::Runtime runtime(argc, argv, {.catch_stop_signals = false});
  try {
    if (argc != 4)
      throw weft::Error(weft::Error::Kind::input, "usage: recommender RATINGS FOLDER EPOCHS");
    run(runtime.world(), argv[1], argv[2], std::stoll(argv[3]));
  } catch (const std::exception& error) {
    runtime.report_failure(error);
    return 1;
  }
}
