/* What rewritten code asks for at the gate. */
#include "runtime.h"

enum { RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI, R8, R9, R10 };

/* The instruction being served, and an address in its module. */
word place, place_caller;
static word mask;

static word get(int reg) {
  declassify_range(control + SAVED + 8 * reg, 8); /* it is about to leave the program */
  return CONTROL(SAVED + 8 * reg) ^ mask;
}

static void set(int reg, word value) { CONTROL(SAVED + 8 * reg) = value ^ mask; }

static void serve_system_call(void) {
  static const uint8_t order[6] = {RDI, RSI, RDX, R10, R8, R9};
  word args[6];
  for (int i = 0; i < 6; i++) {
    /* An unused argument may be a stale secret: it must neither become public nor be copied. */
    args[i] = i < argument_count(get(RAX)) ? get(order[i]) : 0;
  }
  set(RAX, system_call(get(RAX), args, place_caller));
}

static void serve_cpuid(void) {
  uint32_t leaf = get(RAX);
  struct leaf answer = {0};
  for (const struct leaf *l = program.leaves; l < program.leaves + program.leaf_count; l++)
    if (l->leaf == leaf && (!l->has_subleaves || l->subleaf == (uint32_t)get(RCX))) answer = *l;
  set(RAX, answer.eax), set(RBX, answer.ebx), set(RCX, answer.ecx), set(RDX, answer.edx);
}

static void serve_client_request(void) {
  word request[6], addr = get(RAX);
  if (!in_window(addr, sizeof request)) return;
  declassify_range(addr, sizeof request);
  copy_plain(request, addr, sizeof request);
  client_request(request, 0);
}

/* The part of fxsave and fxrstor that is not vector registers. Rewritten code moves those, and has them in memory. */
static void serve_float_state(word addr, bool restore) {
  static _Alignas(16) char state[512];
  const word size = 160;
  __asm__ volatile(".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14\n"
                   ".if \\n != 11 || %c1 == 0\n pxor %%xmm\\n, %%xmm\\n\n .endif\n .endr\n"
                   "fxsave64 %0"
                   : "=m"(state)
                   : "i"(XORSHIFT));
  if (restore) {
    copy_plain(state, addr, size);
    __asm__ volatile("fxrstor64 %0" : : "m"(state));
  } else {
    memcpy((void *)addr, state, size);
    forget_masks(addr, size);
  }
}

void serve(word current_mask, word addr) {
  word request = (uint32_t)CONTROL(REQUEST);
  mask = current_mask;
  place = CONTROL(REQUEST) >> 32;
  place_caller = *(word *)(CONTROL(SAVED + 8 * RSP) ^ mask);
  switch (request & 0xff) {
  case SERVE_SYSCALL: serve_system_call(); break;
  case SERVE_CPUID: serve_cpuid(); break;
  case SERVE_CLIENT: serve_client_request(); break;
  case SERVE_UNMASK: unmask(addr, request >> 8); break;
  case SERVE_FXSAVE: serve_float_state(addr, false); break;
  case SERVE_FXRSTOR: serve_float_state(addr, true); break;
  case SERVE_STOP: stop("this instruction could not be rewritten", "");
  }
}
