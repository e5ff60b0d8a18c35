package sparc_test

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"keyhole/emu"
	"keyhole/emu/sparc"
	v8 "keyhole/internal/sparcv8"
)

// A test program's data lies below its stack, in one segment.
const (
	codeAt, dataAt     = 0x10000, 0x400000
	dataSize, stackTop = 0x1000, dataAt + 0x10000
)

type program struct{ code, data []byte }

func (p *program) emit(list ...v8.Inst) {
	for _, in := range list {
		word, err := in.Encode()
		if err != nil {
			panic(err)
		}
		p.code = binary.BigEndian.AppendUint32(p.code, word)
	}
}

func imm(op v8.Op, rs1 v8.Reg, value int32, rd v8.Reg) v8.Inst {
	return v8.Inst{Op: op, Rs1: rs1, Imm: value, HasImm: true, Rd: rd}
}

func trap(number int32) v8.Inst {
	return v8.Inst{Op: v8.Trap, Cond: v8.Always, Imm: number, HasImm: true}
}

var (
	nop  = v8.Inst{Op: v8.Sethi}
	save = imm(v8.Save, v8.SP, -96, v8.SP)
)

func (p *program) set(r v8.Reg, value uint32) {
	p.emit(v8.Inst{Op: v8.Sethi, Rd: r, Imm: int32(value &^ 1023)}, imm(v8.Or, r, int32(value&1023), r))
}

func (p *program) machine(t testing.TB, config emu.Config) *emu.Machine {
	t.Helper()
	config.Memory = 1 << 20
	m, err := emu.New(sparc.Arch, config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = m.Close() })
	m.Map(emu.Mapping{Start: codeAt, End: dataAt, Perm: emu.Read | emu.Exec, Data: p.code})
	m.Map(emu.Mapping{Start: dataAt, End: stackTop, Perm: emu.Read | emu.Write, Data: p.data})
	m.SetPC(codeAt)
	m.SetReg(sparc.Arch.SP, stackTop-96)
	return m
}

// finish runs in slices of stride instructions up to the first system call, and returns the data.
func finish(t testing.TB, m *emu.Machine, stride uint64) []byte {
	t.Helper()
	for {
		trap, err := m.Run(m.Executed() + stride)
		if trap.Kind == emu.Syscall {
			break
		}
		if err != nil || trap.Kind != emu.NoTrap || m.Executed() > 1<<24 {
			t.Fatalf("%v, %v\n%s", trap, err, m.Report(trap))
		}
	}
	data := make([]byte, dataSize)
	if err := m.Read(dataAt, data); err != nil {
		t.Fatal(err)
	}
	return data
}

// underQEMU returns what the program prints as an executable.
func (p *program) underQEMU(t *testing.T) []byte {
	t.Helper()
	const codeOffset, dataOffset = 0x20000, 0x10000
	var file bytes.Buffer
	_ = binary.Write(&file, binary.BigEndian, struct {
		elf.Header32
		Segments [2]elf.Prog32
	}{
		elf.Header32{Ident: [16]byte{0x7f, 'E', 'L', 'F', 1, 2, 1}, Type: uint16(elf.ET_EXEC), Machine: uint16(elf.EM_SPARC),
			Version: 1, Entry: codeAt, Phoff: 52, Ehsize: 52, Phentsize: 32, Phnum: 2},
		[2]elf.Prog32{
			{Type: 1, Off: codeOffset, Vaddr: codeAt, Filesz: uint32(len(p.code)), Memsz: uint32(len(p.code)), Flags: 5},
			{Type: 1, Off: dataOffset, Vaddr: dataAt, Filesz: dataSize, Memsz: stackTop - dataAt, Flags: 6},
		},
	})
	image := append(make([]byte, codeOffset), p.code...)
	copy(image, file.Bytes())
	copy(image[dataOffset:], p.data)
	path := filepath.Join(t.TempDir(), "program")
	if err := os.WriteFile(path, image, 0o700); err != nil {
		t.Fatal(err)
	}
	qemu := exec.CommandContext(t.Context(), "qemu-sparc", "-cpu", "LEON3", path)
	// In longer blocks, it shares the fault that staleCodes avoids. The option has had two names.
	qemu.Env = []string{"QEMU_SINGLESTEP=1", "QEMU_ONE_INSN_PER_TB=1"}
	out, err := qemu.Output()
	if err != nil || len(out) != dataSize {
		t.Fatalf("qemu-sparc printed %d bytes: %v", len(out), err)
	}
	return out
}

// seeds is how many random programs a test tries.
func seeds(quick uint64) uint64 {
	if os.Getenv("KEYHOLE_LONG") != "" {
		return 50 * quick
	}
	return quick
}
