#include "weft/data/detail/packing/inputs/inputs.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "weft/comm/detail/patterns/heartbeat.hpp"
#include "weft/core/detail/encoding/codec.hpp"
#include "weft/core/detail/io/input/byte_reader.hpp"
#include "weft/core/detail/io/stamps.hpp"
#include "weft/core/detail/text/spelling.hpp"
#include "weft/core/version.hpp"
#include "weft/data/detail/formats/litdata.hpp"
#include "weft/data/detail/packing/inputs/parquet_file.hpp"
#include "weft/data/detail/reading/opening.hpp"

namespace weft::detail {
namespace {

namespace fs = std::filesystem;

bool is_regular(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored);
}

/// A packed folder, or one of litData's, is listed as one entry.
void walk(const fs::path& folder, const fs::path& output, int depth, std::vector<fs::path>& files) {
  if (claims_to_be_pack(folder) || read_litdata_index(folder)) return files.push_back(folder);
  check_folder_depth(folder, depth);
  for (const std::string& name : visible_names_in(folder)) {
    const fs::path entry = folder / name;
    if (!is_folder(entry)) {
      files.push_back(entry);
    } else if (!is_same_place(entry, output)) {
      walk(entry, output, depth + 1, files);
    }
  }
}

bool has_extension(const fs::path& file, std::initializer_list<std::string_view> extensions) {
  return std::ranges::count(extensions, lower_case(file.extension().string())) != 0;
}

bool is_named_parquet(const fs::path& file) {
  return has_extension(file, {".parquet", ".parq", ".pq"});
}

InputFormat format_of(const fs::path& file, const PackOptions& options) {
  if (is_named_parquet(file)) return InputFormat::parquet;
  return options.json_lines.value_or(is_named_json(file)) ? InputFormat::json_lines
                                                          : InputFormat::text;
}

/// Whether a file that lies among token files is no more than a note on them.
bool is_companion(const fs::path& file) {
  const std::string stem = lower_case(file.stem().string());
  return stem == "readme" || stem == "license" || stem == "merges" || stem == "vocab" ||
         has_extension(file,
                       {".json", ".log", ".md", ".model", ".pkl", ".py", ".sh", ".yaml", ".yml"});
}

[[noreturn]] void refuse_mixture(const fs::path& tokens, const fs::path& text) {
  bad_input(
      "'{}' has tokens, and '{}' is text; name only one kind, or pack the text first and then both "
      "together",
      tokens.string(), text.string());
}

/// `tokens` is one of a folder's `files`. A named type shows that its text is not what is meant.
void judge_others(const fs::path& folder, const fs::path& tokens, std::vector<fs::path> files,
                  const PackOptions& options, std::vector<std::string>& warnings) {
  std::erase_if(files, [&](const fs::path& file) {
    return file == tokens || is_folder(file) || has_extension(file, {".bin", ".idx", ".npy"});
  });
  if (files.empty()) return;
  const auto text = std::ranges::find_if_not(files, is_companion);
  if (text != files.end() && !options.token_files.type) refuse_mixture(tokens, *text);
  warnings.push_back(fmt::format("'{}' is a folder of token files, so this is left out: {}",
                                 folder.string(), name_for(files)));
}

/// By the names that tools give to what they write beside a dataset.
bool is_metadata(const fs::path& file) {
  constexpr std::array names{"config.json",        "dataset_dict.json", "dataset_info.json",
                             "dataset_infos.json", "info.json",         "meta.json",
                             "metadata.json",      "state.json"};
  return std::ranges::count(names, lower_case(file.filename().string())) != 0;
}

/// Whether a word of the path, such as "test" in "data/test-00000-of-00001.parquet", is one of
/// these.
bool is_of_split(const fs::path& within_folder, std::initializer_list<std::string_view> splits) {
  std::string words = lower_case(within_folder.string());
  std::ranges::replace_if(
      words, [](char letter) { return letter < 'a' || letter > 'z'; }, '/');
  const std::vector<std::string_view> parts = split_at(words, '/');
  return std::ranges::find_first_of(parts, splits) != parts.end();
}

/// JSON beside Parquet is taken for notes on it, if it is smaller and not named as JSON Lines.
bool is_folder_of_parquet(const std::vector<fs::path>& files) {
  std::uintmax_t parquet_bytes = 0;
  std::uintmax_t json_bytes = 0;
  for (const fs::path& file : files) {
    if (!is_regular(file) || is_metadata(file)) continue;
    if (is_named_json(file) && !has_extension(file, {".json"})) return false;
    std::error_code ignored;
    if (is_named_json(file)) json_bytes += fs::file_size(file, ignored);
    if (is_named_parquet(file)) parquet_bytes += fs::file_size(file, ignored);
  }
  return parquet_bytes > json_bytes;
}

/// A dataset as Hugging Face has it. Its held-out splits must not slip in among the training data.
std::vector<fs::path> parquet_in(const fs::path& folder, std::vector<fs::path> files,
                                 std::vector<std::string>& warnings) {
  const auto leave_out = [&](const char* reason, auto is_other) {
    const auto others = std::ranges::stable_partition(files, std::not_fn(is_other));
    if (!others.empty())
      warnings.push_back(fmt::format("'{}' {}, so this is left out: {}", folder.string(), reason,
                                     name_for({others.begin(), others.end()})));
    files.erase(others.begin(), others.end());
  };
  const auto is_training = [&](const fs::path& file) {
    return is_of_split(file.lexically_relative(folder), {"train"});
  };
  std::erase_if(files, [](const fs::path& file) {
    return !is_named_parquet(file) && (has_extension(file, {".md"}) || is_metadata(file));
  });
  leave_out("is a folder of Parquet", std::not_fn(is_named_parquet));
  if (std::ranges::none_of(files, is_training)) return files;
  leave_out("has a train split, and other splits are packed only if their files are named",
            [&](const fs::path& file) {
              return !is_training(file) &&
                     is_of_split(file.lexically_relative(folder),
                                 {"test", "validation", "valid", "val", "dev", "eval"});
            });
  return files;
}

/// A folder often has metadata too, and one of JSON Lines a README or a licence.
std::vector<fs::path> texts_in(const fs::path& folder, std::vector<fs::path> files,
                               const PackOptions& options, std::vector<std::string>& warnings) {
  if (files.empty()) bad_input("'{}' has no files in it; check the path", folder.string());
  if (is_folder_of_parquet(files)) return parquet_in(folder, std::move(files), warnings);
  if (!options.json_lines.value_or(true) || std::ranges::all_of(files, is_metadata)) return files;
  const bool has_json_lines = std::ranges::any_of(
      files, [](const fs::path& file) { return is_named_json(file) && !is_metadata(file); });
  const auto is_other = [&](const fs::path& file) {
    return is_metadata(file) || (has_json_lines && !is_named_json(file));
  };
  std::vector<fs::path> others;
  std::ranges::copy_if(files, std::back_inserter(others), is_other);
  std::erase_if(files, is_other);
  if (const auto parquet = std::ranges::find_if(others, is_named_parquet);
      parquet != others.end()) {
    warnings.push_back(
        fmt::format("'{}' has JSON Lines, so its Parquet files are left out, such as '{}'; to pack "
                    "those, name them or their subfolder",
                    folder.string(), parquet->string()));
  }
  if (!others.empty()) {
    warnings.push_back(fmt::format("'{}' is a folder of {}, so this is left out: {}",
                                   folder.string(), has_json_lines ? "JSON Lines" : "text",
                                   name_for(others)));
  }
  return files;
}

std::optional<fs::path> first_with_tokens(const std::vector<fs::path>& files,
                                          const PackOptions& options) {
  for (const fs::path& file : files) {
    if (is_folder(file)) return file;
    if (is_named_parquet(file)) continue;
    const bool is_likely = files.size() == 1 || has_extension(file, {".bin", ".npy"});
    if (is_likely && (options.token_files.type || (is_regular(file) && is_token_file(file))))
      return file;
  }
  return std::nullopt;
}

std::string list_inputs(const std::vector<fs::path>& paths, const fs::path& output,
                        const PackOptions& options, std::vector<std::string>& warnings) {
  if (paths.empty()) bad_input("there is nothing to pack; name at least one file or folder");
  std::vector<fs::path> texts;
  std::vector<fs::path> tokens;
  for (const fs::path& path : paths) {
    std::vector<fs::path> files;
    if (is_folder(path)) {
      walk(path, output, 0, files);
    } else {
      files.push_back(named_token_file(path));
    }
    const bool is_parquet = !options.token_files.type && is_folder_of_parquet(files);
    const std::optional<fs::path> found =
        is_parquet ? std::nullopt : first_with_tokens(files, options);
    if (found) judge_others(path, *found, files, options, warnings);
    if (found || options.token_files.type) {
      tokens.push_back(path);
    } else {
      std::ranges::move(
          is_folder(path) ? texts_in(path, files, options, warnings) : std::vector{path},
          std::back_inserter(texts));
    }
  }
  for (const fs::path& text : texts) {
    if (!path_exists(text)) bad_input("'{}' does not exist; check the path", text.string());
  }
  if (!tokens.empty() && !texts.empty()) refuse_mixture(tokens[0], texts[0]);
  Encoder out;
  for (const fs::path& text : texts) {
    std::error_code not_a_file;
    const auto bytes = static_cast<std::int64_t>(fs::file_size(text, not_a_file));
    out.text(text.string()).flag(static_cast<bool>(not_a_file)).number(not_a_file ? 0 : bytes);
  }
  return out.bytes();
}

/// Returns whether the first has lists of ids. The ranks take the files in turn.
bool check_columns(const Communicator& ranks, const Inputs& inputs, const PackOptions& options) {
  std::vector<fs::path> paths;
  for (const TextInput& text : inputs.texts) {
    if (text.format == InputFormat::parquet) paths.push_back(text.path);
  }
  bool has_ids = false;
  Heartbeat heartbeat(ranks);
  heartbeat.run("open", 0, [&] {
    for (auto at = static_cast<std::size_t>(ranks.rank()); at < paths.size();
         at += static_cast<std::size_t>(ranks.size())) {
      const std::unique_ptr<ParquetFile> file = ParquetFile::open(paths[at]);
      const ParquetFile::Kind kind = file->kind_of(options.field);
      if (!options.prompt_field.empty()) static_cast<void>(file->kind_of(options.prompt_field));
      if (at == 0) has_ids = kind == ParquetFile::Kind::ids;
      heartbeat.advance();
    }
  });
  return ranks.any(has_ids);
}

}  // namespace

bool is_named_json(fs::path path) {
  std::string extension = lower_case(path.extension().string());
  if (extension == ".gz" || extension == ".zst" || extension == ".zstd") {
    extension = lower_case(path.replace_extension().extension().string());
  }
  return extension == ".jsonl" || extension == ".ndjson" || extension == ".json";
}

Inputs find_inputs(const Communicator& ranks, const std::vector<fs::path>& paths,
                   const fs::path& output, const PackOptions& options,
                   std::vector<std::string>& warnings) {
  std::string listed;
  ranks.on_first_rank([&] { listed = list_inputs(paths, output, options, warnings); });
  listed = ranks.broadcast(std::move(listed));
  Inputs inputs{.are_tokens = listed.empty()};
  ranks.together([&] { inputs.name = name_for(paths); });
  for (Decoder in(listed); in.has_more();) {
    const fs::path path = in.text();
    inputs.has_pipe = in.flag() || inputs.has_pipe;
    inputs.texts.push_back({path, in.number(), format_of(path, options)});
  }
  if (inputs.has(InputFormat::parquet)) inputs.are_id_lists = check_columns(ranks, inputs, options);
  return inputs;
}

std::vector<fs::path> find_tables(const std::vector<fs::path>& paths, const fs::path& output,
                                  std::vector<std::string>& warnings) {
  if (paths.empty()) bad_input("there is nothing to pack; name at least one file or folder");
  std::vector<fs::path> tables;
  for (const fs::path& path : paths) {
    if (!path_exists(path)) bad_input("'{}' does not exist; check the path", path.string());
    if (!is_folder(path)) {
      tables.push_back(path);
      continue;
    }
    std::vector<fs::path> files;
    walk(path, output, 0, files);
    if (is_folder_of_parquet(files)) files = parquet_in(path, std::move(files), warnings);
    const auto notes = std::ranges::stable_partition(files, [](const fs::path& file) {
      return is_named_json(file) ? !is_metadata(file)
                                 : !is_companion(file) && file.filename() != "_SUCCESS";
    });
    if (notes.begin() == files.begin())
      bad_input("'{}' has no tables in it; check the path", path.string());
    if (!notes.empty()) {
      warnings.push_back(fmt::format("'{}' is a folder of tables, so this is left out: {}",
                                     path.string(), name_for({notes.begin(), notes.end()})));
    }
    tables.insert(tables.end(), files.begin(), notes.begin());
  }
  return tables;
}

void warn_of_repeats(const std::vector<fs::path>& files, std::vector<std::string>& warnings) {
  std::set<fs::path> seen;
  std::vector<fs::path> repeated;
  for (const fs::path& file : files) {
    std::error_code is_a_pipe;
    if (!seen.insert(fs::canonical(file, is_a_pipe)).second && !is_a_pipe) repeated.push_back(file);
  }
  if (!repeated.empty())
    warnings.push_back("this is among the inputs twice, and is packed twice: " +
                       name_for(repeated));
}

std::string identity_of_inputs(std::string_view settings, const std::vector<fs::path>& files) {
  Encoder out;
  out.text(settings).text(version()).number(piece_bytes());
  for (const fs::path& file : files) {
    const Stamp stamp = stamp_at(file).value_or(Stamp());
    out.text(fs::absolute(file).lexically_normal().string())
        .number(stamp.bytes)
        .text(std::to_string(stamp.nanoseconds));
  }
  return out.bytes();
}

}  // namespace weft::detail
