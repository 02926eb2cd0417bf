#include "canarylib/common.h"

#include <array>
#include <numeric>

namespace canary {

double SumOfSquares(double first) {
  std::array<double, 64> values;
  std::iota(values.begin(), values.end(), first);
  return std::inner_product(values.begin(), values.end(), values.begin(), 0.0);
}

}  // namespace canary
