#include "embedding/torch_cases.hpp"

#include <nlohmann/json.hpp>

#include "support/files.hpp"

namespace weft::test {
namespace {

using Json = nlohmann::json;

std::vector<float> flat(const Json& rows) {
  std::vector<float> values;
  for (const Json& row : rows) values.insert(values.end(), row.begin(), row.end());
  return values;
}

Optimizer optimizer_of(const std::string& kind, const Json& given) {
  if (kind == "sgd") return Sgd{given.at("lr")};
  if (kind == "adagrad")
    return Adagrad{given.at("lr"), given.at("eps"), given.at("lr_decay"),
                   given.at("initial_accumulator_value")};
  return Adam{given.at("lr"), given.at("beta1"), given.at("beta2"), given.at("eps")};
}

}  // namespace

TorchCases::TorchCases() {
  const Json json = Json::parse(read_file(stored("embedding/data/optimizers.json")));
  initial = flat(json["initial"]);
  for (const Json& step : json["steps"]) {
    ids.push_back(step["ids"]);
    gradients.push_back(flat(step["grads"]));
  }
  for (const Json& given : json["cases"]) {
    Case& made = cases.emplace_back(
        Case{given["name"], optimizer_of(given["optimizer"], given["params"]), {}, {}});
    for (const Json& weights : given["float32"]["weights"]) made.weights.push_back(flat(weights));
    for (const auto& [name, values] : given["float32"]["state"].items())
      made.state[name] = flat(values);
  }
}

}  // namespace weft::test
