// What the shared library exports.
#include <cmath>

#include "attention.h"
#include "linear.h"
#include "softmax.h"

// XLA orders a sum by the array's shape. The next rounding to bytes could magnify that enough to change a word.
static ffi::Error Normalise(ffi::Buffer<ffi::F32> x, ffi::Buffer<ffi::F32> epsilon, ffi::ResultBuffer<ffi::F32> y) {
  const int64_t width = x.dimensions().back();
  for (size_t start = 0; start < x.element_count(); start += width) {
    const float* row = x.typed_data() + start;
    Floats sums = {};
    ForLanes(width, [&](int64_t i, int count) { sums += Load(row + i, count) * Load(row + i, count); });
    const float scale = 1 / std::sqrt(Sum(sums) / width + *epsilon.typed_data());
    for (int64_t i = 0; i < width; ++i) y->typed_data()[start + i] = row[i] * scale;
  }
  return ffi::Error::Success();
}

using F32 = ffi::Buffer<ffi::F32>;

XLA_FFI_DEFINE_HANDLER_SYMBOL(paranet_normalise, Normalise, ffi::Ffi::Bind().Arg<F32>().Arg<F32>().Ret<F32>());

XLA_FFI_DEFINE_HANDLER_SYMBOL(
    paranet_linear, Linear,
    ffi::Ffi::Bind().Ctx<ffi::ThreadPool>().Arg<F32>().Arg<ffi::Buffer<ffi::S8>>().Arg<F32>().Arg<F32>().Ret<F32>());

XLA_FFI_DEFINE_HANDLER_SYMBOL(paranet_attend, Attend,
                              ffi::Ffi::Bind()
                                  .Ctx<ffi::ThreadPool>()
                                  .Arg<F32>()
                                  .Arg<ffi::Buffer<ffi::F16>>()
                                  .Arg<ffi::Buffer<ffi::PRED>>()
                                  .Arg<F32>()
                                  .Ret<F32>());

XLA_FFI_DEFINE_HANDLER_SYMBOL(paranet_log_sum_exp, LogSumExp,
                              ffi::Ffi::Bind().Ctx<ffi::ThreadPool>().Arg<F32>().Ret<F32>());

XLA_FFI_DEFINE_HANDLER_SYMBOL(paranet_mix_softmaxes, MixSoftmaxes,
                              ffi::Ffi::Bind().Ctx<ffi::ThreadPool>().Arg<F32>().Arg<F32>().Ret<F32>());

extern "C" void paranet_add_streams(int count) { running_streams += count; }
