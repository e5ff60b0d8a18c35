package scenarios

import (
	"context"

	"keyhole/memenc"
	"keyhole/results"
)

// Observer describes when the attacker reads ciphertext.
type Observer struct {
	Kind      string  `toml:"kind" enum:"step,page-fault,snapshot,registers" help:"After each instruction, which is the default; on leaving a code page; periodically; or at interrupts, with the saved registers."`
	Missed    float64 `toml:"missed" min:"0" max:"0.99" help:"The share of looks that do not happen."`
	Period    uint64  `toml:"period" help:"Instructions between looks: by default 1000 for snapshot and 1 for registers."`
	FromStart bool    `toml:"from_start" help:"Watch the whole run, and not only from the first secret on."`
}

func (o *Observer) model() memenc.Observer {
	return memenc.Observer{Kind: memenc.ObserverKind(o.Kind), Missed: o.Missed, Period: o.Period, FromStart: o.FromStart}
}

func (o *Observer) check(s *Scenario) error {
	return s.places.Blame("observer.period", o.model().Validate())
}

// Observe exports what the observer sees of one run.
type Observe struct {
	// Dir takes the place of the folder in Options.Out.
	Dir string
}

func (x *Observe) run(ctx context.Context, j *job, guest subject, _ *results.Stage) error {
	guest.Writable = nil // the other experiments have had the guest's effects
	export := func(dir string) error {
		return memenc.Export(ctx, guest.Config, j.Hardware.model(), j.Observer.model(), dir)
	}
	switch {
	case x.Dir != "":
		return export(x.Dir)
	case j.defended():
		j.keep("defended-observations", export)
	default:
		j.keep("observations", export)
	}
	return nil
}

func (*Observe) clean(*Scenario) Expect { return nil }
