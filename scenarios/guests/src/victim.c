/* A service with two deliberate bugs, for the attacks on concealed code (scenarios/internal/isrlab).
 * It answers requests on its standard input, in its own byte order. */
#include <errno.h>
#include <signal.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { QUOTE, SEND, POST };
enum { PAGE = 4096, REFUSED = 1000, INBOX = 0x20000000 };

struct request {
  uint32_t kind;
  int32_t offset;
  uint32_t length;
};

const char banner[] = "keyhole's victim";

static struct inbox {
  char message[256];
  void (*volatile notify)(void);
} *inbox;

static struct request request;
static char reply[PAGE];

static void receive(void *into, size_t size) {
  for (ssize_t n; size; size -= n, into = (char *)into + n)
    if ((n = read(0, into, size)) <= 0) _exit(0);
}

static void answer(size_t length, uint32_t status) {
  if (write(1, reply, length) < 0 || write(1, &status, sizeof status) < 0) _exit(1);
}

static void notify(void) { answer(0, 0); }

static _Noreturn void serve(void) {
  for (;;) {
    receive(&request, sizeof request);
    if (request.length > PAGE) _exit(1);
    /* The first bug: nothing keeps the quotation inside the banner. */
    const char *quoted = (const char *)((uintptr_t)banner + request.offset);
    switch (request.kind) {
      case QUOTE:
        memcpy(reply, quoted, request.length);
        answer(request.length, 0);
        break;
      case SEND:
        if (write(1, quoted, request.length) < 0)
          answer(request.length, REFUSED + errno);
        else
          answer(0, 0);
        break;
      case POST:
        /* The second: a long message runs over the pointer behind it, in executable memory. */
        receive(inbox, request.length);
        signal(SIGSEGV, SIG_DFL);
        inbox->notify();
    }
  }
}

/* Like a server that restarts its worker, it outlives a faulting read. */
static void recover(int number, siginfo_t *info, void *context) {
  answer(request.length, info->si_code);
  serve();
}

int main(void) {
  inbox = mmap((void *)INBOX, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
  if (inbox == MAP_FAILED) return 1;
  inbox->notify = notify;
  sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = recover, .sa_flags = SA_SIGINFO | SA_NODEFER}, NULL);
  serve();
}
