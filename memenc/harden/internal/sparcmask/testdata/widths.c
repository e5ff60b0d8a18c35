/* Secrets go through every kind of store, again and again, beside public bytes. */
#include <keyhole.h>
#include <stdio.h>

static unsigned char key[4] = {1, 0, 1, 1};
static volatile struct {
  unsigned char bytes[8];
  unsigned short halves[4];
  unsigned word, lock;
  unsigned long long pair;
  double real;
  float single;
} box;

int main(void) {
  classify(key, sizeof key);
  for (unsigned i = 0; i < 2000; i++) {
    unsigned bit = key[i % 4] & 1;
    box.bytes[2 * (i % 4)] = bit, box.bytes[2 * (i % 4) + 1] = i, box.halves[i % 4] = bit;
    box.word = bit, box.pair = bit;
    box.real = box.single = (int)bit;
    box.real += box.single;
    __asm__ volatile("swap %1, %0" : "+r"(bit), "+m"(box.lock));
  }
  declassify((void *)&box, sizeof box);
  printf("%d %d %d %d %g\n", box.bytes[0], box.bytes[7], box.halves[3], box.lock, box.real);
  return 0;
}
