/* Unicorn's API reaches too little of a SPARC's state, so keyhole works on QEMU's own structure. */
#pragma once
#include "hooks.h"

enum { WINDOWS = 8, WINDOW_STRIDE = 16, RING = WINDOWS * WINDOW_STRIDE };

/* The start of CPUSPARCState. sparc_attach checks it. */
typedef struct sparc_state {
  uint32_t globals[8];
  uint32_t *window;
  uint32_t pc, npc, y;
  uint32_t lazy_flags[6], fsr;
  uint64_t floats[16];
  uint32_t cwp, wim;
  uint32_t supervisor[8];
  uint32_t ring[RING + 8]; /* while the last window is current, its ins lie past the end */
} sparc_state;

/* Finds the state of the CPU that engine_open made, and resets it. False means an unknown layout. */
bool sparc_attach(engine *e);

/* The register i places round the ring from %o0. */
uint32_t *sparc_windowed(sparc_state *s, unsigned i);

uint32_t cpu_get_psr_sparc(sparc_state *s);
void cpu_put_psr_sparc(sparc_state *s, uint32_t psr);
