package linux

import "keyhole/emu"

// asistEncrypt is the number of asist_encrypt in every ABI. Linux has no call there.
const asistEncrypt = 1000

func (a *abi) name(number uint64) (name string, known bool) {
	if number == asistEncrypt {
		return "asist_encrypt", true
	}
	name, known = a.names[number]
	return name, known
}

func (p *Process) encryptCode(a args) (uint64, error) {
	switch {
	case !p.Machine.Randomised():
		return 0, eNOSYS
	case (a[0]|a[1])%emu.LineSize != 0:
		return 0, eINVAL
	}
	return 0, p.Machine.EncryptCode(a[0], a[1])
}
