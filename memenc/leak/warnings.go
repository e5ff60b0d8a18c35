package leak

import (
	"fmt"
	"slices"
	"strings"

	"keyhole/memenc/internal/layout"
)

// warnings say what limits any result.
func (s *scanner) warnings() (warnings []string) {
	warn := func(format string, args ...any) { warnings = append(warnings, fmt.Sprintf(format, args...)) }
	first := s.runs[0]
	if first.Status != s.GuestStatus {
		warn("the guest exited with status %d, so it may not have done all its work", first.Status)
	}
	for n, r := range s.runs {
		if r.Rejected != "" && r.Rejected != sameSecret {
			warn("run %d is no evidence: with another secret, %s", n, r.Rejected)
		}
	}
	if others := s.runs[1:]; len(others) > 0 && !slices.ContainsFunc(others, func(r *run) bool { return r.Rejected != sameSecret }) {
		warn("every run had the same secret, so nothing is proved: a new private key leaves the other marks as they are")
	}
	if n := slices.IndexFunc(s.runs, func(r *run) bool { return r.HistoryFullAt > 0 }); n >= 0 {
		warn("the history was full after %d instructions of run %d: later repeats of old ciphertexts may be missed "+
			"(--history raises the limit)", s.runs[n].HistoryFullAt, n)
	}
	for _, name := range first.result.Rewritten {
		warn("the secret variable %s changed during the run: if it was filled from public data, mark it as %[1]s@FUNCTION", name)
	}
	if first.approximate > 0 {
		warn("instructions without a taint rule had secret inputs %d times: some findings may be about public data", first.approximate)
	}
	if first.unexpected > 0 {
		warn("%d accesses had no taint rule: some findings may be about public data", first.unexpected)
	}
	stored := false
	for _, at := range first.sites {
		stored = stored || at.writes > 0
	}
	if !stored {
		warn("no instruction stored secret data: check that the marks cover what the guest uses")
	}
	return warnings
}

// doubts say why a result without a collision may still not be clean.
func (s *scanner) doubts() (warnings []string) {
	if n := slices.IndexFunc(s.runs, func(r *run) bool { return r.Rejected == "" && r.exposing != nil }); n >= 0 {
		warnings = append(warnings, fmt.Sprintf("in run %d, a store of public data at %s repeated a ciphertext that a secret had made: "+
			"an observer learns that the secret had that value", n, layout.PlaceOf(s.runs[n].exposing.Place())))
	}
	if missing := s.runs[0].result.Missing; len(missing) > 0 {
		warnings = append(warnings, fmt.Sprintf("the guest may have skipped work, since the sandbox made these system calls fail: %s",
			strings.Join(missing, ", ")))
	}
	return warnings
}
