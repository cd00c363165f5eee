// A product's tiles in Intel's matrix registers. The results have the same bits as with AVX-512 VNNI.
#pragma once

#include "product.h"

// Registers 0 to 3 hold a tile's sums, 4 and 5 its inputs, and 6 and 7 its weights. Each has 16 rows of a line.
struct alignas(64) RegisterShapes {
  uint8_t palette = 1, reserved[15] = {};
  uint16_t bytes[16] = {kLine, kLine, kLine, kLine, kLine, kLine, kLine, kLine};
  uint8_t rows[16] = {16, 16, 16, 16, 16, 16, 16, 16};
};
inline constexpr RegisterShapes kRegisterShapes;

struct Tiles : Product {
  explicit Tiles(const Product& product) : Product(product) { _tile_loadconfig(&kRegisterShapes); }
  ~Tiles() { _tile_release(); }

  // One block of one tile. The vector unit scales its sums while the matrix unit works on the next.
  struct Part {
    int64_t row, rows, column, block;
  } waiting = {};
  int64_t scaled = 0;  // Rows of the waiting part.
  Ints dots[kTileRows][kTileVectors];
  Floats totals[kTileRows][kTileVectors];

  // All rows of a tile's columns. The next columns' weights arrive from memory meanwhile.
  void Columns(int64_t row, int64_t end, int64_t column) {
    const int8_t* ahead = weights + 4 * (column + kTileColumns) * quads;
    const int64_t fetches = Blocks(kTileColumns, Blocks(end - row, kTileRows));
    for (; row < end; row += kTileRows) {
      const int64_t rows = std::min<int64_t>(kTileRows, end - row);
      const int8_t* own = weights + 4 * column * quads;
      for (int64_t block = 0; block < blocks; ++block) {
        const uint8_t* inputs = bytes + InputPlace(row, block, blocks) * kBlock;
        const int64_t size = std::min<int64_t>(kBlock, 4 * quads - block * kBlock);
        _tile_zero(0);
        _tile_zero(1);
        _tile_zero(2);
        _tile_zero(3);
        for (int64_t i = 0; i < size; i += kLine, own += kLine * kPanel) {
          AddLine(inputs + i, own, rows);
          for (int64_t n = 0; n < fetches; ++n, ahead += kLine) __builtin_prefetch(ahead, 0, 2);
          Scale(std::min(waiting.rows, scaled + kTileRows * kLine / kBlock));
        }
        Scale(waiting.rows);
        StoreDots(rows);
        waiting = {row, rows, column, block}, scaled = 0;
      }
    }
    Scale(waiting.rows);
  }

  [[gnu::always_inline]] void AddLine(const uint8_t* inputs, const int8_t* own, int64_t rows) {
    _tile_stream_loadd(4, inputs, kBlock);
    _tile_loadd(6, own, kLine);
    _tile_dpbusd(0, 4, 6);
    _tile_loadd(7, own + 4 * Lane(1, quads), kLine);
    _tile_dpbusd(1, 4, 7);
    if (rows <= 16) return;
    _tile_stream_loadd(5, inputs + 16 * kBlock, kBlock);
    _tile_dpbusd(2, 5, 6);
    _tile_dpbusd(3, 5, 7);
  }

  [[gnu::always_inline]] void StoreDots(int64_t rows) {
    _tile_stored(0, &dots[0][0], sizeof dots[0]);
    _tile_stored(1, &dots[0][1], sizeof dots[0]);
    if (rows <= 16) return;
    _tile_stored(2, &dots[16][0], sizeof dots[0]);
    _tile_stored(3, &dots[16][1], sizeof dots[0]);
  }

  // The waiting part's rows, up to `end`.
  [[gnu::always_inline]] void Scale(int64_t end) {
    if (scaled >= end) return;
    const auto [row, rows, column, block] = waiting;
    const Product product = *this;  // A copy, which no store can change.
    const Range* own = ranges + InputPlace(row, block, blocks);
    Floats own_steps[kTileVectors], own_sums[kTileVectors];
    for (int v = 0; v < kTileVectors; ++v) {
      own_steps[v] = Load(steps + ScalePlace(column, block, v)),
      own_sums[v] = Load(sums + ScalePlace(column, block, v));
    }
    for (int64_t r = scaled; r < end; ++r) {
      if (block == 0) product.FetchResult(row + r, column);
      const Range range = own[r];
      for (int v = 0; v < kTileVectors; ++v) {
        totals[r][v] = Total(block ? totals[r][v] : Floats{}, dots[r][v], range, own_steps[v], own_sums[v]);
      }
      if (block == product.blocks - 1) product.StoreResult(row + r, column, totals[r]);
    }
    scaled = end;
  }
};
