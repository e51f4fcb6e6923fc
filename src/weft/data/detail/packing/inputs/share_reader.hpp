#pragma once

#include "weft/comm/detail/patterns/heartbeat.hpp"
#include "weft/data/detail/packing/draft/encoding.hpp"
#include "weft/data/detail/packing/inputs/input_stats.hpp"

namespace weft::detail {

/// Some of the stored bytes of one input. A document goes with the share that has its place.
struct InputShare {
  std::size_t input;
  std::int64_t begin;
  std::int64_t end;  ///< An empty file counts as one byte.
};

/// Reads shares, and passes their documents to an Encoding. Local.
struct ShareReader {
  /// Where a share is ended early, so that the work so far can be kept. Its rest follows.
  struct Breaks {
    std::function<bool()> is_due;
    std::function<void(const InputShare&, const InputStats&)> take;  ///< Also called at the end.
  };

  /// Unless it `encodes`, it only finds the checksums.
  void read(const InputShare& share, bool encodes, const Breaks& breaks) const;

  const Inputs& inputs;
  const PackOptions& options;
  Encoding& encoding;
  Heartbeat& heartbeat;
};

void read_text_share(const ShareReader& reader, InputShare share, bool encodes,
                     const ShareReader::Breaks& breaks);
void read_parquet_share(const ShareReader& reader, InputShare share, bool encodes,
                        const ShareReader::Breaks& breaks);
void read_token_share(const ShareReader& reader, InputShare share, bool encodes,
                      const ShareReader::Breaks& breaks);

inline void ShareReader::read(const InputShare& share, bool encodes, const Breaks& breaks) const {
  if (inputs.token_files) return read_token_share(*this, share, encodes, breaks);
  const bool is_parquet = inputs.texts[share.input].format == InputFormat::parquet;
  (is_parquet ? read_parquet_share : read_text_share)(*this, share, encodes, breaks);
}

}  // namespace weft::detail
