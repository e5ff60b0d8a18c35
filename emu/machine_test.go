package emu_test

import (
	"slices"
	"testing"

	"keyhole/emu"
	"keyhole/emu/unicorn"
	"keyhole/emu/x86"
)

const codeAt, dataAt = 0x400000, 0x7f0000000000

type recorder struct{ events []emu.Event }

func (r *recorder) Consume(b *emu.Batch) {
	for _, e := range b.Events {
		if e.Kind == unicorn.EventStore {
			e.Value &= 1<<(8*e.Size) - 1
		}
		if e.Kind == unicorn.EventBlock {
			e.Size = 0
		}
		if e.Kind != unicorn.EventNote {
			r.events = append(r.events, e)
		}
	}
}

func machine(t *testing.T, config emu.Config, code string) *emu.Machine {
	t.Helper()
	m, err := emu.New(x86.Arch, config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = m.Close() })
	m.Map(emu.Mapping{Start: codeAt, End: codeAt + emu.PageSize, Perm: emu.Read | emu.Exec, Data: []byte(code)})
	m.Map(emu.Mapping{Start: dataAt, End: dataAt + 2*emu.PageSize, Perm: emu.Read | emu.Write})
	m.SetPC(codeAt)
	m.SetReg(unicorn.RBX, dataAt)
	m.Trace()
	return m
}

// walk: mov rax,[rbx]; add rax,rbx; mov [rbx+5],rax; movups [rbx+1],xmm0; inc word [rbx]; add rbx,7; jmp start
const walk = "\x48\x8b\x03\x48\x01\xd8\x48\x89\x43\x05\x0f\x11\x43\x01\x66\xff\x03\x48\x83\xc3\x07\xeb\xe9"

func TestDirectAccessesMatchTheHook(t *testing.T) {
	var runs [2]recorder
	for i := range runs {
		m := machine(t, emu.Config{Consumer: &runs[i], HooksOnly: i == 1}, walk)
		trap, err := m.Run(1 << 20)
		if err != nil || trap.Kind != emu.PageFault || trap.Need != emu.Write || trap.Addr != dataAt+2*emu.PageSize {
			t.Fatalf("got %+v, %v; want a write fault at the end of the data", trap, err)
		}
		if turns := (m.Reg(unicorn.RBX) - dataAt) / 7; m.PC() != codeAt+10 || m.Executed() != 7*turns+3 {
			t.Errorf("stopped at %#x after %d instructions and %d turns", m.PC(), m.Executed(), turns)
		}
		if err := m.Close(); err != nil {
			t.Fatal(err)
		}
	}
	if len(runs[0].events) < 7000 || !slices.Equal(runs[0].events, runs[1].events) {
		t.Errorf("the streams differ:\n%+v\n%+v", runs[0].events[:16], runs[1].events[:16])
	}
}

func TestExactRunsStopAtEveryInstruction(t *testing.T) {
	m := machine(t, emu.Config{Exact: true}, walk)
	for i, offset := range []uint64{3, 6, 10, 14, 17, 21, 0, 3} {
		if _, err := m.Run(m.Executed() + 1); err != nil || m.PC() != codeAt+offset || m.Executed() != uint64(i+1) {
			t.Fatalf("step %d ended at %#x after %d instructions: %v", i, m.PC(), m.Executed(), err)
		}
	}
}

func TestWatchFiresOnceAVisit(t *testing.T) {
	m := machine(t, emu.Config{}, walk)
	if _, err := m.Run(70); err != nil {
		t.Fatal(err)
	}
	visits := 0
	m.Watch(codeAt+6, func(*emu.Machine) { visits++ })
	if _, err := m.Run(140); err != nil || visits != 10 || m.Executed() != 140 {
		t.Errorf("%d visits in %d instructions: %v", visits, m.Executed(), err)
	}
}

func TestReplacedCodeRuns(t *testing.T) {
	m := machine(t, emu.Config{}, "")
	for value := range byte(3) {
		code := []byte{0xb8, value, 0, 0, 0, 0x0f, 0x05} // mov eax,value; syscall
		m.Map(emu.Mapping{Start: codeAt, End: codeAt + emu.PageSize, Perm: emu.Read | emu.Exec, Data: code})
		m.SetPC(codeAt)
		if trap, err := m.Run(100); err != nil || trap.Kind != emu.Syscall || m.Reg(unicorn.RAX) != uint64(value) {
			t.Fatalf("got %v, %v and rax %d; want %d", trap, err, m.Reg(unicorn.RAX), value)
		}
	}
}
