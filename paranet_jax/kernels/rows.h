// The small steps between products, each on one row at a time.
#pragma once

#include <cmath>

#include "lanes.h"
#include "parallel.h"

// XLA orders a sum by the array's shape. The next rounding to bytes could magnify that enough to change a word.
inline ffi::Error Normalise(ffi::Buffer<ffi::F32> x, ffi::Buffer<ffi::F32> epsilon, ffi::ResultBuffer<ffi::F32> y) {
  const int64_t width = x.dimensions().back();
  for (size_t start = 0; start < x.element_count(); start += width) {
    const float* row = x.typed_data() + start;
    Floats sums = {};
    ForLanes(width, [&](int64_t i, int count) { sums += Load(row + i, count) * Load(row + i, count); });
    const float scale = 1 / std::sqrt(Sum(sums) / width + *epsilon.typed_data());
    for (int64_t i = 0; i < width; ++i) y->typed_data()[start + i] = row[i] * scale;
  }
  return ffi::Error::Success();
}

// The tanh form of GELU, which is x * sigmoid(2u).
inline Floats Gelu(Floats x) {
  const Floats twice = x * MultiplyAdd(x * x, Splat(0.0713548163f), Splat(1.5957691216f));
  const Floats odds = Exp(-Max(twice, -twice));
  return (twice < 0 ? x * odds : x) / (1 + odds);
}

// y = gelu(the first half of x) * its second half
inline ffi::Error GatedGelu(ffi::ThreadPool pool, ffi::Buffer<ffi::F32> x, ffi::ResultBuffer<ffi::F32> y) {
  const int64_t width = y->dimensions().back();
  InParallel(pool, y->element_count() / width, 32, [&](int64_t first, int64_t last) {
    for (int64_t row = first; row < last; ++row) {
      const float* gates = x.typed_data() + 2 * row * width;
      if (AllZero(gates, width)) {
        std::fill_n(y->typed_data() + row * width, width, 0.f);
        continue;
      }
      ForLanes(width, [&](int64_t i, int count) {
        Store(y->typed_data() + row * width + i, Gelu(Load(gates + i, count)) * Load(gates + width + i, count), count);
      });
    }
  });
  return ffi::Error::Success();
}
