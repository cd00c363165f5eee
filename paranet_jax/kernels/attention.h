// Attention that reads only the keys that a query may see, so a cache's spare room costs nothing.
#pragma once

#include <vector>

#include "lanes.h"
#include "parallel.h"

// Where one query's data start in an operand. Its first `axes` axes broadcast against the queries'.
inline int64_t Offset(ffi::Span<const int64_t> own, ffi::Span<const int64_t> queries, int axes, int64_t index) {
  int64_t offset = 0, stride = 1;
  for (int axis = own.size() - 1; axis >= 0; stride *= own[axis--]) {
    if (axis >= axes) continue;
    offset += index % queries[axis] % own[axis] * stride;
    index /= queries[axis];
  }
  return offset;
}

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

// Lane i of the result is the sum of the lanes of `part(first + i)`.
template <int kCount = kLanes, typename Part>
[[gnu::always_inline]] inline Floats SumEach(Part part, int first = 0) {
  if constexpr (kCount == 1)
    return part(first);
  else
    return PairSums(SumEach<kCount / 2>(part, first), SumEach<kCount / 2>(part, first + kCount / 2));
}

// One query over the keys that it sees.
struct Query {
  int64_t heads, any_depth, keys;
  const float* query;
  const Half* memory;
  const float* bias;
  std::vector<int64_t> seen;
  std::vector<float> scores;

  // kDepth is a head's depth if that is known here, which unrolls the inner loops, and 0 if not.
  // With kFetch, the memory is not in the CPU's cache yet.
  template <int kDepth, bool kFetch>
  void Attend(float* result) {
    const int64_t depth = kDepth ? kDepth : any_depth, width = heads * depth;
    const int64_t size = seen.size(), room = Blocks(size, kLanes) * kLanes;
    seen.resize(room + kLanes, seen.back());
    scores.resize(heads * room);
    for (int64_t first = 0; first < size; first += kLanes) {
      for (int64_t head = 0; head < heads; ++head) {
        const Half* own = memory + head * depth;
        Store(&scores[head * room + first], SumEach([&](int k) __attribute__((always_inline)) {
          const Half* key = own + 2 * width * seen[first + k];
          for (int64_t i = 0; kFetch && i < depth; i += 32) {
            __builtin_prefetch(key + width + i, 0, 2);
            __builtin_prefetch(own + 2 * width * seen[first + kLanes + k] + i, 0, 2);
          }
          Floats dot = {};
          ForLanes(depth, [&](int64_t i, int count) {
            dot = MultiplyAdd(Load(query + head * depth + i, count), Load(key + i, count), dot);
          });
          return dot;
        }));
      }
    }
    for (int64_t head = 0; head < heads; ++head) {
      float* weights = &scores[head * room];
      for (int64_t k = 0; bias && k < size; ++k) weights[k] += bias[head * keys + seen[k]];
      std::fill(weights + size, weights + room, -1e30f);
      Softmax(weights, room);
    }
    constexpr int kRun = kDepth ? kDepth : kLanes;  // Outputs that are summed in registers.
    for (int64_t head = 0; head < heads; ++head) {
      for (int64_t first = head * depth; first < (head + 1) * depth; first += kRun) {
        const int64_t run = kDepth ? kDepth : std::min<int64_t>(kRun, (head + 1) * depth - first);
        Floats sums[kRun / kLanes] = {};
        for (int64_t k = 0; k < size; ++k) {
          const Half* value = memory + (2 * seen[k] + 1) * width + first;
          ForLanes(run, [&](int64_t i, int count) {
            sums[i / kLanes] = MultiplyAdd(Splat(scores[head * room + k]), Load(value + i, count), sums[i / kLanes]);
          });
        }
        ForLanes(run, [&](int64_t i, int count) { Store(result + first + i, sums[i / kLanes], count); });
      }
    }
  }
};

// queries, y: [*batch, query, head, depth]    visible: [*batch, query, key]
// memory: [*batch, key, 2, head, depth]       bias: [*batch, query, head, key], or with no keys for none
// A query of zeros is padding, and gives zeros.
inline ffi::Error Attend(ffi::ThreadPool pool, ffi::Buffer<ffi::F32> queries, ffi::Buffer<ffi::F16> memory,
                         ffi::Buffer<ffi::PRED> visible, ffi::Buffer<ffi::F32> bias, ffi::ResultBuffer<ffi::F32> y) {
  const auto shape = y->dimensions();
  const int axes = shape.size() - 2;
  const int64_t heads = shape[axes], depth = shape[axes + 1], width = heads * depth, keys = visible.dimensions().back();
  InParallel(pool, y->element_count() / width, 16, [&](int64_t first, int64_t last) {
    Query one{heads, depth, keys};
    for (int64_t row = first; row < last; ++row) {
      float* result = y->typed_data() + row * width;
      one.query = queries.typed_data() + Offset(queries.dimensions(), shape, axes, row);
      one.seen.clear();
      if (!AllZero(one.query, width)) {
        const bool* mask = visible.typed_data() + Offset(visible.dimensions(), shape, axes, row);
        one.seen.resize(keys);
        int64_t size = 0;
        for (int64_t key = 0; key < keys; size += mask[key++]) one.seen[size] = key;
        one.seen.resize(size);
      }
      if (one.seen.empty()) {
        std::fill_n(result, width, 0.f);
        continue;
      }
      const Half* before = one.memory;
      one.memory = memory.typed_data() + Offset(memory.dimensions(), shape, axes - 1, row / shape[axes - 1]);
      if (bias.element_count()) one.bias = bias.typed_data() + Offset(bias.dimensions(), shape, axes, row);
      if (depth != 64)
        one.Attend<0, false>(result);
      else if (one.memory == before)
        one.Attend<64, false>(result);
      else
        one.Attend<64, true>(result);
    }
  });
  return ffi::Error::Success();
}
