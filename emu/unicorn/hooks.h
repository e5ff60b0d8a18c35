/* State shared between the hooks, which run on every block and access, and Go. */
#pragma once
#include <stdint.h>
#include <unicorn/unicorn.h>

#if UC_API_MAJOR * 10000 + UC_API_MINOR * 100 + UC_API_PATCH < 20102
#error "keyhole needs Unicorn 2.1.2 or later: run make"
#endif

enum { EVENT_BLOCK, EVENT_LOAD, EVENT_STORE, EVENT_NOTE };
enum { STOP_NONE, STOP_BUDGET, STOP_BLOCK, STOP_ADDRESS, STOP_INTERRUPT, STOP_OVERFLOW };
enum { PAGE_MASK = 4095, TLB_ENTRIES = 1 << 13, BLOCK_ENTRIES = 1 << 16 };

typedef struct {
  uint64_t addr, value;
  uint32_t pc;
  uint8_t kind, size;
} event;

typedef struct {
  uint64_t page_and_perms, paddr;
} tlb_entry;

typedef struct {
  uint64_t addr;
  uint32_t id;
  uint16_t size, count;
} block_entry;

typedef struct {
  uc_engine *uc;
  uintptr_t handle;
  uint8_t *memory;
  uint64_t *frame_pages; /* the virtual page of each frame */
  int pc_register;

  event *next, *flush_at, *end; /* all null when nothing is recorded */
  event *block_event;
  block_entry block; /* the block under way */

  uint64_t executed, limit;
  int64_t steps; /* instructions left in exact mode */
  uint64_t pass; /* a stop address to run through once */
  int stop;
  uint64_t stop_detail;

  uint8_t entropy[512]; /* for rdrand */
  size_t entropy_left;

  tlb_entry tlb[TLB_ENTRIES];
  block_entry blocks[BLOCK_ENTRIES];
} engine;

/* Mask buffers lie a multiple of a large power of two from their data: mix the high bits in. */
static inline tlb_entry *tlb_slot(engine *e, uint64_t addr) {
  return &e->tlb[(addr >> 12 ^ addr >> 23) & (TLB_ENTRIES - 1)];
}

static inline int tlb_allows(const tlb_entry *t, uint64_t addr, unsigned perm) {
  return (t->page_and_perms ^ addr) <= PAGE_MASK && (t->page_and_perms & perm);
}

/* The engine whose accesses this thread records, or null. */
extern __thread engine *recording;
/* The engine that this thread runs, or null. */
extern __thread engine *running;

uc_err engine_open(engine *e, uc_arch arch, uc_mode mode, int model, uint64_t memory_size);
uc_err engine_run(engine *e, uint64_t pc, int record_accesses);
uc_err engine_stop_at(engine *e, uint64_t addr, uc_hook *hook);
uc_err engine_hook_steps(engine *e);
uc_err engine_hook_accesses(engine *e);
uc_err engine_flush_code(engine *e);
uc_err engine_flush_instr(engine *e, uint64_t addr);
uc_err engine_flush_tlb(engine *e);
