// A step's softmax, logit biases and top-k together, so that each row of logits is read from memory once.
#pragma once

#include <vector>

#include "softmax.h"

struct Continuation {
  float total, parent, token;
};

// The best `size` of those that are offered, the earlier one in a tie.
struct Leaders {
  size_t size;
  std::vector<Continuation> heap = std::vector<Continuation>(size, {-INFINITY, 0, 0});

  static bool Better(const Continuation& a, const Continuation& b) {
    return a.total != b.total ? a.total > b.total : a.parent != b.parent ? a.parent < b.parent : a.token < b.token;
  }

  void Offer(const float* row, int64_t pieces, float offset, int64_t parent) {
    ForLanes(pieces, [&](int64_t first, int count) __attribute__((always_inline)) {
      if (!AnyAbove(Load(row + first, count) + offset, Splat(heap[0].total))) return;
      for (int64_t token = first; token < first + count; ++token) {
        if (!(row[token] + offset > heap[0].total)) continue;
        std::pop_heap(heap.begin(), heap.end(), Better);
        heap.back() = {row[token] + offset, float(parent), float(token)};
        std::push_heap(heap.begin(), heap.end(), Better);
      }
    });
  }
};

// scores: [*batch, beam, vocab]    offsets: [*batch, beam]    tokens: [*batch, rule]    biases: [*batch, beam, rule]
// settings: how many of the ids may be chosen, and whether the scores are log-probabilities already
// y: [*batch, k, 3], as `Continuation`s, the best first. A beam whose offset is minus infinity is not read.
inline ffi::Error BestTokens(ffi::ThreadPool pool, ffi::Buffer<ffi::F32> scores, ffi::Buffer<ffi::F32> offsets,
                             ffi::Buffer<ffi::S32> tokens, ffi::Buffer<ffi::F32> biases,
                             ffi::Buffer<ffi::S32> settings, ffi::ResultBuffer<ffi::F32> y) {
  const auto shape = y->dimensions();
  const int axes = shape.size() - 2;
  const int64_t k = shape[axes], vocab = scores.dimensions().back(), beams = offsets.dimensions().back();
  const int64_t rules = tokens.dimensions().back(), pieces = std::min<int64_t>(vocab, settings.typed_data()[0]);
  const bool normalised = settings.typed_data()[1];
  InParallel(pool, y->element_count() / (3 * k), 2, [&](int64_t first, int64_t last) {
    const std::unique_ptr<float[]> log_probs(new float[vocab]);
    for (int64_t i = first; i < last; ++i) {
      const auto start = [&](const auto& operand) {
        return operand.typed_data() + Offset(operand.dimensions(), shape, axes, i);
      };
      Leaders leaders{size_t(k)};
      for (int64_t beam = 0; beam < beams; ++beam) {
        const float offset = start(offsets)[beam];
        if (offset == -INFINITY) continue;
        const float *row = start(scores) + beam * vocab, *own = start(biases) + beam * rules;
        const float total = normalised ? 0 : LogTotal(row, vocab, log_probs.get());
        ForLanes(vocab, [&](int64_t at, int count) { Store(&log_probs[at], Load(row + at, count) - total, count); });
        const int32_t* biased = start(tokens);
        for (int64_t rule = 0; rule < rules; ++rule) {
          if (biased[rule] >= 0 && biased[rule] < vocab) log_probs[biased[rule]] += own[rule];
        }
        leaders.Offer(log_probs.get(), pieces, offset, beam);
      }
      std::sort_heap(leaders.heap.begin(), leaders.heap.end(), Leaders::Better);
      std::memcpy(y->typed_data() + 3 * k * i, leaders.heap.data(), k * sizeof(Continuation));
    }
  });
  return ffi::Error::Success();
}
