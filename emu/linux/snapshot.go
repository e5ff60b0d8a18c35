package linux

import (
	"maps"
	"slices"

	"keyhole/emu"
)

// Snapshot is the state of a process at one moment.
type Snapshot struct {
	machine *emu.Snapshot
	restore []func()
}

// Snapshot copies the state of the guest: memory, registers, threads, files, clocks and random streams.
func (p *Process) Snapshot() *Snapshot {
	s := &Snapshot{machine: p.Machine.Snapshot()}
	keep(s, &p.kernel, func(k *kernel) {
		k.images, k.descriptors, k.threads = slices.Clone(k.images), slices.Clone(k.descriptors), slices.Clone(k.threads)
		k.pending, k.marked, k.missing = slices.Clone(k.pending), slices.Clone(k.marked), slices.Clip(k.missing)
	})
	keep(s, p.view, func(v *view) { v.nodes = maps.Clone(v.nodes) })
	for _, t := range p.threads {
		t.cpuShared = true
		keep(s, t, func(t *thread) { t.pending = slices.Clone(t.pending) })
	}
	keepNode := func(n *node) {
		if n != nil {
			n.owned = false
			keep(s, n, func(n *node) { n.interests = slices.Clone(n.interests) })
		}
	}
	for _, n := range p.view.nodes {
		keepNode(n)
	}
	for _, d := range p.descriptors {
		if d.file != nil {
			keep(s, d.file, func(*file) {})
			keepNode(d.node)
		}
	}
	for _, save := range p.hooks.saved {
		s.restore = append(s.restore, save())
	}
	return s
}

// keep arranges for an object to get its present value back. unshare copies what the object changes in place.
func keep[T any](s *Snapshot, object *T, unshare func(*T)) {
	saved := *object
	unshare(&saved)
	s.restore = append(s.restore, func() {
		*object = saved
		unshare(object)
	})
}

// Restore returns to a snapshot of this process, which can be used again. Output is not taken back.
// To a consumer everything is public afterwards, so mark the secrets again.
func (p *Process) Restore(s *Snapshot) {
	p.Machine.Restore(s.machine)
	p.calling, p.failure = false, nil
	for _, restore := range s.restore {
		restore()
	}
}
