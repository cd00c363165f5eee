// A linear layer: rounding its inputs to bytes, and sharing the product's tiles between threads.
#pragma once

#include <vector>

#include "parallel.h"
#ifdef __AMX_INT8__
#include "amx_tiles.h"
#else
#include "vector_tiles.h"
#endif

constexpr int kRowsInCache = 128;

struct alignas(kLine) Block {
  uint8_t levels[kBlock];
};

// y = base + bias + x @ weights, where `base` and `bias` may be empty. Rows of zeros are skipped, which makes padding
// nearly free. One whose base is zero too gets no bias, so that the next layer skips it as well.
inline ffi::Error Linear(ffi::ThreadPool pool, ffi::Buffer<ffi::F32> x, ffi::Buffer<ffi::F32> base,
                         ffi::Buffer<ffi::F32> bias, ffi::Buffer<ffi::S8> weights, ffi::Buffer<ffi::F32> steps,
                         ffi::Buffer<ffi::F32> sums, ffi::ResultBuffer<ffi::F32> y) {
  const int64_t inputs = x.dimensions().back(), outputs = y->dimensions().back();
  const int64_t quads = Blocks(inputs, kLine) * kLine / 4, blocks = Blocks(inputs, kBlock),
                padded = Blocks(outputs, kStrip) * kStrip;
  const bool adds = base.element_count(), biased = bias.element_count();
  if (int64_t(weights.element_count()) != padded * quads * 4 || int64_t(steps.element_count()) != padded * blocks ||
      sums.element_count() != steps.element_count() || (biased && int64_t(bias.element_count()) != outputs)) {
    return ffi::Error::InvalidArgument("The weights are not packed for this product");
  }
  std::vector<const float*> sources, bases;
  std::vector<float*> results;
  const auto shape = y->dimensions();
  for (int64_t row = 0; row < int64_t(x.element_count()) / inputs; ++row) {
    const float* source = x.typed_data() + row * inputs;
    float* result = y->typed_data() + row * outputs;
    const float* own = base.typed_data() + Offset(base.dimensions(), shape, shape.size() - 1, row);
    if (!AllZero(source, inputs) || (biased && adds && !AllZero(own, outputs))) {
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
  const std::unique_ptr<Block[]> bytes(new Block[ranges.size()]);  // Any gaps meet weights of zero.
  InParallel(pool, rows, kRowsInCache, [&](int64_t first, int64_t last) {
    for (int64_t i = first * blocks; i < last * blocks; ++i) {
      const int64_t row = i / blocks, start = i % blocks * kBlock, size = std::min<int64_t>(kBlock, inputs - start);
      const int64_t place = InputPlace(row, i % blocks, blocks);
      ranges[place] = Quantise(sources[row] + start, size, bytes[place].levels);
    }
  });

  const Product product{quads,
                        blocks,
                        outputs,
                        weights.typed_data(),
                        steps.typed_data(),
                        sums.typed_data(),
                        bytes[0].levels,
                        ranges.data(),
                        adds ? bases.data() : nullptr,
                        biased ? bias.typed_data() : nullptr,
                        results.data()};
  const int64_t bands = Blocks(rows, kRowsInCache), band = Blocks(Blocks(rows, bands), kTileRows) * kTileRows;
  const int64_t across = Blocks(outputs, kTileColumns);
  InParallel(pool, bands * across, 128 / kTileColumns, [&](int64_t first, int64_t last) {
    Tiles tiles(product);
    for (int64_t i = first; i < last; ++i) {
      const int64_t row = i / across * band;
      if (row < rows) tiles.Columns(row, std::min(rows, row + band), i % across * kTileColumns);
    }
  });
  return ffi::Error::Success();
}
