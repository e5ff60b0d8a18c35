package scenarios

import (
	"context"

	"keyhole/memenc/attack"
	"keyhole/memenc/attack/experiment"
	"keyhole/results"
)

// Attack recovers test keys from ciphertext.
type Attack struct {
	Attacker    string    `toml:"attacker" default:"collision" enum:"collision,dictionary" help:"How ciphertexts are read."`
	Goal        string    `toml:"goal" default:"key" enum:"key,x25519,ecdsa-secp256k1,ecdsa-p256" help:"What to recover: the key's bits, a clamped scalar, or a signing key by way of its nonce."`
	Keys        int       `toml:"keys" min:"1" max:"100000" help:"How many random keys to attack. The default is one, or the key that the scenario states."`
	Profiles    int       `toml:"profiles" min:"20" max:"64" help:"How often the attacker first runs its own copy with known keys. The default is 32."`
	Controls    bool      `toml:"controls" default:"true" help:"Also attack up to eight of the keys with another run's observations, and under the counter mode. Both should fail."`
	MissedSweep []float64 `toml:"missed_sweep" min:"0" max:"0.99" help:"Shares of missed steps at which to attack again, for a plot."`
	ShowKeys    bool      `toml:"show_keys" help:"Put the keys and the guesses in the result."`
}

func (a *Attack) check(s *Scenario) error { return s.key().check(s) }

func (a *Attack) run(ctx context.Context, j *job, guest subject, into *results.Stage) error {
	attacker, err := attack.Named(a.Attacker)
	if err != nil {
		return j.places.Blame("attack.attacker", err)
	}
	k := j.key()
	o := experiment.Options{
		Hardware: j.Hardware.model(), Observer: j.Observer.model(), Attacker: attacker, Goal: attack.Goal(a.Goal),
		Key: k.input(int(k.Size)), Victims: a.Keys, Profiles: a.Profiles, Controls: a.Controls,
		MissedSweep: a.MissedSweep, ShowKeys: a.ShowKeys, Progress: j.report,
	}
	j.showKeys(&o)
	key, err := k.given(j.Scenario)
	if err != nil {
		return err
	}
	if key != nil {
		o.Keys, o.Key.Bytes = [][]byte{key}, len(key)
	}
	into.Attack, err = experiment.Run(ctx, guest.withoutKey, o)
	return err
}

func (*Attack) clean(*Scenario) Expect {
	return Expect{"attack.recovered": "0", "attack.above_chance": "false", "attack.telling_sites": "0"}
}
