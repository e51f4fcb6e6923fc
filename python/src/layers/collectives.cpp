#include "weft/comm/collectives.hpp"

#include <array>

#include "bindings.hpp"
#include "runtime/session.hpp"
#include "values/arrays.hpp"

namespace weft::python {
namespace {

/// An operation that has been started, and the arrays that it uses.
struct Transfer {
  TensorData sent;
  TensorData received;
  Request request;  // last, so that it is waited for first
};

enum class Operation {
  barrier,
  broadcast,
  reduce,
  all_reduce,
  reduce_scatter,
  all_gather,
  all_to_all,
  send_receive
};

/// The arguments of any operation. Those that it lacks keep their defaults.
struct Arguments {
  Operation operation = Operation::barrier;
  TensorData sent{ElementType::u8, {0}};
  TensorData received{ElementType::u8, {0}};
  Reduction reduction = Reduction::sum;
  int target = no_rank;  ///< Or the root.
  int source = no_rank;
  std::vector<std::int64_t> sent_rows;
  std::vector<std::int64_t> received_rows;
  bool waits = true;
};

std::vector<Segment> end_to_end(const std::vector<std::int64_t>& counts) {
  std::vector<Segment> segments;
  std::uint64_t offset = 0;  // wraps, and Weft then refuses the counts
  for (const std::int64_t count : counts) {
    segments.push_back({static_cast<std::int64_t>(offset), count});
    offset += static_cast<std::uint64_t>(count);
  }
  return segments;
}

// MPI's blocking forms are faster, so a call that waits uses those.
#define WEFT_RUN_OR_START(name, ...) \
  (given.waits ? (name(Space(), __VA_ARGS__), Request()) : start_##name(Space(), __VA_ARGS__))

template <class T>
Request launch_reduction(const Communicator& ranks, const Arguments& given) {
  const auto sent = as_vector<const T>(given.sent);
  const auto received = as_vector<T>(given.received);
  if (given.operation == Operation::reduce)
    return WEFT_RUN_OR_START(reduce, ranks, sent, received, given.reduction, given.target);
  if (given.operation == Operation::all_reduce)
    return WEFT_RUN_OR_START(all_reduce, ranks, sent, received, given.reduction);
  return WEFT_RUN_OR_START(reduce_scatter, ranks, sent, received, given.reduction);
}

template <class T>
Request launch_move(const Communicator& ranks, const Arguments& given) {
  const auto sent = as_rows<const T>(given.sent);
  const auto received = as_rows<T>(given.received);
  const bool is_even = given.received_rows.empty() && given.sent_rows.empty();
  switch (given.operation) {
    case Operation::barrier:
      return WEFT_RUN_OR_START(barrier, ranks);
    case Operation::broadcast:
      return WEFT_RUN_OR_START(broadcast, ranks, received, given.target);
    case Operation::all_gather:
      return is_even ? WEFT_RUN_OR_START(all_gather, ranks, sent, received)
                     : WEFT_RUN_OR_START(all_gather, ranks, sent, received, given.received_rows);
    case Operation::all_to_all:
      return is_even ? WEFT_RUN_OR_START(all_to_all, ranks, sent, received)
                     : WEFT_RUN_OR_START(all_to_all, ranks, sent, end_to_end(given.sent_rows),
                                         received, end_to_end(given.received_rows));
    default:
      if (given.source == no_rank) return WEFT_RUN_OR_START(send, ranks, sent, given.target);
      if (given.target == no_rank) return WEFT_RUN_OR_START(receive, ranks, received, given.source);
      return WEFT_RUN_OR_START(send_receive, ranks, sent, given.target, received, given.source);
  }
}

#undef WEFT_RUN_OR_START

template <class T>
Request launch_as(const Communicator& ranks, const Arguments& given) {
  const Operation operation = given.operation;
  if (operation < Operation::reduce || operation > Operation::reduce_scatter)
    return launch_move<T>(ranks, given);
  if constexpr (Element<T> && !std::is_same_v<T, std::int16_t>) {
    if (element_type_of<T>() == given.sent.type) return launch_reduction<T>(ranks, given);
  }
  refuse("{} cannot be reduced; use floats, or integers of 8, 32 or 64 bits",
         dtype_name(given.sent.type));
}

// Types that cannot be reduced move as others of their size.
Request launch(const Communicator& ranks, const Arguments& given) {
  switch (given.sent.type) {
    case ElementType::i8:
      return launch_as<std::int8_t>(ranks, given);
    case ElementType::i16:
    case ElementType::u16:
      return launch_as<std::int16_t>(ranks, given);
    case ElementType::u32:
      return launch_as<std::uint32_t>(ranks, given);
    case ElementType::i32:
      return launch_as<std::int32_t>(ranks, given);
    case ElementType::u64:
      return launch_as<std::uint64_t>(ranks, given);
    case ElementType::i64:
      return launch_as<std::int64_t>(ranks, given);
    case ElementType::f16:
      return launch_as<Float16>(ranks, given);
    case ElementType::bf16:
      return launch_as<BFloat16>(ranks, given);
    case ElementType::f32:
      return launch_as<float>(ranks, given);
    case ElementType::f64:
      return launch_as<double>(ranks, given);
    case ElementType::c64:
      return launch_as<std::array<float, 2>>(ranks, given);
    case ElementType::c128:
      return launch_as<std::array<double, 2>>(ranks, given);
    default:
      return launch_as<std::uint8_t>(ranks, given);
  }
}

Arguments arguments_of(const std::string& name, nb::handle sent, nb::handle received,
                       const nb::kwargs& others) {
  Arguments given;
  given.operation = choose<Operation>("the operation", name,
                                      {{"barrier", Operation::barrier},
                                       {"broadcast", Operation::broadcast},
                                       {"reduce", Operation::reduce},
                                       {"all_reduce", Operation::all_reduce},
                                       {"reduce_scatter", Operation::reduce_scatter},
                                       {"all_gather", Operation::all_gather},
                                       {"all_to_all", Operation::all_to_all},
                                       {"send_receive", Operation::send_receive}});
  if (!sent.is_none()) given.sent = import_dense(sent, name + ": the array");
  if (!received.is_none())
    given.received = import_dense(received, name + ": the receiving array", Access::write);
  if (sent.is_none()) given.sent.type = given.received.type;
  if (received.is_none()) given.received.type = given.sent.type;
  if (given.sent.type != given.received.type) {
    refuse("{}: {} cannot be received as {}; give both arrays one type", name,
           dtype_name(given.sent.type), dtype_name(given.received.type));
  }
  const Options options(others);
  const auto read = [&](const char* option, auto& field) {
    if (others.contains(option)) options.read(option, field);
  };
  read("root", given.target);
  read("target", given.target);
  read("source", given.source);
  read("rows", given.sent_rows);
  read("out_rows", given.received_rows);
  read("wait", given.waits);
  if (others.contains("op")) {
    options.read("op", given.reduction,
                 {{"sum", Reduction::sum},
                  {"min", Reduction::min},
                  {"max", Reduction::max},
                  {"product", Reduction::product}});
  }
  return given;
}

Handle<Transfer> communicate(Group& group, const std::string& name, nb::handle sent,
                             nb::handle received, const nb::kwargs& others) {
  const Arguments given = arguments_of(name, sent, received, others);
  const auto work = [&] { return launch(*group, given); };
  Request request =
      given.operation == Operation::send_receive ? local(work) : collective(group, work);
  if (given.waits) return Handle<Transfer>(group);
  return Handle<Transfer>(group, Transfer{given.sent, given.received, std::move(request)});
}

}  // namespace

void bind_collectives(nb::module_& native) {
  nb::class_<Handle<Transfer>>(
      native, "Request", "A transfer, whose calls are local. Leave its arrays alone until it ends.")
      .def(
          "wait",
          [](const Handle<Transfer>& self) {
            const Call call(&self.group());
            self->request.wait();
          },
          "Later work sees the result. On NCCL the stream waits, and the host goes on.")
      .def(
          "done",
          [](const Handle<Transfer>& self) { return local([&] { return self->request.done(); }); },
          "Whether it has finished. With MPI, asking also moves it forward.");
  native.def("communicate", communicate, nb::arg("group"), nb::arg("name"), nb::arg("sent").none(),
             nb::arg("received").none(), nb::arg("others"));
}

}  // namespace weft::python
