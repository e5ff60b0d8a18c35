package x86

import (
	"bytes"
	"errors"

	"keyhole/emu"
	"keyhole/emu/unicorn"
	"keyhole/internal/zydis"
)

func decode(code []byte, addr uint64) emu.Instr {
	in, ok := zydis.Decode(code, addr)
	if !ok {
		return emu.Instr{Addr: addr, Length: len(code[:min(len(code), zydis.MaxLength)]), Emulate: trap(emu.Illegal)}
	}
	out := emu.Instr{Addr: addr, Length: in.Length}
	var exact bool
	out.Effects, exact = effects(&in)
	out.Approximate = !exact
	switch in.Category {
	case "COND_BR", "UNCOND_BR":
		out.Flow = emu.Jump
	case "CALL":
		out.Flow = emu.Call
	case "RET":
		out.Flow = emu.Return
	}
	switch {
	case in.Mnemonic == "syscall":
		out.Emulate = func(m *emu.Machine) (emu.Trap, error) {
			m.SetReg(unicorn.RCX, m.PC())
			m.SetReg(unicorn.R11, m.Reg(unicorn.RFLAGS))
			return emu.Trap{Kind: emu.Syscall}, nil
		}
	case in.Mnemonic == "cpuid":
		out.Emulate = func(m *emu.Machine) (emu.Trap, error) {
			l := cpuid(uint32(m.Reg(unicorn.RAX)), uint32(m.Reg(unicorn.RCX)))
			for i, value := range []uint32{l.EAX, l.ECX, l.EDX, l.EBX} {
				m.SetReg(generalRegisters[i], uint64(value))
			}
			return emu.Trap{}, nil
		}
	case bytes.HasPrefix(code, []byte(ClientRequest)):
		out.Emulate = clientRequest
	case in.Privileged:
		out.Emulate = trap(emu.Protection)
	case in.VEX && in.Set != "BMI1" && in.Set != "BMI2":
		out.Emulate = func(*emu.Machine) (emu.Trap, error) {
			return emu.Trap{}, errors.New("AVX is not supported\nhint: build without -mavx and -march=native")
		}
	}
	return out
}

func trap(kind emu.TrapKind) func(*emu.Machine) (emu.Trap, error) {
	return func(*emu.Machine) (emu.Trap, error) { return emu.Trap{Kind: kind}, nil }
}
