// A product's tiles in vector registers, with AVX2, AVX-512 VNNI or NEON's dot products.
#pragma once

#include "product.h"

struct Tiles : Product {
  explicit Tiles(const Product& product) : Product(product) {}

  // All rows of a tile's columns. The next columns' weights arrive from memory meanwhile.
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

  // On each turn it also fetches a cache line of `ahead`, and moves that on by `stride` bytes.
  template <int kRows>
  void Tile(int64_t row, int64_t column, const int8_t* ahead, int64_t stride) const {
    Floats totals[kRows][kTileVectors];
    const int8_t* own = weights + 4 * column * quads;
    for (int r = 0; r < kRows; ++r) FetchResult(row + r, column);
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
        const int64_t at = ScalePlace(column, block, v);
        totals[r][v] =
            Total(block ? totals[r][v] : Floats{}, dots[r][v], ranges[place + r], Load(steps + at), Load(sums + at));
      }
    }
    for (int r = 0; r < kRows; ++r) StoreResult(row + r, column, totals[r]);
  }
};
