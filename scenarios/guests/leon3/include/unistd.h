#pragma once
#include <sys/types.h>

#define STDIN_FILENO 0
#define STDOUT_FILENO 1
#define STDERR_FILENO 2
#define SEEK_SET 0
#define SEEK_CUR 1
#define SEEK_END 2
#define F_OK 0
#define W_OK 2
#define R_OK 4

extern char **environ;

long syscall(long number, ...);
ssize_t read(int fd, void *out, size_t n);
ssize_t write(int fd, const void *in, size_t n);
off_t lseek(int fd, off_t offset, int whence);
int close(int fd);
int fsync(int fd);
int ftruncate(int fd, off_t size);
int access(const char *path, int mode);
int unlink(const char *path);
pid_t getpid(void);
void *sbrk(ptrdiff_t increment);
_Noreturn void _exit(int status);
