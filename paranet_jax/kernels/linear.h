// Floats times int8 weights. Inputs are rounded to unsigned bytes, the pair that x86 multiplies fastest.
#pragma once

#include <vector>

#include "lanes.h"
#include "parallel.h"

// The weights' layout is [panel, quad of inputs, kPanel outputs, 4], in whole strips; see `pack` in models/int8.py.
constexpr int kPanel = 16;
constexpr int kStrip = 32;
constexpr int kBlock = 256;  // Inputs that share a range, so that an outlier coarsens only its own block.
constexpr int kRowsInCache = 128;

// A tile's sums fill the registers.
constexpr int kTileRows = kLanes == 16 ? 12 : 4;
constexpr int kTileVectors = 2;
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
  const int zero = below / step + 0.5f;  // A level of its own, because many activations are exactly zero.
  ForLanes(size, [&](int64_t i, int count) {
    const __m128i levels = LowBytes(Round(Load(x + i, count) * per_step) + zero);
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
  float* const* results;

  // On each turn it also fetches a cache line of `ahead`, and moves that on by `stride` bytes.
  template <int kRows>
  void Tile(int64_t row, int64_t column, const int8_t* ahead, int64_t stride) const {
    Floats totals[kRows][kTileVectors];
    const int8_t* own = weights + 4 * column * quads;
    for (int i = 0; i < kRows * kTileVectors; ++i) {
      __builtin_prefetch(results[row + i / kTileVectors] + column + i % kTileVectors * kLanes, 1);
      if (bases) __builtin_prefetch(bases[row + i / kTileVectors] + column + i % kTileVectors * kLanes);
    }
    for (int64_t block = 0; block < blocks; ++block) {
      const int64_t place = InputPlace(row, block, blocks),
                    size = std::min<int64_t>(kBlock, 4 * quads - block * kBlock);
      const uint8_t* inputs = bytes + place * kBlock;
      Ints dots[kRows][kTileVectors];
#pragma GCC unroll 32
      for (int i = 0; i < kRows * kTileVectors; ++i) dots[i / kTileVectors][i % kTileVectors] = Ints{};
      for (const uint8_t* end = inputs + size; inputs < end; inputs += 4, own += 4 * kPanel, ahead += stride) {
        __builtin_prefetch(ahead, 0, 2);
        Ints columns[kTileVectors];
#pragma GCC unroll 4
        for (int v = 0; v < kTileVectors; ++v) columns[v] = Read<Ints>(own + 4 * Lane(v, quads), 4 * kLanes);
#pragma GCC unroll 16
        for (int r = 0; r < kRows; ++r) {
          const Ints four = Ints{} + Read<int32_t>(inputs + r * kBlock, 4);
#pragma GCC unroll 4
          for (int v = 0; v < kTileVectors; ++v) dots[r][v] = AddDots(dots[r][v], four, columns[v]);
        }
      }
#pragma GCC unroll 32
      for (int i = 0; i < kRows * kTileVectors; ++i) {
        const int r = i / kTileVectors, v = i % kTileVectors;
        const Range range = ranges[place + r];
        const int64_t at = column * blocks + block * kPanel + Lane(v, blocks);
        const Floats base = MultiplyAdd(Splat(range.low), Load(sums + at), block ? totals[r][v] : Floats{});
        totals[r][v] = MultiplyAdd(__builtin_convertvector(dots[r][v], Floats), range.step * Load(steps + at), base);
      }
    }
    for (int r = 0; r < kRows; ++r) {
      ForLanes(std::min<int64_t>(kTileColumns, outputs - column), [&](int64_t i, int count) {
        const Floats base = bases ? Load(bases[row + r] + column + i, count) : Floats{};
        Store(results[row + r] + column + i, base + totals[r][i / kLanes], count);
      });
    }
  }

  // Where a tile's vector `v` starts, in an array of [panel, `middle`, kPanel].
  static int64_t Lane(int v, int64_t middle) { return v * kLanes / kPanel * middle * kPanel + v * kLanes % kPanel; }

  // All rows of these columns. The next columns' weights arrive from memory meanwhile.
  void Columns(int64_t row, int64_t end, int64_t column) const {
    const int8_t* ahead = weights + 4 * (column + kTileColumns) * quads;
    const int64_t stride = Blocks(4 * kTileColumns, Blocks(end - row, kTileRows));
    for (; row < end; row += kTileRows, ahead += stride * quads)
      TileOf<kTileRows>(end - row, row, column, ahead, stride);
  }

  template <int kRows>
  void TileOf(int64_t rows, int64_t row, int64_t column, const int8_t* ahead, int64_t stride) const {
    if (rows >= kRows) return Tile<kRows>(row, column, ahead, stride);
    if constexpr (kRows > 1) TileOf<kRows - 1>(rows, row, column, ahead, stride);
  }
};

// y = base + x @ weights, where `base` may be empty. Rows of zeros are skipped, which makes padding nearly free.
inline ffi::Error Linear(ffi::ThreadPool pool, ffi::Buffer<ffi::F32> x, ffi::Buffer<ffi::F32> base,
                         ffi::Buffer<ffi::S8> weights, ffi::Buffer<ffi::F32> steps, ffi::Buffer<ffi::F32> sums,
                         ffi::ResultBuffer<ffi::F32> y) {
  const int64_t inputs = x.dimensions().back(), outputs = y->dimensions().back();
  const int64_t quads = Blocks(inputs, 4), blocks = Blocks(inputs, kBlock), padded = Blocks(outputs, kStrip) * kStrip;
  if (int64_t(weights.element_count()) != padded * quads * 4 || int64_t(steps.element_count()) != padded * blocks ||
      sums.element_count() != steps.element_count()) {
    return ffi::Error::InvalidArgument("The weights are not packed for this product");
  }
  std::vector<const float*> sources, bases;
  std::vector<float*> results;
  const auto shape = y->dimensions();
  const bool adds = base.element_count();
  for (int64_t row = 0; row < int64_t(x.element_count()) / inputs; ++row) {
    const float* source = x.typed_data() + row * inputs;
    float* result = y->typed_data() + row * outputs;
    const float* own = base.typed_data() + Offset(base.dimensions(), shape, shape.size() - 1, row);
    if (!AllZero(source, inputs)) {
      sources.push_back(source), bases.push_back(own), results.push_back(result);
    } else if (adds) {
      std::copy_n(own, outputs, result);
    } else {
      std::fill_n(result, outputs, 0.f);
    }
  }
  const int64_t rows = sources.size();
  if (rows == 0) return ffi::Error::Success();
  std::vector<Range> ranges(Blocks(rows, kTileRows) * kTileRows * blocks);
  const std::unique_ptr<uint8_t[]> bytes(new uint8_t[ranges.size() * kBlock]);  // Any gaps meet weights of zero.
  InParallel(pool, rows, kRowsInCache, [&](int64_t first, int64_t last) {
    for (int64_t i = first * blocks; i < last * blocks; ++i) {
      const int64_t row = i / blocks, start = i % blocks * kBlock, size = std::min<int64_t>(kBlock, inputs - start);
      const int64_t place = InputPlace(row, i % blocks, blocks);
      ranges[place] = Quantise(sources[row] + start, size, &bytes[place * kBlock]);
    }
  });

  const Product product{quads,
                        blocks,
                        outputs,
                        weights.typed_data(),
                        steps.typed_data(),
                        sums.typed_data(),
                        bytes.get(),
                        ranges.data(),
                        adds ? bases.data() : nullptr,
                        results.data()};
  const int64_t bands = Blocks(rows, kRowsInCache), band = Blocks(Blocks(rows, bands), kTileRows) * kTileRows;
  const int64_t across = Blocks(outputs, kTileColumns);
  InParallel(pool, bands * across, 128 / kTileColumns, [&](int64_t first, int64_t last) {
    for (int64_t i = first; i < last; ++i) {
      const int64_t row = i / across * band;
      if (row < rows) product.Columns(row, std::min(rows, row + band), i % across * kTileColumns);
    }
  });
  return ffi::Error::Success();
}
