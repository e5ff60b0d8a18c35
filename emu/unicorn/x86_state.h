/* QEMU's x86 state begins with these 64-bit words. */
#pragma once

enum { RAX = 0, RDX = 2, RIP = 16, COMPUTED_FLAGS = 19 };
