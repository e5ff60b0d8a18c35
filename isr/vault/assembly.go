package vault

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
)

// An assembler writes the .S file of one vault.
type assembler struct {
	bytes.Buffer
	cipher Cipher
	plain  bool
	slots  []Slot // their code offsets are left to the labels .LslotN
	// asData is set while the code is written a second time, as a template without labels.
	asData bool
}

// A backend is what differs between the instruction sets.
type backend struct {
	check    string // a preprocessor condition that holds on the wrong target
	pageSize string // defines PAGE
	blocks   map[Cipher]func(*assembler)
	// pages writes the vault's pages, of which blocks writes the functions.
	pages func(a *assembler, blocks func(*assembler))
}

var backends = map[Arch]backend{X86: x86Backend, SPARC: sparcBackend}

const prologue = `/* Each function that bears the key is one basic block. */
#if %s
#error "this vault was generated for %s"
#endif
%s
#define NAME(name) vault_%s_##name
#define SYMBOL(name) .globl name; .hidden name; name:
#define FUNCTION(name) .type name, @function; SYMBOL(name)
#define END(name) .size name, . - name

`

func assembly(c Cipher, arch Arch, plain bool) []byte {
	a, b := &assembler{cipher: c, plain: plain}, backends[arch]
	fmt.Fprintf(a, prologue, b.check, arch, b.pageSize, c)
	if plain {
		a.op(".text")
		b.blocks[c](a)
	} else {
		a.Write(source(string(arch) + "/run.S"))
		a.line("")
		a.op(`.section .text.vault_%s, "ax", @progbits`, c)
		a.op(".balign PAGE")
		a.line("SYMBOL(NAME(code))")
		b.pages(a, b.blocks[c])
		a.keyMap()
	}
	if c == AES128 && arch == SPARC {
		a.aesTables()
	}
	a.op(`.section .note.GNU-stack, "", @progbits`)
	return a.Bytes()
}

func (a *assembler) line(format string, args ...any) { fmt.Fprintf(a, format+"\n", args...) }

// op writes instructions, which semicolons separate.
func (a *assembler) op(format string, args ...any) {
	for each := range strings.SplitSeq(fmt.Sprintf(format, args...), "; ") {
		a.line("\t%s", each)
	}
}

func (a *assembler) function(name string, body func()) {
	a.op(".balign 16")
	if a.asData {
		body()
		return
	}
	a.line("FUNCTION(NAME(%s_block))", name)
	body()
	a.line("END(NAME(%s_block))", name)
}

// slot enters the place that lies back bytes before here in the key map.
func (a *assembler) slot(back, scheduleOffset, width int) {
	if !a.asData {
		a.line(".Lslot%d = . - %d", len(a.slots), back)
		a.slots = append(a.slots, Slot{ScheduleOffset: scheduleOffset, Width: width})
	}
}

// clear writes an instruction for each register, unless this is the control.
func (a *assembler) clear(format string, registers ...string) {
	for _, r := range registers {
		if !a.plain {
			a.op(format, r)
		}
	}
}

// keyMap writes a note, because strip and --gc-sections keep those.
func (a *assembler) keyMap() {
	a.line("\n/* The key map: see struct key_map. */")
	a.op(`.section .note.keyhole.vault, "a", @note; .balign 4`)
	a.op(".long %d, %d, %#x; .asciz %q", len(noteName)+1, mapHeaderSize+slotSize*len(a.slots), noteType, noteName)
	a.line("SYMBOL(NAME(map))")
	a.op(".long %d, %d, 0", mapVersion, 1+slices.Index(ciphers, a.cipher))
	a.op(".long NAME(code) - . + %d, .Lend - NAME(code), %d", codeField, len(a.slots))
	for i, s := range a.slots {
		a.op(".long .Lslot%d - NAME(code); .short %d, %d", i, s.ScheduleOffset, s.Width)
	}
}

// xteaRounds calls round for each Feistel round, with the half that changes and the other one.
func xteaRounds(decrypt bool, halves [2]string, round func(op, to, from string, scheduleOffset int)) {
	for i := range xteaRoundKeys {
		op := "add"
		if decrypt {
			op, i = "sub", xteaRoundKeys-1-i
		}
		round(op, halves[i%2], halves[1-i%2], 4*i)
	}
}

// bothWays writes a block cipher's two functions.
func bothWays(body func(a *assembler, decrypt bool)) func(*assembler) {
	return func(a *assembler) {
		a.function("encrypt", func() { body(a, false) })
		a.function("decrypt", func() { body(a, true) })
	}
}

// aesKeyOffset is the place of a round key in the schedule.
func aesKeyOffset(decrypt bool, round int) int {
	if decrypt {
		round += aesRounds + 1
	}
	return 16 * round
}
