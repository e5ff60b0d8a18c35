package linux

import (
	"cmp"
	"encoding/binary"
	"slices"

	"keyhole/emu"
	"keyhole/emu/unicorn"
	"keyhole/emu/x86"
)

// Offsets in Linux's signal frame, after the address of the restorer, and in the fxsave area above it.
const (
	contextRegisters = 40
	contextSegments  = contextRegisters + 18*8
	contextFloat     = contextSegments + 5*8
	contextMask      = 296
	contextSize      = 304
	infoSize         = 128

	floatMXCSR = 24
	floatStack = 32
	floatXMM   = 160
	floatSize  = 512
)

// x86Saved are the registers of a sigcontext in its order, and x86Vectors those of the fxsave area.
var x86Saved, x86Vectors = func() (saved, vectors []emu.Register) {
	for _, id := range []unicorn.Register{unicorn.R8, unicorn.R9, unicorn.R10, unicorn.R11, unicorn.R12, unicorn.R13,
		unicorn.R14, unicorn.R15, unicorn.RDI, unicorn.RSI, unicorn.RBP, unicorn.RBX, unicorn.RDX, unicorn.RAX,
		unicorn.RCX, unicorn.RSP, unicorn.RIP, unicorn.RFLAGS} {
		saved = append(saved, x86.Arch.Registers[slices.IndexFunc(x86.Arch.Registers, func(r emu.Register) bool { return r.ID == id })])
	}
	return saved, slices.DeleteFunc(slices.Clone(x86.Arch.Registers), func(r emu.Register) bool { return r.Size != 16 })
}()

func spill(m *emu.Machine, addr uint64, registers []emu.Register) (err error) {
	for i, r := range registers {
		value := m.WideReg(r.ID)
		err = cmp.Or(err, m.Spill(addr+uint64(i*r.Size), value[:r.Size], r.Cell))
	}
	return err
}

func fill(m *emu.Machine, addr uint64, registers []emu.Register) error {
	for _, r := range registers {
		var value unicorn.Wide
		if err := m.Read(addr, value[:r.Size]); err != nil {
			return err
		}
		if m.SetWideReg(r.ID, value); r.Cell != emu.NoCell {
			m.Note(emu.Note{Kind: emu.NoteFill, Cell: r.Cell, Addr: addr, Size: uint64(r.Size)})
		}
		addr += uint64(r.Size)
	}
	return nil
}

func enterX86Handler(p *Process, s signal, a action, mask signalSet) error {
	const userSegments, directionFlag, pageFault = 0x2b<<48 | 0x33, 1 << 10, 14
	m, stack := p.Machine, p.current.altStack
	sp := m.Reg(unicorn.RSP)
	top := sp - redZone
	if a.flags&saOnStack != 0 && stack.size != 0 && !stack.holds(sp) {
		top = stack.base + stack.size
	}
	float := (top - floatSize) &^ 63
	context := (float - infoSize - contextSize) &^ 15
	frame := context - 8
	if err := m.Check(frame, top-frame, emu.Write); err != nil {
		return err
	} else if stack.holds(top) && !stack.holds(frame) {
		return eFAULT
	}
	var trapNumber, errorCode uint64
	if s.trap.Kind == emu.PageFault {
		trapNumber, errorCode = pageFault, map[emu.Perm]uint64{emu.Read: 4, emu.Write: 6, emu.Exec: 20}[s.trap.Need]
	}
	err := cmp.Or(
		m.Write(frame, append(p.words(m.CryptReturn(a.restorer), 0, 0), p.stackBytes(stack, sp)...)),
		spill(m, context+contextRegisters, x86Saved),
		m.Write(context+contextSegments, p.words(userSegments, errorCode, trapNumber, uint64(mask), s.trap.Addr, float)),
		m.Write(context+contextMask, append(p.setBytes(mask), p.info(s)...)),
		saveFloat(m, float), p.saveRights(float))
	if err != nil {
		return err
	}
	resetFloat(p)
	m.SetReg(unicorn.RFLAGS, m.Reg(unicorn.RFLAGS)&^directionFlag)
	p.setPublic(unicorn.RDI, uint64(s.number))
	p.setPublic(unicorn.RSI, context+contextSize)
	p.setPublic(unicorn.RDX, context)
	p.setPublic(unicorn.RAX, 0)
	p.setPublic(unicorn.RSP, frame)
	m.SetPC(a.handler)
	return nil
}

func leaveX86Handler(p *Process, _ args) (uint64, error) {
	const userFlags, fixedFlags = 0xcd5, 0x202
	m := p.Machine
	context := m.Reg(unicorn.RSP)
	float, err := p.readWords(context+contextFloat, 1)
	mask, maskErr := p.readSet(context + contextMask)
	if err = cmp.Or(err, maskErr); err == nil {
		err = fill(m, context+contextRegisters, x86Saved)
		m.SetReg(unicorn.RFLAGS, m.Reg(unicorn.RFLAGS)&userFlags|fixedFlags)
	}
	if err == nil && float[0] != 0 {
		err = cmp.Or(restoreFloat(m, float[0]), p.restoreRights(float[0]))
	}
	if p.current.mask = mask; err != nil {
		p.force(signal{number: sigSEGV, code: fromKernel, cause: "it returned from a handler with a damaged signal frame"})
	}
	return 0, errNoResult
}

// x87Register is the physical register that is st(i) under a status word.
func x87Register(status uint64, i int) unicorn.Register {
	return unicorn.FP0 + unicorn.Register((int(status>>11)+i)%8)
}

func saveFloat(m *emu.Machine, addr uint64) error {
	const emptyTag = 3
	order, data := binary.LittleEndian, make([]byte, floatSize)
	status, tags := m.Reg(unicorn.FPSW), m.Reg(unicorn.FPTag)
	order.PutUint16(data, uint16(m.Reg(unicorn.FPCW)))
	order.PutUint16(data[2:], uint16(status))
	order.PutUint64(data[floatMXCSR:], m.Reg(unicorn.MXCSR)|0xffff<<32)
	for i := range 8 {
		if tags>>(2*i)&3 != emptyTag {
			data[4] |= 1 << i
		}
		value := m.WideReg(x87Register(status, i))
		copy(data[floatStack+16*i:], value[:10])
	}
	const rest = floatXMM + 16*16
	return cmp.Or(m.Write(addr, data[:floatStack]), m.Spill(addr+floatStack, data[floatStack:floatXMM], x86.CellX87),
		spill(m, addr+floatXMM, x86Vectors), m.Write(addr+rest, data[rest:]))
}

func restoreFloat(m *emu.Machine, addr uint64) error {
	order, data := binary.LittleEndian, make([]byte, floatXMM)
	if err := m.Read(addr, data); err != nil {
		return err
	}
	status, tags := uint64(order.Uint16(data[2:])), uint64(0)
	for i := range 8 {
		if data[4]>>i&1 == 0 {
			tags |= 3 << (2 * i)
		}
		var value unicorn.Wide
		copy(value[:10], data[floatStack+16*i:])
		m.SetWideReg(x87Register(status, i), value)
	}
	m.SetReg(unicorn.FPCW, uint64(order.Uint16(data)))
	m.SetReg(unicorn.FPSW, status)
	m.SetReg(unicorn.FPTag, tags)
	m.SetReg(unicorn.MXCSR, uint64(order.Uint16(data[floatMXCSR:])))
	m.Note(emu.Note{Kind: emu.NoteFill, Cell: x86.CellX87, Addr: addr + floatStack, Size: floatXMM - floatStack})
	return fill(m, addr+floatXMM, x86Vectors)
}

// resetFloat gives a handler the floating-point state of a new process.
func resetFloat(p *Process) {
	m := p.Machine
	m.SetReg(unicorn.FPCW, 0x37f)
	m.SetReg(unicorn.FPSW, 0)
	m.SetReg(unicorn.FPTag, 0xffff)
	m.SetReg(unicorn.MXCSR, 0x1f80)
	for _, r := range x86Vectors {
		p.setPublic(r.ID, 0)
	}
}
