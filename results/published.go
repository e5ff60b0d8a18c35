package results

import _ "embed"

//go:embed published.toml
var published string

// Published returns the papers' values that come with keyhole, as TOML.
func Published() []byte { return []byte(published) }
