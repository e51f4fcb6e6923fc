#pragma once

#include <cstdint>
#include <cstring>

#include "weft/core/portable.hpp"

namespace weft {

/// Neighbouring values of a row, for kernels. A GPU moves four floats with one instruction.
template <class T, int Count>
struct alignas(sizeof(T) * Count) Columns {
  T values[Count];

  /// Both take an address that is a multiple of the size of all the values.
  WEFT_HOST_DEVICE static Columns load(const T* source) {
#ifdef __CUDA_ARCH__
    return *reinterpret_cast<const Columns*>(source);
#else
    Columns columns;
    std::memcpy(&columns, source, sizeof columns);
    return columns;
#endif
  }

  WEFT_HOST_DEVICE void store(T* target) const {
#ifdef __CUDA_ARCH__
    if constexpr (sizeof(Columns) == 16) {  // nvcc would sometimes write integers one by one
      std::uint32_t words[4];
      std::memcpy(words, this, sizeof words);
      asm volatile("st.v4.b32 [%0], {%1, %2, %3, %4};" ::"l"(target), "r"(words[0]), "r"(words[1]),
                   "r"(words[2]), "r"(words[3])
                   : "memory");
    } else {
      *reinterpret_cast<Columns*>(target) = *this;
    }
#else
    std::memcpy(target, this, sizeof *this);
#endif
  }

  WEFT_HOST_DEVICE T& operator[](int column) {
    return values[column];
  }
  WEFT_HOST_DEVICE T operator[](int column) const {
    return values[column];
  }
};

}  // namespace weft
