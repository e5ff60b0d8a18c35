package scenarios_test

import (
	"context"
	"fmt"
	"log"

	"keyhole/scenarios"
)

func ExampleRun() {
	s := scenarios.New()
	s.Guest.Builtin = "cswap"
	s.Scan = &scenarios.Scan{Runs: 1}
	r, err := scenarios.Run(context.Background(), s, scenarios.Options{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(r.Scan.Findings[0].Function, r.AsExpected())
	// Output: cswap false
}
