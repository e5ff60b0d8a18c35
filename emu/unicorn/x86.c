/* What the linker's --wrap puts in front of Unicorn's x86 translator and helpers. */
#include <string.h>

#include "_cgo_export.h"
#include "hooks.h"

/* Unicorn aborts the process while it translates some invalid encodings, before any hook could
 * object. So each block is screened first, and the translator is shown a harmless invalid
 * opcode in place of an instruction that it must not run. */
enum { INVALID_OPCODE = 0x06 };

static __thread struct {
  bool screened;
  uint64_t barrier;
} translation;

void __real_gen_intermediate_code_x86_64(void *, void *, int);
void __wrap_gen_intermediate_code_x86_64(void *cpu, void *block, int max_instructions) {
  translation.screened = false;
  __real_gen_intermediate_code_x86_64(cpu, block, max_instructions);
}

uint32_t __real_cpu_ldub_code_x86_64(void *, uint64_t);
uint32_t __wrap_cpu_ldub_code_x86_64(void *env, uint64_t addr) {
  uint32_t byte = __real_cpu_ldub_code_x86_64(env, addr);
  if (!running) return byte;
  if (!translation.screened) {
    translation.barrier = goScreen(running->handle, addr);
    translation.screened = true;
  }
  return addr == translation.barrier ? INVALID_OPCODE : byte;
}

/* rdrand and rdseed draw on the run's seed. */
int __wrap_qemu_guest_getrandom(void *into, size_t size) {
  engine *e = running;
  if (!e || size > sizeof e->entropy) return -1;
  if (e->entropy_left < size) {
    goEntropy(e->handle, e->entropy, sizeof e->entropy);
    e->entropy_left = sizeof e->entropy;
  }
  memcpy(into, e->entropy + sizeof e->entropy - e->entropy_left, size);
  e->entropy_left -= size;
  return 0;
}
