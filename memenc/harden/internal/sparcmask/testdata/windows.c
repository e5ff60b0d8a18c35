/* The secret is only ever in registers, until deep calls make the kernel spill them. */
#include <keyhole.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

static unsigned char key[16] = "a secret, mostly";

__attribute__((noipa)) static unsigned descend(unsigned depth) {
  unsigned below = depth ? descend(depth - 1) : 0;
  __asm__ volatile("" : "+r"(below)); /* no loop can stand in for this */
  return below * depth + 1;
}

__attribute__((noipa)) static unsigned hold(unsigned bit) {
  unsigned choice = -bit;
  __asm__ volatile("" : "+r"(choice));
  unsigned mixed = descend(9);
  __asm__ volatile("ta 3");
  syscall(SYS_getpid, choice, choice, choice, choice, choice); /* as stale arguments */
  return mixed & choice;
}

int main(void) {
  classify(key, sizeof key);
  unsigned sum = 0;
  for (unsigned i = 0; i < 8 * sizeof key; i++) sum = 3 * sum + hold(key[i / 8] >> i % 8 & 1);
  declassify(&sum, sizeof sum);
  printf("%08x\n", sum);
  return 0;
}
