// Floats times int8 weights. Inputs are rounded to bytes.
#pragma once

#include "lanes.h"

// The weights' layout is [panel, quad of inputs, kPanel outputs, 4], in whole strips; see `pack` in models/int8.py.
constexpr int kPanel = 16;
constexpr int kStrip = 32;
constexpr int kLine = 64;    // The weights are padded with zeros to a multiple of this many inputs.
constexpr int kBlock = 256;  // Inputs that share a range, so that an outlier coarsens only its own block.

// A tile's sums fill the registers.
#if defined(__aarch64__)
constexpr int kTileRows = 6, kTileVectors = 4;
#elif defined(__AMX_INT8__)
constexpr int kTileRows = 32, kTileVectors = 2;
#else
constexpr int kTileRows = kLanes == 16 ? 12 : 4, kTileVectors = 2;
#endif
constexpr int kTileColumns = kTileVectors * kLanes;

// A byte of a block stands for `low + step * byte`.
struct Range {
  float low, step;
};

inline Range Quantise(const float* x, int64_t size, uint8_t* bytes) {
  Floats belows = {}, aboves = {};
  ForLanes(size, [&](int64_t i, int count) {
    belows = Max(belows, -Load(x + i, count));
    aboves = Max(aboves, Load(x + i, count));
  });
  const float below = Max(belows), step = std::max(Max(aboves) + below, 1e-20f) / 254, per_step = 1 / step;
  // A level of its own, because many activations are exactly zero.
  const int zero = int(below / step + 0.5f) + kLowestLevel;
  ForLanes(size, [&](int64_t i, int count) {
    const auto levels = LowBytes(Round(Load(x + i, count) * per_step) + zero);
    std::memcpy(bytes + i, &levels, count);
  });
  return {-zero * step, step};
}

// Inputs are stored as [tile, block, row of the tile], so that a tile reads them through one pointer.
inline int64_t InputPlace(int64_t row, int64_t block, int64_t blocks) {
  return (row / kTileRows * blocks + block) * kTileRows + row % kTileRows;
}

struct Product {
  int64_t quads, blocks, outputs;
  const int8_t* weights;
  const float* steps;         // [panel, block, kPanel]
  const float* sums;          // The same, of the weights' real values.
  const uint8_t* bytes;       // [input place, kBlock]
  const Range* ranges;        // [input place]
  const float* const* bases;  // What to add to each row, or null.
  const float* bias;          // What to add to all rows, or null.
  float* const* results;

  // Where a tile's vector `v` starts, in an array of [panel, `middle`, kPanel].
  static int64_t Lane(int v, int64_t middle) { return v * kLanes / kPanel * middle * kPanel + v * kLanes % kPanel; }

  // Where the `steps` and `sums` of a tile's vector `v` start.
  int64_t ScalePlace(int64_t column, int64_t block, int v) const {
    return column * blocks + block * kPanel + Lane(v, blocks);
  }

  // Adds a block's integer sums to the totals of the blocks before it. All builds round alike here.
  static Floats Total(Floats before, Ints dots, Range range, Floats steps, Floats sums) {
    const Floats base = MultiplyAdd(Splat(range.low), sums, before);
    return MultiplyAdd(__builtin_convertvector(dots, Floats), range.step * steps, base);
  }

  [[gnu::always_inline]] void FetchResult(int64_t row, int64_t column) const {
    for (int v = 0; v < kTileVectors; ++v) {
      __builtin_prefetch(results[row] + column + v * kLanes, 1);
      if (bases) __builtin_prefetch(bases[row] + column + v * kLanes);
    }
  }

  [[gnu::always_inline]] void StoreResult(int64_t row, int64_t column, const Floats* totals) const {
    const auto store = [&](int64_t i, int count) __attribute__((always_inline)) {
      Floats base = bases ? Load(bases[row] + column + i, count) : Floats{};
      if (bias) base += Load(bias + column + i, count);
      Store(results[row] + column + i, base + totals[i / kLanes], count);
    };
    column + kTileColumns <= outputs ? ForLanes(kTileColumns, store) : ForLanes(outputs - column, store);
  }
};
