#include "weft/checkpoint/detail/loading/read_task.hpp"

namespace weft::detail {

ReadTask task_for(std::string_view key, const StoredTensor& tensor, std::size_t piece) {
  const Location& location = tensor.locations[piece];
  ReadTask task{key, tensor.facts.type,
                tensor.facts.is_object ? whole_of(Extents(1, location.bytes)) : tensor.boxes[piece],
                location};
  if (!tensor.addresses.empty()) task.address = tensor.addresses[piece];
  return task;
}

void put_tensor(Encoder& out, std::string_view key, const StoredTensor& tensor) {
  put_facts(out.text(key), tensor.facts);
  out.number(std::ssize(tensor.boxes)).flag(!tensor.addresses.empty());
  for (std::size_t piece = 0; piece < tensor.boxes.size(); ++piece) {
    put_region(out, tensor.boxes[piece]);
    put_location(out, tensor.locations[piece]);
    if (!tensor.addresses.empty()) out.text(tensor.addresses[piece]);
  }
}

Index tensors_in(const PeerMessages& messages) {
  Index index;
  for (const auto& [rank, message] : messages) {
    for (Decoder in(message.bytes()); in.has_more();) {
      StoredTensor& tensor = index[std::string(in.text())];
      tensor.facts = take_facts(in);
      std::int64_t left = in.number();
      for (const bool has_addresses = in.flag(); left > 0; --left) {
        tensor.boxes.push_back(take_region(in));
        tensor.locations.push_back(take_location(in));
        if (has_addresses) tensor.addresses.emplace_back(in.text());
      }
    }
  }
  return index;
}

void put_task(Encoder& out, const ReadTask& task, std::span<const Overlap* const> overlaps) {
  put_region(out.text(task.key).number(static_cast<int>(task.type)), task.box);
  put_location(out, task.location);
  out.number(task.first_block).number(task.end_block).number(std::ssize(overlaps));
  for (const Overlap* overlap : overlaps) {
    put_region(out, overlap->box);
    out.number(std::ssize(overlap->receivers));
    for (const Receiver& receiver : overlap->receivers)
      out.number(receiver.rank).number(receiver.item);
  }
  out.text(task.address);
}

ReadTask take_task(Decoder& in) {
  ReadTask task{in.text(),       static_cast<ElementType>(in.number()),
                take_region(in), take_location(in),
                in.number(),     in.number()};
  task.overlaps.resize(in.count());
  for (Overlap& overlap : task.overlaps) {
    overlap.box = take_region(in);
    overlap.receivers.resize(in.count());
    for (Receiver& receiver : overlap.receivers) receiver = {in.small_number(), in.number()};
  }
  task.address = in.text();
  return task;
}

}  // namespace weft::detail
