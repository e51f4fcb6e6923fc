#include <array>
#include <list>

#include "bindings.hpp"
#include "layers/state.hpp"
#include "weft/embedding/exchange.hpp"
#include "weft/embedding/keyed_table.hpp"

namespace weft::python {
namespace {

using Bounds = std::optional<std::vector<std::int64_t>>;

Partition partition_of(std::int64_t rows, const Bounds& bounds, const Group& group) {
  return bounds ? Partition::by_range(*bounds) : Partition::by_remainder(rows, group->size());
}

TensorData import_ids(nb::handle array) {
  TensorData ids = import_dense(array, "ids");
  if (ids.type != ElementType::i32 && ids.type != ElementType::i64 &&
      ids.type != ElementType::u32 && ids.type != ElementType::u64)
    refuse("ids are {}; give int32 or int64, or uint32 or uint64", dtype_name(ids.type));
  return ids;
}

Ids view_of_ids(const TensorData& ids) {
  if (ids.type == ElementType::u32) return as_vector<const std::uint32_t>(ids);
  return ids.type == ElementType::i32 ? Ids(as_vector<const std::int32_t>(ids))
                                      : Ids(as_vector<const std::int64_t>(ids));
}

/// Python's `weft.Bags`, or None.
struct ImportedBags {
  explicit ImportedBags(nb::handle bags) : is_given(!bags.is_none()) {
    if (!is_given) return;
    if (!nb::hasattr(bags, "pooling"))
      refuse("bags is a {}; give weft.Bags", nb::inst_name(bags).c_str());
    const Options options(nb::cast<nb::dict>(bags.attr("__dict__")));
    offsets = import_dense(bags.attr("offsets"), "the bags' offsets", ElementType::i64, 1);
    if (!bags.attr("weights").is_none())
      weights = import_dense(bags.attr("weights"), "the bags' weights", ElementType::f32, 1);
    options.read("pooling", pooling, {{"sum", Pooling::sum}, {"mean", Pooling::mean}});
  }

  [[nodiscard]] Bags view() const {
    return {as_vector<const std::int64_t>(offsets), pooling, as_vector<const float>(weights)};
  }

  bool is_given;
  TensorData offsets{ElementType::i64, {0}};
  TensorData weights{ElementType::f32, {0}};
  Pooling pooling = Pooling::sum;
};

TensorData import_gradients(nb::handle array) {
  return import_dense(array, "the gradients", ElementType::f32, 2);
}

struct PythonTable {
  template <class Kind>
  PythonTable(const Group* copies, const std::shared_ptr<Kind>& made)
      : replicas(copies), owner(made), table(*made) {}

  const Group* replicas;
  std::list<std::pair<ImportedBags, TensorData>> accumulated;  // which the table reads in `step`
  std::exception_ptr failure;                                  // of importing one of those
  ArrayPool results;
  std::variant<std::shared_ptr<Table>, std::shared_ptr<KeyedTable>> owner;
  Table& table;

  void describe(State& state, const std::string& name) { table.describe(state, name); }
};

using TableHandle = Handle<PythonTable>;

Optimizer sparse_optimizer_of(nb::handle given) {
  if (!nb::hasattr(given, "_kind")) {
    refuse(
        "the table's optimizer is {:.200}; give weft.Sgd(), Adagrad(), RowwiseAdagrad() or Adam()",
        nb::repr(given).c_str());
  }
  const Options options(nb::cast<nb::dict>(given.attr("__dict__")));
  auto optimizer = choose<Optimizer>(
      "the table's optimizer", nb::cast<std::string>(given.attr("_kind")),
      {{"sgd", Sgd()}, {"adagrad", Adagrad()}, {"rowwise", RowwiseAdagrad()}, {"adam", Adam()}});
  std::visit(
      [&](auto& rule) {
        options.read("rate", rule.rate);
        options.read("weight_decay", rule.weight_decay);
      },
      optimizer);
  if (auto* const adagrad = std::get_if<Adagrad>(&optimizer)) {
    options.read("epsilon", adagrad->epsilon);
    options.read("rate_decay", adagrad->rate_decay);
    options.read("initial_sum", adagrad->initial_sum);
    options.read("average", adagrad->average);
    options.read("epsilon_under_root", adagrad->epsilon_under_root);
  } else if (auto* const rowwise = std::get_if<RowwiseAdagrad>(&optimizer)) {
    options.read("epsilon", rowwise->epsilon);
  } else if (auto* const adam = std::get_if<Adam>(&optimizer)) {
    options.read("beta1", adam->beta1);
    options.read("beta2", adam->beta2);
    options.read("epsilon", adam->epsilon);
    options.read("average", adam->average);
    options.read("count_by_row", adam->count_by_row);
  }
  return optimizer;
}

void read_own_options(const Options& options, TableOptions& table) {
  options.read("rows", table.rows);
  for (const auto& [name, rows] :
       options.get<std::vector<std::pair<std::string, std::int64_t>>>("members"))
    table.members.push_back({name, rows});
  if (const auto bounds = options.get<Bounds>("bounds"))
    table.partition = Partition::by_range(*bounds);
  options.read("allow_growth", table.allow_growth);
}

void read_own_options(const Options& options, KeyedTableOptions& table) {
  options.read("admit_after", table.admit_after);
  options.read("expire_after", table.expire_after);
  options.read("capacity", table.capacity);
  options.read("expected_rows", table.expected_rows);
}

template <class Kind, class KindOptions>
TableHandle make_table(Group& group, const Group* replicas, nb::handle rule,
                       const nb::dict& given) {
  require_running();
  const auto convert = [&] {
    const Options options(given);
    KindOptions table;
    read_own_options(options, table);
    options.read("dim", table.dim);
    if (replicas != nullptr) table.replicas = **replicas;
    options.read("initial_range", table.initial_range);
    options.read("seed", table.seed);
    options.read("precision", table.precision,
                 {{"by_row", Precision::by_row},
                  {"by_step", Precision::by_step},
                  {"wide", Precision::wide}});
    table.wire = dtype_named(options.get<std::string>("wire"));
    return std::pair(table, sparse_optimizer_of(rule));
  };
  const auto settings = together(group, convert, replicas);
  return collective(group, [&] {
    return TableHandle(group, replicas,
                       std::make_shared<Kind>(*group, settings.first, settings.second));
  });
}

std::pair<std::int64_t, std::int64_t> count_keys(const TableHandle& self) {
  const KeyCounts counts = collective(self.group(), [&] {
    return std::get<std::shared_ptr<KeyedTable>>(self->owner)->count_keys();
  });
  return {counts.rows, counts.waiting};
}

Handle<Plan> plan_lookups(const TableHandle& self, const std::vector<nb::object>& arrays) {
  const auto convert = [&] {
    std::vector<TensorData> lists;
    lists.reserve(arrays.size());
    for (const nb::object& array : arrays) lists.push_back(import_ids(array));
    return lists;
  };
  const std::vector<TensorData> lists = together(self.group(), convert, self->replicas);
  return collective(self.group(), [&] {
    std::vector<Ids> views;
    views.reserve(lists.size());
    for (const TensorData& list : lists) views.push_back(view_of_ids(list));
    return Handle<Plan>(self.group(), self->table.plan(views));
  });
}

/// A row for each id, or for each bag.
Array look_up(const TableHandle& self, const Handle<Plan>& plan, nb::handle given) {
  const auto bags = together(
      self.group(), [&] { return ImportedBags(given); }, self->replicas);
  return collective(self.group(), [&] {
    Table& table = self->table;
    const std::int64_t count = bags.is_given ? bags.view().size() : plan->size();
    const TensorData rows = self->results.take(ElementType::f32, {count, table.dim()});
    bags.is_given ? table.pool(*plan, bags.view(), as_rows<float>(rows))
                  : table.lookup(*plan, as_rows<float>(rows));
    return Array{rows};
  });
}

Array weight_gradients(const TableHandle& self, const Handle<Plan>& plan, nb::handle bags,
                       nb::handle gradients) {
  const auto convert = [&] { return std::pair(ImportedBags(bags), import_gradients(gradients)); };
  const auto given = together(self.group(), convert, self->replicas);
  return collective(self.group(), [&] {
    const TensorData result = self->results.take(ElementType::f32, {plan->size()});
    self->table.weight_gradients(*plan, given.first.view(), as_rows<const float>(given.second),
                                 as_vector<float>(result));
    return Array{result};
  });
}

// A bad array is reported by the step, on all ranks.
void accumulate(const TableHandle& self, const Handle<Plan>& plan, nb::handle bags,
                nb::handle gradients) {
  require_running();
  try {
    self->accumulated.emplace_back(ImportedBags(bags), import_gradients(gradients));
  } catch (const Error&) {
    self->failure = std::current_exception();
    // So that the table refuses the step, and drops the other gradients.
    self->accumulated.emplace_back(ImportedBags(nb::none()),
                                   TensorData(ElementType::f32, {plan->size() + 1, 0}));
  }
  local([&] {
    const auto& [imported, rows] = self->accumulated.back();
    imported.is_given ? self->table.accumulate(*plan, imported.view(), as_rows<const float>(rows))
                      : self->table.accumulate(*plan, as_rows<const float>(rows));
  });
}

void step_table(const TableHandle& self) {
  require_running();
  const auto accumulated = std::exchange(self->accumulated, {});
  const std::exception_ptr failure = std::exchange(self->failure, nullptr);
  try {
    collective(self.group(), [&] { self->table.step(); });
  } catch (const Error&) {
    throw_if_any_failed(self.group(), self->replicas, failure);
    throw;
  }
}

void bind_table(nb::module_& native) {
  nb::class_<TableHandle>(native, "Table")
      .def_static("make", make_table<Table, TableOptions>, nb::arg(), nb::arg().none(), nb::arg(),
                  nb::arg())
      .def_static("make_keyed", make_table<KeyedTable, KeyedTableOptions>, nb::arg(),
                  nb::arg().none(), nb::arg(), nb::arg())
      .def("count_keys", count_keys)
      .def("plan", plan_lookups)
      .def("look_up", look_up, nb::arg("plan"), nb::arg("bags").none())
      .def("weight_gradients", weight_gradients)
      .def("accumulate", accumulate, nb::arg("plan"), nb::arg("bags").none(), nb::arg("gradients"))
      .def("step", step_table)
      .def("set_rate",
           [](const TableHandle& self, float rate) { local([&] { self->table.set_rate(rate); }); })
      .def("describe", describe<PythonTable>)
      .def("local_weights", [](const TableHandle& self) {
        Array weights{local([&] { return TensorData(self->table.local_weights()); })};
        weights.data.strides.clear();
        // While the View is held, the table knows that any row may change.
        weights.data.owner = deferred(std::make_shared<std::array<std::shared_ptr<const void>, 2>>(
            std::array{self.share(), weights.data.owner}));
        return weights;
      });
}

struct PythonExchange {
  Exchange exchange;
  ArrayPool results;
};

using ExchangeHandle = Handle<PythonExchange>;

TensorData import_rows(nb::handle array, std::string_view name) {
  TensorData rows = import_dense(array, name);
  if (rows.shape.empty()) refuse("{} is a scalar; give an array of rows", name);
  return rows;
}

TensorData rows_like(const ExchangeHandle& self, const TensorData& model, std::int64_t count) {
  Shape shape = model.shape;
  shape[0] = count;
  return self->results.take(model.type, shape);
}

Array pull(const ExchangeHandle& self, const Handle<Plan>& plan, nb::handle given) {
  const TensorData shard = together(self.group(), [&] { return import_rows(given, "the shard"); });
  return collective(self.group(), [&] {
    const TensorData rows = rows_like(self, shard, plan->size());
    self->exchange.pull(*plan, as_rows<const std::byte>(shard), as_rows<std::byte>(rows));
    return Array{rows};
  });
}

std::pair<Array, Array> push(const ExchangeHandle& self, const Handle<Plan>& plan,
                             nb::handle given) {
  const TensorData values = together(self.group(), [&] { return import_rows(given, "values"); });
  return collective(self.group(), [&] {
    const TensorData rows = rows_like(self, values, plan->arrivals());
    const TensorData ids = self->results.take(ElementType::i64, {plan->arrivals()});
    self->exchange.push(*plan, as_rows<const std::byte>(values), as_rows<std::byte>(rows));
    Kokkos::deep_copy(Space(), as_vector<std::int64_t>(ids), self->exchange.pushed_ids(*plan));
    return std::pair(Array{ids}, Array{rows});
  });
}

void bind_exchange(nb::module_& native) {
  const auto make = [](Group& group, std::int64_t rows, const Bounds& bounds) {
    return collective(group, [&] {
      std::optional<Partition> partition;
      group->together([&] { partition = partition_of(rows, bounds, group); });
      return ExchangeHandle(group, PythonExchange{{*group, *partition}, {}});
    });
  };
  const auto plan = [](const ExchangeHandle& self, nb::handle given, bool pulls, bool pushes) {
    const TensorData ids = together(self.group(), [&] { return import_ids(given); });
    return collective(self.group(), [&] {
      return Handle<Plan>(self.group(), self->exchange.plan(view_of_ids(ids), {pulls, pushes}));
    });
  };
  nb::class_<ExchangeHandle>(native, "Exchange")
      .def_static("make", make, nb::arg(), nb::arg(), nb::arg().none())
      .def("plan", plan)
      .def("pull", pull)
      .def("push", push);
}

}  // namespace

void bind_embedding(nb::module_& native) {
  nb::class_<Handle<Plan>>(native, "Plan",
                           "The routes between a list of ids and their owners. It serves any\n"
                           "number of calls on the table or the exchange that made it.")
      .def("__len__", [](const Handle<Plan>& self) { return self->size(); });
  bind_table(native);
  bind_exchange(native);
}

}  // namespace weft::python
