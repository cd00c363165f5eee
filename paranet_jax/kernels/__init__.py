"""The int8 path's CPU kernels, in C++ behind XLA's foreign function interface."""
