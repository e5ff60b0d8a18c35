/* Stopping with a message that names the place, and the little that it takes of a C library. */
#include <asm/sigcontext.h>
#include <asm/signal.h>
#include <asm/ucontext.h>
#include <linux/mman.h>

#include "runtime.h"

size_t length(const char *text) {
  size_t size = 0;
  while (text[size]) size++;
  return size;
}

void *memcpy(void *to, const void *from, size_t size) {
  void *at = to;
  __asm__ volatile("rep movsb" : "+D"(at), "+S"(from), "+c"(size) : : "memory");
  return to;
}

void *memset(void *to, int byte, size_t size) {
  void *at = to;
  __asm__ volatile("rep stosb" : "+D"(at), "+c"(size) : "a"(byte) : "memory");
  return to;
}

static void say(const char *text) { KERNEL(write, 2, text, length(text)); }

static const char *hex(char text[static 19], word number) {
  char *at = text + 18;
  *at = 0;
  do *--at = "0123456789abcdef"[number % 16];
  while (number /= 16);
  return memcpy(at - 2, "0x", 2);
}

void stop(const char *reason, const char *detail) {
  const struct module *module = module_at(place_caller);
  char text[19];
  say(STOP_PREFIX "at ");
  if (module) say(module->name), say("+"), say(hex(text, place));
  else say("its start");
  say(": "), say(reason), say(detail), say("\n");
  for (;;) KERNEL(exit_group, STOP_STATUS);
}

void stop_with_number(const char *reason, word number) {
  char text[19];
  stop(reason, hex(text, number));
}

struct action {
  word handler, flags, restorer, mask;
};

extern const char return_from_signal[];

/* The old code is not executable, so whatever reaches it by a way that was not rewritten comes here. */
static void on_fault(int signal, void *info, struct ucontext *context) {
  word pc = context->uc_mcontext.rip;
  const struct module *module = module_at(pc);
  if (!module || pc - bias_of(module) - module->text >= module->text_size) {
    KERNEL(rt_sigaction, signal, &(struct action){0}, 0, 8); /* the program's own fault */
    KERNEL(kill, KERNEL(getpid, 0), signal);
  } else if (translated(pc) != pc) {
    context->uc_mcontext.rip = translated(pc);
  } else {
    place_caller = pc, place = pc - bias_of(module);
    stop("this code was not found when the program was hardened", "; add a training run that reaches it");
  }
}

void catch_faults(void) {
  const word size = 16 * PAGE, flags = SA_SIGINFO | SA_ONSTACK | SA_RESTORER;
  KERNEL(sigaltstack, (&(stack_t){(void *)reserve(0, size, PROT_READ | PROT_WRITE), 0, size}));
  KERNEL(rt_sigaction, SIGSEGV, (&(struct action){(word)on_fault, flags, (word)return_from_signal}), 0, 8);
}
