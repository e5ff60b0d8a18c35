package scenarios

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"keyhole/emu/linux"
	"keyhole/internal/atomicfile"
	"keyhole/memenc/attack"
	"keyhole/memenc/attack/experiment"
	"keyhole/results"
)

// KeyProgress is an attack on one victim, beside the truth.
type KeyProgress struct {
	Victim int
	Known  attack.Partial
	Key    []byte
	Scored []byte // has the bits set that count
	Guess  []byte // nil until the attacker has finished
}

// show passes on some work in hand, if anyone watches.
func (j *job) show(fill func(*Progress)) {
	if p := j.progress; j.options.Live && j.options.Progress != nil {
		fill(&p)
		j.options.Progress(p)
	}
}

// sofar copies the result down to its sections, which no later step replaces.
func (j *job) sofar() *results.Result {
	r := *j.result
	if r.Defended != nil {
		r.Defended = new(*r.Defended)
	}
	if r.ISR != nil { // which a later warning may change
		r.ISR = new(*r.ISR)
	}
	return &r
}

func (j *job) showKeys(o *experiment.Options) {
	if !j.options.Live {
		return
	}
	var now KeyProgress
	show := func() { j.show(func(p *Progress) { p.Key = new(now) }) }
	o.Bits = func(_ int, known attack.Partial) {
		now.Known = known
		show()
	}
	o.Scored = func(victim int, key, guess []byte) {
		if guess == nil {
			now = KeyProgress{Victim: victim, Key: key, Scored: o.Goal.Significant(len(key))}
		}
		now.Guess = slices.Clone(guess)
		show()
	}
}

// HasDefence reports whether the scenario names a defence.
func (s *Scenario) HasDefence() bool { return len(s.defences()) > 0 }

// Scanned returns how a scan runs the guest, with or without the defences. Progress may be nil.
func (s *Scenario) Scanned(ctx context.Context, defended bool, progress func(Progress)) (linux.Config, error) {
	if err := s.checkSingle(); err != nil {
		return linux.Config{}, err
	}
	if !s.needsGuest() {
		return linux.Config{}, fmt.Errorf("%s builds its own programs, and has no guest", s.Name)
	}
	s, _ = s.With() // there is no change to fail
	if x := s.Defence.Harden; x != nil {
		x.Checks, x.Path = 0, "" // the checks do not change the program
	}
	j := &job{Scenario: s, options: Options{Progress: progress}, result: s.newResult()}
	guest, err := s.subject(ctx, nil)
	j.original = guest
	for _, each := range s.defences() {
		if err == nil && defended {
			guest, err = each.part.apply(ctx, j, guest, &j.result.Defences)
		}
	}
	return withVaults(guest.Config), err
}

// Save writes the scenario to a new file, from which it gives the same result.
func (s *Scenario) Save(path string) error {
	if err := s.Validate(); err != nil {
		return err
	}
	if _, err := os.Lstat(path); err == nil {
		return fmt.Errorf("%s exists already, and will not be overwritten", path)
	}
	if err := s.CheckOutput(path); err != nil {
		return err
	}
	here, _ := os.Stat(s.path("."))
	there, _ := os.Stat(filepath.Dir(path))
	names := append([]string{s.Guest.Sysroot, s.Guest.Compiler}, s.Guest.Writable...)
	for _, each := range partsOf[interface{ inputs(*Scenario) []string }](s) {
		names = append(names, each.part.inputs(s)...)
	}
	for _, name := range names {
		if _, err := os.Stat(s.path(name)); err == nil && name != "" && !filepath.IsAbs(name) && !os.SameFile(here, there) {
			return fmt.Errorf("from another folder the scenario would not find %s\nhint: save it in %s", name, s.path("."))
		}
	}
	return atomicfile.WriteBytes(path, 0o644, s.TOML())
}
