package leak

import (
	"cmp"
	"encoding/binary"

	"keyhole/emu"
	"keyhole/emu/taint"
)

// counter counts the collisions of one run. It compares digests of plaintext,
// since at one address equal plaintext is the same thing as equal ciphertext.
type counter struct {
	*splitter
	tally *tally // nil if the hardware never repeats itself
	batch *lookups
	// recent remembers the digest of a block's present contents, which is then known to be in the history.
	recent [1 << 12]recentBlock
	// These two are as in tally, and complete after finish. Exposure is looked for only until the first collision.
	exposing *emu.Instr
	fullAt   uint64

	// The rest is for comparing runs.
	changes map[uint64][]uint32 // by page: how often each block has been changed; nil if runs are not compared
	// weight is what a change adds to that. Redrawing a secret adds 0, or it would make one run differ from another.
	weight        uint32
	unusedChanges uint32
}

type recentBlock struct {
	addr    uint64
	state   uint64 // addressState(addr)
	digest  digest
	changes *uint32
}

func newCounter(arch *emu.Arch, o Options, patterns bool) (c *counter, err error) {
	c = &counter{splitter: newSplitter(arch, o.Hardware.BlockSize, taint.Options{Trails: patterns}), weight: 1}
	if c.emit = c.write; patterns {
		c.changes = map[uint64][]uint32{}
	}
	c.tracker.Observer = taint.Observer{Store: c.store, Note: c.note}
	if o.Hardware.Deterministic() {
		if c.tally, err = startTally(o.HistoryBytes, patterns); err != nil {
			return nil, err
		}
		if c.batch = <-c.tally.empty; c.blockSize == 16 {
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
	data := (*[16]byte)(c.tracker.Bytes(block))
	now := finish(absorb(absorb(r.state, binary.LittleEndian.Uint64(data[:])), binary.LittleEndian.Uint64(data[8:])))
	switch id := s.Instr.ID; {
	case s.Secret != 0 && id < len(c.byID) && c.byID[id] != nil:
		c.change(r, c.byID[id], now, heldSecret)
	case s.Secret != 0:
		c.change(r, c.of(s.Instr), now, heldSecret)
	case !c.tally.collided.Load():
		c.changePublicly(r, &write{instr: s.Instr, overSecret: s.Was != 0, leftSecret: c.holdsSecret(block)}, now)
	case now != r.digest:
		c.change(r, nil, now, 0)
	}
}

func (c *counter) recentAt(block uint64) *recentBlock {
	return &c.recent[(block>>4^block>>16^block&8<<8)%uint64(len(c.recent))]
}

func (c *counter) write(w *write) {
	if c.tally == nil {
		if w.site != nil {
			w.site.writes++
		}
		return
	}
	r := c.recentAt(w.addr)
	if r.addr != w.addr || r.digest == 0 {
		*r = recentBlock{w.addr, addressState(w.addr), digestOf(w.addr, w.before), c.changesOf(w.addr)}
		c.change(r, nil, r.digest, flagIf(w.overSecret))
	}
	if now := digestOf(w.addr, w.after); w.site == nil {
		c.changePublicly(r, w, now)
	} else {
		c.change(r, w.site, now, heldSecret)
	}
}

func flagIf(secret bool) digest {
	if secret {
		return heldSecret
	}
	return 0
}

func (c *counter) changesOf(block uint64) *uint32 {
	if c.changes == nil {
		return &c.unusedChanges
	}
	page := block / emu.PageSize
	if c.changes[page] == nil {
		c.changes[page] = make([]uint32, emu.PageSize/c.blockSize)
	}
	return &c.changes[page][block%emu.PageSize/c.blockSize]
}

// change gives a block its contents, and queues them for the tally.
func (c *counter) change(r *recentBlock, at *site, now, flag digest) *lookup {
	if c.batch.count == len(c.batch.items) {
		c.send()
	}
	changed := uint32(min(1, now^r.digest))
	r.digest = now
	*r.changes += changed * c.weight
	l := &c.batch.items[c.batch.count]
	l.digest, l.site, l.addr, l.changes, l.public, l.silent = now|flag, at, r.addr, *r.changes, 0, changed == 0
	c.batch.count++
	return l
}

// changePublicly is change for a public store, which may expose a secret.
func (c *counter) changePublicly(r *recentBlock, w *write, now digest) {
	if now == r.digest {
		if w.overSecret && c.exposing == nil {
			c.exposing = w.instr
		}
	} else if l := c.change(r, nil, now, flagIf(w.leftSecret)); !w.leftSecret {
		c.batch.instrs = append(c.batch.instrs, w.instr)
		l.public = uint16(len(c.batch.instrs))
	}
}

func (c *counter) send() {
	c.batch.step = c.tracker.Step()
	c.tally.full <- c.batch
	c.batch = <-c.tally.empty
}

// redrawLabel names the note that comes before a secret is redrawn.
const redrawLabel = "redraw"

func (c *counter) note(n *emu.Note) {
	c.splitter.note(n)
	switch {
	case n.Kind == emu.NoteFill && n.Label == redrawLabel:
		c.flush()
		c.weight = 0
	case n.Kind == emu.NoteSecret:
		c.flush()
		c.weight = 1
	case n.Kind == emu.NoteDiscard || n.Kind == emu.NoteMove: // contents change without a write
		c.flush()
		clear(c.recent[:])
	}
}

// finish counts what is still waiting, and frees the history.
func (c *counter) finish() error {
	c.flush()
	c.tracker.Uses(func(in *emu.Instr, use taint.Use, count uint64) { c.of(in).uses[use] += count })
	c.tracker.Trails(func(in *emu.Instr, use taint.Use, trail taint.Trail) {
		sum := &c.of(in).trails[use]
		sum.Hash, sum.Partial = sum.Hash+trail.Hash, sum.Partial || trail.Partial
	})
	if c.tally == nil {
		return nil
	}
	c.send()
	err := c.tally.finish()
	c.exposing, c.fullAt = cmp.Or(c.exposing, c.tally.exposing), c.tally.fullAt
	return err
}
