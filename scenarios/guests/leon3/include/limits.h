#pragma once
#define _LIBC_LIMITS_H_ /* tells gcc's header that there is no other to look for */
#include_next <limits.h>
#define PATH_MAX 4096
#define SSIZE_MAX INT_MAX
