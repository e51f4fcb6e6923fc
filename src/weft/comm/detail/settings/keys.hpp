#pragma once

#include <array>
#include <climits>
#include <cstdint>
#include <string_view>

namespace weft::detail {

/// How a key reaches NCCL.
enum class Route {
  field,      ///< In `ncclConfig_t`.
  selection,  ///< In a variable that each new communicator reads.
  buffer,     ///< In a variable that NCCL caches.
  alignment,  ///< Weft rounds the buffers.
  unusable,   ///< A field that makes no sense under Weft.
};

struct Key {
  std::string_view name;   ///< Paddle's, if it has one.
  std::string_view field;  ///< Of `ncclConfig_t`, and a second spelling of the key.
  Route route;
  const char* variable;  ///< Carries the value; or, for a field, overrides it.
  std::int64_t min = 0;
  std::int64_t max = 0;  ///< Zero for text.
  int since = 0;         ///< The first NCCL with the field.

  [[nodiscard]] constexpr bool is_text() const { return max == 0; }
};

inline constexpr int most_channels = 64;

/// The smallest buffers that Paddle allows, by protocol: LL, LL128 and Simple.
inline constexpr std::array<std::int64_t, 3> smallest_buffers{32768, 131072, 131072};
inline constexpr std::array<std::string_view, 3> buffer_keys{"ll_buffsize", "ll128_buffsize",
                                                             "simple_buffsize"};

/// NCCL keeps a buffer's size in an `int`.
inline constexpr std::int64_t largest_buffer = std::int64_t{1} << 30U;

inline constexpr std::array known_keys{
    Key{"name", "commName", Route::field, nullptr, 0, 0, 22703},
    Key{"proto", "", Route::selection, "NCCL_PROTO"},
    Key{"algo", "", Route::selection, "NCCL_ALGO"},
    Key{"n_channels", "maxCTAs", Route::field, "NCCL_MAX_CTAS", 1, INT_MAX},
    Key{"ll_buffsize", "", Route::buffer, "NCCL_LL_BUFFSIZE", 0, largest_buffer},
    Key{"ll128_buffsize", "", Route::buffer, "NCCL_LL128_BUFFSIZE", 0, largest_buffer},
    Key{"simple_buffsize", "", Route::buffer, "NCCL_BUFFSIZE", 0, largest_buffer},
    Key{"buffsize_align", "", Route::alignment, nullptr, 1, largest_buffer / 2},
    Key{"minCTAs", "minCTAs", Route::field, "NCCL_MIN_CTAS", 1, INT_MAX},
    Key{"cgaClusterSize", "cgaClusterSize", Route::field, "NCCL_CGA_CLUSTER_SIZE", 0, 8},
    Key{"netName", "netName", Route::field, "NCCL_NET"},
    Key{"trafficClass", "trafficClass", Route::field, "NCCL_IB_TC", 0, 255, 22602},
    Key{"collnetEnable", "collnetEnable", Route::field, "NCCL_COLLNET_ENABLE", 0, 1, 22703},
    Key{"CTAPolicy", "CTAPolicy", Route::field, "NCCL_CTA_POLICY", 0, 2, 22703},
    Key{"nvlsCTAs", "nvlsCTAs", Route::field, "NCCL_NVLS_NCHANNELS", 1, INT_MAX, 22703},
    Key{"nChannelsPerNetPeer", "nChannelsPerNetPeer", Route::field, "NCCL_NCHANNELS_PER_NET_PEER",
        1, most_channels, 22803},
    Key{"nvlinkCentricSched", "nvlinkCentricSched", Route::field,
        "NCCL_NVLINK_UTIL_CENTRIC_SCHED_ENABLE", 0, 1, 22803},
    Key{"graphUsageMode", "graphUsageMode", Route::field, "NCCL_GRAPH_MIXING_SUPPORT", 0, 2, 22902},
    Key{"numRmaCtx", "numRmaCtx", Route::field, "NCCL_NUM_RMA_CTX", 1, INT_MAX, 22902},
    Key{"maxP2pPeers", "maxP2pPeers", Route::field, "NCCL_P2P_MAX_PEERS", 1, INT_MAX, 23003},
    Key{"graphStreamOrdering", "graphStreamOrdering", Route::field, "NCCL_GRAPH_STREAM_ORDERING", 0,
        1, 23007},
    Key{"blocking", "blocking", Route::unusable, nullptr, 0, 1},
    Key{"splitShare", "splitShare", Route::unusable, nullptr, 0, 1},
    Key{"shrinkShare", "shrinkShare", Route::unusable, nullptr, 0, 1},
};

}  // namespace weft::detail
