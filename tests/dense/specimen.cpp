// Works on tensors that another program wrote, so that it can check the results.
//
//   dense_specimen                     exits 77 if it cannot run here
//   dense_specimen sums INPUT          prints the exact sum, dot product and norm of each case
//   dense_specimen RULE INPUT OUTPUT   resumes from INPUT, with a step for each of its gradients

#include <cstdio>

#include "weft/checkpoint/checkpoint.hpp"
#include "weft/dense/exact_sums.hpp"
#include "weft/dense/sharded_optimizer.hpp"

namespace {

using weft::ShardedTensor;
using weft::Vector;

template <class T>
void print_sums(const weft::CheckpointReader& input, const weft::Mesh& mesh,
                const weft::TensorInfo& pair) {
  const weft::Box box = weft::box_on_mesh(pair.shape, mesh, {{"dp", 1}});
  const weft::Matrix<T> both("both", 2, box.shape[1]);
  weft::State state{{pair.key, ShardedTensor::at_offset(both, pair.shape, box.offset)}};
  input.load(state);
  const weft::TensorData left = weft::TensorData(both).slice(0, 0, 1);
  const double sum = weft::exact_sum({}, mesh.all(), left);
  const double dot = weft::exact_dot({}, mesh.all(), left, weft::TensorData(both).slice(0, 1, 1));
  const double norm = weft::exact_norm({}, mesh.all(), left);
  if (mesh.all().rank() == 0) std::printf("%s %a %a %a\n", pair.key.c_str(), sum, dot, norm);
}

std::vector<weft::UpdateRule> rules_named(std::string_view name) {
  if (name == "adamw") {
    return {weft::AdamW{.rate = 0.01, .weight_decay = 0.1},
            weft::AdamW{.rate = 0.003, .beta1 = 0.4, .beta2 = 0.95, .weight_decay = 0}};
  }
  return {weft::MomentumSgd{.rate = 0.01, .weight_decay = 0.1, .nesterov = true},
          weft::MomentumSgd{.rate = 0.003, .dampening = 0.3}};
}

/// `gradients.NAME` has the shape [steps, microbatches, elements], and `rates` [steps].
void train(const weft::CheckpointReader& input, const weft::Mesh& mesh, const char* rule,
           const char* output) {
  const auto whole = [&](const weft::TensorData& data) {
    return ShardedTensor::on_mesh(data, data.shape, mesh, {});
  };
  std::vector<weft::Parameter> parameters;
  std::vector<weft::TensorData> gradients;
  weft::State given;
  for (const weft::TensorInfo& tensor : input.info().tensors) {
    if (!tensor.key.starts_with("gradients.")) continue;
    const weft::Shape& shape = tensor.shape;
    gradients.emplace_back(
        Kokkos::View<float***, Kokkos::LayoutRight>("gradients", shape[0], shape[1], shape[2]));
    given.add(tensor.key, whole(gradients.back()));
    parameters.emplace_back(tensor.key.substr(10), Vector<float>("weights", shape[2]),
                            parameters.size() % 2);
  }
  std::vector<double> rates(static_cast<std::size_t>(gradients.at(0).shape[0]));
  given.add("rates", whole(rates));
  input.load(given);

  weft::ShardedOptimizer optimizer(
      mesh.all(), parameters, rules_named(rule),
      {.sum = {.microbatches = gradients[0].shape[1], .bucket_bytes = 1000}, .max_norm = 5.0});
  weft::State state{{"model", optimizer.parameters()}, {"optimizer", optimizer}};
  input.load(state, {.not_in_checkpoint = weft::Strictness::ignore});
  for (std::int64_t step = 0; const double rate : rates) {
    for (const std::int64_t microbatch : optimizer.microbatches()) {
      for (std::size_t index = 0; index < gradients.size(); ++index)
        optimizer.add(microbatch, index,
                      gradients[index].slice(0, step, 1).slice(1, microbatch, 1));
    }
    optimizer.set_rate(0, rate);
    optimizer.step();
    ++step;
  }
  weft::save_checkpoint(mesh.all(), output, state);
}

}  // namespace

int main(int argc, char** argv) {
  try {
    const weft::Runtime runtime(argc, argv);
    if (argc < 3) return argc == 1 ? 0 : 2;
    const weft::Mesh mesh(runtime, {{"dp", runtime.world().size()}});
    const weft::CheckpointReader input(mesh.all(), argv[2]);
    if (argc == 4) {
      train(input, mesh, argv[1], argv[3]);
      return 0;
    }
    for (const weft::TensorInfo& pair : input.info().tensors) {
      const auto print =
          pair.type == weft::ElementType::f64 ? print_sums<double> : print_sums<float>;
      print(input, mesh, pair);
    }
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    constexpr int skipped = 77;
    return std::string_view(error.what()).find("needs a GPU") != std::string_view::npos ? skipped
                                                                                        : 1;
  }
}
