// Each rank writes one file of items, and rank 0 then describes them all in `.metadata`.
#include "weft/checkpoint/detail/conversion/targets.hpp"
#include "weft/checkpoint/detail/formats/safetensors.hpp"
#include "weft/checkpoint/detail/granularity.hpp"
#include "weft/core/detail/io/file_writer.hpp"

namespace weft::detail {
namespace {

std::string file_of(int rank) {
  return fmt::format("__{}_0.distcp", rank);
}

/// Writes items, and keeps an Index of them. An object has its item's name there, and no grid.
class ItemFile {
 public:
  ItemFile(const std::filesystem::path& folder, int rank)
      : file_(File::create(folder / file_of(rank))), rank_(rank) {}

  void add_value(const std::string& name, std::string_view archive) {
    const std::int64_t start = file_.position();
    file_.append(archive);
    note(name, {.is_object = true}, {}, start);
  }

  void add_object(Share& share, const TargetPart& part) {
    std::string bytes;
    share.read_part(part, [&](auto more) {
      bytes.append(reinterpret_cast<const char*>(more.data()), more.size());
    });
    const TargetTensor& entry = *part.entry;
    add_value(
        entry.facts.shape.size() == 0 ? entry.key : entry_name(entry.key, entry.facts, part.box),
        is_torch_archive(bytes) ? bytes : archive_of(Pickler().bytes(bytes).finish()));
  }

  // PyTorch holds a whole item in memory, so a large part becomes several, of whole rows if it can.
  void add_tensor(Share& share, const TargetPart& part) {
    const std::int64_t count = volume(part.box.shape);
    std::int64_t step = 64 * granularity().share_bytes / size_of(part.entry->facts.type);
    if (count <= step) return add_chunk(share, part);
    std::int64_t row = count;
    for (std::size_t axis = 0; row > step; ++axis) row /= part.box.shape[axis];
    step -= step % row;
    for (std::int64_t first = 0; first < count; first += step) {
      for (const Region& box : boxes_of_run(part.box, first, std::min(first + step, count)))
        add_chunk(share, {part.entry, box, 0});
    }
  }

  std::string finish() {
    file_.finish();
    Encoder out;
    for (const auto& [name, tensor] : index_) put_tensor(out, name, tensor);
    return std::move(out.bytes());
  }

 private:
  void add_chunk(Share& share, const TargetPart& part) {
    const std::int64_t start = file_.position();
    ZipWriter zip([&](std::string_view bytes) { file_.append(bytes); });
    begin_tensor(zip, part.entry->facts.type, part.box.shape);
    share.read_part(part, [&](auto bytes) {
      zip.append({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
    });
    zip.finish();
    note(part.entry->key, part.entry->facts, part.box, start);
  }

  void note(const std::string& name, const TensorFacts& facts, const Region& box,
            std::int64_t start) {
    StoredTensor& tensor = index_.try_emplace(name, StoredTensor{facts}).first->second;
    tensor.boxes.push_back(box);
    tensor.locations.push_back({{rank_}, start, file_.position() - start});
  }

  FileWriter file_;
  int rank_;
  Index index_;
};

std::string class_named(std::string_view name) {
  return fmt::format("torch.distributed.checkpoint.metadata\n{}", name);
}

Pickler& put_size(Pickler& out, const Extents& extents) {
  return out.global("torch\nSize").tuple(extents).put(Opcode::tuple1).put(Opcode::reduce);
}

void put_entry(Pickler& out, const StoredTensor& tensor) {
  if (tensor.facts.is_object) {
    out.global(class_named("BytesStorageMetadata"))
        .put(Opcode::empty_tuple)
        .put(Opcode::new_object);
    return;
  }
  out.begin_object(class_named("TensorStorageMetadata")).text("properties");
  out.global(class_named("TensorProperties")).put(Opcode::empty_tuple).put(Opcode::new_object);
  out.put(Opcode::mark).global(dtype_of(tensor.facts.type));
  out.global("torch.serialization\n_get_layout").text("torch.strided");
  out.put(Opcode::tuple1).put(Opcode::reduce).put(Opcode::no);
  out.global(class_named("_MEM_FORMAT_ENCODING"))
      .integer(0)
      .put(Opcode::tuple1)
      .put(Opcode::reduce);
  out.put(Opcode::no).put(Opcode::tuple).put(Opcode::build);
  put_size(out.text("size"), tensor.facts.shape).text("chunks").put(Opcode::empty_list);
  for (const Region& box : tensor.boxes) {
    put_size(out.begin_object(class_named("ChunkStorageMetadata")).text("offsets"), box.offset);
    put_size(out.text("sizes"), box.shape).end_object().put(Opcode::append);
  }
  out.end_object();
}

void put_places(Pickler& out, const std::string& name, const StoredTensor& tensor) {
  for (std::size_t piece = 0; piece < tensor.boxes.size(); ++piece) {
    out.begin_object(class_named("MetadataIndex")).text("fqn").text(name);
    if (!tensor.facts.is_object) {
      put_size(out.text("offset"), tensor.boxes[piece].offset);
      out.text("index").integer(static_cast<std::int64_t>(piece));
    }
    const Location& location = tensor.locations[piece];
    out.end_object().begin_object("torch.distributed.checkpoint.filesystem\n_StorageInfo");
    out.text("relative_path").text(file_of(location.file.rank));
    out.text("offset").integer(location.position).text("length").integer(location.bytes);
    out.end_object().put(Opcode::set_item);
  }
}

std::string metadata_of(const Index& index, const SharedValues& values) {
  Pickler out;
  out.begin_object(class_named("Metadata")).text("state_dict_metadata").put(Opcode::empty_dict);
  for (const auto& [name, tensor] : index) {
    if (fault_in_cover(tensor.boxes, tensor.facts.shape))
      bad_input("two values would both be named '{}' in DCP; rename or exclude one", name);
    put_entry(out.text(name), tensor);
    out.put(Opcode::set_item);
  }
  out.text("storage_data").put(Opcode::empty_dict);
  for (const auto& [name, tensor] : index) put_places(out, name, tensor);
  out.text("planner_data").put(Opcode::empty_dict);
  for (const auto& [name, tensor] : index)
    out.text(name).text(name).put(Opcode::tuple1).put(Opcode::set_item);
  out.text("storage_meta").put(Opcode::none);
  out.text("version").text("1.0.0").text("weft_settings").put(Opcode::empty_dict);
  for (const auto& [name, value] : values.settings)
    out.text(name).text(value).put(Opcode::set_item);
  return out.end_object().finish();
}

}  // namespace

void write_as_dcp(Share& share, const std::filesystem::path& folder) {
  const int rank = share.ranks().rank();
  const SharedValues& values = share.selection().values;
  std::string written;
  share.run([&] {
    if (rank > 0 && share.parts().empty()) return;
    ItemFile file(folder, rank);
    for (const TargetPart& part : share.parts()) {
      if (part.entry->facts.is_object) {
        file.add_object(share, part);
      } else {
        file.add_tensor(share, part);
      }
    }
    for (const auto& [key, value] : values.common) {
      if (rank == 0) file.add_value(key, archive_of(Pickler().common(value).finish()));
    }
    written = file.finish();
  });
  PeerMessages messages;
  messages[0].bytes() = std::move(written);
  messages = sparse_all_to_all(share.ranks(), messages);
  share.ranks().on_first_rank(
      [&] { write_durably(folder / ".metadata", metadata_of(tensors_in(messages), values)); });
}

}  // namespace weft::detail
