package power_test

import (
	"context"
	"fmt"
	"log"

	"keyhole/emu/linux"
	"keyhole/power"
	"keyhole/scenarios/guests"
)

func ExampleTVLA() {
	ctx := context.Background()
	guest, _ := guests.Lookup("masked-sbox")
	path, err := guest.Build(ctx, "gcc")
	if err != nil {
		log.Fatal(err)
	}
	target := power.Target{
		Guest: linux.Config{Path: path}, Prepare: []string{"mask_table"}, Function: "masked_sbox",
		Inputs: []power.Input{
			{Name: "plaintext", Shares: 2},
			{Name: "key", Kind: power.Fixed, Hex: "52", Shares: 2},
			{Name: "masks", Kind: power.Masks},
		},
	}
	for _, model := range []power.Model{power.Weight, power.Distance} {
		result, err := power.TVLA{Target: target, Leakage: power.Leakage{Model: model}, Traces: 500}.Run(ctx)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(model, "leaks:", result.Leaks())
	}
	// Output:
	// weight leaks: false
	// distance leaks: true
}
