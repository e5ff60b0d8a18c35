#pragma once
#include <stddef.h>

typedef int ssize_t, pid_t, clockid_t;
typedef long off_t, time_t;
typedef unsigned mode_t;
