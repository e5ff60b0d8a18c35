package main

import (
	"encoding/json"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"keyhole/results"
	"keyhole/results/table"
)

var oddValues = []any{nil, true, 0, -1, 0.5, 1e308, -1e308, 1e-320, int64(1) << 62, "", "failed", "\x1b[2J%s\\{", []any{}, []any{nil}, map[string]any{}}

// mutated changes one value of a JSON document, so that it still parses and reaches the code behind the parser.
func mutated(value any, random *rand.Rand) any {
	if random.IntN(8) > 0 {
		switch value := value.(type) {
		case map[string]any:
			if keys := slices.Sorted(maps.Keys(value)); len(keys) > 0 {
				// Of three keys, prefer one that leads deeper.
				key := keys[random.IntN(len(keys))]
				for range 2 {
					if _, deep := value[key].([]any); !deep {
						key = keys[random.IntN(len(keys))]
					}
				}
				value[key] = mutated(value[key], random)
				return value
			}
		case []any:
			if len(value) > 0 {
				i := random.IntN(len(value))
				if random.IntN(8) == 0 {
					return slices.Delete(value, i, i+1)
				}
				value[i] = mutated(value[i], random)
				return value
			}
		}
	}
	return oddValues[random.IntN(len(oddValues))]
}

// FuzzRecords damages the stored samples, and does with them what render, diff, merge and --baseline do. Nothing may panic or hang.
func FuzzRecords(f *testing.F) {
	seeds := uint64(200)
	if os.Getenv("KEYHOLE_LONG") != "" {
		seeds = 5000
	}
	for seed := range seeds {
		f.Add(seed)
	}
	var scan results.Scan
	succeeds(f, json.Unmarshal(sample(f, "scan.json"), &scan))
	intact, err := table.Read(sample(f, "tables.json"))
	succeeds(f, err)
	f.Fuzz(func(t *testing.T, seed uint64) {
		name := []string{"tables.json", "tables.json", "shard.json", "result.json", "baseline.json"}[seed%5]
		data, err := json.Marshal(mutated(decodeJSON(t, sample(t, name)), rand.New(rand.NewPCG(seed, 0))))
		succeeds(t, err)
		var set *table.Set
		switch name {
		case "baseline.json":
			_ = scan.ApplyBaseline(data)
			return
		case "shard.json":
			set, err = mergeShard(data, sample(t, "published.toml"))
		default:
			set, err = table.Read(data)
		}
		if err == nil {
			_, _ = set.WriteFolder(t.TempDir()), set.WriteText(io.Discard, 80)
			table.Diff(intact, set, 0.1)
		}
	})
}
