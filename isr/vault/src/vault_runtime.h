/* Start-up and key changes. A cipher's file defines CIPHER, KEY_BYTES and SCHEDULE_BYTES, and includes this. */
#include "vault_base.h"
#include "vault_system.h"
#include "vault_keyfile.h"

static void say(const char *text) {
  const volatile char *end = text; /* or the compiler would call strlen */
  while (*end) end++;
  kernel(CALL_WRITE, 2, (long)text, end - text, 0);
}

static void complain(const char *text) {
  say("vault " QUOTE(CIPHER) ": ");
  say(text);
  say("\n");
}

__attribute__((noreturn)) static void refuse(const char *why) {
  complain(why);
  for (;;) kernel(CALL_EXIT, REFUSED, 0, 0, 0);
}

#include "vault_conceal.h"

#define SCHEDULE ((const key_schedule *)0)

static int started, keyed, concealed;

extern const char *NAME(key_file)(void) __attribute__((weak));

/* The first priority that is open to programs: other constructors could take the protection keys. */
__attribute__((constructor(101))) static void start(void) {
  if (started) return;
  started = 1;
  const char *exposed = conceal();
#ifdef VAULT_STRICT
  if (exposed) refuse(exposed);
#endif
  if (exposed) complain(exposed);
  concealed = !exposed;
  keyed = NAME(map).patched != 0;
  const char *path = NAME(key_file) ? NAME(key_file)() : 0;
  int status = path ? NAME(load_key)(path) : VAULT_OK;
  if (status == VAULT_BAD_KEY) refuse("the start-up key file is not a raw key of " QUOTE(KEY_BYTES) " bytes");
  if (status == VAULT_NO_FILE) refuse("cannot read the start-up key file");
  if (status != VAULT_OK) refuse("cannot set the start-up key: memory or protection keys have run out");
}

/* A program without a C library runs no constructors, so the first use starts the vault too. */
__attribute__((noinline, cold)) static void start_late(void) {
  start();
  if (!keyed) refuse("no key was set\nhint: use keyhole vault patch, or call vault_" QUOTE(CIPHER) "_set_key");
}

static inline void need_key(void) {
  if (__builtin_expect(!keyed, 0)) start_late();
}

/* Kept out of line, so that the usual call below needs no frame. */
__attribute__((noinline, cold, unused)) static void first_call(const void *in, void *out, const void *tables,
                                                               keyed_block *block) {
  start_late();
  block(in, out, tables, SCHEDULE);
}

static inline void call_block(const void *in, void *out, const void *tables, keyed_block *block) {
  if (__builtin_expect(keyed, 1))
    block(in, out, tables, SCHEDULE);
  else
    first_call(in, out, tables, block);
}

/* Signals wait, because the kernel would save the registers deeper than the stack is cleared. */
static int run_cleanly(int (*work)(void *), void *argument, void *stack) {
  uint64_t all = ~(uint64_t)0, before = 0;
  if (kernel(CALL_SIGPROCMASK, SET_MASK, (long)&all, (long)&before, sizeof all)) return VAULT_SYSTEM;
  int status = NAME(run)(work, argument, stack);
  kernel(CALL_SIGPROCMASK, SET_MASK, (long)&before, 0, sizeof before);
  return status;
}

static int run_in_window(int (*work)(void *), void *argument, struct window *w) {
  int status = open_window(w);
  if (status == VAULT_OK) status = run_cleanly(work, argument, window_stack(w));
  close_window(w);
  return status;
}

/* Runs the part of an operation that keeps secrets on its stack. */
static inline int run_operation(int (*work)(void *), void *argument) {
  need_key();
#ifdef VAULT_PRIVATE_STACK
  struct window w;
  return run_in_window(work, argument, &w);
#else
  return run_cleanly(work, argument, 0);
#endif
}

struct change {
  const uint8_t *key; /* or else it is in the file */
  long file;
  struct window window;
};

static int change_key(void *argument) {
  struct change *c = argument;
  uint8_t from_file[KEY_BYTES + 1];
  key_schedule schedule;
  int status = c->key ? VAULT_OK : read_key_file(c->file, from_file);
  if (status == VAULT_OK) status = expand(c->key ? c->key : from_file, &schedule);
  if (status == VAULT_OK) status = install(&schedule, &c->window);
  if (status == VAULT_OK) keyed = 1;
  return status;
}

static int change(const uint8_t *key, long file) {
  struct change c;
  c.key = key, c.file = file;
  start();
  return run_in_window(change_key, &c, &c.window);
}

int NAME(set_key)(const uint8_t key[KEY_BYTES]) { return key ? change(key, -1) : VAULT_BAD_KEY; }

int NAME(load_key)(const char *path) {
  long file = kernel(CALL_OPEN, (long)path, CLOSE_ON_EXEC, 0, 0);
  if (file < 0) return VAULT_NO_FILE;
  int status = change(0, file);
  kernel(CALL_CLOSE, file, 0, 0, 0);
  return status;
}

int NAME(concealed)(void) {
  start();
  return concealed;
}
