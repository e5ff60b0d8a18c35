/* What SPARC's Linux does differently: numbers, flags, layouts and signal frames. */
#include <errno.h>
#include <fcntl.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { SYS_fstat64 = 63, SYS_pread64 = 67, SYS_ftruncate64 = 84, SYS_fcntl64 = 155, SYS_llseek = 236, SYS_rt_sigpending = 104 };
#define SHOW(call) (errno = 0, result = (long)(call), printf("%s = %ld, errno %d\n", #call, result, errno))

static long result;
static sigset_t set = {{1u << (SIGUSR1 - 1)}}, old;
static volatile int seen, unwinds;
static volatile double scale = 1.5;
static void *volatile where;
static jmp_buf back;

static int deep(int n, void (*then)(void)) {
  volatile int mine = 7 * n;
  if (!n) return then(), 0;
  return 3 * deep(n - 1, then) % 1009 + mine;
}

static void nothing(void) {}
static void interrupt(void) { raise(SIGUSR1); }
static void misalign(void) { __asm__ volatile("ld [%0], %%g1" : : "r"((char *)&seen + 1) : "g1"); }
static void stray(void) { *(volatile int *)(0x1230 + 4 * unwinds) = 1; }
static void illegal(void) { __asm__ volatile("unimp 0"); }

static void handle(int number, siginfo_t *info, void *context) {
  (void)context;
  seen = 100 * number + info->si_signo + deep(12, nothing) * (scale * scale > 0);
  where = info->si_addr;
  if (number != SIGUSR1) longjmp(back, number);
}

static void files(const char *path) {
  char text[8] = "", name[300];
  long long at, status[13];
  int fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC, 0600);
  SHOW(open(path, O_RDWR | O_CREAT | O_EXCL, 0600));
  SHOW(write(fd, "abcdefgh", 8));
  SHOW(syscall(SYS_fcntl64, fd, 3) & 0xfff);
  SHOW(syscall(SYS_fcntl64, fd, 1));
  SHOW(syscall(SYS_ftruncate64, fd, 0, 6));
  SHOW(syscall(SYS_pread64, fd, text, 7, 0, 2));
  SHOW(syscall(SYS_llseek, fd, -1, -2, &at, 2));
  SHOW(syscall(SYS_fstat64, fd, status));
  printf("%s at %lld, mode %o, size %lld\n", text, at, (int)(status[2] >> 32), status[6]);
  SHOW(*(char *)mmap(0, 6, PROT_READ, MAP_PRIVATE, fd, 0));
  SHOW(lseek(open(path, O_WRONLY | O_TRUNC), 0, SEEK_END));
  SHOW(unlink(path));
  memset(name, 'a', sizeof name), name[sizeof name - 1] = 0;
  SHOW(open(name, O_RDONLY));
}

int main(int argc, char **argv) {
  files(argv[argc - 1]);
  struct sigaction action = {.sa_sigaction = handle, .sa_flags = SA_NODEFER}, before;
  int numbers[] = {SIGUSR1, SIGBUS, SIGSEGV, SIGILL};
  for (int i = 0; i < 4; i++) sigaction(numbers[i], &action, 0);
  sigaction(SIGBUS, 0, &before);
  SHOW(before.sa_flags);
  SHOW(deep(20, interrupt) + seen);

  seen = 0;
  SHOW(syscall(SYS_rt_sigprocmask, 1, &set, 0, 8));
  SHOW(raise(SIGUSR1) + seen);
  SHOW(syscall(SYS_rt_sigpending, &old, 8) + old.bits[0]);
  SHOW((syscall(SYS_rt_sigprocmask, 2, &set, &old, 8), seen + old.bits[0]));

  static void (*const faults[])(void) = {misalign, stray, illegal};
  int number = setjmp(back);
  if (number) printf("signal %d at %p\n", number, number == SIGSEGV ? where : 0);
  if (seen = 0, unwinds < 3) deep(10, faults[unwinds++]);
  return 3;
}
