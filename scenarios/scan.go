package scenarios

import (
	"context"

	"keyhole/internal/inputs"
	"keyhole/internal/settings"
	"keyhole/memenc/leak"
	"keyhole/results"
)

// Scan looks for ciphertext leaks.
type Scan struct {
	Runs        int           `toml:"runs" min:"1" max:"64" help:"How many secrets to compare. The default is 4. One run finds the collisions, but cannot tell which depend on the secret."`
	SpillEvery  uint64        `toml:"spill_every" help:"Model an interrupt, at which the kernel stores the registers, after this many instructions."`
	GuestStatus int           `toml:"guest_status" min:"0" max:"255" help:"The exit status with which the guest should end."`
	History     settings.Size `toml:"history" help:"How much memory may hold old ciphertexts."`
	FromSecret  bool          `toml:"from_secret" help:"Run at full speed until the first secret exists. Repeats of older ciphertexts are then missed."`
	ShowSecrets bool          `toml:"show_secrets" help:"Put the secrets themselves in the result."`
	Baseline    string        `toml:"baseline" help:"A file of accepted leaks, from keyhole scan --write-baseline."`
}

func (x *Scan) inputs(*Scenario) []string { return []string{x.Baseline} }

// check reads the baseline before the scan, which may be long.
func (x *Scan) check(s *Scenario) error { return x.accept(s, new(results.Scan)) }

func (x *Scan) accept(s *Scenario, scan *results.Scan) error {
	if x.Baseline == "" {
		return nil
	}
	data, err := inputs.ReadText(s.path(x.Baseline), maxInput)
	if err != nil {
		return s.places.Blame("scan.baseline", err)
	}
	if err := scan.ApplyBaseline(data); err != nil {
		return s.errorf("scan.baseline", "%s: %w", x.Baseline, err)
	}
	return nil
}

func (x *Scan) run(ctx context.Context, j *job, guest subject, into *results.Stage) (err error) {
	c := withVaults(guest.Config)
	c.Stdout, c.Stderr = j.options.Stdout, j.options.Stderr
	into.Scan, err = leak.Scan(ctx, c, leak.Options{
		Runs: x.Runs, Hardware: j.Hardware.model(), SpillEvery: x.SpillEvery, GuestStatus: x.GuestStatus,
		HistoryBytes: int(x.History), FromSecret: x.FromSecret, ShowSecrets: x.ShowSecrets,
		Progress: func(pass string, executed uint64) { j.report(pass + ", " + millions(executed)) },
	})
	if err != nil {
		return err
	}
	return x.accept(j.Scenario, into.Scan)
}

func (*Scan) clean(*Scenario) Expect { return Expect{"scan.new_sites": "0"} }
