/* The runtime of a hardened program. It runs before the program and in place of its system
 * calls, uses no library, and needs no relocation. layout.h is generated from layout.go. */
#pragma once
#include <asm/unistd.h>
#include <linux/errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "layout.h"

#pragma GCC visibility push(hidden)

typedef uint64_t word;
typedef uint64_t __attribute__((may_alias, aligned(1))) loose_word;

#define PAGE 4096ul
#define COUNT(array) (sizeof(array) / sizeof(array)[0])
#define CONTROL(offset) (*(word *)(control + (offset)))

/* The rewriter fills in these two, from layout.go. Addresses are those of link time. */
struct module {
  word magic, self;
  word start, read_only_end, text, text_size, table, end;
  char name[256];
};
struct leaf {
  uint32_t leaf, subleaf, has_subleaves, eax, ebx, ecx, edx;
};
struct program {
  word self, module, start, end, entry, headers, header_count;
  char interpreter[256];
  word leaf_count;
  struct leaf leaves[32];
};
extern struct program program;

/* Where the gs register points. */
extern word control;

static inline long kernel(long number, word a, word b, word c, word d, word e, word f) {
  register word r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = f;
  __asm__ volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9) : "rcx", "r11", "memory");
  return number;
}
#define KERNEL_(name, a, b, c, d, e, f, ...) \
  kernel(__NR_##name, (word)(a), (word)(b), (word)(c), (word)(d), (word)(e), (word)(f))
#define KERNEL(...) KERNEL_(__VA_ARGS__, 0, 0, 0, 0, 0, 0)

static inline bool failed(long result) { return (word)result > -4096ul; }
static inline word page_up(word n) { return (n + PAGE - 1) & -PAGE; }
static inline word smaller(word a, word b) { return a < b ? a : b; }

/* stop.c */
_Noreturn void stop(const char *reason, const char *detail);
_Noreturn void stop_with_number(const char *reason, word number);
void catch_faults(void);
size_t length(const char *text);
void *memcpy(void *to, const void *from, size_t size);
void *memset(void *to, int byte, size_t size);

/* shadow.c */
word plain_word(word addr);
void copy_plain(void *to, word from, word size);
void forget_masks(word addr, word size);
void move_masks(word to, word from, word size);
void unmask(word addr, word size);
void declassify_range(word addr, word size);
word client_request(const word *request, word otherwise);
void open_bounce(void);
void reset_bounce(void);
void *bounce(word size);
word plain_input(word addr, word size);
word plain_string(word addr);

/* memory.c */
word reserve(word addr, word size, int protection);
void open_first_window(word start, word end);
bool in_window(word addr, word size);
bool in_first_window(word addr);
void freeze(word addr, word size);
long map(word addr, word size, int protection, int flags, int fd, word offset);
long unmap(word addr, word size);
long remap(word addr, word size, word new_size, int flags, word to);
long protect(word addr, word size, int protection);
long advise(word addr, word size, int advice);
word set_break(word addr);

/* modules.c */
void add_module(const struct module *module);
void drop_modules(word addr, word size);
const struct module *module_at(word addr);
word translated(word addr);
word load_interpreter(const char *program_path, word *base);
long open_library(word caller, const char *path);
static inline word bias_of(const struct module *module) { return (word)module - module->self; }

/* calls.c */
int argument_count(word number);
long system_call(long number, const word *args, word caller);

/* start.c */
extern word seed[4];
extern bool reseed;
extern word place, place_caller;
void draw_seed(void);
