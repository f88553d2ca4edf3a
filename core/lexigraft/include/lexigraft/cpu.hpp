// The choice between AVX2 and portable loops. Guard AVX2 code with `#if LG_X86`, mark it LG_AVX2, and call it only
// where use_avx2() is true.
#pragma once

#include <cstdlib>

#if defined(__x86_64__)
#include <immintrin.h>
#define LG_X86 1
#define LG_AVX2 __attribute__((target("avx2,bmi,bmi2,popcnt,lzcnt")))
#else
#define LG_X86 0
#endif

namespace lexigraft {

inline bool use_avx2() {
#if LG_X86
  static const bool answer = [] {
    const char* portable = std::getenv("LEXIGRAFT_PORTABLE");
    return !(portable && *portable == '1') && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2");
  }();
  return answer;
#else
  return false;
#endif
}

}  // namespace lexigraft
