#pragma once
#include <sys/types.h>

ssize_t getrandom(void *out, size_t n, unsigned flags);
