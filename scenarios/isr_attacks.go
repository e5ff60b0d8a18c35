package scenarios

import (
	"context"
	"fmt"
	"slices"

	"keyhole/emu"
	"keyhole/isr"
	"keyhole/isr/experiment"
	"keyhole/results"
)

const victim = "victim"

// Concealments is the setting that the attacks on concealed code share.
type Concealments struct {
	Against []string `toml:"against" enum:"none,xor,xor128,transpose,aes,mpk" help:"The concealments to attack, side by side. The default is the one that the guest runs under."`
}

func (a *Concealments) checkAs(s *Scenario, table string) error {
	if len(slices.Compact(slices.Sorted(slices.Values(a.Against)))) != len(a.Against) {
		return s.errorf(table+".against", "%s.against names a concealment twice", table)
	}
	if len(a.Against) > 0 && (s.Defence.ISR != nil || s.Defence.MPK != nil) {
		return s.errorf(table+".against", "%s.against would take the place of the defence\nhint: set it to []", table)
	}
	return nil
}

// targets keep the guest's kind of keys, and its encryption of return addresses.
func (a *Concealments) targets(j *job, guest subject) (list []experiment.Target, err error) {
	builtin, _ := j.Guest.builtin()
	own := experiment.Target{Config: guest.Config, ISR: guest.isr, Victim: builtin.Name == victim}
	if len(a.Against) == 0 {
		return []experiment.Target{own}, nil
	}
	for _, name := range a.Against {
		t := own
		t.ISR, t.Config.Machine.ExecuteOnly = nil, name == "mpk"
		if mode := isr.Mode(name); own.ISR != nil && own.ISR.Mode == mode {
			t.ISR = own.ISR
		} else if slices.Contains(isr.Modes(), mode) {
			t.ISR = &isr.Config{Mode: mode, Returns: own.ISR != nil && own.ISR.Returns}
			if own.ISR != nil && own.ISR.Key != nil {
				if t.ISR.Key, err = staticKey(mode, j.Seed); err != nil {
					return nil, err
				}
			}
		}
		list = append(list, t)
	}
	return list, nil
}

// attackEach returns a row for each target, and how they were read.
func attackEach[Row any](j *job, guest subject, a *Concealments, attack func(experiment.Target) (Row, error)) (rows []Row, reader string, err error) {
	targets, err := a.targets(j, guest)
	if err != nil {
		return nil, "", err
	}
	for _, t := range targets {
		j.report(t.Name())
		row, err := attack(t)
		if err != nil {
			return nil, "", fmt.Errorf("against %s: %w", t.Name(), err)
		}
		rows, reader = append(rows, row), t.Reader()
	}
	return rows, reader, nil
}

// resists is the expectation that a metric is 0 under the concealment that the scenario ends with, if it sets one.
func (a *Concealments) resists(s *Scenario, table, metric string) Expect {
	r := s.Hardware.ISR
	if s.Defence.ISR != nil {
		r = (*Randomisation)(s.Defence.ISR)
	}
	switch {
	case len(a.Against) > 0:
	case r != nil:
		c, _ := r.config(s.Seed) // it has been checked
		return Expect{table + "." + string(c.Mode) + "." + metric: "0"}
	case s.Defence.MPK != nil:
		return Expect{table + ".mpk." + metric: "0"}
	}
	return nil
}

// Injection sends code into the built-in guest victim.
type Injection struct {
	Concealments
	Keys int `toml:"keys" default:"1000" min:"1" max:"1000000" help:"How many processes to attack, where each has its own key."`
}

func (x *Injection) check(s *Scenario) error {
	if g, _ := s.Guest.builtin(); g.Name != victim {
		return s.errorf("injection", "injection needs a guest with a known bug\nhint: set guest.builtin = %q", victim)
	}
	return x.checkAs(s, "injection")
}

func (x *Injection) run(ctx context.Context, j *job, guest subject, into *results.Stage) error {
	rows, _, err := attackEach(j, guest, &x.Concealments, func(t experiment.Target) (results.InjectionRow, error) {
		return experiment.Injection(ctx, t, x.Keys, func(done int) { j.report(fmt.Sprintf("%s, key %d of %d", t.Name(), done, x.Keys)) })
	})
	into.Injection = &results.Injection{Budget: experiment.InjectionBudget, Rows: rows}
	return err
}

func (x *Injection) clean(s *Scenario) Expect { return x.resists(s, "injection", "ran") }

// KnownPlaintext attacks the key of the randomisation.
type KnownPlaintext struct {
	Concealments
	Known int `toml:"known" default:"256" min:"16" help:"How many bytes of code the attacker knows, from the entry point on: a multiple of 16."`
}

func (x *KnownPlaintext) check(s *Scenario) error {
	if x.Known%emu.LineSize != 0 {
		return s.errorf("known_plaintext.known", "known_plaintext.known must be a multiple of %d, not %d", emu.LineSize, x.Known)
	}
	return x.checkAs(s, "known_plaintext")
}

func (x *KnownPlaintext) run(ctx context.Context, j *job, guest subject, into *results.Stage) error {
	rows, reader, err := attackEach(j, guest, &x.Concealments, func(t experiment.Target) (results.KnownPlaintextRow, error) {
		return experiment.KnownPlaintext(ctx, t, x.Known)
	})
	into.KnownPlaintext = &results.KnownPlaintext{Reader: reader, KnownBytes: x.Known, Rows: rows}
	return err
}

func (x *KnownPlaintext) clean(s *Scenario) Expect {
	return x.resists(s, "known_plaintext", "key_recovered")
}

// Gadgets searches the text, as data reads show it.
type Gadgets struct {
	Concealments
	Length int `toml:"length" default:"5" min:"1" max:"64" help:"The most instructions before a gadget's return."`
}

func (x *Gadgets) check(s *Scenario) error { return x.checkAs(s, "gadgets") }

func (x *Gadgets) run(ctx context.Context, j *job, guest subject, into *results.Stage) error {
	rows, reader, err := attackEach(j, guest, &x.Concealments, func(t experiment.Target) (results.GadgetsRow, error) {
		return experiment.Gadgets(ctx, t, x.Length)
	})
	into.Gadgets = &results.Gadgets{Reader: reader, Length: x.Length, Rows: rows}
	return err
}

func (x *Gadgets) clean(s *Scenario) Expect { return x.resists(s, "gadgets", "real") }

// Overread tries to read the program's code.
type Overread struct{ Concealments }

func (x *Overread) check(s *Scenario) error { return x.checkAs(s, "overread") }

func (x *Overread) run(ctx context.Context, j *job, guest subject, into *results.Stage) error {
	rows, reader, err := attackEach(j, guest, &x.Concealments, func(t experiment.Target) (results.OverreadRow, error) {
		return experiment.Overread(ctx, t)
	})
	into.Overread = &results.Overread{Reader: reader, Rows: rows}
	return err
}

func (x *Overread) clean(s *Scenario) Expect { return x.resists(s, "overread", "disclosed") }
