/* Prints what protection keys do. The emulator's transcript must be a real CPU's. */
#define _GNU_SOURCE
#include <cpuid.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { PAGE = 4096, RW = PROT_READ | PROT_WRITE };

static uint32_t rights(void) {
  uint32_t value;
  __asm__ volatile("rdpkru" : "=a"(value) : "c"(0) : "rdx");
  return value;
}

static void set_rights(uint32_t value) { __asm__ volatile("wrpkru" : : "a"(value), "c"(0), "d"(0) : "memory"); }

static sigjmp_buf back;
static siginfo_t fault;
static volatile uint32_t in_handler;
static int pipe_ends[2];

static void on_fault(int number, siginfo_t *info, void *context) {
  fault = *info, in_handler = rights();
  siglongjmp(back, 1);
}

static void on_user(int number) {
  in_handler = rights();
  set_rights(0);
}

static void show_fault(const char *what, char *page) {
  printf(" %s=segv%d", what, fault.si_code);
  if (fault.si_addr) printf("@%td", (char *)fault.si_addr - page);
  if (fault.si_code == SEGV_PKUERR) printf("/key%d", fault.si_pkey);
}

/* A jump out of a handler keeps the handler's rights. */
#define TRY(what, statement)             \
  do {                                   \
    uint32_t before = rights();          \
    if (!sigsetjmp(back, 1)) {           \
      statement;                         \
      printf(" %s=ok", what);            \
    } else {                             \
      set_rights(before);                \
      show_fault(what, page);            \
    }                                    \
  } while (0)

static long call(long result) { return result < 0 ? -errno : result; }

static void probe(const char *title, char *page) {
  char byte = 0;
  printf("%s: pkru=%08x", title, rights());
  TRY("run", ((void (*)(void))page)());
  TRY("load", byte = ((volatile char *)page)[100]);
  TRY("store", ((volatile char *)page)[200] = byte);
  long sent = call(write(pipe_ends[1], page + 100, 1));
  if (sent < 0 && write(pipe_ends[1], &byte, 1) < 0) exit(1);
  long received = call(read(pipe_ends[0], page + 200, 1));
  if (received < 0 && read(pipe_ends[0], &byte, 1) < 0) exit(1);
  printf(" write=%ld read=%ld\n", sent, received);
}

static char *new_code(void) {
  char *page = mmap(NULL, PAGE, RW, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  page[0] = 0xc3;
  return page;
}

static long allocate(long flags, long access) { return call(syscall(SYS_pkey_alloc, flags, access)); }
static long release(long key) { return call(syscall(SYS_pkey_free, key)); }
static long protect(char *page, long protection, long key) {
  return call(syscall(SYS_pkey_mprotect, page, PAGE, protection, key));
}

static void *other_thread(void *page) {
  probe("new thread", page);
  set_rights(0);
  probe("that thread, opened", page);
  return NULL;
}

static void execute_only(void) {
  char *page = new_code(), *second = new_code();
  mprotect(page, PAGE, PROT_EXEC);
  probe("execute-only", page);
  printf("in the handler: %08x\n", in_handler);
  mprotect(second, PAGE, PROT_EXEC);
  probe("second page", second);
  printf("its key: free %ld, use %ld; next %ld\n", release(1), protect(page, RW, 1), allocate(0, PKEY_DISABLE_WRITE));
  raise(SIGUSR1);
  printf("handler saw %08x, and left %08x\n", in_handler, rights());
  pthread_t thread;
  pthread_create(&thread, NULL, other_thread, page);
  pthread_join(thread, NULL);
  probe("first thread", page);
  set_rights(0);
  probe("opened", page);
  mprotect(second, PAGE, PROT_EXEC);
  probe("closed again", page);
  mprotect(page, PAGE, PROT_WRITE);
  probe("writable", page);
  TRY("rdpkru", __asm__ volatile("rdpkru" : : "c"(1) : "rax", "rdx"));
  TRY("wrpkru", __asm__ volatile("wrpkru" : : "a"(0), "c"(0), "d"(1)));
  page = mmap(NULL, PAGE, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  TRY("mapped", (void)*(volatile char *)page);
  printf("\nbad calls: %ld %ld %ld %ld %ld\n", allocate(1, 0), allocate(0, 4), release(16), release(-1), protect(page, RW, 9));
}

static void exhausted(void) {
  int taken = 0;
  while (allocate(0, 0) > 0) taken++;
  char *page = new_code();
  printf("taken %d, then %ld; mprotect %d\n", taken, allocate(0, 0), mprotect(page, PAGE, PROT_EXEC));
  probe("no key left", page);
}

/* Key 0 stays allocated and open, or the program could not go on. */
static void walk(unsigned seed) {
  static const int protections[] = {PROT_NONE, PROT_READ, RW, PROT_EXEC, PROT_EXEC, PROT_READ | PROT_EXEC, RW | PROT_EXEC};
  char *pages[] = {new_code(), new_code(), new_code()};
  srandom(seed);
  for (int step = 0; step < 150; step++) {
    char *page = pages[random() % 3], title[128];
    long what = random() % 6, key = random() % 7 - 1, protection = protections[random() % 7], result = 0;
    switch (what) {
      case 0: result = allocate(0, random() % 4); break;
      case 1: result = key ? release(key) : 0; break;
      case 2: result = call(mprotect(page, PAGE, protection)); break;
      case 3: set_rights(random() & ~3); break;
      default: result = protect(page, protection, key);
    }
    snprintf(title, sizeof title, "%d: call %ld, key %ld, protection %ld = %ld", step, what, key, protection, result);
    probe(title, page);
  }
}

int main(int argc, char **argv) {
  unsigned a, b, c, d;
  __cpuid_count(7, 0, a, b, c, d);
  printf("ospke=%d pkru=%08x\n", !!(c & bit_OSPKE), rights());
  if (pipe(pipe_ends)) return 1;
  sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO}, NULL);
  signal(SIGUSR1, on_user);
  if (!strcmp(argv[1], "execute-only"))
    execute_only();
  else if (!strcmp(argv[1], "exhausted"))
    exhausted();
  else
    walk(atoi(argv[1]));
  return 0;
}
