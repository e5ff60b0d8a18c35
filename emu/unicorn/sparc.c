/* What the linker's --wrap puts in front of Unicorn's SPARC translator and helpers. */
#include "sparc.h"

#include <string.h>

#include "_cgo_export.h"

enum { NOP = 0x01000000, PSR_FPU = 1 << 12, PSR_TRAPS = 1 << 5, LOCALS = 8, SAVE_AREA = 64 };

void cpu_set_cwp_sparc(sparc_state *, int);
uint32_t helper_ldfsr_sparc(sparc_state *, uint32_t, uint32_t);
bool cpu_restore_state_sparc(void *cpu, uintptr_t from, bool will_exit);
uint64_t cpu_ldq_data_ra_sparc(sparc_state *, uint32_t, uintptr_t);
void cpu_stq_data_ra_sparc(sparc_state *, uint32_t, uint64_t, uintptr_t);
_Noreturn void cpu_raise_exception_ra_sparc(sparc_state *, int, uintptr_t);

/* Start-up */

static __thread void *new_cpu;

void *__real_cpu_sparc_init_sparc(void *);
void *__wrap_cpu_sparc_init_sparc(void *uc) { return new_cpu = __real_cpu_sparc_init_sparc(uc); }

/* The state is somewhere in the CPU's structure: look for a marker in %g1. */
static sparc_state *find_state(engine *e) {
  enum { MARKER = 0x6b657968, FARTHEST = 1 << 17 };
  uc_reg_write(e->uc, UC_SPARC_REG_G1, &(uint64_t){MARKER});
  for (char *p = e->sparc.cpu; p && p < (char *)e->sparc.cpu + FARTHEST; p += _Alignof(sparc_state))
    if (((sparc_state *)p)->globals[1] == MARKER) return (sparc_state *)p;
  return NULL;
}

bool sparc_attach(engine *e) {
  e->sparc.cpu = new_cpu;
  sparc_state *s = e->sparc.state = find_state(e);
  if (!s) return false;
  e->sparc.window = &s->window;
  uc_reg_write(e->uc, UC_SPARC_REG_PC, &(uint64_t){8});
  cpu_put_psr_sparc(s, WINDOWS - 1);
  bool known = s->pc == 8 && s->npc == 12 && s->cwp == WINDOWS - 1 && s->window == s->ring + RING - WINDOW_STRIDE;
  /* This also gives the lazy condition codes a value; reading them without one crashes. */
  cpu_put_psr_sparc(s, PSR_FPU | PSR_TRAPS);
  s->globals[1] = 0;
  s->wim = 1 << 1;
  return known;
}

/* uc_emu_start has just overwritten nPC, and a restored context does not bring its rounding mode. */
void __real_vm_start_sparc(void *);
void __wrap_vm_start_sparc(void *uc) {
  sparc_state *s = running->sparc.state;
  s->npc = running->sparc.npc;
  helper_ldfsr_sparc(s, s->fsr, s->fsr);
  __real_vm_start_sparc(uc);
}

/* Translation. Unicorn keeps nPC only when it stops between blocks, so a block ends wherever a run may. */

void __real_gen_intermediate_code_sparc(void *, void *, int);
void __wrap_gen_intermediate_code_sparc(void *cpu, void *block, int limit) {
  engine *e = running;
  int count = goSpan(e->handle, e->sparc.state->pc, limit);
  e->sparc.hide = count == 0;
  e->sparc.translations++;
  __real_gen_intermediate_code_sparc(cpu, block, count ? count : 1);
}

/* The translator never sees an instruction that it must not run. The block hook declines the nop. */
uint32_t __real_cpu_ldl_code_sparc(void *, uint32_t);
uint32_t __wrap_cpu_ldl_code_sparc(void *s, uint32_t addr) {
  uint32_t word = __real_cpu_ldl_code_sparc(s, addr);
  return running->sparc.hide ? NOP : word;
}

/* Accesses, as in direct.c */

/* Translated code does not keep the PC up to date. This finds it from the host's return address. */
static inline uint32_t guest_pc(engine *e, uintptr_t from) {
  call_site *site = &e->sparc.sites[(from >> 3) % CALL_SITES];
  if (site->from != from || site->translations != e->sparc.translations) {
    sparc_state *s = e->sparc.state;
    uint32_t pc = s->pc, npc = s->npc;
    cpu_restore_state_sparc(e->sparc.cpu, from, false);
    *site = (call_site){from, s->pc, e->sparc.translations};
    s->pc = pc, s->npc = npc;
  }
  return site->pc;
}

/* The memory hook reads the PC. */
static void tell_hook(engine *e, uintptr_t from) {
  if (e->hooked) e->sparc.state->pc = guest_pc(e, from);
}

/* Where an aligned access lies in the host, unless Unicorn must make it. It sees to stores into code. */
static inline uint8_t *direct(engine *e, uint32_t addr, unsigned size, unsigned need) {
  const tlb_entry *t = tlb_slot(e, addr);
  if (addr % size || !tlb_allows(t, addr, need) || (need == UC_PROT_WRITE && t->page_and_perms & UC_PROT_EXEC)) return NULL;
  if (e->hooked && (!recording || e->next >= e->end)) return NULL;
  return e->memory + t->paddr + (addr & PAGE_MASK);
}

static inline bool load(engine *e, uint32_t addr, unsigned size, uint64_t *value, uintptr_t from) {
  const uint8_t *host = direct(e, addr, size, UC_PROT_READ);
  if (!host) return false;
  uint64_t bytes = 0;
  memcpy(&bytes, host, size);
  *value = __builtin_bswap64(bytes) >> (64 - 8 * size);
  if (e->hooked) *e->next++ = (event){addr, 0, guest_pc(e, from), EVENT_LOAD, size};
  return true;
}

static inline bool store(engine *e, uint32_t addr, unsigned size, uint64_t value, uintptr_t from) {
  uint8_t *host = direct(e, addr, size, UC_PROT_WRITE);
  if (!host) return false;
  memcpy(host, &(uint64_t){__builtin_bswap64(value << (64 - 8 * size))}, size);
  if (e->hooked) *e->next++ = (event){addr, value, guest_pc(e, from), EVENT_STORE, size};
  return true;
}

#define LOAD(helper, type)                                                               \
  uint64_t __real_##helper(void *, uint32_t, uint32_t, uintptr_t);                       \
  uint64_t __wrap_##helper(void *s, uint32_t addr, uint32_t operation, uintptr_t from) { \
    uint64_t value;                                                                      \
    if (recording && load(recording, addr, sizeof(type), &value, from)) return value;    \
    tell_hook(running, from);                                                            \
    return __real_##helper(s, addr, operation, from);                                    \
  }

#define STORE(helper, type)                                                                      \
  void __real_##helper(void *, uint32_t, type, uint32_t, uintptr_t);                             \
  void __wrap_##helper(void *s, uint32_t addr, type value, uint32_t operation, uintptr_t from) { \
    if (recording && store(recording, addr, sizeof value, value, from)) return;                  \
    tell_hook(running, from);                                                                    \
    __real_##helper(s, addr, value, operation, from);                                            \
  }

LOAD(helper_ret_ldub_mmu_sparc, uint8_t)
LOAD(helper_be_lduw_mmu_sparc, uint16_t)
LOAD(helper_be_ldul_mmu_sparc, uint32_t)
LOAD(helper_be_ldq_mmu_sparc, uint64_t)
STORE(helper_ret_stb_mmu_sparc, uint8_t)
STORE(helper_be_stw_mmu_sparc, uint16_t)
STORE(helper_be_stl_mmu_sparc, uint32_t)
STORE(helper_be_stq_mmu_sparc, uint64_t)

/* Register windows. The work of the kernel's overflow and underflow handlers is part of save and restore. */

uint32_t *sparc_windowed(sparc_state *s, unsigned i) {
  unsigned at = (s->cwp * WINDOW_STRIDE + i) % RING;
  return &s->ring[at < 8 && s->cwp == WINDOWS - 1 ? at + RING : at];
}

/* The save area of the window `older` calls up. A fault leaves memory and registers as they were. */
static uint32_t save_area(engine *e, unsigned older, uc_mem_type type, uintptr_t from) {
  enum { UNALIGNED = 7, DATA_FAULT = 9 };
  sparc_state *s = e->sparc.state;
  uint32_t sp = *sparc_windowed(s, older * WINDOW_STRIDE + SPARC_SP), last = sp + SAVE_AREA - 8;
  if (sp % 8) cpu_raise_exception_ra_sparc(s, UNALIGNED, from);
  if (!engine_translate(e, sp, type) || !engine_translate(e, last, type)) cpu_raise_exception_ra_sparc(s, DATA_FAULT, from);
  tell_hook(e, from);
  return sp;
}

static void spill(engine *e, unsigned older, uintptr_t from) {
  sparc_state *s = e->sparc.state;
  uint32_t sp = save_area(e, older, UC_MEM_WRITE, from);
  for (unsigned i = 0; i < 16; i += 2) {
    const uint32_t *pair = sparc_windowed(s, older * WINDOW_STRIDE + LOCALS + i);
    uint64_t value = (uint64_t)pair[0] << 32 | pair[1];
    if (!store(e, sp + 4 * i, 8, value, from)) cpu_stq_data_ra_sparc(s, sp + 4 * i, value, from);
  }
}

static void fill(engine *e, unsigned older, uintptr_t from) {
  sparc_state *s = e->sparc.state;
  uint32_t sp = save_area(e, older, UC_MEM_READ, from);
  for (unsigned i = 0; i < 16; i += 2) {
    uint64_t value;
    if (!load(e, sp + 4 * i, 8, &value, from)) value = cpu_ldq_data_ra_sparc(s, sp + 4 * i, from);
    uint32_t *pair = sparc_windowed(s, older * WINDOW_STRIDE + LOCALS + i);
    pair[0] = value >> 32, pair[1] = value;
  }
}

void __wrap_helper_save_sparc(sparc_state *s) {
  unsigned next = (s->cwp - 1) % WINDOWS;
  if (s->wim >> next & 1) {
    spill(running, WINDOWS - 2, (uintptr_t)__builtin_return_address(0));
    s->wim = 1 << (next - 1) % WINDOWS;
  }
  cpu_set_cwp_sparc(s, next);
}

void __wrap_helper_restore_sparc(sparc_state *s) {
  unsigned next = (s->cwp + 1) % WINDOWS;
  if (s->wim >> next & 1) {
    fill(running, 1, (uintptr_t)__builtin_return_address(0));
    s->wim = 1 << (next + 1) % WINDOWS;
  }
  cpu_set_cwp_sparc(s, next);
}
