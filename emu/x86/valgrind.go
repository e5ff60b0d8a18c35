package x86

import (
	"encoding/binary"

	"keyhole/emu"
	"keyhole/emu/unicorn"
)

// A Valgrind client request is four rotations of rdi that cancel, then xchg rbx,rbx.
// rax points to the request and its five arguments.
const (
	ClientPreamble = "\x48\xc1\xc7\x03\x48\xc1\xc7\x0d\x48\xc1\xc7\x3d\x48\xc1\xc7\x33"
	ClientRequest  = "\x48\x87\xdb"

	makeMemUndefined            = 0x4d430001
	makeMemDefined              = 0x4d430002
	makeMemDefinedIfAddressable = 0x4d43000b
)

// clientRequest leaves rdx as it is, so the guest computes what it would natively.
func clientRequest(m *emu.Machine) (emu.Trap, error) {
	preamble := m.Fetch(m.PC()-uint64(len(ClientPreamble+ClientRequest)), len(ClientPreamble))
	var request [3 * 8]byte
	if string(preamble) != ClientPreamble || m.Read(m.Reg(unicorn.RAX), request[:]) != nil {
		return emu.Trap{}, nil
	}
	addr, size := binary.LittleEndian.Uint64(request[8:]), binary.LittleEndian.Uint64(request[16:])
	switch binary.LittleEndian.Uint64(request[:]) {
	case makeMemUndefined:
		m.Classify(addr, size, "client request at "+m.Where(m.PC()))
	case makeMemDefined, makeMemDefinedIfAddressable:
		m.Declassify(addr, size)
	}
	return emu.Trap{}, nil
}
