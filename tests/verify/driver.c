/* Stands in for NVIDIA's driver, since the tests have no GPU. Variables say how it behaves. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int setting(const char *name, int otherwise) {
  const char *value = getenv(name);
  return value ? atoi(value) : otherwise;
}

int cuInit(int flags) {
  const char *visible = getenv("CUDA_VISIBLE_DEVICES");
  if (setting("DRIVER_CRASHES", 0)) raise(SIGSEGV);
  if (setting("DRIVER_HANGS", 0)) pause();
  return visible && strcmp(visible, "0") ? 100 : setting("DRIVER_ERROR", 0);
}
int cuDriverGetVersion(int *version) { *version = setting("DRIVER_CUDA", 12080); return 0; }
int cuDeviceGetCount(int *count) { *count = getenv("DRIVER_SECOND_GPU") ? 2 : 1; return 0; }
int cuDeviceGetName(char *name, int size, int gpu) { strncpy(name, "Stand-in", size); return 0; }
int cuDeviceGetAttribute(int *value, int which, int gpu) {
  int capability = setting(gpu ? "DRIVER_SECOND_GPU" : "DRIVER_GPU", 86);
  *value = which == 75 ? capability / 10 : capability % 10;
  return 0;
}
