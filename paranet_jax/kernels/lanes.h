// A register of floats at a time. A row is always summed in the same order, so its batch cannot change a bit of it.
#pragma once

#ifdef __aarch64__
#include <arm_neon.h>
#else
#include <immintrin.h>
#endif

#include <algorithm>
#include <cstdint>
#include <cstring>

#if defined(__aarch64__)
constexpr int kLanes = 4;
#elif defined(__AVX512VNNI__)
constexpr int kLanes = 16;
#else
constexpr int kLanes = 8;
#endif

using Half = uint16_t;
using Floats = float __attribute__((vector_size(4 * kLanes)));
using Ints = int32_t __attribute__((vector_size(4 * kLanes)));
using Halves = long long __attribute__((vector_size(2 * kLanes)));

// All that differs between instruction sets. `AddDots` adds the dot product of four bytes to each lane, and
// `PairSums` gives the sums of neighbouring lanes, first those of `a` and then those of `b`. An input's levels
// start at `kLowestLevel`, because x86 multiplies weights by unsigned bytes and ARM by signed ones.
#if defined(__aarch64__)
constexpr int kLowestLevel = -128;
inline Floats MultiplyAdd(Floats a, Floats b, Floats c) { return vfmaq_f32(c, a, b); }
inline Floats Max(Floats a, Floats b) { return vmaxq_f32(a, b); }
inline float Max(Floats x) { return vmaxvq_f32(x); }
inline float Sum(Floats x) { return vaddvq_f32(x); }
inline Floats PairSums(Floats a, Floats b) { return vpaddq_f32(a, b); }
inline bool AnyAbove(Floats a, Floats b) { return vmaxvq_u32(vcgtq_f32(a, b)); }
inline Floats Widen(Halves x) { return vcvt_f32_f16(float16x4_t(x)); }
inline Ints Round(Floats x) { return vcvtnq_s32_f32(x); }
inline int8x8_t LowBytes(Ints x) { return vmovn_s16(vcombine_s16(vmovn_s32(x), vmovn_s32(x))); }
inline Ints AddDots(Ints sums, Ints inputs, Ints weights) {
  return vdotq_s32(sums, int8x16_t(inputs), int8x16_t(weights));
}
#elif defined(__AVX512VNNI__)
constexpr int kLowestLevel = 0;
inline Floats MultiplyAdd(Floats a, Floats b, Floats c) { return _mm512_fmadd_ps(a, b, c); }
inline Floats Max(Floats a, Floats b) { return _mm512_max_ps(a, b); }
inline float Max(Floats x) { return _mm512_reduce_max_ps(x); }
inline float Sum(Floats x) { return _mm512_reduce_add_ps(x); }
inline Floats PairSums(Floats a, Floats b) {
  const Ints even = {0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30};
  return _mm512_permutex2var_ps(a, __m512i(even), b) + _mm512_permutex2var_ps(a, __m512i(even + 1), b);
}
inline bool AnyAbove(Floats a, Floats b) { return _mm512_cmp_ps_mask(a, b, _CMP_GT_OQ); }
inline Floats Widen(Halves x) { return _mm512_cvtph_ps(x); }
inline Ints Round(Floats x) { return Ints(_mm512_cvtps_epi32(x)); }
inline __m128i LowBytes(Ints x) { return _mm512_cvtepi32_epi8(__m512i(x)); }
inline Ints AddDots(Ints sums, Ints inputs, Ints weights) {
  return Ints(_mm512_dpbusd_epi32(__m512i(sums), __m512i(inputs), __m512i(weights)));
}
#else
constexpr int kLowestLevel = 0;
inline Floats MultiplyAdd(Floats a, Floats b, Floats c) { return _mm256_fmadd_ps(a, b, c); }
inline Floats Max(Floats a, Floats b) { return _mm256_max_ps(a, b); }
inline float Max(Floats x) { return std::max({x[0], x[1], x[2], x[3], x[4], x[5], x[6], x[7]}); }
inline float Sum(Floats x) {
  __m128 half = _mm256_castps256_ps128(x) + _mm256_extractf128_ps(x, 1);
  half += _mm_movehl_ps(half, half);
  return half[0] + half[1];
}
inline Floats PairSums(Floats a, Floats b) {
  return Floats(_mm256_permute4x64_pd(__m256d(_mm256_hadd_ps(a, b)), 0xd8));
}
inline bool AnyAbove(Floats a, Floats b) { return _mm256_movemask_ps(_mm256_cmp_ps(a, b, _CMP_GT_OQ)); }
inline Floats Widen(Halves x) { return _mm256_cvtph_ps(x); }
inline Ints Round(Floats x) { return Ints(_mm256_cvtps_epi32(x)); }
inline __m128i LowBytes(Ints x) {
  const __m128i shorts = _mm_packs_epi32(_mm256_castsi256_si128(__m256i(x)), _mm256_extracti128_si256(__m256i(x), 1));
  return _mm_packus_epi16(shorts, shorts);
}
inline Ints AddDots(Ints sums, Ints inputs, Ints weights) {
  // Pairs are summed in 16 bits. The weights are scaled so that this cannot saturate.
  return sums + Ints(_mm256_madd_epi16(_mm256_maddubs_epi16(__m256i(inputs), __m256i(weights)), _mm256_set1_epi16(1)));
}
#endif

inline int64_t Blocks(int64_t size, int64_t block) { return (size + block - 1) / block; }
inline Floats Splat(float x) { return x - Floats{}; }

// Calls `visit(first, count)` over `size` elements. Only the last call has fewer than kLanes.
template <typename Visit>
[[gnu::always_inline]] inline void ForLanes(int64_t size, Visit visit) {
  int64_t first = 0;
  for (; first + kLanes <= size; first += kLanes) visit(first, kLanes);
  if (first < size) visit(first, size - first);
}

// Lanes past `count` are zero.
template <typename Lanes, typename Element>
[[gnu::always_inline]] inline Lanes Read(const Element* from, int count) {
  Lanes x = {};
  std::memcpy(&x, from, count * sizeof(Element));
  return x;
}

inline Floats Load(const float* from, int count = kLanes) { return Read<Floats>(from, count); }
inline Floats Load(const Half* from, int count) { return Widen(Read<Halves>(from, count)); }
inline void Store(float* to, Floats x, int count = kLanes) { std::memcpy(to, &x, count * sizeof(float)); }

inline bool AllZero(const float* x, int64_t size) {
  if (x[0] != 0) return false;
  Floats squares = {};
  ForLanes(size, [&](int64_t i, int count) { squares += Load(x + i, count) * Load(x + i, count); });
  return Sum(squares) == 0;
}

// For x <= 0, as 2^n * e^r with a small r. The relative error is under 4e-6. Anything below -40 counts as -40,
// which keeps later products out of the slow subnormal range.
inline Floats Exp(Floats x) {
  x = Max(x, Splat(-40));
  const Ints n = Round(x * 1.44269504f);
  const Floats r = MultiplyAdd(__builtin_convertvector(n, Floats), Splat(-0.69314718f), x);
  Floats series = Splat(1.f / 120);
  for (float term : {1.f / 24, 1.f / 6, 0.5f, 1.f, 1.f}) series = MultiplyAdd(series, r, Splat(term));
  return Floats(Ints(series) + (n << 23));
}
