// DeBERTa's attention, in which content and relative position also attend to each other. Padding costs nothing.
#pragma once

#include <vector>

#include "attention.h"

// One head. Keys and positions are kept transposed, so that a register holds one feature of neighbouring keys.
struct DisentangledHead {
  static constexpr int kQueries = 4;                // They share each load of a value.
  static constexpr int kRun = kLanes == 8 ? 2 : 4;  // How many registers a tile of sums has along each side.
  int64_t head_dim, width, length, span = Blocks(2 * length + 2 * kLanes, kLanes) * kLanes;
  std::vector<float> by_distance = std::vector<float>(2 * head_dim * span), keys, scores;

  // `table` is [2, head, head_dim, row]. A distance's place is key - query + length - 1 + kLanes.
  void ReadPositions(const float* table, int64_t table_rows, const int32_t* rows, int64_t head) {
    for (int64_t line = 0; line < 2 * head_dim; ++line) {
      const float* own = table + (line % 2 * width + head * head_dim + line / 2) * table_rows;
      for (int64_t i = 0; i < 2 * length - 1; ++i) by_distance[line * span + kLanes + i] = own[rows[i]];
    }
  }

  // `qkv` and `result` start at this head's first feature. The text has `size` tokens, and `wanted` are queries.
  void Attend(const float* qkv, int64_t size, int64_t wanted, float* result) {
    const int64_t room = Blocks(size, kLanes) * kLanes;
    keys.assign(head_dim * room, 0), scores.resize(room * room);
    for (int64_t key = 0; key < size; ++key) {
      for (int64_t i = 0; i < head_dim; ++i) keys[i * room + key] = qkv[(3 * key + 1) * width + i];
    }
    for (int64_t first = 0; first < wanted; first += kRun * kLanes) {
      for (int64_t key = 0; key < room; key += kRun * kLanes) {
        for (int64_t query = first; query < std::min(wanted, first + kLanes); ++query) {
          ScoreSome<kRun, kRun>(Blocks(wanted - query, kLanes), (room - key) / kLanes, qkv, query, key, room);
        }
      }
    }
    for (float* row = scores.data(); row < scores.data() + wanted * room; row += room) {
      std::fill(row + size, row + room, -1e30f);
      Softmax(row, room);
    }
    for (int64_t first = 0; first < wanted; first += kQueries) {
      const int64_t count = std::min<int64_t>(kQueries, wanted - first);
      Average(qkv + 2 * width, &scores[first * room], size, room, count, result + first * width);
    }
  }

  template <int kDown, int kAcross>
  void ScoreSome(int64_t down, int64_t across, const float* qkv, int64_t query, int64_t key, int64_t room) {
    if constexpr (kDown > 1) {
      if (down < kDown) return ScoreSome<kDown - 1, kAcross>(down, across, qkv, query, key, room);
    }
    if constexpr (kAcross > 1) {
      if (across < kAcross) return ScoreSome<kDown, kAcross - 1>(down, across, qkv, query, key, room);
    }
    Score<kDown, kAcross>(qkv, query, key, room);
  }

  // The queries are a register's length apart, so a diagonal of the tile has the same distances, and loads them once.
  template <int kDown, int kAcross>
  [[gnu::noinline]] void Score(const float* qkv, int64_t query, int64_t key, int64_t room) {
    Floats sums[kDown][kAcross] = {};
    const float *positions = &by_distance[key - query + length - 1 + kLanes], *content = &keys[key];
    const float* queries = qkv + 3 * width * query;
    for (int64_t i = 0; i < head_dim; ++i, positions += 2 * span, content += room) {
#pragma GCC unroll 8
      for (int diagonal = 1 - kDown; diagonal < kAcross; ++diagonal) {
        const Floats as_query = Load(positions + diagonal * kLanes);
        const Floats as_key = Load(positions + span + diagonal * kLanes);
#pragma GCC unroll 4
        for (int q = 0; q < kDown; ++q) {
          if (q + diagonal < 0 || q + diagonal >= kAcross) continue;
          const Floats own = Load(content + (q + diagonal) * kLanes);
          Floats& sum = sums[q][q + diagonal];
          sum = MultiplyAdd(own, as_query, MultiplyAdd(Splat(queries[3 * width * kLanes * q + i]), own + as_key, sum));
        }
      }
    }
#pragma GCC unroll 16
    for (int i = 0; i < kDown * kAcross; ++i) {
      const int q = i / kAcross, k = i % kAcross;
      Store(&scores[(query + q * kLanes) * room + key + k * kLanes], sums[q][k]);
    }
  }

  void Average(const float* values, const float* weights, int64_t size, int64_t room, int64_t count,
               float* result) const {
    int64_t first = 0;
    for (; first + kRun * kLanes <= head_dim; first += kRun * kLanes) {
      AverageRun<kRun>(values + first, weights, size, room, count, result + first, kLanes);
    }
    for (; first < head_dim; first += kLanes) {
      const int lanes = std::min<int64_t>(kLanes, head_dim - first);
      AverageRun<1>(values + first, weights, size, room, count, result + first, lanes);
    }
  }

  template <int kVectors>
  [[gnu::always_inline]] void AverageRun(const float* values, const float* weights, int64_t size, int64_t room,
                                         int64_t count, float* result, int lanes) const {
    Floats sums[kQueries][kVectors] = {};
    for (int64_t key = 0; key < size; ++key, values += 3 * width) {
#pragma GCC unroll 16
      for (int i = 0; i < kQueries * kVectors; ++i) {
        const int q = i / kVectors, v = i % kVectors;
        sums[q][v] = MultiplyAdd(Splat(weights[q * room + key]), Load(values + v * kLanes, lanes), sums[q][v]);
      }
    }
#pragma GCC unroll 16
    for (int i = 0; i < kQueries * kVectors; ++i) {
      const int q = i / kVectors, v = i % kVectors;
      if (q < count) Store(result + q * width + v * kLanes, sums[q][v], lanes);
    }
  }
};

// qkv: [pair, token, 3, head, head_dim]    sizes: [pair]    y: [pair, query, head, head_dim], zero for padding
// positions: [2, head, head_dim, row], the queries and the keys of the table's rows
// rows: [2 * token - 1], the row for each value of key - query, from the lowest
inline ffi::Error Disentangled(ffi::ThreadPool pool, ffi::Buffer<ffi::F32> qkv, ffi::Buffer<ffi::S32> sizes,
                               ffi::Buffer<ffi::F32> positions, ffi::Buffer<ffi::S32> rows,
                               ffi::ResultBuffer<ffi::F32> y) {
  const auto shape = y->dimensions();
  if (shape.size() != 4) return ffi::Error::InvalidArgument("This attention takes one axis of pairs");
  const int64_t pairs = shape[0], wanted = shape[1], heads = shape[2], head_dim = shape[3], width = heads * head_dim;
  const int64_t length = qkv.dimensions()[1];
  std::fill_n(y->typed_data(), y->element_count(), 0.f);
  InParallel(pool, heads, 2, [&](int64_t first, int64_t last) {
    DisentangledHead own{head_dim, width, length};
    for (int64_t head = first; head < last; ++head) {
      own.ReadPositions(positions.typed_data(), positions.dimensions().back(), rows.typed_data(), head);
      for (int64_t pair = 0; pair < pairs; ++pair) {
        const int64_t size = sizes.typed_data()[pair];
        own.Attend(qkv.typed_data() + pair * length * 3 * width + head * head_dim, size, std::min(size, wanted),
                   y->typed_data() + pair * wanted * width + head * head_dim);
      }
    }
  });
  return ffi::Error::Success();
}
