#include "runtime/session.hpp"

#include <pthread.h>

#include <array>
#include <cstdlib>
#include <thread>

#include "bindings.hpp"
#include "runtime/exits.hpp"
#include "runtime/streams.hpp"
#include "weft/comm/mpi.hpp"
#include "weft/core/messages.hpp"

namespace weft::python {
namespace {

struct Session {
  std::optional<Runtime> runtime;
  std::thread::id thread;
  bool is_forked = false;
  int depth = 0;  // of calls, which nest through Python's callbacks
};

// Never destroyed: a rank that has failed must not wait for the others as it exits.
Session& session() {
  static Session& only = *new Session;
  return only;
}

bool is_running() {
  return session().runtime && watches_exits() && !session().is_forked;
}

void start(bool catch_stop_signals, std::int64_t timeout) {
  if (session().thread != std::thread::id())
    refuse("Weft has run in this process, and MPI cannot restart; use a new process");
  const nb::gil_scoped_release released;
  // Run alone, Open MPI 4 would start a daemon, which only MPI_Comm_spawn needs.
  ::setenv("OMPI_MCA_ess_singleton_isolated", "1", 0);
  session().runtime.emplace(RuntimeOptions{.catch_stop_signals = catch_stop_signals,
                                           .timeout = std::chrono::seconds(timeout),
                                           .connect_later = true,
                                           .mpi_thread_multiple = true});
  session().thread = std::this_thread::get_id();
  ::pthread_atfork(nullptr, nullptr, [] { session().is_forked = true; });
  start_watching_exits();
}

Group& connect(nb::dict given) {
  const Options options(std::move(given));
  CommOptions comm{.backend = backend_named(options.get<std::string>("backend"))};
  comm.config = options.get<std::optional<std::filesystem::path>>("comm_config").value_or("");
  options.read("other_groups", comm.other_groups);
  options.read("check", comm.check);
  return local([&]() -> Group& {
    runtime().connect(comm);
    return group_for(runtime().world());
  });
}

Group& group_from_mpi(MPI_Comm comm, const std::string& name) {
  return local([&]() -> Group& { return group_for(from_mpi(runtime(), comm, name)); });
}

void finish() {
  require_running();
  const nb::gil_scoped_release released;
  AnyHandle::drop_all();
  destroy_dropped();
  set_message_sink({});
  stop_watching_exits();
  for (Group* group : all_groups()) group->communicator.reset();
  session().runtime.reset();
}

std::string mpi_library() {
  std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> text{};
  int length = 0;
  MPI_Get_library_version(text.data(), &length);
  return text.data();
}

void set_sink(const std::optional<std::function<void(int, std::string)>>& sink) {
  MessageSink adapted;
  if (sink) {
    adapted = [call = *sink](const Message& message) {
      call(static_cast<int>(message.kind), std::string(message.text));
    };
  }
  // Another thread may be in the old sink, and waiting for the GIL.
  const nb::gil_scoped_release released;
  set_message_sink(std::move(adapted));
}

}  // namespace

Runtime& runtime() {
  return session().runtime.value();
}

bool may_call() {
  return is_running() && session().thread == std::this_thread::get_id();
}

void require_running() {
  if (may_call()) return;
  if (session().is_forked) refuse("a forked process cannot use Weft; call it from the rank itself");
  if (!is_running()) refuse("Weft is not running; call weft.init first, and before MPI has ended");
  refuse("this is not the thread that started Weft; make all of its calls from that one");
}

Call::Call(Group* waits_on) : stream_((require_running(), callers_stream())) {
  order_streams(own_stream(), stream_);
  outer_ = set_awaited_group(waits_on);
  if (session().depth++ == 0) destroy_dropped();
}

Call::~Call() {
  --session().depth;
  set_awaited_group(outer_);
  try {
    order_streams(stream_, own_stream());
  } catch (const Error& error) {
    send_message({Message::Kind::error, error.what()});
    abort_job(EXIT_FAILURE);
  }
}

void bind_session(nb::module_& native) {
  using Released = nb::call_guard<nb::gil_scoped_release>;
  constexpr auto kept = nb::rv_policy::reference;
  nb::enum_<Exits>(native, "Exits")
      .value("ALIKE", Exits::alike)
      .value("DIFFERENT", Exits::different)
      .value("ALONE", Exits::alone);
  native.def("start", start)
      .def("connect", connect, kept)
      .def("is_running", is_running)
      .def("leave", leave, Released())
      .def("abort", abort_job)
      .def("finish", finish)
      .def("mpi_library", mpi_library)
      .def("gpu", own_gpu)
      .def("set_message_sink", set_sink, nb::arg("sink").none());
  native.def(
      "alone", []() -> Group& { return group_from_mpi(MPI_COMM_SELF, "alone"); }, kept);
  native.def(
      "from_mpi",
      [](MPI_Fint handle, const std::string& name) -> Group& {
        return group_from_mpi(MPI_Comm_f2c(handle), name);
      },
      kept);
  native.def("job_rank", [] { return local([] { return runtime().world().rank(); }); });
  native.def("stop_requested", [](Group& group, bool is_signalled) {
    return collective(group,
                      [&] { return runtime().stop_requested(*group) || group->any(is_signalled); });
  });
  native.def(
      "warn",
      [](const std::string& text) {
        send_message({Message::Kind::warning, text});
      },
      Released());
}

}  // namespace weft::python
