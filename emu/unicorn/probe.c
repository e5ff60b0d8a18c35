/* A code hook runs in front of every instruction. There it reports the one before: the accesses
 * that it left in the event buffer, and the registers that it wrote. */
#include "probe.h"

#include <string.h>

#include "_cgo_export.h"
#include "sparc.h"
#include "x86_state.h"

static inline void emit(probe *p, unsigned kind, unsigned label, uint64_t value, uint64_t previous) {
  p->signals[p->count] = (probe_signal){value, previous, p->open.addr << 16 | label << 8 | kind};
  if (++p->count == PROBE_SIGNALS) goProbeFlush(p->handle);
}

static inline uint64_t read_register(engine *e, probe_register r, int turn) {
  sparc_state *s = e->sparc.state;
  switch (r.file) {
    case X86_GENERAL:
      return (e->x86_pc - RIP)[r.index];
    case SPARC_GLOBAL:
      return s->globals[r.index];
    case SPARC_WINDOWED:
      return turn ? *sparc_windowed(s, r.index + RING - turn) : s->window[r.index];
    case SPARC_FLOAT:
      return s->floats[r.index];
    case SPARC_Y:
      return s->y;
  }
  uint64_t halves[8];
  uc_reg_read(e->uc, UC_X86_REG_XMM0 + r.index, halves);
  return halves[r.file == X86_VECTOR_HIGH];
}

static inline const uint8_t *host_address(engine *e, uint64_t addr) {
  const tlb_entry *t = tlb_slot(e, addr);
  static const uint8_t faulted[8];
  if (!tlb_allows(t, addr, UC_PROT_READ) && !engine_translate(e, addr, UC_MEM_READ)) return faulted;
  return e->memory + t->paddr + (addr & PAGE_MASK);
}

/* Events do not say what the CPU loaded, but it is still in memory: see on_store. */
static inline uint64_t loaded(engine *e, uint64_t addr, unsigned size) {
  uint64_t value = 0;
  if ((addr & PAGE_MASK) + sizeof value <= PAGE_MASK + 1)
    memcpy(&value, host_address(e, addr), sizeof value);
  else
    for (unsigned i = 0; i < size; i++) value |= (uint64_t)*host_address(e, addr + i) << 8 * i;
  return e->sparc.state ? __builtin_bswap64(value) >> (64 - 8 * size) : value;
}

static inline void report_accesses(probe *p) {
  engine *e = p->e;
  for (const event *a = p->events; a < e->next; a++) {
    if (a->kind != EVENT_LOAD && a->kind != EVENT_STORE) continue;
    uint64_t value = a->kind == EVENT_LOAD && !p->open.emulated ? loaded(e, a->addr, a->size) : a->value;
    value &= ~0ull >> (64 - 8 * a->size);
    if (p->on) {
      emit(p, SIGNAL_ADDRESS, 0, a->addr, p->address_bus);
      emit(p, a->kind == EVENT_LOAD ? SIGNAL_LOAD : SIGNAL_STORE, 0, value, p->data_bus);
    }
    p->address_bus = a->addr, p->data_bus = value;
  }
  e->next = p->events;
  e->block_event = NULL;
}

static inline void step(probe *p, const probe_site *site) {
  if (p->e->next != p->events) report_accesses(p);
  for (unsigned i = 0; i < p->open.count; i++) {
    probe_register r = p->open.written[i];
    emit(p, SIGNAL_REGISTER, r.label, read_register(p->e, r, 0), p->before[i]);
  }
  if (!site || !p->on) {
    p->open.count = 0;
    p->open.emulated = site && site->emulated;
    return;
  }
  p->open = *site;
  emit(p, SIGNAL_STEP, 0, site->addr, 0);
  for (unsigned i = 0; i < site->count; i++) p->before[i] = read_register(p->e, site->written[i], site->turn);
}

void probe_step(probe *p, const probe_site *site) { step(p, site); }

void probe_instruction(uc_engine *uc, uint64_t addr, uint32_t size, void *data) {
  probe *p = data;
  probe_site *site = &p->sites[(p->e->sparc.state ? addr / 4 : addr) % PROBE_SITES], unstable;
  if (__builtin_expect(p->on && site->addr != addr, 0)) {
    if (goProbeSite(p->handle, addr, &unstable))
      *site = unstable;
    else
      site = &unstable;
  }
  if (!p->on) return step(p, NULL);
  step(p, site->emulated ? NULL : site);
  /* An update takes the slow way to memory, which leads through on_store. */
  recording = site->updates ? NULL : p->e;
}

/* on_store runs before memory changes, while what the same instruction loaded can still be read. */
static void on_store(uc_engine *uc, uc_mem_type type, uint64_t paddr, int size, int64_t value, void *data) {
  report_accesses(data);
}

uc_err probe_attach(probe *p) {
  uc_hook hook;
  p->events = p->e->next;
  /* On SPARC a code hook overwrites nPC. There each block is one instruction, and the block hook calls. */
  if (p->e->sparc.state) p->e->sparc.probe = p;
  uc_err err = p->e->sparc.state ? UC_ERR_OK : uc_hook_add(p->e->uc, &hook, UC_HOOK_CODE, probe_instruction, p, 1, 0);
  return err ? err : uc_hook_add(p->e->uc, &hook, UC_HOOK_MEM_WRITE, on_store, p, 1, 0);
}
