#pragma once

#include <map>
#include <string>
#include <vector>

#include "weft/checkpoint/detail/tiers/stores.hpp"

// Which stores hold which files of a checkpoint, and the plans that add to that. No I/O and no
// communication: all ranks know the same, and come to the same plans.
namespace weft::detail {

/// A place in a file that `rank` can open.
struct StripeSource {
  int rank = -1;
  std::string file;
  std::int64_t offset = 0;
};

/// The XOR of so many bytes from each source. With one source, it is a copy.
struct Stripe {
  std::int64_t bytes = 0;
  std::vector<StripeSource> sources;
};

/// A file of one rank's: a header, and then its stripes end to end.
struct StripedFile {
  int rank = 0;
  std::string name;
  std::vector<Stripe> stripes = {};
  std::string header = {};  ///< Of a parity file, it lists the stripes.
};

inline constexpr std::string_view parity_prefix = "parity-";

/// The header of a parity file starts with its own length, in this many bytes.
inline constexpr std::size_t parity_length_bytes = 8;

/// The stripes that a header lists, without their ranks. Throws a `damaged` Error.
std::vector<Stripe> stripes_in(std::string_view header);

struct Holdings {
  struct Entry {
    std::int64_t bytes = 0;
    std::vector<int> ranks = {};  ///< One of each store that has the file.
  };

  std::map<std::string, Entry> files;
  std::vector<StripedFile> parity;

  /// Plans what lets every file outlive the loss of any one failure group, and counts it as held.
  /// With `parity_tag`, that is parity in files so named, if there are three groups or more.
  std::vector<StripedFile> protect(const Placement& placement, const std::string& parity_tag);

  /// Plans, from parity, all that it can of the files that no store has, and counts them as held.
  std::vector<StripedFile> rebuild(const Placement& placement);

  /// Of the files that no store has, the first; or null.
  [[nodiscard]] const std::string* missing() const;
};

}  // namespace weft::detail
