#pragma once

#include <string>
#include <string_view>

#include "weft/data/detail/text/fault_count.hpp"
#include "weft/data/tokenizer.hpp"

namespace weft::detail {

/// Takes the documents that a scanner finds.
class DocumentSink {
 public:
  DocumentSink() = default;
  DocumentSink(const DocumentSink&) = delete;
  DocumentSink& operator=(const DocumentSink&) = delete;
  virtual ~DocumentSink() = default;

  /// More of the current document, in whole characters; it begins one if none is open.
  virtual void add(std::string_view text, std::int64_t line) = 0;

  /// Begins a document with the whole of its prompt.
  virtual void add_prompt(std::string_view text, std::int64_t line) { add(text, line); }

  /// Both do nothing if no document is open.
  virtual void end_document(std::int64_t line) = 0;
  virtual void drop_document() = 0;
};

/// Finds the documents in plain text with "\n" line ends. Blank lines around a document are not
/// part of it, nor is its last line end.
class TextScanner {
 public:
  /// `is_inside` says that the text starts in the middle of a line that is not blank.
  TextScanner(Documents unit, DocumentSink& sink, bool is_inside)
      : unit_(unit), sink_(sink), is_open_(is_inside), line_is_blank_(!is_inside) {}

  /// Whole characters.
  void feed(std::string_view text);

 private:
  void take_part_of_line(std::string_view text);
  void end_line();

  Documents unit_;
  DocumentSink& sink_;
  bool is_open_;
  bool line_is_blank_;
  std::string held_;  // blanks and line ends that count only if more text follows
  std::int64_t line_ = 1;
};

}  // namespace weft::detail
