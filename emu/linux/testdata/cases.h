/* A guest is a list of cases, and its first argument names the one to run. */
#define _GNU_SOURCE
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

struct test { const char *name; void (*run)(char **); };
extern struct test __start_cases[], __stop_cases[];

#define CASE(name) \
  static void case_##name(char **); \
  __attribute__((used, section("cases"))) static struct test entry_##name = {#name, case_##name}; \
  static void case_##name(char **args)

/* SHOW prints a value or an error; TRY only whether there was one. */
#define SHOW(e) show(#e, (errno = 0, (long)(e)))
#define TRY(e) show(#e, (errno = 0, (long)(e) == -1 ? -1 : 0))
static void show(const char *what, long value) {
  if (value == -1) printf("%s: %s\n", what, strerrorname_np(errno));
  else printf("%s = %ld\n", what, value);
}

int main(int argc, char **argv) {
  setvbuf(stdout, NULL, _IOLBF, 0);
  for (struct test *t = __start_cases; t < __stop_cases; t++)
    if (argc == 1) puts(t->name);
    else if (!strcmp(argv[1], t->name)) return t->run(argv + 2), 0;
  return argc > 1 ? 99 : 0;
}
