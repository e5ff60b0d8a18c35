package scenarios

import (
	"cmp"
	"context"

	"github.com/kballard/go-shellquote"

	"keyhole/emu/linux"
	"keyhole/memenc/harden"
	"keyhole/results"
)

// Harden is Cipherfix's masked rewriting. The guest's own run is the first training run.
type Harden struct {
	Variant string   `toml:"variant" default:"fast-wide" enum:"fast,base,enhanced,fast-wide" help:"How masks are kept. enhanced and fast-wide widen small stores, and leave no collision."`
	PRNG    string   `toml:"prng" enum:"rdrand,aes,xs128" help:"The generator of masks. The default is aes; a Leon3 has only xs128."`
	MaskAll bool     `toml:"mask_all" help:"Also mask the busy stores that training showed to be public."`
	Train   []string `toml:"train" help:"More training runs: the arguments of each, quoted as for a shell."`
	Redraws int      `toml:"redraws" default:"2" min:"0" max:"1000" help:"How often to repeat each training run with other secrets."`
	Checks  int      `toml:"checks" default:"2" min:"0" max:"1000" help:"On how many fresh secrets to check the result."`
	Report  bool     `toml:"report" help:"List every instruction and memory object that held a secret."`

	// Path takes the place of the file named hardened in Options.Out.
	Path string
}

func (x *Harden) check(s *Scenario) error {
	if k := s.key(); k != nil && k.via() == viaMark {
		return s.errorf("key.via", "a key cannot replace marked bytes that may be under a mask\nhint: give it via a file, an argument or stdin")
	}
	for i, line := range x.Train {
		if _, err := shellquote.Split(line); err != nil {
			return s.errorf("defence.harden.train", "training run %d: %w", i+2, err)
		}
	}
	return nil
}

func (x *Harden) inputs(*Scenario) (all []string) {
	for _, line := range x.Train {
		args, _ := shellquote.Split(line) // check has seen to it
		all = append(all, args...)
	}
	return all
}

func (x *Harden) apply(ctx context.Context, j *job, guest subject, into *results.Defences) (subject, error) {
	training := []linux.Config{guest.Config}
	for _, line := range x.Train {
		c := guest.Config
		args, _ := shellquote.Split(line) // check has seen to it
		c.Args = j.withKeyPath(args)
		training = append(training, c)
	}
	p, err := harden.Harden(ctx, training, harden.Options{Variant: x.Variant, PRNG: x.PRNG, MaskAll: x.MaskAll,
		Redraws: cmp.Or(x.Redraws, harden.None), Checks: cmp.Or(x.Checks, harden.None), Explain: x.Report, Progress: j.report})
	if err != nil {
		return guest, err
	}
	into.Harden = p.Report
	guest.Config, guest.withoutKey, guest.install = p.Config(guest.Config), p.Config(guest.withoutKey), p.Write
	if p.HasBaseline() {
		guest.installBaseline = p.WriteBaseline
	}
	if x.Path != "" {
		return guest, p.Write(x.Path)
	}
	j.keep("hardened", p.Write)
	return guest, nil
}
