/* library KEYFILE [MORE]: keeps secrets in every kind of memory. With MORE it takes paths that training did not. */
#define _GNU_SOURCE
#include <math.h>
#include <setjmp.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "secret.h"

static unsigned char key[32], digest[32];
static __thread unsigned char local[32];
static jmp_buf escape;

__attribute__((noinline)) static void absorb(const unsigned char *data, size_t size) {
  for (size_t i = 0; i < size; i++) digest[i % 32] = digest[i % 32] * 31 + data[i] + digest[(i + 7) % 32];
}

__attribute__((noinline)) static void on_stack(void) {
  unsigned char copy[48] = {0};
  memcpy(copy + 5, key, 32);
  absorb(copy, sizeof copy);
}

__attribute__((noinline)) static void on_heap(size_t size) {
  unsigned char *grown = malloc(40);
  memcpy(grown + 3, key, 32);
  grown = realloc(grown, size);
  grown = realloc(grown, 3 * size);
  absorb(grown + 3, 32);
  free(grown);
  unsigned char *zeros = calloc(size, 1);
  absorb(zeros, 64);
  free(zeros);
}

static void in_mapping(void) {
  unsigned char *page = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memcpy(page + 4090, key, 32);
  page = mremap(page, 8192, 1 << 24, MREMAP_MAYMOVE);
  absorb(page + 4080, 64);
  madvise(page, 8192, MADV_DONTNEED);
  absorb(page + 4080, 64);
  munmap(page, 1 << 24);
}

static void through_kernel(void) {
  int ends[2];
  unsigned char back[32];
  memcpy(back, digest, 32);
  if (pipe(ends)) abort();
  if (fork() == 0) _exit(writev(ends[1], (struct iovec[]){{digest, 10}, {local, 12}}, 2) != 22);
  if (wait(NULL) < 0 || read(ends[0], back + 3, 22) != 22) abort();
  absorb(back, 32);
}

static int by_value(const void *a, const void *b) { return *(const unsigned char *)a - *(const unsigned char *)b; }

static void switched(void) { absorb(local, 32); }

static void untrained(void) {
  static char stack[1 << 16];
  char text[200];
  ucontext_t here, there;
  qsort(local, 32, 1, by_value);
  snprintf(text, sizeof text, "%Lf %g %s", key[0] / 7.0L, exp(strtod("1.25", NULL) + key[1]), strerror(2));
  absorb((unsigned char *)text, strlen(text));
  getcontext(&there);
  there.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack}, there.uc_link = &here;
  makecontext(&there, switched, 0);
  swapcontext(&here, &there);
  through_kernel();
  on_heap(5 << 20);
}

int main(int argc, char **argv) {
  read_key(argv[1], key, sizeof key);
  memcpy(local, key, 32);
  if (!setjmp(escape)) {
    on_stack();
    longjmp(escape, 1);
  }
  on_heap(200);
  in_mapping();
  if (argc > 2) untrained();
  publish(digest, sizeof digest);
}
