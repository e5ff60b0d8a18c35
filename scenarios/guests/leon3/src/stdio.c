/* Streams. A stream's buffer holds either input or output, never both. */
#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/runtime.h>
#include <unistd.h>

struct FILE {
  int fd, mode;
  bool eof, error, allocated;
  size_t read_at, read_end, pending;
  FILE *next;
  unsigned char buffer[BUFSIZ];
};

static FILE standard[3] = {
    {.fd = 0, .next = standard + 1},
    {.fd = 1, .next = standard + 2, .mode = _IOLBF},
    {.fd = 2, .mode = _IONBF},
};
static FILE *streams = standard;
FILE *stdin = standard, *stdout = standard + 1, *stderr = standard + 2;

API FILE *fopen(const char *path, const char *mode) {
  if (!*mode || !strchr("rwa", *mode)) return errno = EINVAL, NULL;
  int flags = strchr(mode, '+') ? O_RDWR : *mode == 'r' ? O_RDONLY : O_WRONLY;
  if (*mode != 'r') flags |= O_CREAT | (*mode == 'w' ? O_TRUNC : O_APPEND) | (strchr(mode, 'x') ? O_EXCL : 0);
  FILE *f = calloc(1, sizeof *f);
  if (!f || (f->fd = open(path, flags, 0666)) < 0) return free(f), NULL;
  f->allocated = true;
  f->next = streams;
  return streams = f;
}

API int fclose(FILE *f) {
  int failed = fflush(f);
  failed |= close(f->fd);
  FILE **link = &streams;
  while (*link != f) link = &(*link)->next;
  *link = f->next;
  if (f->allocated) free(f);
  return failed ? EOF : 0;
}

static size_t write_all(FILE *f, const unsigned char *p, size_t n) {
  size_t done = 0;
  for (ssize_t step; done < n; done += step)
    if ((step = write(f->fd, p + done, n - done)) <= 0) return f->error = true, done;
  return done;
}

static int drain(FILE *f) {
  size_t n = f->pending;
  f->pending = 0;
  return write_all(f, f->buffer, n) == n ? 0 : EOF;
}

API int fflush(FILE *f) {
  if (f) return drain(f);
  int result = 0;
  for (f = streams; f; f = f->next) result |= drain(f);
  return result;
}

API int setvbuf(FILE *f, char *buffer, int mode, size_t size) {
  (void)buffer, (void)size;
  f->mode = mode;
  return drain(f);
}

API void setbuf(FILE *f, char *buffer) { setvbuf(f, buffer, buffer ? _IOFBF : _IONBF, BUFSIZ); }

API size_t fwrite(const void *in, size_t size, size_t count, FILE *f) {
  size_t n = size * count;
  if (!n || (f->read_end && fseek(f, 0, SEEK_CUR))) return 0;
  if (n > BUFSIZ - f->pending && drain(f)) return 0;
  if (n > BUFSIZ || f->mode == _IONBF) return write_all(f, in, n) / size;
  memcpy(f->buffer + f->pending, in, n);
  f->pending += n;
  return f->mode == _IOLBF && memchr(in, '\n', n) && drain(f) ? 0 : count;
}

static size_t read_some(FILE *f, void *out, size_t n) {
  ssize_t got = read(f->fd, out, n);
  f->eof |= got == 0;
  f->error |= got < 0;
  return got < 0 ? 0 : got;
}

API size_t fread(void *out, size_t size, size_t count, FILE *f) {
  size_t n = size * count, done = 0;
  if (!n || drain(f)) return 0;
  while (done < n) {
    size_t step = f->read_end - f->read_at, wanted = n - done;
    if (step) {
      if (step > wanted) step = wanted;
      memcpy((char *)out + done, f->buffer + f->read_at, step);
      f->read_at += step;
    } else if (f->mode == _IONBF || wanted >= BUFSIZ) {
      if (!(step = read_some(f, (char *)out + done, wanted))) break;
    } else {
      f->read_at = 0;
      if (!(f->read_end = read_some(f, f->buffer, BUFSIZ))) break;
    }
    done += step;
  }
  return done / size;
}

API int ungetc(int c, FILE *f) {
  if (f->read_at == f->read_end) f->read_at = f->read_end = BUFSIZ;
  if (c == EOF || !f->read_at) return EOF;
  f->eof = false;
  return f->buffer[--f->read_at] = c;
}

API int fseek(FILE *f, long offset, int whence) {
  if (whence == SEEK_CUR) offset -= f->read_end - f->read_at;
  if (drain(f) || lseek(f->fd, offset, whence) < 0) return -1;
  f->read_at = f->read_end = 0;
  f->eof = false;
  return 0;
}

API long ftell(FILE *f) {
  long at = drain(f) ? -1 : lseek(f->fd, 0, SEEK_CUR);
  return at < 0 ? -1 : at - (long)(f->read_end - f->read_at);
}

API int fgetc(FILE *f) {
  unsigned char c;
  return fread(&c, 1, 1, f) ? c : EOF;
}

API int fputc(int c, FILE *f) {
  unsigned char byte = c;
  return fwrite(&byte, 1, 1, f) ? byte : EOF;
}

API char *fgets(char *out, int size, FILE *f) {
  int n = 0, c = 0;
  while (n < size - 1 && c != '\n' && (c = fgetc(f)) != EOF) out[n++] = c;
  if (size < 1 || (!n && c == EOF)) return NULL;
  out[n] = 0;
  return out;
}

API void perror(const char *prefix) {
  const char *message = strerror(errno);
  if (prefix && *prefix) fputs(prefix, stderr), fputs(": ", stderr);
  fputs(message, stderr), fputc('\n', stderr);
}

API void rewind(FILE *f) { fseek(f, 0, SEEK_SET), clearerr(f); }
API int feof(FILE *f) { return f->eof; }
API int ferror(FILE *f) { return f->error; }
API void clearerr(FILE *f) { f->eof = f->error = false; }
API int fileno(FILE *f) { return f->fd; }
API int getc(FILE *f) { return fgetc(f); }
API int getchar(void) { return fgetc(stdin); }
API int putc(int c, FILE *f) { return fputc(c, f); }
API int putchar(int c) { return fputc(c, stdout); }
API int fputs(const char *s, FILE *f) { return !*s || fwrite(s, strlen(s), 1, f) ? 0 : EOF; }
API int puts(const char *s) { return fputs(s, stdout) == EOF ? EOF : putchar('\n'); }
