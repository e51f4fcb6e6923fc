#pragma once

// Whole files, with the stages of three families.
namespace weft::test {

inline constexpr const char* like_llama2 = R"({
  "normalizer": {"type": "Sequence", "normalizers": [{"type": "Prepend", "prepend": "\u2581"},
                 {"type": "Replace", "pattern": {"String": " "}, "content": "\u2581"}]},
  "decoder": {"type": "Sequence", "decoders": [
      {"type": "Replace", "pattern": {"String": "\u2581"}, "content": " "},
      {"type": "ByteFallback"}, {"type": "Fuse"}, {"type": "Strip", "content": " ", "start": 1}]},
  "model": {"type": "BPE", "byte_fallback": true, "fuse_unk": true, "unk_token": "<unk>",
            "vocab": {"<unk>": 0, "\u2581": 1, "a": 2, "b": 3, "\u2581a": 4, "b\u2581a": 5,
                      "<0x21>": 6, "z": 7, ".": 8, "z.": 9},
            "merges": ["\u2581 a", "b \u2581a", "z ."]}})";

inline constexpr const char* like_t5 = R"({
  "pre_tokenizer": {"type": "Metaspace", "replacement": "\u2581", "prepend_scheme": "first"},
  "decoder": {"type": "Metaspace", "replacement": "\u2581"},
  "added_tokens": [{"id": 7, "content": "<m>", "lstrip": true},
                   {"id": 8, "content": "bb", "single_word": true}],
  "model": {"unk_id": 0, "vocab": [["<unk>", 0], ["\u2581", -1], ["a", -2], ["b", -2],
                                   ["\u2581a", -2.5], ["ab", -2.25], ["z", -3]]}})";

inline constexpr const char* like_bert = R"({
  "normalizer": {"type": "BertNormalizer"}, "pre_tokenizer": {"type": "BertPreTokenizer"},
  "decoder": {"type": "WordPiece"},
  "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 1], "sep": ["[SEP]", 2]},
  "model": {"unk_token": "[UNK]", "max_input_chars_per_word": 4,
            "vocab": {"[UNK]": 0, "[CLS]": 1, "[SEP]": 2, "a": 3, "ab": 4, "##b": 5, "!": 6,
                      "\u4e16": 7}}})";

}  // namespace weft::test
