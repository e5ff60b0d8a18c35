package leak

import (
	"fmt"
	"sync/atomic"

	"keyhole/emu"
)

// lookup is a block's contents after a write.
type lookup struct {
	digest  digest
	site    *site // nil unless the block received secret bytes
	addr    uint64
	changes uint32 // how often the block has changed
	// public is set for a store that left no secret in the block: it is 1 + an index in the batch's instrs.
	public uint16
	silent bool
}

type lookups struct {
	items  [1 << 12]lookup
	count  int
	instrs []*emu.Instr
	step   uint64
}

// tally looks contents up in the history and keeps the sites' counts. It has a goroutine of its own, since it
// mostly waits for memory.
type tally struct {
	history  *history
	patterns bool
	spare    int // collisions that patterns may keep beyond their share
	written  []*site
	fullAt   uint64
	// exposing is the first public store that repeated what a secret had made a block show.
	// That is no collision, but a run with one is not clean.
	exposing *emu.Instr
	warmth   uint64 // keeps the loads that warm the cache from being optimised away

	full, empty chan *lookups
	done        chan error
	_           [64]byte // the counter reads what follows at each public store
	collided    atomic.Bool
	_           [64]byte
}

func startTally(historyBytes int, patterns bool) (*tally, error) {
	const inFlight = 8
	h, err := newHistory(historyBytes, patterns)
	if err != nil {
		return nil, err
	}
	t := &tally{history: h, patterns: patterns, spare: spareRepeats,
		full: make(chan *lookups, inFlight), empty: make(chan *lookups, inFlight), done: make(chan error, 1)}
	for range inFlight {
		t.empty <- new(lookups)
	}
	go func() {
		var err error
		for batch := range t.full {
			if err == nil {
				err = t.add(batch)
			}
			batch.count, batch.instrs = 0, batch.instrs[:0]
			t.empty <- batch
		}
		h.close()
		t.done <- err
	}()
	return t, nil
}

func (t *tally) finish() error {
	close(t.full)
	return <-t.done
}

func (t *tally) add(batch *lookups) (err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("internal error in the history: %v", r)
		}
	}()
	const overlapping = 64 // cache misses
	h := t.history
	for rest := batch.items[:batch.count]; len(rest) > 0; {
		some, warmth := rest[:min(len(rest), overlapping)], uint64(0)
		for i := range some {
			warmth += h.words[h.home(some[i].digest)]
		}
		t.warmth, rest = warmth, rest[len(some):]
		for i := range some {
			t.look(&some[i], batch)
		}
		if h.full && t.fullAt == 0 {
			t.fullAt = max(batch.step, 1)
			for _, s := range t.written {
				s.pattern.stop(s.writes)
			}
		}
	}
	return nil
}

func (t *tally) look(l *lookup, batch *lookups) {
	seen, then := t.history.visit(l.digest, uint64(l.changes))
	s := l.site
	if s == nil {
		if l.public > 0 && seen&heldSecret != 0 && t.exposing == nil {
			t.exposing = batch.instrs[l.public-1]
		}
		return
	}
	if s.writes == 0 {
		t.written = append(t.written, s)
	}
	if seen != 0 || l.silent {
		if s.collisions++; s.collisions == 1 {
			t.collided.Store(true)
		}
		if l.silent {
			s.silent++
		}
		if t.patterns {
			t.keep(l, uint32(then))
		}
	}
	s.writes++
}

func (t *tally) keep(l *lookup, then uint32) {
	s, age := l.site, l.changes-then+1
	if l.silent {
		age = 0
	}
	if len(s.pattern.repeats) >= repeatsPerSite && !s.pattern.stopped {
		if t.spare--; t.spare < 0 {
			s.pattern.stop(s.writes)
		}
	}
	if t.fullAt > 0 { // what is forgotten differs from run to run
		s.pattern.stop(0)
	}
	s.pattern.add(repeat{write: s.writes, age: age, addr: l.addr, digest: l.digest &^ heldSecret})
}
