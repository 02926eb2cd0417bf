// Depends on CUDA but not on Python, as JAX's PJRT library does.
// It has no anonymous namespace: nvcc would name that after this file's path.
#include <cuda_runtime.h>

#ifdef _WIN32
#define CANARY_EXPORT __declspec(dllexport)
#else
#define CANARY_EXPORT __attribute__((visibility("default")))
#endif

namespace canary {

__host__ __device__ inline float Square(float value) { return value * value; }

__global__ void SquareKernel(float* values) { values[threadIdx.x] = Square(values[threadIdx.x]); }

void SquareOnHost(float* values, int count) {
  for (int i = 0; i < count; ++i) values[i] = Square(values[i]);
}

// Returns the name of the first error, or that of cudaSuccess.
const char* SquareOnGpu(float* values, int count) {
  const size_t size = count * sizeof(float);
  float* copy = nullptr;
  cudaError_t error = cudaMalloc(&copy, size);
  if (error != cudaSuccess) return cudaGetErrorName(error);
  error = cudaMemcpy(copy, values, size, cudaMemcpyHostToDevice);
  if (error == cudaSuccess) {
    SquareKernel<<<1, count>>>(copy);
    error = cudaGetLastError();
  }
  if (error == cudaSuccess) error = cudaMemcpy(values, copy, size, cudaMemcpyDeviceToHost);
  cudaFree(copy);
  return cudaGetErrorName(error);
}

// Mirrored in __init__.py.
struct Api {
  int cuda_version;
  void (*square_on_host)(float*, int);
  const char* (*square_on_gpu)(float*, int);
};

}  // namespace canary

extern "C" CANARY_EXPORT const canary::Api* GetPjrtApi() {
  static const canary::Api api = {CUDART_VERSION, canary::SquareOnHost, canary::SquareOnGpu};
  return &api;
}
