// Attention that reads only the keys that a query may see, so a cache's spare room costs nothing.
#pragma once

#include <array>
#include <vector>

#include "lanes.h"
#include "parallel.h"

// In place, over whole lanes.
inline void Softmax(float* scores, int64_t size) {
  Floats highs = Load(scores), totals = {};
  for (int64_t i = 0; i < size; i += kLanes) highs = Max(highs, Load(scores + i));
  const float high = Max(highs);
  for (int64_t i = 0; i < size; i += kLanes) {
    const Floats odds = Exp(Load(scores + i) - high);
    Store(scores + i, odds), totals += odds;
  }
  const float share = 1 / Sum(totals);
  for (int64_t i = 0; i < size; i += kLanes) Store(scores + i, Load(scores + i) * share);
}

// Lane i of each result is the sum of the lanes of its namesake in the array `parts(first + i)`.
template <int kCount = kLanes, typename Parts>
[[gnu::always_inline]] inline auto SumEach(Parts parts, int first = 0) {
  if constexpr (kCount == 1) {
    return parts(first);
  } else {
    auto sums = SumEach<kCount / 2>(parts, first);
    const auto later = SumEach<kCount / 2>(parts, first + kCount / 2);
#pragma GCC unroll 4
    for (size_t i = 0; i < sums.size(); ++i) sums[i] = PairSums(sums[i], later[i]);
    return sums;
  }
}

constexpr int kTogether = kLanes / 4;  // Queries that share each load. Their sums fill half of the registers.

struct Query {
  const float *values, *bias;
  float* result;
};

// Queries that see the same keys. Each gets the same bits however they are grouped.
struct Group {
  int64_t heads, any_head_dim, keys;
  const Half* memory;
  const bool* mask;
  bool cached;  // Whether the memory is in the CPU's cache already.
  std::vector<Query> queries;
  std::vector<int64_t> seen;
  std::vector<float> scores;

  void Finish() {
    if (queries.empty()) return;
    seen.resize(keys + 2 * kLanes);
    int64_t size = 0;
    for (int64_t first = 0; first < keys; first += 8) {  // A wide beam sees few of the keys.
      const bool* flags = mask + first;
      uint64_t bits = first + 8 <= keys ? Read<uint64_t>(flags, 8) : Read<uint64_t>(flags, keys - first);
      for (bits &= 0x0101010101010101; bits; bits &= bits - 1) seen[size++] = first + __builtin_ctzll(bits) / 8;
    }
    std::fill_n(&seen[size], 2 * kLanes, size ? seen[size - 1] : 0);
    for (size_t done = 0; done < queries.size(); cached = true) {
      const Query* next = &queries[done];
      const bool together = any_head_dim == 64 && queries.size() - done >= kTogether;
      if (together) {
        Attend<64, kTogether>(next, size);
      } else if (any_head_dim == 64) {
        Attend<64, 1>(next, size);
      } else {
        Attend<0, 1>(next, size);
      }
      done += together ? kTogether : 1;
    }
    queries.clear();
  }

  // kHeadDim is the head dimension if that is known here, which unrolls the inner loops, and 0 if not.
  template <int kHeadDim, int kCount>
  void Attend(const Query* own, int64_t size) {
    const int64_t room = Blocks(std::max<int64_t>(size, 1), kLanes) * kLanes;
    scores.resize(heads * kCount * room);
    cached ? Score<kHeadDim, kCount, false>(own, room) : Score<kHeadDim, kCount, true>(own, room);
    for (int64_t i = 0; i < heads * kCount; ++i) {
      float* weights = &scores[i * room];
      const float* bias = own[i % kCount].bias;
      for (int64_t k = 0; bias && k < size; ++k) weights[k] += bias[i / kCount * keys + seen[k]];
      std::fill(weights + size, weights + room, -1e30f);
      Softmax(weights, room);
    }
    Average<kHeadDim, kCount>(own, size, room);
  }

  // Fills `scores` as [head, query, room].
  template <int kHeadDim, int kCount, bool kFetch>
  void Score(const Query* own, int64_t room) {
    const int64_t head_dim = kHeadDim ? kHeadDim : any_head_dim, width = heads * head_dim;
    for (int64_t first = 0; first < room; first += kLanes) {
      for (int64_t head = 0; head < heads; ++head) {
        const Half* base = memory + head * head_dim;
        const auto sums = SumEach([&](int k) __attribute__((always_inline)) {
          const Half* key = base + 2 * width * seen[first + k];
          for (int64_t i = 0; kFetch && i < head_dim; i += 32) {
            __builtin_prefetch(key + width + i, 0, 2);
            __builtin_prefetch(base + 2 * width * seen[first + kLanes + k] + i, 0, 2);
          }
          std::array<Floats, kCount> dots = {};
          ForLanes(head_dim, [&](int64_t i, int count) __attribute__((always_inline)) {
            for (int q = 0; q < kCount; ++q) {
              dots[q] = MultiplyAdd(Load(own[q].values + head * head_dim + i, count), Load(key + i, count), dots[q]);
            }
          });
          return dots;
        });
        for (int q = 0; q < kCount; ++q) Store(&scores[(head * kCount + q) * room + first], sums[q]);
      }
    }
  }

  template <int kHeadDim, int kCount>
  void Average(const Query* own, int64_t size, int64_t room) const {
    const int64_t head_dim = kHeadDim ? kHeadDim : any_head_dim, width = heads * head_dim;
    constexpr int kRun = kHeadDim ? 4 * kLanes : kLanes;  // Outputs that are summed in registers.
    for (int64_t head = 0; head < heads; ++head) {
      const float* weights = &scores[head * kCount * room];
      for (int64_t first = head * head_dim; first < (head + 1) * head_dim; first += kRun) {
        const int64_t run = kHeadDim ? kRun : std::min<int64_t>(kRun, (head + 1) * head_dim - first);
        Floats sums[kCount][kRun / kLanes] = {};
        for (int64_t k = 0; k < size; ++k) {
          const Half* value = memory + (2 * seen[k] + 1) * width + first;
          ForLanes(run, [&](int64_t i, int count) __attribute__((always_inline)) {
            for (int q = 0; q < kCount; ++q) {
              sums[q][i / kLanes] =
                  MultiplyAdd(Splat(weights[q * room + k]), Load(value + i, count), sums[q][i / kLanes]);
            }
          });
        }
        for (int q = 0; q < kCount; ++q) {
          ForLanes(run, [&](int64_t i, int count) { Store(own[q].result + first + i, sums[q][i / kLanes], count); });
        }
      }
    }
  }
};

// queries, y: [*batch, query, head, head_dim]    visible: [*batch, query, key]
// memory: [*batch, key, 2, head, head_dim]       bias: [*batch, query, head, key], or with no keys for none
// A query of zeros is padding, and gives zeros.
inline ffi::Error Attend(ffi::ThreadPool pool, ffi::Buffer<ffi::F32> queries, ffi::Buffer<ffi::F16> memory,
                         ffi::Buffer<ffi::PRED> visible, ffi::Buffer<ffi::F32> bias, ffi::ResultBuffer<ffi::F32> y) {
  const auto shape = y->dimensions();
  const int axes = shape.size() - 2;
  const int64_t heads = shape[axes], head_dim = shape[axes + 1], width = heads * head_dim;
  const int64_t keys = visible.dimensions().back();
  InParallel(pool, y->element_count() / width, 16, [&](int64_t first, int64_t last) {
    Group group{heads, head_dim, keys};
    for (int64_t row = first; row < last; ++row) {
      const auto start = [&](const auto& operand) {
        return operand.typed_data() + Offset(operand.dimensions(), shape, axes, row);
      };
      const Query query{start(queries), bias.element_count() ? start(bias) : nullptr, y->typed_data() + row * width};
      if (AllZero(query.values, width)) {
        std::fill_n(query.result, width, 0.f);
        continue;
      }
      const Half* own = memory.typed_data() + Offset(memory.dimensions(), shape, axes - 1, row / shape[axes - 1]);
      const bool* mask = start(visible);
      if (own != group.memory || mask != group.mask) {
        group.Finish();
        group.cached = own == group.memory, group.memory = own, group.mask = mask;
      }
      group.queries.push_back(query);
    }
    group.Finish();
  });
  return ffi::Error::Success();
}
