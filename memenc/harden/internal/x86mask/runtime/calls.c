/* System calls: the kernel must read plain bytes, and what it writes has no mask. */
#include <asm/ioctls.h>
#include <asm/prctl.h>
#include <linux/fcntl.h>
#include <linux/futex.h>
#include <linux/prctl.h>
#include <linux/sched.h>
#include <linux/signal.h>

#include "runtime.h"

enum kind { ABSENT, NUMBER, STRING, STRING_LIST, READ, WRITTEN, UPDATED, GATHERED, SCATTERED };
enum { BY_NOTHING = 6, BY_RESULT, BY_NEXT };

struct argument {
  uint8_t kind, by;
  uint16_t size;
};

#define V {NUMBER}
#define S {STRING}
#define STRINGS {STRING_LIST}
#define IN_BY(a, n) {READ, a, n}
#define IN(n) IN_BY(BY_NOTHING, n)
#define OUT_BY(a, n) {WRITTEN, a, n}
#define OUT(n) OUT_BY(BY_NOTHING, n)
#define OUT_RESULT(n) OUT_BY(BY_RESULT, n)
#define OUT_SIZED {UPDATED, BY_NEXT, 1}
#define BOTH_BY(a, n) {UPDATED, a, n}
#define BOTH(n) BOTH_BY(BY_NOTHING, n)
#define GATHER {GATHERED}
#define SCATTER {SCATTERED}
#define CALL(name, ...) [__NR_##name] = {true, {__VA_ARGS__}},

static const struct {
  bool known;
  struct argument arguments[6];
} calls[] = {
#include "calls.h"
};

int argument_count(word number) {
  int count = 0;
  while (number < COUNT(calls) && count < 6 && calls[number].arguments[count].kind != ABSENT) count++;
  return count;
}

static word size_of(struct argument a, const word *args, int i, long result) {
  uint32_t next = 0;
  if (a.by == BY_NEXT && in_window(args[i + 1], 4)) copy_plain(&next, args[i + 1], 4);
  return a.size * (a.by == BY_NOTHING ? 1 : a.by == BY_RESULT ? (word)result : a.by == BY_NEXT ? next : args[a.by]);
}

static word plain_strings(word list) {
  word count = 0;
  if (!in_window(list, 8)) return list;
  while (plain_word(list + 8 * count++)) continue;
  word *copy = bounce(8 * count);
  for (word i = 0; i < count; i++) copy[i] = plain_string(plain_word(list + 8 * i));
  return (word)copy;
}

static word plain_vectors(word list, word count, bool gathered) {
  if (count > 1024 || !in_window(list, 16 * count)) return list;
  word *copy = bounce(16 * count);
  declassify_range(list, 16 * count);
  copy_plain(copy, list, 16 * count);
  for (word *v = copy; gathered && v < copy + 2 * count; v += 2) v[0] = plain_input(v[0], v[1]);
  return (word)copy;
}

static void update(word addr, word size) {
  if (!in_window(addr, size)) return;
  declassify_range(addr, size);
  unmask(addr, size);
}

static word before(struct argument a, const word *args, int i) {
  switch (a.kind) {
  case STRING: return plain_string(args[i]);
  case STRING_LIST: return plain_strings(args[i]);
  case READ: return plain_input(args[i], size_of(a, args, i, 0));
  case GATHERED:
  case SCATTERED: return plain_vectors(args[i], args[i + 1], a.kind == GATHERED);
  case UPDATED: update(args[i], size_of(a, args, i, 0));
  }
  return args[i];
}

static void after(struct argument a, const word *args, int i, long result) {
  if (a.kind == WRITTEN) forget_masks(args[i], size_of(a, args, i, result));
  for (const word *v = (word *)args[i]; a.kind == SCATTERED && result > 0; result -= v[1], v += 2)
    forget_masks(v[0], smaller(result, v[1]));
}

static word ioctl_size(uint32_t request) {
  switch (request) {
  case TCGETS: case TCSETS: case TCSETSW: case TCSETSF: return 36;
  case TIOCGWINSZ: case TIOCSWINSZ: return 8;
  case FIONREAD: case FIONBIO: case TIOCGPGRP: case TIOCSPGRP: return 4;
  case FIOCLEX: case FIONCLEX: case TCFLSH: case TCSBRK: return 0;
  }
  stop_with_number("the memory of this ioctl is not known: ", request);
}

static word fcntl_size(int command) {
  switch (command) {
  case F_GETLK: case F_SETLK: case F_SETLKW: case F_OFD_GETLK: case F_OFD_SETLK: case F_OFD_SETLKW: return 32;
  case F_SETOWN_EX: case F_GETOWN_EX: return 8;
  }
  return 0;
}

static _Noreturn void refuse_threads(void) { stop("threads are not supported: a store and its mask are not written at once", ""); }

static long new_process(word flags, word stack, word parent_id, word child_id) {
  if (flags & CLONE_THREAD) refuse_threads();
  if (flags & (CLONE_VM | CLONE_SETTLS | CLONE_PIDFD) || stack) stop("a process that shares memory is not supported", "");
  long child = KERNEL(clone, flags, 0, parent_id, child_id);
  if (child > 0 && flags & CLONE_PARENT_SETTID) forget_masks(parent_id, 4);
  if (child == 0 && flags & CLONE_CHILD_SETTID) forget_masks(child_id, 4);
  if (child == 0) draw_seed(), reseed = true;
  return child;
}

/* Gives the program the default action for what the runtime catches. */
static long hidden(word old, word size) {
  if (in_window(old, size)) memset((void *)old, 0, size);
  return 0;
}

/* Makes a call whose table arguments are plain. */
static long make(long number, word *a, word caller) {
  long library;
  switch (number) {
  case __NR_brk: return set_break(a[0]);
  case __NR_mmap: return map(a[0], a[1], a[2], a[3], a[4], a[5]);
  case __NR_munmap: return unmap(a[0], a[1]);
  case __NR_mremap: return remap(a[0], a[1], a[2], a[3], a[4]);
  case __NR_mprotect: return protect(a[0], a[1], a[2]);
  case __NR_madvise: return advise(a[0], a[1], a[2]);
  case __NR_fork:
  case __NR_vfork: return new_process(SIGCHLD, 0, 0, 0);
  case __NR_clone: return new_process(a[0], a[1], a[2], a[3]);
  case __NR_clone3:
  case __NR_rseq: return -ENOSYS; /* libraries then do without */
  case __NR_sigaltstack:
    hidden(a[1], 24);
    if (in_window(a[1], 24)) ((stack_t *)a[1])->ss_flags = SS_DISABLE;
    return 0;
  case __NR_rt_sigaction:
    if (a[1] && *(word *)a[1] > (word)SIG_IGN) {
      if (a[0] == 32 || a[0] == 33) refuse_threads(); /* glibc takes these before its first thread */
      stop_with_number("signal handlers are not supported: one could run between a store and its mask; signal ", a[0]);
    }
    if (a[0] == SIGSEGV) return hidden(a[2], 32);
    break;
  case __NR_open:
  case __NR_openat:
    library = open_library(caller, (char *)a[number == __NR_openat]);
    if (!failed(library)) return library;
    break;
  case __NR_arch_prctl:
    if (a[0] == ARCH_SET_GS || a[0] == ARCH_GET_GS) stop("the gs register is taken", "");
    if (a[0] != ARCH_SET_FS && a[0] != ARCH_GET_FS) return -EINVAL;
    if (a[0] == ARCH_SET_FS) CONTROL(FS_BASE) = a[1];
    else update(a[1], 8);
    break;
  case __NR_prctl:
    if (a[0] == PR_SET_NAME) a[1] = plain_string(a[1]);
    else if (a[0] == PR_GET_NAME) update(a[1], 16);
    else if (a[0] != PR_SET_DUMPABLE && a[0] != PR_GET_DUMPABLE && a[0] != PR_SET_NO_NEW_PRIVS && a[0] != PR_CAPBSET_READ)
      stop_with_number("the memory of this prctl is not known: ", a[0]);
    break;
  case __NR_ioctl: update(a[2], ioctl_size(a[1])); break;
  case __NR_fcntl: update(a[2], fcntl_size(a[1])); break;
  case __NR_futex:
    if ((a[1] & FUTEX_CMD_MASK) != FUTEX_WAKE) update(a[0], 4), a[3] = plain_input(a[3], 16);
    break;
  case __NR_pselect6:
    a[5] = plain_vectors(a[5], 1, true);
    __attribute__((fallthrough));
  case __NR_select:
    for (int set = 1; set <= 3; set++) update(a[set], ((uint32_t)a[0] + 63) / 64 * 8);
  }
  return kernel(number, a[0], a[1], a[2], a[3], a[4], a[5]);
}

long system_call(long number, const word *args, word caller) {
  if ((word)number >= COUNT(calls) || !calls[number].known)
    stop_with_number("the memory of this system call is not known: ", number);
  const struct argument *arguments = calls[number].arguments;
  word plain[6];
  reset_bounce();
  for (int i = 0; i < 6; i++) plain[i] = before(arguments[i], args, i);
  long result = make(number, plain, caller);
  if (number == __NR_recvfrom && !failed(result) && (word)result > args[2]) {
    forget_masks(args[1], args[2]); /* a datagram that was cut short reports its whole size */
    return result;
  }
  for (int i = 0; i < 6 && !failed(result); i++) after(arguments[i], plain, i, result);
  return result;
}
