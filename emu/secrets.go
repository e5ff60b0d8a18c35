package emu

import "errors"

// Secret is a range that was marked secret.
type Secret struct {
	Addr, Size uint64
	Source     string // how it was marked, in words
}

// Classify marks a range as secret, as far as it is mapped.
func (m *Machine) Classify(addr, size uint64, source string) {
	if size = m.mappedPrefix(addr, size); size == 0 {
		return
	}
	if m.config.OnSecret != nil {
		m.config.OnSecret(m, Secret{addr, size, source})
	}
	m.secretBytes += size
	m.Trace()
	if m.tracing {
		// Reading brings the pages into the stream, so that there is something to taint.
		_ = m.access(addr, int(size), Read, func(*page, []byte, int) {}) // running out of memory ends the run
	}
	m.note(Note{Kind: NoteSecret, Addr: addr, Size: size, Label: source})
}

// Declassify marks a range as public.
func (m *Machine) Declassify(addr, size uint64) {
	if m.tracing {
		m.note(Note{Kind: NotePublic, Addr: addr, Size: m.mappedPrefix(addr, size)})
	}
}

// SecretBytes is how many bytes have been marked secret.
func (m *Machine) SecretBytes() uint64 { return m.secretBytes }

func (m *Machine) mappedPrefix(addr, size uint64) uint64 {
	size = min(size, ^addr)
	if trap := (Trap{}); errors.As(m.Check(addr, size, Read), &trap) {
		return trap.Addr - addr
	}
	return size
}
