// Package noquery keeps bubbletea from asking the terminal for its background as the program starts.
// Every command of keyhole would pay for that: the question swallows what was typed ahead, and waits
// five seconds on a terminal that does not answer.
//
// A dumb terminal is not asked. This package imports only os, and sorts before os/signal,
// which bubbletea imports. So Go initialises it before bubbletea.
package noquery

import "os"

var term, set = os.LookupEnv("TERM")

func init() { _ = os.Setenv("TERM", "dumb") } // the name is valid

// Done puts TERM back. It is for the init of a package that imports bubbletea.
func Done() {
	if set {
		_ = os.Setenv("TERM", term)
	} else {
		_ = os.Unsetenv("TERM")
	}
}
