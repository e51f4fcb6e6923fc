#include <map>

#include "common/json.hpp"
#include "common/packing.hpp"
#include "common/verdict.hpp"
#include "data/records.hpp"

namespace weft::app {
namespace {

struct Request {
  Arguments paths;
  TokensOptions tokens;
  bool wants_json = false;
};

std::optional<Request> parse(const Communicator& ranks, const Arguments& arguments,
                             const std::string& name, const std::string& summary) {
  Request request;
  Options options("data " + name, "PATH... [options]",
                  summary +
                      "\nA path is a packed folder of tokens or records, a token file, or a folder "
                      "of token files.");
  options.operands(request.paths);
  add_token_file_options(options, request.tokens);
  options.flag("json", request.wants_json, "report as JSON");
  if (!options.parse(ranks, arguments)) return std::nullopt;
  if (request.paths.empty()) bad_input("name a packed folder or some token files");
  return request;
}

Json facts_of(const std::string& path, const Tokens& tokens) {
  std::map<std::string, std::int64_t> kinds;
  std::int64_t padding = 0;
  std::optional<std::int64_t> indexed = 0;
  for (const TokenFile& file : tokens.files()) {
    ++kinds[fmt::format("{} {}", name_of(file.format), name_of(file.type))];
    padding += file.padding;
    indexed = indexed && file.documents ? std::optional(*indexed + *file.documents) : std::nullopt;
  }
  return {{"path", path},
          {"tokens", tokens.size()},
          {"padding", padding},
          {"documents", or_null(tokens.documents() ? tokens.documents() : indexed)},
          {"files", kinds},
          {"tokenizer", or_null(tokens.tokenizer())},
          {"id_count", or_null(tokens.id_count())},
          {"separator", or_null(tokens.separator())},
          {"row_length", or_null(tokens.row_length())},
          {"fingerprint", tokens.fingerprint()}};
}

std::string as_text(const Json& facts) {
  TextTable rows;
  for (const auto& [key, value] : facts.items()) {
    if (key == "path" || value.is_null()) continue;
    if (!value.is_object()) {
      rows.push_back({"  " + key, value.is_string() ? value.get<std::string>() : value.dump()});
      continue;
    }
    for (const auto& [kind, count] : value.items()) {
      rows.push_back({"  " + key, count.is_string()
                                      ? printable(kind) + ':' + count.get<std::string>()
                                      : count.dump() + " " + kind});
    }
  }
  return facts["path"].get<std::string>() + '\n' + aligned(rows);
}

}  // namespace

ExitStatus data_info_command(Runtime& runtime, const Arguments& arguments) {
  const Communicator& ranks = runtime.world();
  const auto request = parse(ranks, arguments, "info",
                             "Checks the headers and sizes of each dataset, and describes it.");
  if (!request) return exit_done;
  Json all = Json::array();
  std::string text;
  for (const std::string& path : request->paths) {
    all.push_back(is_folder_of_records(ranks, path)
                      ? facts_of_records(path, open_records(ranks, path))
                      : facts_of(path, open_tokens(ranks, {path}, request->tokens)));
    text += as_text(all.back());
  }
  print_result(ranks, request->wants_json ? as_line(all) : text);
  return exit_done;
}

ExitStatus data_verify_command(Runtime& runtime, const Arguments& arguments) {
  const Communicator& ranks = runtime.world();
  const auto request = parse(
      ranks, arguments, "verify",
      "Reads each dataset, and checks every id, checksum and index. Exits 1 if any is damaged.");
  if (!request) return exit_done;
  return verify_each(ranks, request->paths, request->wants_json, [&](const std::string& path) {
    if (is_folder_of_records(ranks, path)) {
      const Records records = open_records(ranks, path);
      records.verify(ranks, {.show_progress = true});
      return Findings{.summary = fmt::format("ok, {} records", records.size()),
                      .details = {{"records", records.size()}}};
    }
    const Tokens tokens = open_tokens(ranks, {path}, request->tokens);
    const std::int64_t largest = tokens.verify(ranks, {.show_progress = true});
    return Findings{
        .summary = fmt::format("ok, {} tokens with ids up to {}{}", tokens.size(), largest,
                               tokens.id_count() ? "" : " (these files have no checksums)"),
        .details = {{"tokens", tokens.size()}, {"largest_id", largest}}};
  });
}

}  // namespace weft::app
