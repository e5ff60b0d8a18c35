/* Linux on x86-64. */
#if !defined(__x86_64__) || defined(__ILP32__)
#error "this vault was generated for x86-64"
#endif

enum {
  CALL_READ = 0, CALL_WRITE = 1, CALL_OPEN = 2, CALL_CLOSE = 3, CALL_MMAP = 9, CALL_MPROTECT = 10, CALL_MUNMAP = 11,
  CALL_SIGPROCMASK = 14, CALL_ACCESS = 21, CALL_EXIT = 231, CALL_GETRANDOM = 318,
  CALL_PKEY_MPROTECT = 329, CALL_PKEY_ALLOC = 330, CALL_PKEY_FREE = 331,
  SET_MASK = 2, CLOSE_ON_EXEC = 0x80000
};

/* The last two arguments are those of an anonymous mmap. */
static inline long kernel(long number, long a, long b, long c, long d) {
  __asm__ volatile("mov %4, %%r10; mov $-1, %%r8; xor %%r9d, %%r9d; syscall"
                   : "+a"(number)
                   : "D"(a), "S"(b), "d"(c), "r"(d)
                   : "rcx", "r8", "r9", "r10", "r11", "memory", "cc");
  return number;
}
