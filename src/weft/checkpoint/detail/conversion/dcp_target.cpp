// Each share is one file of items, and rank 0 then describes them all in `.metadata`.
#include "weft/checkpoint/detail/conversion/targets.hpp"
#include "weft/checkpoint/detail/formats/safetensors.hpp"
#include "weft/checkpoint/detail/granularity.hpp"
#include "weft/core/detail/io/file_writer.hpp"

namespace weft::detail {
namespace {

std::string file_of(int share) {
  return fmt::format("__{}_0.distcp", share);
}

/// Writes items, and keeps an Index of them. An object has its item's name there, and no grid.
/// Each item of a part is a step.
class ItemFile {
 public:
  ItemFile(Conversion& conversion, int share)
      : conversion_(conversion), file_(conversion.open(file_of(share))), share_(share) {}

  void add_value(const std::string& name, std::string_view archive) {
    const std::int64_t start = file_.position();
    file_.append(archive);
    note(name, {.is_object = true}, {}, start);
  }

  void add_object(const TargetPart& part) {
    const std::int64_t start = file_.position();
    conversion_.step(part, file_, [&] {
      std::string bytes;
      conversion_.read(part, 0, part.bytes, [&](auto more) {
        bytes.append(reinterpret_cast<const char*>(more.data()), more.size());
      });
      if (!is_torch_archive(bytes)) bytes = archive_of(Pickler().bytes(bytes).finish());
      file_.append(bytes);
      return std::string();
    });
    const TargetTensor& entry = *part.entry;
    note(entry.facts.shape.size() == 0 ? entry.key : entry_name(entry.key, entry.facts, part.box),
         {.is_object = true}, {}, start);
  }

  // PyTorch holds a whole item in memory, so a large part becomes several, of whole rows if it can.
  void add_tensor(const TargetPart& part) {
    const std::int64_t count = volume(part.box.shape);
    std::int64_t step = 64 * granularity().share_bytes / size_of(part.entry->facts.type);
    if (count <= step) return add_chunk(part, part.box);
    std::int64_t row = count;
    for (std::size_t axis = 0; row > step; ++axis) row /= part.box.shape[axis];
    step -= step % row;
    for (std::int64_t first = 0; first < count; first += step) {
      for (const Region& box : boxes_of_run(part.box, first, std::min(first + step, count)))
        add_chunk(part, box);
    }
  }

  std::string finish() {
    file_.finish();
    Encoder out;
    for (const auto& [name, tensor] : index_) put_tensor(out, name, tensor);
    return std::move(out.bytes());
  }

 private:
  void add_chunk(const TargetPart& part, const Region& box) {
    const TensorFacts& facts = part.entry->facts;
    const std::int64_t start = file_.position();
    conversion_.step(part, file_, [&] {
      ZipWriter zip([&](std::string_view bytes) { file_.append(bytes); });
      begin_tensor(zip, facts.type, box.shape);
      TargetPart chunk = part;
      chunk.box = box;
      conversion_.read(chunk, 0, volume(box.shape) * size_of(facts.type), [&](auto bytes) {
        zip.append({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
      });
      zip.finish();
      return std::string();
    });
    note(part.entry->key, facts, box, start);
  }

  void note(const std::string& name, const TensorFacts& facts, const Region& box,
            std::int64_t start) {
    StoredTensor& tensor = index_.try_emplace(name, StoredTensor{facts}).first->second;
    tensor.boxes.push_back(box);
    tensor.locations.push_back({{share_}, start, file_.position() - start});
  }

  Conversion& conversion_;
  FileWriter file_;
  int share_;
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

void write_as_dcp(Conversion& conversion) {
  const SharedValues& values = conversion.selection().values;
  ShareMessages written;
  conversion.run([&] {
    for (const auto& [number, share] : conversion.shares()) {
      if (number > 0 && share.parts.empty()) continue;
      ItemFile file(conversion, number);
      for (const TargetPart& part : share.parts) {
        if (part.entry->facts.is_object) {
          file.add_object(part);
        } else {
          file.add_tensor(part);
        }
      }
      for (const auto& [key, value] : values.common) {
        if (number == 0) file.add_value(key, archive_of(Pickler().common(value).finish()));
      }
      written[number][0].bytes() = file.finish();
    }
  });
  written = conversion.owners().exchange(written);
  conversion.ranks().on_first_rank([&] {
    write_durably(conversion.folder() / ".metadata", metadata_of(tensors_in(written[0]), values));
  });
}

}  // namespace weft::detail
