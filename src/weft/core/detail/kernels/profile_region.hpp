#pragma once

namespace weft::detail {

/// A named stretch of time for Kokkos Tools, for as long as it lives. For the main thread only.
class ProfileRegion {
 public:
  explicit ProfileRegion(const char* name);
  ProfileRegion(const ProfileRegion&) = delete;
  ProfileRegion& operator=(const ProfileRegion&) = delete;
  ~ProfileRegion();

 private:
  bool is_open_;
};

}  // namespace weft::detail
