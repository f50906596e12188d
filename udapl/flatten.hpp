#pragma once

/// Marks a stretch of a small message's path, where calls between the steps cost as much as the
/// steps. Only a release build inlines them all: with sanitizers, that takes the compiler minutes.
#ifdef NDEBUG
#define DAPPLE_FLATTEN [[gnu::flatten]]
#else
#define DAPPLE_FLATTEN
#endif
