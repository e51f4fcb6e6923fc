#include <nanobind/stl/tuple.h>

#include "bindings.hpp"
#include "layers/state.hpp"
#include "weft/dense/exact_sums.hpp"
#include "weft/dense/sharded_optimizer.hpp"

namespace weft::python {
namespace {

/// From a parameter group of PyTorch's AdamW or SGD.
UpdateRule rule_of(const nb::dict& group) {
  const Options options(group);
  const auto rate = options.get<double>("lr");
  const auto decay = options.get<double>("weight_decay");
  if (group.contains("betas")) {
    const auto [beta1, beta2] = options.get<std::pair<double, double>>("betas");
    return AdamW{rate, beta1, beta2, options.get<double>("eps"), decay};
  }
  return MomentumSgd{rate, options.get<double>("momentum"), options.get<double>("dampening"), decay,
                     options.get<bool>("nesterov")};
}

using GivenParameter = std::tuple<std::string, nb::object, Block, std::size_t>;

Handle<ShardedOptimizer> make_optimizer(Group& group, const Group* model_parallel,
                                        const std::vector<GivenParameter>& given,
                                        const std::vector<nb::dict>& groups,
                                        std::optional<double> max_norm, bool send_early) {
  const auto import_all = [&] {
    std::pair<std::vector<Parameter>, std::vector<UpdateRule>> all;
    for (const auto& [name, array, block, rule] : given) {
      const std::string called = fmt::format("optimizer: the parameter '{}'", name);
      all.first.emplace_back(name, block.of(import_dense(array, called, Access::write)), rule);
    }
    for (const nb::dict& settings : groups) all.second.push_back(rule_of(settings));
    return all;
  };
  const auto all = together(group, import_all, model_parallel);
  return collective(group, [&] {
    ShardedOptimizerOptions options{.sum = {.send_early = send_early}, .max_norm = max_norm};
    if (model_parallel != nullptr) options.model_parallel = **model_parallel;
    return Handle<ShardedOptimizer>(group, *group, all.first, all.second, options);
  });
}

/// None stands for a parameter that the microbatch did not use.
void add_gradients(const Handle<ShardedOptimizer>& self, std::int64_t microbatch,
                   const std::vector<std::pair<std::size_t, nb::object>>& given) {
  std::vector<std::pair<std::size_t, std::optional<TensorData>>> gradients;
  for (const auto& [parameter, array] : given) {
    gradients.emplace_back(parameter, std::nullopt);
    if (!array.is_none()) gradients.back().second = import_dense(array, "optimizer: a gradient");
  }
  local([&] {
    for (const auto& [parameter, gradient] : gradients)
      gradient ? self->add(microbatch, parameter, *gradient)
               : self->add_unused(microbatch, parameter);
  });
}

void bind_optimizer(nb::module_& native) {
  using Self = Handle<ShardedOptimizer>;
  nb::class_<Self>(native, "ShardedOptimizer")
      .def_static("make", make_optimizer, nb::arg(), nb::arg().none(), nb::arg(), nb::arg(),
                  nb::arg().none(), nb::arg())
      .def("set_microbatches",
           [](const Self& self, std::int64_t count) {
             return collective(self.group(), [&] {
               self->set_microbatches(count);
               return std::vector(self->microbatches().begin(), self->microbatches().end());
             });
           })
      .def("add", add_gradients)
      .def("set_rule",
           [](const Self& self, std::size_t group, const nb::dict& settings) {
             const UpdateRule rule = rule_of(settings);
             local([&] { self->set_rule(group, rule); });
           })
      .def("step",
           [](const Self& self, double scale) {
             return collective(self.group(), [&] { return self->step(scale); });
           })
      .def("describe", describe<ShardedOptimizer>)
      .def("close", close<ShardedOptimizer>);
}

}  // namespace

void bind_dense(nb::module_& native) {
  native.def("exact_sum", [](Group& group, nb::handle array) {
    const TensorData values =
        together(group, [&] { return import_array(array, "exact_sum: values"); });
    return collective(group, [&] { return exact_sum(Space(), *group, values); });
  });
  native.def("exact_norm", [](Group& group, nb::handle array) {
    const TensorData values =
        together(group, [&] { return import_array(array, "exact_norm: values"); });
    return collective(group, [&] { return exact_norm(Space(), *group, values); });
  });
  native.def("exact_dot", [](Group& group, nb::handle left, nb::handle right) {
    const auto both = together(group, [&] {
      return std::pair(import_array(left, "exact_dot: left"),
                       import_array(right, "exact_dot: right"));
    });
    return collective(group, [&] { return exact_dot(Space(), *group, both.first, both.second); });
  });
  bind_optimizer(native);
}

}  // namespace weft::python
