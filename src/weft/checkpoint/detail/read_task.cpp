#include "weft/checkpoint/detail/read_task.hpp"

#include "weft/checkpoint/detail/mail.hpp"

namespace weft::detail {

void put_task(Encoder& out, const ReadTask& task) {
  put_region(out.text(task.key).number(static_cast<int>(task.type)), task.box);
  put_location(out, task.location);
  out.number(task.first_block).number(task.end_block).number(std::ssize(task.demands));
  for (const Demand& demand : task.demands) {
    put_region(out, demand.box);
    out.number(std::ssize(demand.takers));
    for (const Taker& taker : demand.takers) out.number(taker.rank).number(taker.item);
  }
}

ReadTask take_task(Decoder& in) {
  ReadTask task{in.text(),       static_cast<ElementType>(in.number()),
                take_region(in), take_location(in),
                in.number(),     in.number()};
  task.demands.resize(in.count());
  for (Demand& demand : task.demands) {
    demand.box = take_region(in);
    demand.takers.resize(in.count());
    for (Taker& taker : demand.takers) taker = {in.small_number(), in.number()};
  }
  return task;
}

}  // namespace weft::detail
