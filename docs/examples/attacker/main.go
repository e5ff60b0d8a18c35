// This program sets an attacker of its own against keyhole's cswap guest: go run .
package main

import (
	"context"
	"log"
	"math/bits"
	"os"

	"keyhole/emu/linux"
	"keyhole/memenc/attack"
	"keyhole/memenc/attack/experiment"
	"keyhole/memenc/observed"
	"keyhole/scenarios/guests"
)

// change is a block that changed at a look. In constant-time code, looks line up across runs.
type change struct{ look, block uint64 }

func watch(run attack.Run) (changes []change, err error) {
	_, err = run(func(look *observed.Look) {
		for _, c := range look.Changes {
			changes = append(changes, change{look.Number, c.Addr})
		}
	})
	return changes, err
}

// chosenKeys profiles with keys that spell out the number of each of their bits, and with their complements.
type chosenKeys struct{}

func (chosenKeys) Name() string { return "chosen keys" }

func (chosenKeys) Profile(_ context.Context, lab attack.Lab) (attack.Model, error) {
	digits := bits.Len(uint(8*lab.KeyBytes - 1))
	seen := map[change][2]int{} // the digits under whose complement, and under whose key, it happened
	for digit := range digits {
		for side := range 2 {
			key := make([]byte, lab.KeyBytes)
			for i := range 8 * len(key) {
				if i>>digit&1 == side {
					key[i/8] |= 1 << (i % 8)
				}
			}
			changes, err := watch(lab.Copy(key))
			if err != nil {
				return nil, err
			}
			for _, c := range changes {
				sides := seen[c]
				sides[side] |= 1 << digit
				seen[c] = sides
			}
		}
	}
	m := model{lab.KeyBytes, map[change]int{}}
	for c, sides := range seen {
		if sides[0]^sides[1] == 1<<digits-1 && sides[1] < 8*lab.KeyBytes {
			m.bitOf[c] = sides[1]
		}
	}
	return m, nil
}

// model knows the changes that happen exactly when a certain key bit is 1.
type model struct {
	keyBytes int
	bitOf    map[change]int
}

func (m model) Recover(_ context.Context, victim attack.Run) ([]byte, error) {
	changes, err := watch(victim)
	key := make([]byte, m.keyBytes)
	for _, c := range changes {
		if i, ok := m.bitOf[c]; ok {
			key[i/8] |= 1 << (i % 8)
		}
	}
	return key, err
}

func main() {
	ctx := context.Background()
	cswap, _ := guests.Lookup("cswap")
	path, err := cswap.Build(ctx, "gcc", "-static")
	if err != nil {
		log.Fatal(err)
	}
	result, err := experiment.Run(ctx, linux.Config{Path: path, Args: []string{"/key"}}, experiment.Options{
		Attacker: chosenKeys{},
		Key:      experiment.KeyInput{Via: experiment.ViaFile, Path: "/key"},
		Victims:  10,
		Controls: true,
	})
	if err == nil {
		err = result.WriteText(os.Stdout, false)
	}
	if err != nil {
		log.Fatal(err)
	}
}
