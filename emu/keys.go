package emu

import "keyhole/emu/mpk"

// SetRights loads the PKRU register.
func (m *Machine) SetRights(r mpk.Rights) {
	m.staleTLB = m.staleTLB || r != m.Keys.PKRU
	m.Keys.PKRU = r
}

// forbidden is what the current rights take away from a mapping.
func (m *Machine) forbidden(p *Mapping) Perm {
	switch access := m.Keys.PKRU.Of(p.Key); {
	case access&mpk.DisableAccess != 0:
		return Read | Write
	case access&mpk.DisableWrite != 0:
		return Write
	}
	return 0
}

// allowed is what the hardware allows in a mapping.
func (m *Machine) allowed(p *Mapping) Perm { return granted(p.Perm) &^ m.forbidden(p) }

// DeniedByKey returns the protection key that forbids a faulting access, if one does.
func (m *Machine) DeniedByKey(t Trap) (mpk.Key, bool) {
	p, ok := m.MappingAt(t.Addr)
	return p.Key, t.Kind == PageFault && ok && m.forbidden(&p)&t.Need != 0
}

// ProtectWithKey is Protect with a given protection key.
func (m *Machine) ProtectWithKey(start, end uint64, perm Perm, key mpk.Key) {
	m.changeMappings(start, end, func(p *Mapping) { p.Perm, p.Key = perm, key })
}

func (m *Machine) changeMappings(start, end uint64, change func(*Mapping)) {
	first := m.splitAt(start)
	for i, last := first, m.splitAt(end); i < last; i++ {
		change(&m.mappings[i])
	}
	m.merge(first, m.firstAbove(end))
	m.changePages(start, end)
}

// keyFor is the key that Linux gives a mapping along with a permission.
func (m *Machine) keyFor(p *Mapping, perm Perm) mpk.Key {
	if perm == Exec {
		if key, closed, ok := m.Keys.ExecuteOnly(); ok {
			m.SetRights(closed)
			return key
		}
	} else if p.Perm == Exec && m.Keys.IsExecuteOnly(p.Key) {
		return 0
	}
	return p.Key
}

// hideText makes those pages of a new mapping execute-only that hold nothing but code.
func (m *Machine) hideText(p *Mapping) {
	if !p.text || !m.config.ExecuteOnly || p.Perm&Write != 0 {
		return
	}
	last := min(p.End, p.Start+uint64(len(p.Data)))
	for start := p.Start; start < last; start += PageSize {
		end := start
		for end < last && m.onlyCode(p, end) {
			end += PageSize
		}
		if end > start {
			m.Protect(start, end, Exec)
		}
		start = end
	}
}
