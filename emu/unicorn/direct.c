/* The fast producer of access events.
 *
 * Under a memory hook, translated code sends every access to one of Unicorn's helpers, which
 * spends about 40 ns finding a memory region that keyhole already knows. The linker's --wrap
 * puts the functions below in front of those helpers. They serve plain accesses from keyhole's
 * own TLB and pass the rest on, to be recorded by the hook. A test holds both paths equal. */
#include <string.h>

#include "hooks.h"

/* QEMU's x86 state begins with sixteen registers and the instruction pointer. */
static inline uint32_t x86_pc(const void *env) { return ((const uint64_t *)env)[16]; }

static inline uint8_t *host_address(engine *e, uint64_t addr, unsigned size, unsigned need, unsigned refuse) {
  if (!e || e->next >= e->end || (addr & PAGE_MASK) + size > PAGE_MASK + 1) return NULL;
  const tlb_entry *t = tlb_slot(e, addr);
  if (!tlb_allows(t, addr, need) || t->page_and_perms & refuse) return NULL;
  return e->memory + t->paddr + (addr & PAGE_MASK);
}

#define LOAD(helper, type)                                                                 \
  uint64_t __real_##helper(void *, uint64_t, uint32_t, uintptr_t);                         \
  uint64_t __wrap_##helper(void *env, uint64_t addr, uint32_t operation, uintptr_t from) { \
    engine *e = recording;                                                                 \
    uint8_t *host = host_address(e, addr, sizeof(type), UC_PROT_READ, 0);                  \
    if (!host) return __real_##helper(env, addr, operation, from);                         \
    type value;                                                                            \
    memcpy(&value, host, sizeof value);                                                    \
    *e->next++ = (event){addr, 0, x86_pc(env), EVENT_LOAD, sizeof value};                  \
    return value;                                                                          \
  }

/* Stores to executable pages go to Unicorn, which has translations to discard. */
#define STORE(helper, type)                                                                        \
  void __real_##helper(void *, uint64_t, type, uint32_t, uintptr_t);                               \
  void __wrap_##helper(void *env, uint64_t addr, type value, uint32_t operation, uintptr_t from) { \
    engine *e = recording;                                                                         \
    uint8_t *host = host_address(e, addr, sizeof value, UC_PROT_WRITE, UC_PROT_EXEC);              \
    if (!host) return __real_##helper(env, addr, value, operation, from);                          \
    memcpy(host, &value, sizeof value);                                                            \
    *e->next++ = (event){addr, value, x86_pc(env), EVENT_STORE, sizeof value};                     \
  }

LOAD(helper_ret_ldub_mmu_x86_64, uint8_t)
LOAD(helper_le_lduw_mmu_x86_64, uint16_t)
LOAD(helper_le_ldul_mmu_x86_64, uint32_t)
LOAD(helper_le_ldq_mmu_x86_64, uint64_t)
STORE(helper_ret_stb_mmu_x86_64, uint8_t)
STORE(helper_le_stw_mmu_x86_64, uint16_t)
STORE(helper_le_stl_mmu_x86_64, uint32_t)
STORE(helper_le_stq_mmu_x86_64, uint64_t)

/* Unicorn's hook would report what movbe stores without swapping its bytes. */
#define SWAPPED_STORE(size, bits)                                                                            \
  void __wrap_helper_be_st##size##_mmu_x86_64(void *env, uint64_t addr, uint##bits##_t value, uint32_t operation, \
                                              uintptr_t from) {                                              \
    __wrap_helper_le_st##size##_mmu_x86_64(env, addr, __builtin_bswap##bits(value), operation, from);        \
  }

SWAPPED_STORE(w, 16)
SWAPPED_STORE(l, 32)
SWAPPED_STORE(q, 64)
