package vault

import (
	"fmt"
	"slices"
)

// A block gets its input, its output, its tables and the control's schedule in %o0 to %o3.
var sparcBackend = backend{
	check:    "!defined(__sparc__) || defined(__arch64__)",
	pageSize: "#ifdef __sparc_v9__\n#define PAGE 8192\n#else\n#define PAGE 4096\n#endif",
	blocks:   map[Cipher]func(*assembler){XTEA: bothWays(sparcXTEA), AES128: bothWays(sparcAES), P256: sparcP256},
	pages:    sparcPages,
}

// No transposition but the identity leaves all five words as they are.
const sparcProbe = ".long 0xaaaaaaaa, 0xcccccccc, 0xf0f0f0f0, 0xff00ff00, 0xaaaaaaaa, 0xcccccccc, 0xf0f0f0f0, 0xffff0000"

func sparcPages(a *assembler, blocks func(*assembler)) {
	blocks(a)
	a.op(".balign 16")
	a.line("SYMBOL(NAME(probe))")
	a.op(sparcProbe + "; .balign PAGE")
	a.line(".Lend:")

	a.op(".section .rodata; .balign 16")
	a.line("SYMBOL(NAME(template))")
	a.asData = true
	blocks(a)
	a.op(".balign 16; " + sparcProbe)
	a.line("SYMBOL(NAME(template_words))")
	a.op(".long (. - NAME(template)) / 4")
}

// sparcKey loads a word of the schedule. No caller uses it in the next instruction, which would stall the control.
func (a *assembler) sparcKey(offset int, schedule, register string) {
	if a.plain {
		a.op("ld [%s + %d], %s", schedule, offset, register)
		return
	}
	a.op("sethi 0, %[1]s; or %[1]s, 0, %[1]s", register)
	a.slot(8, offset, 4)
}

// sparcLoad reads a big-endian word that may be misaligned.
func (a *assembler) sparcLoad(base string, offset int, to, scratch string) {
	a.op("ldub [%s + %d], %s", base, offset, to)
	for i := 1; i < 4; i++ {
		a.op("ldub [%s + %d], %[3]s; sll %[4]s, 8, %[4]s; or %[4]s, %[3]s, %[4]s", base, offset+i, scratch, to)
	}
}

func (a *assembler) sparcStore(from, base string, offset int) {
	for i := 3; i > 0; i-- {
		a.op("stb %[1]s, [%[2]s + %[3]d]; srl %[1]s, 8, %[1]s", from, base, offset+i)
	}
	a.op("stb %s, [%s + %d]", from, base, offset)
}

func sparcXTEA(a *assembler, decrypt bool) {
	a.sparcLoad("%o0", 0, "%o4", "%g1")
	a.sparcLoad("%o0", 4, "%o5", "%g1")
	xteaRounds(decrypt, [2]string{"%o4", "%o5"}, func(op, to, from string, offset int) {
		a.sparcKey(offset, "%o3", "%g1")
		a.op("sll %[1]s, 4, %%o0; srl %[1]s, 5, %%o2; xor %%o0, %%o2, %%o0; add %%o0, %[1]s, %%o0", from)
		a.op("xor %%o0, %%g1, %%o0; %s %[2]s, %%o0, %[2]s", op, to)
	})
	a.sparcStore("%o4", "%o1", 0)
	a.sparcStore("%o5", "%o1", 4)
	a.clear("clr %%%s", "g1", "o0", "o2", "o4", "o5")
	a.op("retl; nop")
}

// sparcAES looks each byte up in one of four tables, and in the S-box in the last round.
// It has a window of its own and calls nothing, so its state is never spilled.
func sparcAES(a *assembler, decrypt bool) {
	state, next := []string{"%l0", "%l1", "%l2", "%l3"}, []string{"%l4", "%l5", "%l6", "%l7"}
	tables := [4]string{"%i2", "%i3", "%i4", "%i5"}
	a.op("save %%sp, -96, %%sp")
	if a.plain {
		a.op("mov %%i3, %%o5")
	}
	a.op("add %%i2, 1024, %%i3; add %%i3, 1024, %%i4; add %%i4, 1024, %%i5; add %%i5, 1024, %%g1")
	for column, word := range state {
		a.sparcKey(aesKeyOffset(decrypt, 0)+4*column, "%o5", "%o1")
		a.sparcLoad("%i0", 4*column, word, "%o0")
		a.op("xor %[1]s, %%o1, %[1]s", word)
	}
	step := map[bool]int{false: 1, true: 3}[decrypt] // of ShiftRows
	for round := 1; round <= aesRounds; round++ {
		for column, word := range next {
			a.sparcKey(aesKeyOffset(decrypt, round)+4*column, "%o5", word)
			for row, table := range tables {
				a.sparcLookUp(state[(column+step*row)%4], row, table, round == aesRounds)
			}
			for row := range 4 {
				if round == aesRounds && row < 3 {
					a.op("sll %%o%[1]d, %[2]d, %%o%[1]d", row, 24-8*row)
				}
				a.op("xor %[1]s, %%o%[2]d, %[1]s", word, row)
			}
		}
		state, next = next, state
	}
	for column, word := range state {
		a.sparcStore(word, "%i1", 4*column)
	}
	a.clear("clr %s", slices.Concat(state, next, []string{"%o0", "%o1", "%o2", "%o3"})...)
	a.op("ret; restore")
}

// sparcLookUp puts the entry for one byte of a word in the out register with the row's number.
func (a *assembler) sparcLookUp(word string, row int, table string, last bool) {
	to := fmt.Sprintf("%%o%d", row)
	shift, mask, load := 22-8*row, 0x3fc, "ld"
	if last {
		shift, mask, load, table = 24-8*row, 0xff, "ldub", "%g1"
	}
	switch {
	case shift > 0:
		a.op("srl %s, %d, %s", word, shift, to)
		word = to
	case shift < 0:
		a.op("sll %s, %d, %s", word, -shift, to)
		word = to
	}
	if shift < 24 {
		a.op("and %s, %#x, %s", word, mask, to)
	}
	a.op("%s [%s + %[3]s], %[3]s", load, table, to)
}

// sparcP256 multiplies by the key, one row for each of its eight limbs.
func sparcP256(a *assembler) {
	const limbs = 8
	a.function("multiply", func() {
		for i := range limbs {
			a.sparcKey(4*i, "%o3", "%g1")
			a.op("clr %%o5") // the carry
			for j := range limbs {
				a.op("ld [%%o0 + %d], %%o2; umul %%o2, %%g1, %%o2; addcc %%o2, %%o5, %%o2; rd %%y, %%o5; addx %%o5, 0, %%o5", 4*j)
				if i > 0 {
					a.op("ld [%%o1 + %d], %%o4; addcc %%o2, %%o4, %%o2; addx %%o5, 0, %%o5", 4*(i+j))
				}
				a.op("st %%o2, [%%o1 + %d]", 4*(i+j))
			}
			a.op("st %%o5, [%%o1 + %d]", 4*(i+limbs))
		}
		a.clear("wr %%g0, %%%s", "y")
		a.clear("andcc %%g0, %%g0, %%%s", "g1", "o2", "o4", "o5") // and the condition codes
		a.op("retl; nop")
	})
}
