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

// Rows of zeros stay zeros.
inline ffi::Error LayerNorm(ffi::Buffer<ffi::F32> x, ffi::Buffer<ffi::F32> gain, ffi::Buffer<ffi::F32> bias,
                            ffi::Buffer<ffi::F32> epsilon, ffi::ResultBuffer<ffi::F32> y) {
  const int64_t width = x.dimensions().back();
  const float *gains = gain.typed_data(), *biases = bias.typed_data();
  for (size_t start = 0; start < x.element_count(); start += width) {
    const float* row = x.typed_data() + start;
    float* result = y->typed_data() + start;
    if (AllZero(row, width)) {
      std::fill_n(result, width, 0.f);
      continue;
    }
    Floats sums = {}, squares = {};
    ForLanes(width, [&](int64_t i, int count) { sums += Load(row + i, count); });
    const float mean = Sum(sums) / width;
    ForLanes(width, [&](int64_t i, int count) {
      Store(result + i, Load(row + i, count) - mean, count);
      squares += Load(result + i, count) * Load(result + i, count);
    });
    const float scale = 1 / std::sqrt(Sum(squares) / width + *epsilon.typed_data());
    for (int64_t i = 0; i < width; ++i) result[i] = result[i] * scale * gains[i] + biases[i];
  }
  return ffi::Error::Success();
}

inline Floats TimesSigmoid(Floats x, Floats of) {
  const Floats odds = Exp(-Max(of, -of));
  return (of < 0 ? x * odds : x) / (1 + odds);
}

// Fills `y` with `activate(row of x, first, count)`, which must give zeros for a row of zeros.
template <typename Activate>
inline ffi::Error ActivateRows(ffi::ThreadPool& pool, ffi::Buffer<ffi::F32>& x, ffi::ResultBuffer<ffi::F32>& y,
                               Activate activate) {
  const int64_t width = y->dimensions().back();
  InParallel(pool, y->element_count() / width, 32, [&](int64_t first, int64_t last) {
    for (int64_t row = first; row < last; ++row) {
      const float* own = x.typed_data() + row * x.dimensions().back();
      float* result = y->typed_data() + row * width;
      if (AllZero(own, width)) {
        std::fill_n(result, width, 0.f);
      } else {
        ForLanes(width, [&](int64_t i, int count) { Store(result + i, activate(own, i, count), count); });
      }
    }
  });
  return ffi::Error::Success();
}

inline ffi::Error Silu(ffi::ThreadPool pool, ffi::Buffer<ffi::F32> x, ffi::ResultBuffer<ffi::F32> y) {
  return ActivateRows(pool, x, y, [](const float* row, int64_t i, int count) __attribute__((always_inline)) {
    return TimesSigmoid(Load(row + i, count), Load(row + i, count));
  });
}

// The exact form, with formula 7.1.26 of Abramowitz and Stegun for the normal distribution's tail.
inline ffi::Error Gelu(ffi::ThreadPool pool, ffi::Buffer<ffi::F32> x, ffi::ResultBuffer<ffi::F32> y) {
  return ActivateRows(pool, x, y, [](const float* row, int64_t i, int count) __attribute__((always_inline)) {
    const Floats own = Load(row + i, count), size = Max(own, -own), t = 1 / (1 + 0.23164189f * size);
    Floats series = Splat(0.5307027145f);
    for (float term : {-0.7265760135f, 0.7107068705f, -0.142248368f, 0.127414796f}) {
      series = MultiplyAdd(series, t, Splat(term));
    }
    return Max(own, Floats{}) - size * t * series * Exp(-0.5f * own * own);
  });
}

// y = gelu(the first half of x) * its second half. The tanh form of GELU is x * sigmoid(2u).
inline ffi::Error GatedGelu(ffi::ThreadPool pool, ffi::Buffer<ffi::F32> x, ffi::ResultBuffer<ffi::F32> y) {
  const int64_t width = y->dimensions().back();
  return ActivateRows(pool, x, y, [width](const float* row, int64_t i, int count) __attribute__((always_inline)) {
    const Floats gate = Load(row + i, count);
    const Floats twice = gate * MultiplyAdd(gate * gate, Splat(0.0713548163f), Splat(1.5957691216f));
    return TimesSigmoid(gate, twice) * Load(row + width + i, count);
  });
}
