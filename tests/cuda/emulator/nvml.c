/* NVML for the emulated machine. A handle is a GPU's number plus one, and its bus is its number. */
#include <stdint.h>
#include <stdio.h>

#include "wiring.h"

enum { SUCCESS = 0, INVALID_ARGUMENT = 2, NOT_FOUND = 6, BUS_ID_OFFSET = 36 };

static int number_of(void* gpu) { return (int)(intptr_t)gpu - 1; }

/* -1 if the GPU has no such link. */
static int far_end(void* gpu, unsigned link) {
  for (int peer = 0; peer < kGpus; link -= kNvlinks[number_of(gpu)][peer++])
    if (link < (unsigned)kNvlinks[number_of(gpu)][peer]) return peer;
  return -1;
}

int nvmlInit_v2(void) { return SUCCESS; }
int nvmlShutdown(void) { return SUCCESS; }

int nvmlDeviceGetHandleByPciBusId_v2(const char* id, void** gpu) {
  unsigned bus = 0;
  if (sscanf(id, "%*x:%x", &bus) != 1 || bus >= kGpus) return NOT_FOUND;
  *gpu = (void*)(intptr_t)(bus + 1);
  return SUCCESS;
}

int nvmlDeviceGetNvLinkState(void* gpu, unsigned link, int* active) {
  *active = 1;
  return far_end(gpu, link) < 0 ? INVALID_ARGUMENT : SUCCESS;
}

int nvmlDeviceGetNvLinkRemotePciInfo_v2(void* gpu, unsigned link, char* info) {
  sprintf(info + BUS_ID_OFFSET, "00000000:%02X:00.0", far_end(gpu, link));
  return SUCCESS;
}

int nvmlDeviceGetTopologyCommonAncestor(void* first, void* second, int* level) {
  const int a = number_of(first), b = number_of(second);
  *level = a / 2 == b / 2 ? 10 : a / 4 == b / 4 ? 30 : 50;
  return SUCCESS;
}
