/* System calls. The kernel reads plain copies, and what it writes gets a mask of zero. */
#include "runtime.h"

enum kind {
  NONE,
  PATH,     /* a string that the kernel reads */
  IN,       /* it reads `size` bytes */
  IN_SIZED, /* it reads as many as the next argument says */
  OUT,      /* it writes `size` bytes */
  OUT_SIZED /* it writes as many as it returns */
};

enum { OPERANDS = 2, PATH_MAX = 4096, IOV_MAX = 1024, STAT64 = 104, SIGACTION = 20, UTSNAME = 390, TERMIOS = 36, TCGETS = 0x40245408 };

static const struct call {
  unsigned short number, count; /* of arguments */
  struct operand {
    byte kind, arg;
    unsigned short size;
  } operands[OPERANDS];
} calls[] = {
#define CALL(name, count, ...) {__NR_##name, count, {__VA_ARGS__}}
    CALL(read, 3, {OUT_SIZED, 1}), CALL(write, 3, {IN_SIZED, 1}), CALL(pread64, 5, {OUT_SIZED, 1}), CALL(pwrite64, 5, {IN_SIZED, 1}),
    CALL(open, 3, {PATH, 0}), CALL(openat, 4, {PATH, 1}), CALL(access, 2, {PATH, 0}), CALL(unlink, 1, {PATH, 0}),
    CALL(mkdir, 2, {PATH, 0}), CALL(rmdir, 1, {PATH, 0}), CALL(chdir, 1, {PATH, 0}), CALL(rename, 2, {PATH, 0}, {PATH, 1}),
    CALL(stat64, 2, {PATH, 0}, {OUT, 1, STAT64}), CALL(lstat64, 2, {PATH, 0}, {OUT, 1, STAT64}), CALL(fstat64, 2, {OUT, 1, STAT64}),
    CALL(getcwd, 2, {OUT_SIZED, 0}), CALL(getdents64, 3, {OUT_SIZED, 1}), CALL(_llseek, 5, {OUT, 3, 8}), CALL(ioctl, 3, {OUT, 2, TERMIOS}),
    CALL(close, 1), CALL(lseek, 3), CALL(dup, 1), CALL(dup2, 2), CALL(fsync, 1), CALL(fdatasync, 1), CALL(ftruncate, 2),
    CALL(getrandom, 3, {OUT_SIZED, 0}), CALL(uname, 1, {OUT, 0, UTSNAME}), CALL(time, 1, {OUT, 0, 4}),
    CALL(clock_gettime, 2, {OUT, 1, 8}), CALL(clock_gettime64, 2, {OUT, 1, 16}), CALL(gettimeofday, 2, {OUT, 0, 8}, {OUT, 1, 8}),
    CALL(nanosleep, 2, {IN, 0, 8}), CALL(getrlimit, 2, {OUT, 1, 8}),
    CALL(rt_sigaction, 5, {IN, 1, SIGACTION}, {OUT, 2, SIGACTION}), CALL(rt_sigprocmask, 4, {IN, 1, 8}, {OUT, 2, 8}),
    CALL(getpid, 0), CALL(gettid, 0), CALL(getuid32, 0), CALL(geteuid32, 0), CALL(getgid32, 0), CALL(getegid32, 0),
    CALL(kill, 2), CALL(tkill, 2), CALL(tgkill, 3), CALL(sched_yield, 0), CALL(exit, 1), CALL(exit_group, 1),
    CALL(brk, 1), CALL(mmap, 6), CALL(mmap2, 6), CALL(munmap, 2), CALL(mprotect, 3),
};

struct copy {
  word addr, size;
};

static word plain_word(word addr) {
  word value = 0;
  for (word i = 0; i < 4; i++) value = value << 8 | plain_byte(addr + i);
  return value;
}

static void forget(word addr, word size) {
  if (addr && covered(addr, size))
    while (size--) ((byte *)MASK_OFFSET)[addr++] = 0;
}

static word path_size(word addr) {
  word size = 0;
  while (size < PATH_MAX && covered(addr + size, 1) && plain_byte(addr + size++)) {}
  return size;
}

/* Each copy has new pages, so it repeats nothing. A bad address is left for the kernel to refuse. */
static word plain_copy(word addr, word size, struct copy *copy) {
  word first = 0;
  if (!addr || !covered(addr, size)) return addr;
  while (first < size && !mask_of(addr + first)) first++;
  if (first == size) return addr;
  *copy = (struct copy){map(0, size, 0), size};
  if (failed(copy->addr)) stop("there is no room for a plain copy of the memory at ", addr);
  /* Whole words, since a zero byte would leave its block as it was. */
  for (word i = 0, value = 0; i < ((size + 3) & -4); i++) {
    value = value << 8 | (i < size ? plain_byte(addr + i) : 0);
    if (i % 4 == 3) *(word *)(copy->addr + i - 3) = value;
  }
  return copy->addr;
}

/* Stops before whatever would let code run that knows nothing of masks, or show masked data to another process. */
static void screen(word number, const word *args) {
  switch (number) {
  case __NR_mmap:
  case __NR_mmap2:
    if ((args[3] & MAP_TYPE) != MAP_PRIVATE && !(args[3] & MAP_ANONYMOUS)) stop("a shared mapping of a file cannot be masked", 0);
    if (args[2] & PROT_EXEC) stop("code that is made or loaded at run time cannot be hardened", 0);
    break;
  case __NR_mprotect:
    if ((args[2] & PROT_EXEC && !within_code(args[0], args[1])) || (args[2] & PROT_WRITE && overlaps_code(args[0], args[1])))
      stop("code that changes cannot be hardened", 0);
    break;
  case __NR_rt_sigaction:
    if (args[1] && plain_word(args[1]) > 1) stop("a hardened program cannot have a signal handler", 0);
    break;
  case __NR_ioctl:
    if (args[1] != TCGETS) stop("the runtime does not know the ioctl ", args[1]);
  }
}

static void cover_new_memory(word number, const word *args, word result) {
  static word heap_end;
  if (number == __NR_mmap || number == __NR_mmap2) cover(result, result + args[1]);
  if (number == __NR_brk) {
    if (heap_end) cover(page_up(heap_end), result);
    if (heap_end > result) forget(result, page_up(result) - result);
    heap_end = result;
  }
}

static const struct call *find(word number) {
  for (const struct call *call = calls; call < calls + sizeof calls / sizeof *calls; call++)
    if (call->number == number) return call;
  stop("the runtime does not know the system call ", number);
}

static word perform(const struct call *call, const word *args) {
  word number = call->number;
  screen(number, args);
  word given[6];
  struct copy copies[OPERANDS];
  for (int i = 0; i < 6; i++) given[i] = args[i];
  for (int i = 0; i < OPERANDS; i++) {
    struct operand o = call->operands[i];
    copies[i].size = 0;
    if (o.kind == PATH || o.kind == IN || o.kind == IN_SIZED)
      given[o.arg] = plain_copy(args[o.arg], o.kind == PATH ? path_size(args[o.arg]) : o.kind == IN ? o.size : args[o.arg + 1], &copies[i]);
  }
  if (number == __NR_brk) cover_new_memory(number, args, kernel(number, 0, 0, 0, 0, 0, 0));
  word result = kernel(number, given[0], given[1], given[2], given[3], given[4], given[5]);
  for (int i = 0; i < OPERANDS; i++) {
    struct operand o = call->operands[i];
    if (copies[i].size) kernel(__NR_munmap, copies[i].addr, copies[i].size, 0, 0, 0, 0);
    if (!failed(result) && (o.kind == OUT || o.kind == OUT_SIZED)) forget(args[o.arg], o.kind == OUT ? o.size : result);
  }
  if (!failed(result)) cover_new_memory(number, args, result);
  return result;
}

word serve(word a, word b, word c, word d, word e, word f) {
  word number = selector, total = 0;
  const struct call *call = find(number == __NR_readv ? __NR_read : number == __NR_writev ? __NR_write : number);
  /* An unused argument may be a stale secret, which must not reach memory. */
  word args[6] = {0};
#define TAKE(i, arg) if (call->count > i) ((volatile word *)args)[i] = arg
  TAKE(0, a); TAKE(1, b); TAKE(2, c); TAKE(3, d); TAKE(4, e); TAKE(5, f);
  if (number == call->number) return perform(call, args);
  /* One piece at a time, up to the first that falls short. */
  for (word i = 0; i < c && i < IOV_MAX; i++) {
    args[1] = plain_word(b + 8 * i), args[2] = plain_word(b + 8 * i + 4);
    word done = perform(call, args);
    if (failed(done)) return total ? total : done;
    total += done;
    if (done < args[2]) break;
  }
  return total;
}
