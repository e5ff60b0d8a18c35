package emu

import "slices"

// A CPU with delay slots can stop only between blocks, where both its program counters are known.
// So its blocks end in front of whatever a run may stop at, and the machine declines the next one.

func (m *Machine) delayed() bool { return m.Arch.NextPC != 0 }

// position is where a CPU will go on. Without delay slots, next is unused.
type position struct{ pc, next uint64 }

func (m *Machine) position(pc uint64) position {
	if m.delayed() {
		return position{pc, m.Reg(m.Arch.NextPC)}
	}
	return position{pc: pc}
}

func (m *Machine) moveTo(p position) {
	m.SetPC(p.pc)
	if m.delayed() {
		m.SetReg(m.Arch.NextPC, p.next)
	}
}

// after is the position once the instruction at p has run without a jump.
func (m *Machine) after(p position, in *Instr) position {
	if m.delayed() {
		return position{p.next, p.next + uint64(in.Length)}
	}
	return position{pc: p.pc + uint64(in.Length)}
}

// Span implements unicorn.SPARCHandler.
func (h *handler) Span(addr uint64, limit int) int {
	m := (*Machine)(h)
	m.screened = true
	if m.config.Exact {
		limit = 1
	}
	size := m.Arch.MaxLength
	code := m.fetch(addr, min(limit*size, int(PageSize-addr%PageSize)))
	count := 0
	for ; count < limit && count*size < len(code); count, addr = count+1, addr+uint64(size) {
		in := m.instrAt(addr, code[count*size:])
		switch {
		case in.Emulate != nil || count > 0 && len(m.watches[addr]) > 0, m.Arch.Mistranslated(code[:(count+1)*size]):
			return count
		case m.stream != nil && m.movesStack(in): // so that the block events show every stack pointer
			return count + 1
		case in.Flow != Next:
			limit = min(limit, count+2)
		}
	}
	return count
}

func (m *Machine) movesStack(in *Instr) bool {
	sp := slices.IndexFunc(m.Arch.Registers, func(r Register) bool { return r.ID == m.Arch.SP })
	return slices.ContainsFunc(in.Effects, func(e Effect) bool { return e.Dst == m.Arch.Registers[sp].Cell })
}
