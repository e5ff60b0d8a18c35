/* What a program can notice of ISR, for both ISAs. */
#include <errno.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { ASIST_ENCRYPT = 1000, PAGE = 4096 };

static long encrypt(void *addr, size_t size) { return syscall(ASIST_ENCRYPT, addr, size) < 0 ? -errno : 0; }

__attribute__((noipa, aligned(16))) int ackermann(int m, int n) {
  return !m ? n + 1 : ackermann(m - 1, n ? ackermann(m, n - 1) : 1);
}

static int compare(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }

static volatile int signals;
static void count(int number) { signals++; }

static void work(void) {
  int *list = malloc(40 * sizeof *list);
  for (int i = 0; i < 40; i++) list[i] = i * 37 % 41;
  qsort(list, 40, sizeof *list, compare);
  signal(SIGUSR1, count);
  raise(SIGUSR1);
  printf("%d %d %d %d\n", ackermann(2, 20), list[0], list[39], signals);
}

/* A function that returns value. */
static void write_code(unsigned char *line, unsigned char value) {
#ifdef __sparc__
  const unsigned char code[16] = {0x81, 0xc3, 0xe0, 0x08, 0x90, 0x10, 0x20, value};
#else
  const unsigned char code[16] = {0xb8, value, 0, 0, 0, 0xc3};
#endif
  memcpy(line, code, sizeof code);
}

static void generate(void) {
  unsigned char *page = mmap(0, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), plain[16];
  printf("%d %d %d %d\n", encrypt(page, 0) == 0, encrypt(page + 4, 16) == -EINVAL, encrypt(page, 8) == -EINVAL,
         encrypt(ackermann, 16) == -EFAULT);
  for (int value = 1; value <= 3; value++) {
    write_code(page, value), write_code(plain, value);
    encrypt(page, 16);
    printf("%d %d\n", ((int (*)(void))page)(), memcmp(page, plain, 16) != 0);
  }
  /* Ciphertext that is copied in by plain stores runs too. */
  write_code(page + 16, 4);
  encrypt(page + 16, 16);
  ((int (*)(void))page)();
  for (int i = 0; i < 16; i++) ((volatile unsigned char *)page)[i] = page[16 + i];
  printf("%d\n", ((int (*)(void))page)());

  /* iVault's change of key. */
  void *text = (void *)((uintptr_t)ackermann & -PAGE);
  int before = ackermann(1, 1);
  mprotect(text, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC);
  write_code((unsigned char *)ackermann, 99);
  encrypt(ackermann, 16);
  mprotect(text, PAGE, PROT_READ | PROT_EXEC);
  printf("%d %d\n", before, ackermann(1, 1));
}

static void diverted(void) { _exit(42); }

/* As an overflow would, this replaces its own return address. */
__attribute__((noipa)) static void divert(void) {
#ifdef __sparc__
  __asm__ volatile("sub %0, 8, %%o7; retl; nop" : : "r"(diverted));
#else
  ((void *volatile *)__builtin_frame_address(0))[1] = diverted;
#endif
}

int main(int argc, char **argv) {
  if (!strcmp(argv[1], "work")) work();
  if (!strcmp(argv[1], "generate")) generate();
  if (!strcmp(argv[1], "divert")) divert();
  if (!strcmp(argv[1], "probe")) return encrypt(0, 0) == -ENOSYS;
  if (!strcmp(argv[1], "read")) {
    for (int i = 0; i < 32; i++) putchar(((volatile unsigned char *)ackermann)[i]);
    fflush(stdout);
    return write(1, ackermann, 32) != 32;
  }
  return 0;
}
