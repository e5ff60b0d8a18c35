/* Start-up, exit and the environment. */
#include <assert.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/runtime.h>
#include <unistd.h>

typedef void (*hook)(void);
extern hook __init_array_start[], __init_array_end[], __fini_array_start[], __fini_array_end[];
int main(int argc, char **argv, char **envp);

char **environ;

enum { MAX_EXIT_HOOKS = 32 };
static hook exit_hooks[MAX_EXIT_HOOKS];
static int exit_hook_count;

void __start(long *stack) {
  int argc = stack[0];
  char **argv = (char **)stack + 1;
  environ = argv + argc + 1;
  for (hook *h = __init_array_start; h < __init_array_end; h++) (*h)();
  exit(main(argc, argv, environ));
}

API int atexit(hook function) {
  if (exit_hook_count == MAX_EXIT_HOOKS) return -1;
  exit_hooks[exit_hook_count++] = function;
  return 0;
}

API void exit(int status) {
  while (exit_hook_count) exit_hooks[--exit_hook_count]();
  for (hook *h = __fini_array_end; h > __fini_array_start;) (*--h)();
  fflush(NULL);
  _exit(status);
}

API void abort(void) {
  raise(SIGABRT);
  _exit(128 + SIGABRT);
}

API void __assert_fail(const char *condition, const char *file, unsigned line) {
  fprintf(stderr, "%s:%u: assertion failed: %s\n", file, line, condition);
  abort();
}

API char *getenv(const char *name) {
  size_t n = strlen(name);
  for (char **e = environ; *e; e++)
    if (!strncmp(*e, name, n) && (*e)[n] == '=') return *e + n + 1;
  return NULL;
}
