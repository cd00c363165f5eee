// Softmax over the vocabulary, a row at a time, so that the row stays in the CPU's cache.
#pragma once

#include <cmath>
#include <vector>

#include "lanes.h"
#include "parallel.h"

inline float Highest(const float* row, int64_t size) {
  Floats highs = Splat(row[0]);
  ForLanes(size, [&](int64_t i, int count) {
    Floats x = Splat(row[0]);  // A filler that changes no maximum.
    std::memcpy(&x, row + i, count * sizeof(float));
    highs = Max(highs, x);
  });
  return Max(highs);
}

// Fills `odds` with exp(row - high), and returns their sum.
inline float Odds(const float* row, int64_t size, float high, float* odds) {
  Floats totals = {};
  ForLanes(size, [&](int64_t i, int count) {
    Store(odds + i, Exp(Load(row + i, count) - high), count);
    totals += Load(odds + i, count);
  });
  return Sum(totals);
}

inline float LogTotal(const float* row, int64_t size, float* scratch) {
  const float high = Highest(row, size);
  return high + std::log(Odds(row, size, high, scratch));
}

// logits: [*rows, vocab]    y: [*rows]
inline ffi::Error LogSumExp(ffi::ThreadPool pool, ffi::Buffer<ffi::F32> logits, ffi::ResultBuffer<ffi::F32> y) {
  const int64_t vocab = logits.dimensions().back();
  InParallel(pool, y->element_count(), 8, [&](int64_t first, int64_t last) {
    std::vector<float> odds(vocab);
    for (int64_t i = first; i < last; ++i) {
      const float* row = logits.typed_data() + i * vocab;
      y->typed_data()[i] = LogTotal(row, vocab, odds.data());
    }
  });
  return ffi::Error::Success();
}

// logits: [*batch, pivot, beam, vocab]    weights: [*batch, pivot]    y: [*batch, beam, vocab]
inline ffi::Error MixSoftmaxes(ffi::ThreadPool pool, ffi::Buffer<ffi::F32> logits, ffi::Buffer<ffi::F32> weights,
                               ffi::ResultBuffer<ffi::F32> y) {
  const auto shape = logits.dimensions();
  const int64_t vocab = shape.back(), beams = shape[shape.size() - 2], pivots = weights.dimensions().back();
  if (weights.element_count() * beams * vocab != logits.element_count()) {
    return ffi::Error::InvalidArgument("Each pivot needs a weight of its own");
  }
  InParallel(pool, y->element_count() / vocab, 2, [&](int64_t first, int64_t last) {
    std::vector<float> odds(vocab);
    for (int64_t i = first; i < last; ++i) {
      float* mixed = y->typed_data() + i * vocab;
      std::fill_n(mixed, vocab, 0.f);
      for (int64_t pivot = i / beams * pivots; pivot < (i / beams + 1) * pivots; ++pivot) {
        const float weight = weights.typed_data()[pivot];
        if (weight == 0) continue;
        const float* row = logits.typed_data() + (pivot * beams + i % beams) * vocab;
        const Floats share = Splat(weight / Odds(row, vocab, Highest(row, vocab), odds.data()));
        ForLanes(vocab, [&](int64_t at, int count) {
          Store(mixed + at, MultiplyAdd(share, Load(&odds[at], count), Load(mixed + at, count)), count);
        });
      }
    }
  });
  return ffi::Error::Success();
}
