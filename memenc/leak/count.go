package leak

import (
	"encoding/binary"

	"keyhole/emu"
	"keyhole/emu/taint"
)

// counter counts the collisions of one run. It compares digests of plaintext,
// since at one address equal plaintext is the same thing as equal ciphertext.
type counter struct {
	*splitter
	history *history // nil if the hardware never repeats itself
	// recent remembers the digest of a block's present contents, which is then known to be in the history.
	recent [1 << 12]recentBlock
	// Lookups wait here so that their cache misses can overlap.
	queue  [256]lookup
	queued int
	warmth uint64 // keeps the loads that warm the cache from being optimised away
	fullAt uint64
	// exposing is the first public store that repeated what a secret had made a block show.
	// That is no collision, but a run without one is not clean. It is looked for only until the first collision.
	exposing *emu.Instr
	collided bool

	// The rest is for comparing runs.
	patterns bool
	changes  map[uint64][]uint32 // by page: how often each block has been changed
	spare    int                 // collisions that patterns may keep beyond their share

	// redrawing is set during the writes that change a secret, which must not make one run differ from another.
	redrawing     bool
	unusedChanges uint32
}

type recentBlock struct {
	addr    uint64
	digest  digest
	changes *uint32
}

type lookup struct {
	digest  digest
	site    *site
	public  *emu.Instr // a store that left no secret in the block
	addr    uint64
	changes uint32
	silent  bool
}

func newCounter(arch *emu.Arch, o Options, patterns bool) (c *counter, err error) {
	c = &counter{splitter: newSplitter(arch, o.Hardware.BlockSize, taint.Options{}),
		patterns: patterns, changes: map[uint64][]uint32{}, spare: spareRepeats}
	c.emit = c.write
	c.tracker.Observer = taint.Observer{Store: c.store, Note: c.note,
		Use: func(in *emu.Instr, use taint.Use) { c.of(in).uses[use]++ }}
	if o.Hardware.Deterministic() {
		if c.history, err = newHistory(o.HistoryBytes, patterns); err != nil {
			return nil, err
		}
		if c.blockSize == 16 {
			c.tracker.Observer.Store = c.store16
		}
	}
	return c, nil
}

// store16 is store and write for the usual case: a store within a 16-byte block that was written recently.
func (c *counter) store16(s *taint.Store) {
	block := s.Addr &^ 15
	r := c.recentAt(block)
	if r.addr != block || r.digest == 0 || s.Addr%16+uint64(s.Size) > 16 || s.Instr == nil {
		c.store(s)
		return
	}
	var at *site
	if s.Secret != 0 {
		at = c.of(s.Instr)
	}
	data := (*[16]byte)(c.tracker.Bytes(block))
	state := absorb(absorb(addressState(block), binary.LittleEndian.Uint64(data[:])), binary.LittleEndian.Uint64(data[8:]))
	if at == nil && !c.collided {
		c.changePublicly(r, &write{instr: s.Instr, overSecret: s.Was != 0, leftSecret: c.holdsSecret(block)}, finish(state), 1)
		return
	}
	c.change(r, at, finish(state), 1)
}

func (c *counter) recentAt(block uint64) *recentBlock {
	return &c.recent[(block>>4^block>>16^block&8<<8)%uint64(len(c.recent))]
}

func (c *counter) write(w *write) {
	if c.history == nil {
		if w.site != nil {
			w.site.writes++
		}
		return
	}
	r := c.recentAt(w.addr)
	if r.addr != w.addr || r.digest == 0 {
		*r = recentBlock{w.addr, digestOf(w.addr, w.before), c.changesOf(w.addr)}
		first := lookup{digest: r.digest, changes: *r.changes}
		if w.overSecret {
			first.digest |= heldSecret
		}
		c.enqueue(first)
	}
	weight := uint32(1)
	if c.redrawing {
		weight = 0
	}
	if now := digestOf(w.addr, w.after); w.site == nil && !c.collided {
		c.changePublicly(r, w, now, weight)
	} else {
		c.change(r, w.site, now, weight)
	}
}

func (c *counter) changesOf(block uint64) *uint32 {
	if !c.patterns {
		return &c.unusedChanges
	}
	page := block / emu.PageSize
	if c.changes[page] == nil {
		c.changes[page] = make([]uint32, emu.PageSize/c.blockSize)
	}
	return &c.changes[page][block%emu.PageSize/c.blockSize]
}

func (c *counter) change(r *recentBlock, at *site, now digest, weight uint32) {
	silent := now == r.digest
	if !silent {
		r.digest = now
		*r.changes += weight
	} else if at == nil {
		return
	}
	c.enqueue(lookup{digest: now | heldSecret, site: at, addr: r.addr, changes: *r.changes, silent: silent})
}

// changePublicly is change for a public store that may expose a secret.
func (c *counter) changePublicly(r *recentBlock, w *write, now digest, weight uint32) {
	if now == r.digest {
		if w.overSecret && c.exposing == nil {
			c.exposing = w.instr
		}
		return
	}
	r.digest = now
	*r.changes += weight
	if w.leftSecret {
		c.enqueue(lookup{digest: now | heldSecret, changes: *r.changes})
	} else {
		c.enqueue(lookup{digest: now, public: w.instr, changes: *r.changes})
	}
}

func (c *counter) enqueue(l lookup) {
	c.queue[c.queued] = l
	if c.queued++; c.queued == len(c.queue) {
		c.drain()
	}
}

func (c *counter) drain() {
	h, queue, warmth := c.history, c.queue[:c.queued], uint64(0)
	for i := range queue {
		warmth += h.words[h.home(queue[i].digest)]
	}
	c.warmth, c.queued = warmth, 0
	for i := range queue {
		l := &queue[i]
		seen, then := h.visit(l.digest, uint64(l.changes))
		s := l.site
		if s == nil {
			if seen&heldSecret != 0 && c.exposing == nil {
				c.exposing = l.public
			}
			continue
		}
		if seen != 0 || l.silent {
			c.collide(l, uint32(then))
		}
		s.writes++
	}
	if h.full && c.fullAt == 0 {
		c.fullAt = max(c.tracker.Step(), 1)
		for _, s := range c.byKey {
			s.pattern.stop(s.writes)
		}
	}
}

func (c *counter) collide(l *lookup, then uint32) {
	s, age := l.site, l.changes-then+1
	s.collisions++
	c.collided = true
	if l.silent {
		s.silent++
		age = 0
	}
	if !c.patterns {
		return
	}
	if len(s.pattern.repeats) >= repeatsPerSite && !s.pattern.stopped {
		if c.spare--; c.spare < 0 {
			s.pattern.stop(s.writes)
		}
	}
	if c.fullAt > 0 { // what is forgotten differs from run to run
		s.pattern.stop(0)
	}
	s.pattern.add(repeat{write: s.writes, age: age, addr: l.addr, digest: l.digest &^ heldSecret})
}

const redrawLabel = "redraw"

func (c *counter) note(n *emu.Note) {
	c.splitter.note(n)
	if begins := n.Kind == emu.NoteFill && n.Label == redrawLabel; begins || n.Kind == emu.NoteSecret {
		c.flush()
		c.redrawing = begins
	}
	if n.Kind == emu.NoteDiscard || n.Kind == emu.NoteMove { // contents change without a write
		c.flush()
		clear(c.recent[:])
	}
}

// finish counts what is still waiting, and frees the history.
func (c *counter) finish() error {
	c.flush()
	if c.history == nil {
		return nil
	}
	c.drain()
	c.history.close()
	return c.history.err
}
