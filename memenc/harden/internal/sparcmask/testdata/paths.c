/* The argument chooses something that training need not have seen. */
#include <keyhole.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static char key[8] = "secret";
static jmp_buf back;
extern const unsigned table[];
__asm__(".text\n.align 4\ntable: .word 0x12345678, 0xc0020000, 0x8e100000, 0x10800000");

struct triple {
  int a, b, c;
};

__attribute__((noipa)) static struct triple make(int a) { return (struct triple){a, a * a, -a}; }
__attribute__((noipa)) static int dive(int n) { return n ? dive(n - 1) * n + 1 : (longjmp(back, 7), 0); }
static void handle(int number) { (void)number; }

int main(int argc, char **argv) {
  classify(key, sizeof key);
  switch (argc > 1 ? argv[1][0] : 0) {
  case 't': printf("%x %x %x %x\n", table[0], table[1], table[2], table[3]); break;
  case 's': printf("%d\n", make(argc).b); break;
  case 'j':
    if (setjmp(back)) puts(argv[1]);
    else dive(20);
    break;
  case 'm': /* what was masked comes back as zeros */
    for (int i = 0; i < 2; i++) {
      volatile int *page = mmap(0, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), *heap = sbrk(8192);
      printf("%d %d\n", page[1500], heap[1500]);
      page[1500] = heap[1500] = 5;
      munmap((void *)page, 8192), sbrk(-8192);
    }
    break;
  case 'v': {
    volatile long pieces[] = {(long)argv[1], 1, (long)"ector\n", 6};
    printf("%ld\n", syscall(121, 1, pieces, 2));
    break;
  }
  case 'H': signal(SIGUSR1, handle); break;
  case 'G': __asm__ volatile("mov 1, %g7"); break;
  case 'X': mmap(0, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); break;
  case 'F': __asm__ volatile("flush %0" : : "r"(key)); break;
  case 'P': syscall(2); break;
  }
  return 0;
}
