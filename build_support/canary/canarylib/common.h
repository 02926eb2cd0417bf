// The part of canarylib that knows nothing of Python, as XLA is of jaxlib.
#pragma once

#if !defined(_WIN32)
#define CANARY_API __attribute__((visibility("default")))
#elif defined(CANARY_BUILDING_COMMON)
#define CANARY_API __declspec(dllexport)
#else
#define CANARY_API __declspec(dllimport)
#endif

namespace canary {

// The sum of the squares of the 64 whole numbers from `first` on.
CANARY_API double SumOfSquares(double first);

}  // namespace canary
